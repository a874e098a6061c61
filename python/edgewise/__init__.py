"""Edgewise: graph neural networks on graphs that live in tables."""

import importlib
from typing import TYPE_CHECKING, Any

from edgewise import _core, errors, threads
from edgewise.columns import node_index
from edgewise.errors import DatabaseError, DeviceError, NotFoundError, StoreError
from edgewise.graph import Graph, verify
from edgewise.threads import get_num_threads, set_num_threads

if TYPE_CHECKING:
    from edgewise import datasets, function, nn, ops, transforms
    from edgewise.conversions.networkx import from_networkx, to_networkx
    from edgewise.conversions.pyg import from_pyg, to_pyg
    from edgewise.conversions.scipy import from_scipy, to_scipy
    from edgewise.datasets import Dataset, download_url, read_ogb, read_tu
    from edgewise.derived.link_split import split_links
    from edgewise.derived.subgraphs import k_hop_subgraph
    from edgewise.loaders.graphs import DataLoader
    from edgewise.loaders.links import LinkNeighborLoader
    from edgewise.loaders.neighbors import NeighborLoader
    from edgewise.loaders.saint import (
        GraphSAINTEdgeSampler,
        GraphSAINTNodeSampler,
        GraphSAINTRandomWalkSampler,
    )
    from edgewise.loaders.subgraphs import ClusterLoader, RandomNodeLoader
    from edgewise.sets.batch import Batch
    from edgewise.sets.graph_set import GraphSet
    from edgewise.stores.opening import open
    from edgewise.tables import from_tables
    from edgewise.walks import random_walk

__version__ = _core.VERSION
__all__ = [
    "Batch",
    "ClusterLoader",
    "DataLoader",
    "DatabaseError",
    "Dataset",
    "DeviceError",
    "Graph",
    "GraphSAINTEdgeSampler",
    "GraphSAINTNodeSampler",
    "GraphSAINTRandomWalkSampler",
    "GraphSet",
    "LinkNeighborLoader",
    "NeighborLoader",
    "NotFoundError",
    "RandomNodeLoader",
    "StoreError",
    "datasets",
    "download_url",
    "from_networkx",
    "from_pyg",
    "from_scipy",
    "from_tables",
    "function",
    "get_num_threads",
    "k_hop_subgraph",
    "nn",
    "node_index",
    "open",
    "ops",
    "random_walk",
    "read_ogb",
    "read_tu",
    "set_num_threads",
    "split_links",
    "to_networkx",
    "to_pyg",
    "to_scipy",
    "transforms",
    "trim_memory",
    "verify",
]

_core.configure(threads.wanted, errors.from_status)

# Imported on first use, so that `import edgewise` loads neither PyTorch nor DuckDB.
_SUBMODULES = (
    "databases",
    "datasets",
    "distributed",
    "transforms",
    "function",
    "graphlearn",
    "ladybug",
    "nebula",
    "nn",
    "ops",
)
_MODULE_OF = {
    **dict.fromkeys(["Dataset", "download_url", "read_ogb", "read_tu"], "datasets"),
    "Batch": "sets.batch",
    "DataLoader": "loaders.graphs",
    "GraphSet": "sets.graph_set",
    "open": "stores.opening",
    "ClusterLoader": "loaders.subgraphs",
    "GraphSAINTEdgeSampler": "loaders.saint",
    "GraphSAINTNodeSampler": "loaders.saint",
    "GraphSAINTRandomWalkSampler": "loaders.saint",
    "LinkNeighborLoader": "loaders.links",
    "split_links": "derived.link_split",
    "NeighborLoader": "loaders.neighbors",
    "RandomNodeLoader": "loaders.subgraphs",
    "from_pyg": "conversions.pyg",
    "to_pyg": "conversions.pyg",
    "from_networkx": "conversions.networkx",
    "to_networkx": "conversions.networkx",
    "from_scipy": "conversions.scipy",
    "to_scipy": "conversions.scipy",
    "from_tables": "tables",
    "k_hop_subgraph": "derived.subgraphs",
    "random_walk": "walks",
}


def trim_memory() -> None:
    """Returns the buffers that are kept for reuse to the operating system."""
    _core.trim_memory()


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"edgewise.{name}")
    if name in _MODULE_OF:
        return getattr(importlib.import_module(f"edgewise.{_MODULE_OF[name]}"), name)
    raise AttributeError(f"module 'edgewise' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
