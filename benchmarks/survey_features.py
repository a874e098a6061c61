"""What the survey times. Each side takes an `Input`, sets up, and returns the call to time."""

import itertools
import operator
import subprocess
import sys
from collections.abc import Callable
from functools import partial as bind
from pathlib import Path
from typing import NamedTuple

import torch

import queries

HERE = Path(__file__).parent
FANOUTS, BATCH, WIDTH, EPOCHS = [8, 6], 200, 48, 2


class Feature(NamedTuple):
    name: str
    ours: Callable
    theirs: Callable
    rival: str = "PyG"
    not_on: tuple = ()

    @property
    def environment(self):
        return "dgl" if self.rival == "DGL" else "pyg"


def batches(loader, fields=("x", "edge_index"), count=12):
    """Enough of them that working ahead does not hide their cost."""
    stream = itertools.chain.from_iterable(itertools.repeat(loader))
    read = operator.attrgetter(*fields)
    return lambda: [read(batch) and None for batch in itertools.islice(stream, count)]


def loader(name, make, **options):
    """Through both interfaces, which take PyG's arguments. `make` gets a module and a graph."""

    def side(module, graph):
        return lambda c: batches(make(operator.attrgetter(module)(c), getattr(c, graph), c))

    theirs = side("pyg.loader", "data")
    yield Feature(name, side("ew", "g"), theirs, **options)
    yield Feature(f"pyg.{name}", side("ew_pyg", "data"), theirs, **options)


def layer(name, make, edges="sparse", **options):
    """Forward and backward."""

    def side(module, graph):
        def prepare(c):
            conv, x = make(getattr(c, module).nn, c.width), c.x.clone().requires_grad_()
            given, grad = getattr(c, graph), torch.ones(c.n, WIDTH)
            return lambda: conv(x, given).backward(grad)

        return prepare

    return Feature(f"nn.{name}", side("ew", "g"), side("pyg", edges), **options)


def transform(name, edges="edges"):
    def side(module, convert):
        return lambda c: bind(
            getattr(getattr(c, module).transforms, name)(), getattr(c, convert)(getattr(c, edges))
        )

    return Feature(f"transforms.{name}", side("ew", "graph_of"), side("pyg", "data_of"))


def like_dgl(name, call):
    """`call` gets a library, its graph and the input."""

    def side(module, graph):
        def prepare(c):
            g = getattr(c, graph)
            g = g.copy() if module == "ew" else g
            g.ndata["h"], g.edata["w"] = c.x, c.weights[:, None]
            return bind(call, getattr(c, module), g, c)

        return prepare

    return Feature(name, side("ew", "g"), side("dgl", "dgl_graph"), "DGL")


def query(name, number, count):
    def side(make):
        def prepare(c):
            arrays = {"edge_index": c.edges.numpy(), "x": c.x.numpy()}
            return bind(make(arrays, c.ids)[number], c.ids[c.train][:count])

        return prepare

    sides = side(queries.edgewise_side), side(queries.numpy_side)
    return Feature(f"graphlearn: {name}", *sides, "NumPy")


def process(*arguments):
    command = [str(argument) for argument in arguments]
    return bind(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)


def command(*arguments):
    return process(sys.executable, "-m", "edgewise", *arguments)


def script(*arguments):
    return process(sys.executable, HERE / "survey_commands.py", *arguments)


def predicting(c, task, epochs=1):
    command("train", c.store, c.folder / task, "--task", task, "--epochs", epochs)()
    return command("predict", c.store, c.folder / task, "--out", c.folder / f"{task}.parquet")


def in_c(step):
    """survey.c times itself. It is linked to the library that pkg-config finds."""

    def prepare(c):
        program = c.folder / "survey"
        if not program.exists():
            flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "edgewise"])
            process("cc", "-O2", HERE / "survey.c", "-o", program, *flags.decode().split())()
        store = c.store
        return lambda: float(subprocess.check_output([program, store, step]))

    return prepare


def copying(tensor):
    return bind(torch.empty_like(tensor).copy_, tensor)


def read_tables(c, format):
    paths = c.tables(format)
    read = c.pd.read_parquet if format == "parquet" else bind(c.pd.read_csv, engine="pyarrow")

    def call():
        nodes, edges = map(read, paths)
        index = c.pd.Index(nodes["id"])
        ends = [index.get_indexer(edges[end]) for end in ("src", "dst")]
        return ends, nodes.filter(like="feat").to_numpy("float32")

    return call


def pooling(c, nn, graphs):
    groups = graphs(c).batch
    x = torch.rand(len(groups), WIDTH)
    return lambda: nn.global_mean_pool(x, groups.clone())  # each step has a new batch


