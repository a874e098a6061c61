"""Graph-Learn's query interface on an Edgewise graph: `import edgewise.graphlearn as gl`.

It takes and gives users' own ids, in NumPy arrays of fixed shapes, and needs no PyTorch.
"""

from edgewise.graphlearn.building import Mask, get_mask_type
from edgewise.graphlearn.config import (
    CIRCULAR,
    REPLICATE,
    left_out,
    set_default_float_attribute,
    set_default_int_attribute,
    set_default_label,
    set_default_neighbor_id,
    set_default_string_attribute,
    set_default_timestamp,
    set_default_weight,
    set_ignore_invalid,
    set_padding_mode,
    set_seed,
    set_shuffle_buffer_size,
    without_effect,
)
from edgewise.graphlearn.decoder import Decoder
from edgewise.graphlearn.graph import Graph
from edgewise.graphlearn.topology import Topology
from edgewise.graphlearn.traversal import EDGE_DST, EDGE_SRC, NODE, OutOfRangeError
from edgewise.graphlearn.values import Edges, Layer, Layers, Nodes, SparseEdges, SparseNodes, Values

__all__ = [
    "CIRCULAR",
    "EDGE_DST",
    "EDGE_SRC",
    "NODE",
    "REPLICATE",
    "Decoder",
    "Edges",
    "Graph",
    "Layer",
    "Layers",
    "Mask",
    "Nodes",
    "OutOfRangeError",
    "SparseEdges",
    "SparseNodes",
    "Topology",
    "Values",
    "get_mask_type",
    "set_default_float_attribute",
    "set_default_int_attribute",
    "set_default_label",
    "set_default_neighbor_id",
    "set_default_string_attribute",
    "set_default_timestamp",
    "set_default_weight",
    "set_ignore_invalid",
    "set_padding_mode",
    "set_seed",
    "set_shuffle_buffer_size",
]

set_inter_threadnum = set_intra_threadnum = set_inner_threadnum = without_effect
set_retry_times = set_sampler_retry_times = set_neg_sampler_retry_times = without_effect
set_timeout = set_tracker_mode = set_storage_mode = set_rpc_message_max_size = without_effect
set_datainit_batchsize = set_inmemory_queuesize = set_default_full_nbr_num = without_effect
set_dataset_capacity = set_tape_capacity = set_field_delimiter = without_effect
Dataset = IndexOption = KnnOption = left_out
