"""PyG's loaders and stores on Edgewise's samplers. They take and give PyG's own objects."""

import importlib.util

from edgewise.pyg_import import let_pyg_import

if importlib.util.find_spec("torch_geometric") is None:
    raise ModuleNotFoundError(
        "edgewise.pyg needs PyG: pip install torch_geometric", name="torch_geometric"
    )
else:
    let_pyg_import()

from edgewise.pyg.graphs import DataLoader
from edgewise.pyg.neighbors import LinkNeighborLoader, NeighborLoader
from edgewise.pyg.sampler import NeighborSampler
from edgewise.pyg.stores import FeatureStore, GraphStore, remote_backend
from edgewise.pyg.subgraphs import (
    ClusterData,
    ClusterLoader,
    GraphSAINTEdgeSampler,
    GraphSAINTNodeSampler,
    GraphSAINTRandomWalkSampler,
    RandomNodeLoader,
)

__all__ = [
    "ClusterData",
    "ClusterLoader",
    "DataLoader",
    "FeatureStore",
    "GraphSAINTEdgeSampler",
    "GraphSAINTNodeSampler",
    "GraphSAINTRandomWalkSampler",
    "GraphStore",
    "LinkNeighborLoader",
    "NeighborLoader",
    "NeighborSampler",
    "RandomNodeLoader",
    "remote_backend",
]