def joined(c):
    return c.pyg.data.Batch.from_data_list(c.molecules)


def to_csc(c):
    return bind(c.pyg.sampler.utils.to_csc, c.data)


def mlp(width):
    return torch.nn.Sequential(
        torch.nn.Linear(width, WIDTH), torch.nn.ReLU(), torch.nn.Linear(WIDTH, WIDTH)
    )


def mean_of_mail(nodes):
    return {"out": nodes.mailbox["m"].mean(1)}


FEATURES = [
    Feature("C: build", in_c("build"), to_csc),
    Feature("C: gather", in_c("gather"), lambda c: copying(c.x), "A copy"),
    Feature("C: sum", in_c("sum"), lambda c: bind(c.sparse.matmul, c.x)),
    Feature("Graph", lambda c: bind(c.graph_of, c.edges), to_csc),
    *(
        Feature(
            f"from_tables: {kind}",
            lambda c, kind=kind: bind(c.ew.from_tables, *c.tables(kind)),
            bind(read_tables, format=kind),
            "pandas",
        )
        for kind in ("csv", "parquet")
    ),
    Feature(
        "save",
        lambda c: bind(c.g.save, c.folder / "saved.ew"),
        lambda c: bind(torch.save, c.data, c.folder / "saved.pt"),
    ),
    Feature(
        "open", lambda c: bind(c.ew.open, c.store), lambda c: bind(torch.load, c.pickle, mmap=True)
    ),
    Feature("verify", lambda c: bind(c.ew.verify, c.store), lambda c: bind(torch.load, c.pickle)),
    Feature(
        "index_of",
        lambda c: bind(c.stored.index_of, c.ids[c.train]),
        lambda c: bind(c.pd.Index(c.ids).get_indexer, c.ids[c.train]),
        "pandas",
    ),
    Feature("from_pyg", lambda c: bind(c.ew.from_pyg, c.data), to_csc),
    Feature(
        "to_pyg",
        lambda c: lambda: c.ew.to_pyg(c.ew.open(c.store)),
        lambda c: lambda: c.pyg.data.Data(**torch.load(c.pickle)),
    ),
    Feature(
        "from_scipy", lambda c: bind(c.ew.from_scipy, c.scipy), lambda c: c.scipy.tocsc, "SciPy"
    ),
    Feature(
        "to_scipy", lambda c: bind(c.ew.to_scipy, c.g), lambda c: c.scipy.tocsc().tocoo, "SciPy"
    ),
    Feature(
        "from_networkx",
        lambda c: bind(c.ew.from_networkx, c.networkx),
        lambda c: bind(c.pyg.utils.from_networkx, c.networkx),
        not_on=("large",),
    ),
    Feature(
        "to_networkx",
        lambda c: bind(c.ew.to_networkx, c.ew.Graph(c.edges)),
        lambda c: bind(c.pyg.utils.to_networkx, c.data),
        not_on=("large",),
    ),
    transform("ToUndirected", "one_way"),
    *map(
        transform, ("AddSelfLoops", "RemoveSelfLoops", "RemoveDuplicatedEdges", "NormalizeFeatures")
    ),
    Feature(
        "subgraph",
        lambda c: lambda: c.g.subgraph(c.train).x,
        lambda c: bind(c.data.subgraph, c.train),
    ),
    Feature(
        "k_hop_subgraph",
        lambda c: bind(c.ew.k_hop_subgraph, c.g, c.train[:3], 2),
        lambda c: bind(c.pyg.utils.k_hop_subgraph, c.train[:3], 2, c.edges, True, c.n),
    ),
    Feature(
        "split_links",
        lambda c: bind(c.ew.split_links, c.g),
        lambda c: bind(
            c.pyg.transforms.RandomLinkSplit(0.1, 0.1, True, neg_sampling_ratio=0), c.data
        ),
    ),
    Feature(
        "random_walk",
        lambda c: bind(c.ew.random_walk, c.g, c.train, 20),
        lambda c: bind(c.pyg_lib.sampler.random_walk, *c.sparse.csr()[:2], c.train, 20),
    ),
    *loader(
        "NeighborLoader", lambda m, g, c: m.NeighborLoader(g, FANOUTS, c.train, batch_size=BATCH)
    ),
    *loader(
        "LinkNeighborLoader",
        lambda m, g, c: m.LinkNeighborLoader(g, FANOUTS, batch_size=BATCH, neg_sampling_ratio=1.0),
    ),
    *loader("RandomNodeLoader", lambda m, g, c: m.RandomNodeLoader(g, 20, shuffle=True)),
    *loader("GraphSAINTNodeSampler", lambda m, g, c: m.GraphSAINTNodeSampler(g, c.n // 20, 50)),
    *loader(
        "GraphSAINTRandomWalkSampler",
        lambda m, g, c: m.GraphSAINTRandomWalkSampler(g, c.n // 50, 3, 50),
    ),
    Feature(
        "Batch.from_data_list: Graph",
        lambda c: bind(c.ew.Batch.from_data_list, c.our_molecules),
        lambda c: bind(joined, c),
    ),
    Feature(
        "Batch.from_data_list: Data",
        lambda c: bind(c.ew.Batch.from_data_list, c.molecules),
        lambda c: bind(joined, c),
    ),
    Feature(
        "Batch.to_data_list",
        lambda c: c.ew.Batch.from_data_list(c.molecules).to_data_list,
        lambda c: joined(c).to_data_list,
    ),
    Feature(
        "GraphSet",
        lambda c: bind(c.ew.GraphSet, c.molecules),
        lambda c: bind(c.pyg.data.InMemoryDataset.collate, c.molecules),
    ),
    Feature(
        "DataLoader",
        lambda c: batches(c.ew.DataLoader(c.ew.GraphSet(c.molecules), 32, True)),
        lambda c: batches(c.pyg.loader.DataLoader(c.molecules, 32, True)),
    ),
    Feature(
        "pyg.DataLoader",
        lambda c: batches(c.ew_pyg.DataLoader(c.molecules, 32, True)),
        lambda c: batches(c.pyg.loader.DataLoader(c.molecules, 32, True)),
    ),
    layer("SAGEConv", lambda nn, n: nn.SAGEConv(n, WIDTH)),
    layer("GCNConv", lambda nn, n: nn.GCNConv(n, WIDTH, cached=True)),
    layer("GINConv", lambda nn, n: nn.GINConv(mlp(n))),
    *(
        layer(
            name,
            lambda nn, n, name=name: getattr(nn, name)(n, WIDTH // 3, 3),
            "edges",
            not_on=("large",) * (name != "GATConv"),
        )
        for name in ("GATConv", "GATv2Conv", "TransformerConv")
    ),
    Feature(
        "nn.global_mean_pool",
        lambda c: pooling(c, c.ew.nn, joined),
        lambda c: pooling(c, c.pyg.nn, joined),
    ),
    like_dgl("ops.copy_u_mean", lambda m, g, c: m.ops.copy_u_mean(g, c.x)),
    like_dgl("ops.u_mul_e_max", lambda m, g, c: m.ops.u_mul_e_max(g, c.x, g.edata["w"])),
    like_dgl("ops.u_dot_v", lambda m, g, c: m.ops.u_dot_v(g, c.x, c.x)),
    like_dgl("ops.edge_softmax", lambda m, g, c: m.ops.edge_softmax(g, g.edata["w"])),
    like_dgl(
        "DGL: update_all",
        lambda m, g, c: g.update_all(m.function.u_mul_e("h", "w", "m"), m.function.sum("m", "out")),
    ),
    like_dgl(
        "DGL: apply_edges", lambda m, g, c: g.apply_edges(m.function.u_dot_v("h", "h", "out"))
    ),
    like_dgl(
        "DGL: a user's reducer",
        lambda m, g, c: g.update_all(m.function.copy_e("w", "m"), mean_of_mail),
    ),
    query("two hops", 0, BATCH),
    query("lookup", 1, None),
    Feature(
        "edgewise --help",
        lambda c: command("--help"),
        lambda c: process(sys.executable, "-c", "import numpy"),
        "Importing NumPy",
        ("facebook", "large"),
    ),
    Feature(
        "edgewise info",
        lambda c: command("info", c.store),
        lambda c: process(sys.executable, "-c", "import numpy"),
        "Importing NumPy",
    ),
    Feature(
        "edgewise import",
        lambda c: command(
            "import",
            c.folder / "new.ew",
            *itertools.chain(*zip(("--nodes", "--edges"), c.tables("csv"), strict=True)),
        ),
        lambda c: script("import", *c.tables("csv"), c.folder / "new.pt"),
        "pandas",
    ),
    Feature(
        "edgewise train",
        lambda c: command("train", c.store, c.folder / "run", "--epochs", EPOCHS),
        lambda c: script("train", c.pickle, EPOCHS, c.folder / "run.pt"),
    ),
    Feature(
        "edgewise predict",
        bind(predicting, task="node"),
        lambda c: script("predict", c.pickle, c.folder / "theirs.parquet"),
    ),
    Feature(
        "edgewise predict: links",
        bind(predicting, task="link"),
        lambda c: script("links", c.pickle, c.folder / "theirs.parquet"),
        not_on=("large",),
    ),
]
