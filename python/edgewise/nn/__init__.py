"""Layers and models that give PyG's numbers and load its weights."""

from edgewise.nn.attention import GATConv, GATv2Conv, TransformerConv
from edgewise.nn.blocks import layer_blocks
from edgewise.nn.gcn import GCNConv
from edgewise.nn.gin import GINConv
from edgewise.nn.hetero import HeteroConv
from edgewise.nn.models import GAT, GCN, GIN, GraphSAGE
from edgewise.nn.sage import SAGEConv
from edgewise.ops import global_add_pool, global_max_pool, global_mean_pool

__all__ = [
    "GAT",
    "GCN",
    "GIN",
    "GATConv",
    "GATv2Conv",
    "GCNConv",
    "GINConv",
    "GraphSAGE",
    "HeteroConv",
    "SAGEConv",
    "TransformerConv",
    "global_add_pool",
    "global_max_pool",
    "global_mean_pool",
    "layer_blocks",
]
