"""The survey's inputs, in each side's own form. Nothing is made or imported until it is used."""

import functools
import importlib

import numpy as np
import torch

import graphs

# Nodes, undirected edges and features; then the count of small graphs. Facebook's are its own.
INPUTS = {
    "tiny": (300, 900, 12, 8),
    "facebook": (22_470, 171_002, 50, 200),
    "large": (400_000, 2_500_000, 72, 4_000),
}
CLASSES = 4
MODULES = {
    "ew": "edgewise",
    "ew_pyg": "edgewise.pyg",
    "gl": "edgewise.graphlearn",
    "pyg": "torch_geometric",
    "pyg_lib": "pyg_lib",
    "dgl": "dgl",
    "pd": "pandas",
    "duckdb": "duckdb",
}


class Input:
    def __init__(self, name, public, folder):
        self.folder = folder
        self.n, edges, self.width, self.count = INPUTS[name]
        arrays = graphs.generate(self.n, edges, self.width, CLASSES, 0.1, seed=1)
        if name == "facebook":  # its edges, with generated features and labels
            ends = np.loadtxt(
                public / "musae-facebook/facebook_edges.csv", np.int64, delimiter=",", skiprows=1
            ).T
            arrays["edge_index"] = np.concatenate([ends, ends[::-1]], 1)
        self.edges, self.x, self.y, self.train = (
            torch.from_numpy(np.ascontiguousarray(arrays[field])) for field in graphs.FIELDS
        )
        self.one_way = self.edges[:, :edges].contiguous()
        self.weights = torch.rand(self.edges.shape[1])
        self.ids = np.random.default_rng(0).choice(2**62, self.n, replace=False)

    def __getattr__(self, name):
        if name not in MODULES:
            raise AttributeError(name)
        return importlib.import_module(MODULES[name])

    def graph_of(self, edges):
        return self.ew.Graph(edges, self.n, ndata={"x": self.x, "y": self.y})

    def data_of(self, edges):
        return self.pyg.data.Data(x=self.x, y=self.y, edge_index=edges)

    @functools.cached_property
    def g(self):
        return self.graph_of(self.edges)

    @functools.cached_property
    def data(self):
        return self.data_of(self.edges)

    @functools.cached_property
    def dgl_graph(self):
        graph = self.dgl.graph(tuple(self.edges), num_nodes=self.n)
        self.dgl.utils.set_num_threads(torch.get_num_threads())
        return graph

    @functools.cached_property
    def sparse(self):
        from torch_sparse import SparseTensor

        return SparseTensor.from_edge_index(self.edges.flip(0), sparse_sizes=(self.n, self.n))

    @functools.cached_property
    def scipy(self):
        return self.pyg.utils.to_scipy_sparse_matrix(self.edges, self.weights, self.n)

    @functools.cached_property
    def networkx(self):
        import networkx

        return networkx.DiGraph(self.edges.T.tolist())

    @functools.cached_property
    def molecules(self):
        """As PyG's `Data`."""
        made = graphs.molecules(self.count, seed=1)
        return [self.pyg.data.Data(**{k: torch.from_numpy(v) for k, v in m.items()}) for m in made]

    @functools.cached_property
    def our_molecules(self):
        return [self.ew.from_pyg(data) for data in self.molecules]

    def tables(self, format):
        """The files of nodes and edges, which the first side to ask writes."""
        paths = [self.folder / f"{table}.{format}" for table in ("nodes", "edges")]
        if not paths[1].exists():
            split = np.where(np.isin(np.arange(self.n), self.train), "train", "test")
            features = {f"feat{n}": column for n, column in enumerate(self.x.numpy().T)}
            src, dst = self.ids[self.edges]
            nodes = {"id": self.ids, "label": self.y.numpy(), "split": split, **features}
            for table, path in zip((nodes, {"src": src, "dst": dst}), paths, strict=True):
                rows = self.duckdb.from_df(self.pd.DataFrame(table))
                getattr(rows, f"write_{format}")(str(path))
        return paths

    @functools.cached_property
    def store(self):
        self.ew.from_tables(*self.tables("parquet"), store=self.folder / "graph.ew")
        return self.folder / "graph.ew"

    @functools.cached_property
    def stored(self):
        return self.ew.open(self.store)

    @functools.cached_property
    def pickle(self):
        """PyG's nearest thing to a store."""
        fields = {"x": self.x, "y": self.y, "edge_index": self.edges, "train": self.train}
        torch.save({**fields, "id": torch.from_numpy(self.ids)}, self.folder / "graph.pt")
        return self.folder / "graph.pt"
