"""Stores that are on disk, larger than memory, or have 16-bit features."""

import contextlib
import os
import resource
import subprocess
import sys

import numpy as np
import pytest
import torch
import torch_geometric.nn

import edgewise as ew
import edgewise.pyg
from edgewise.columns import Column
from edgewise.training import layerwise
from edgewise.training.features import Features, Scaling
from training_cases import command, predicted, tables, train, weights_of

pytestmark = pytest.mark.usefixtures("in_empty_folder")

NODES, WIDTH = 4000, 1024  # a row is a page
HALVES = [torch.float16, torch.bfloat16]


@contextlib.contextmanager
def memory_of(size):
    """Linux does not enforce this limit, but Edgewise plans by it."""
    before = resource.getrlimit(resource.RLIMIT_RSS)
    resource.setrlimit(resource.RLIMIT_RSS, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_RSS, before)


def evict(path):
    with open(path, "rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@pytest.fixture(scope="module")
def ring():
    nodes = np.arange(NODES)
    x = np.random.default_rng(0).random((NODES, WIDTH), np.float32)
    return ew.Graph([np.roll(nodes, 1), nodes], ndata={"x": x, "y": nodes % 3})


@pytest.fixture
def path(ring, tmp_path):
    ring.save(tmp_path / "g.ew")
    evict(tmp_path / "g.ew")
    return tmp_path / "g.ew"


def flip(path, values, offset=0):
    content = bytearray(path.read_bytes())
    content[content.index(bytes(values.numpy())) + offset] ^= 1
    path.write_bytes(content)


def batch_of(graph, seed, **options):
    return next(iter(ew.NeighborLoader(graph, [1], [seed], **options)))


@pytest.mark.parametrize("memory", [1 << 20, 1 << 30])
def test_batches_from_disk_are_those_from_memory(ring, path, memory):
    def loader(graph):
        return ew.NeighborLoader(graph, [1, 1], batch_size=150, shuffle=True, seed=0)

    model = ew.nn.GraphSAGE(WIDTH, 4, 2)
    with memory_of(memory):
        for batch, expected in zip(loader(ew.open(path)), loader(ring), strict=True):
            assert torch.equal(model(batch), model(expected))
            assert torch.equal(batch.x, expected.x)


def test_a_batch_reads_little_more_than_its_rows(path):
    def blocks_read():
        return resource.getrusage(resource.RUSAGE_SELF).ru_inblock

    x = ew.open(path).node_set().data.column("x")
    with memory_of(1 << 20):
        x.take(Column.of([1500]))  # the first wait shows that it is on disk
        before = blocks_read()
        x.take(Column.of(np.arange(NODES - 500, NODES, 10)))
    assert 512 * (blocks_read() - before) <= 60 * 4096


@pytest.mark.parametrize("memory", [1 << 20, 1 << 30])
def test_damage_fails_the_batches_that_read_it(ring, path, memory):
    flip(path, ring.x[77])
    model = ew.nn.GraphSAGE(WIDTH, 4, 1)
    uses = [
        lambda g, seed: batch_of(g, seed).x,
        lambda g, seed: batch_of(g, seed, columns=["x"]).x,
        lambda g, seed: model(batch_of(g, seed)),
        lambda g, seed: torch.compile(model, fullgraph=True, backend="eager")(batch_of(g, seed)),
    ]
    with memory_of(memory):
        graph = ew.open(path)
        for use in uses:
            assert torch.equal(use(graph, 5), use(ring, 5))
            with pytest.raises(ew.StoreError, match="column 'x'"):
                use(graph, 78)
        with pytest.raises(ew.StoreError, match="column 'x'"):
            graph.x.sum()


def test_damaged_page_hashes_fail_the_first_gather(ring, path):
    flip(path, ring.x[-1], offset=4 * WIDTH + 800)
    with pytest.raises(ew.StoreError, match="column 'x'"):
        batch_of(ew.open(path), 5, columns=["x"])


def test_a_store_above_the_limit_on_private_memory(ring, path):
    script = """
import re, resource, sys, numpy, edgewise
from edgewise.columns import Column
edgewise.set_num_threads(1)
used = int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
resource.setrlimit(resource.RLIMIT_DATA, (used + (8 << 20),) * 2)
edgewise.verify(sys.argv[1])
x, y = map(edgewise.open(sys.argv[1]).node_set().data.column, "xy")
y.numpy()[0] = 7
for _ in range(100):
    rows = numpy.asarray(x.take(Column.of(numpy.arange(10))))
print(y.numpy()[0], rows[9, 0])
x.numpy()
"""
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert done.stdout == f"7 {ring.x.numpy()[9, 0]!s}\n"
    assert "MemoryError: a stored array of 16384000 bytes" in done.stderr


@pytest.mark.parametrize("dtype", [*HALVES, torch.float32, torch.float64, torch.int8, torch.bool])
def test_scaling_in_the_threads_is_exact(dtype):
    if dtype in HALVES:
        x = torch.arange(-(2**15), 2**15).short().view(dtype).view(-1, 32)
        x = x.nan_to_num(0, 0, 0)
    else:
        x = (torch.randn(2048, 32, generator=torch.Generator().manual_seed(0)) + 1e6).to(dtype)
    graph = ew.Graph([[0], [1]], ndata={"x": x})
    scaling = Scaling(torch.arange(32) % 2 * 1e6, torch.arange(32) + 1.0)
    graph.x = Features(graph.node_set(), ["x"]).matrix(scaling)
    batch = next(iter(ew.NeighborLoader(graph, [0], batch_size=2048, columns=["x"])))
    assert torch.equal(batch.x, (x.float() - scaling.center) / scaling.scale)


@pytest.mark.parametrize(
    ("kind", "center", "fanout", "in_place"),
    [
        (ew.nn.GraphSAGE, 7, 3, True),
        (ew.nn.GraphSAGE, 7, -1, True),
        (ew.nn.GraphSAGE, 1e6, 3, False),
        (ew.nn.GCN, 7, 3, False),
        (ew.nn.GAT, 7, 3, False),
    ],
)
def test_a_first_layer_scales_in_place_only_where_that_is_precise(kind, center, fanout, in_place):
    rng = np.random.default_rng(0)
    x = torch.from_numpy(rng.normal(center, 2, (50, 5))).float()
    graph = ew.Graph(rng.integers(0, [[50], [5]], (2, 600)), 50, {"x": x})  # hubs, and no in-edges
    scaling, copied = Scaling(torch.full([5], float(center)), torch.full([5], 2.0)), graph.copy()
    graph.x, copied.x = Features(graph.node_set(), ["x"]).matrix(scaling), (x - center) / 2
    model = kind(5, 8, 1)
    batches = [next(iter(ew.NeighborLoader(g, [fanout], None, 9, seed=0))) for g in (graph, copied)]
    outputs = [model(batch) for batch in batches]
    gradients = [torch.autograd.grad(out.sum(), [*model.parameters()]) for out in outputs]
    torch.testing.assert_close(*zip(outputs, gradients, strict=True))
    assert batches[0].node_set().data.column("x").unread == in_place


@pytest.mark.parametrize("options", [[], ["--hidden", 2], ["--model", "gcn"], ["--model", "gat"]])
def test_layers_that_exceed_memory_give_the_same_predictions(options, tmp_path, monkeypatch):
    ew.from_tables(*tables()).save("g.ew")
    run = train("g.ew", tmp_path / "run", "--epochs", 1, *options)
    expected, files, spill = predicted("g.ew", run), [], layerwise.spill
    monkeypatch.setattr(layerwise, "spill", lambda *given: files.append(1) or spill(*given))
    with memory_of(1000):
        table = predicted("g.ew", run)
    assert len(files) > 2
    assert table.prediction.equals(expected.prediction)
    np.testing.assert_allclose(table.probability, expected.probability, atol=1e-6)


def test_training_keeps_added_edges_in_a_file_when_memory_is_short(tmp_path, monkeypatch):
    ew.from_tables(*tables()).save("g.ew")
    folders, complete = [], ew.Graph.to_undirected

    def recording(graph, **options):
        folders.append(options["folder"])
        return complete(graph, **options)

    monkeypatch.setattr(ew.Graph, "to_undirected", recording)
    roomy = train("g.ew", tmp_path / "roomy", "--epochs", 1)
    with memory_of(1000):
        short = train("g.ew", tmp_path / "short", "--epochs", 1)
    assert folders == [None, tmp_path]
    assert weights_of(short) == weights_of(roomy)


@pytest.fixture(params=HALVES)
def twins(request):
    """Stores of the same values, in 16 bits and in 32."""
    graph = ew.from_tables(*tables())
    x = graph.node_set().data.column("x")
    rounded = (x.read() / torch.tensor([1000, 1, 1])).to(request.param)
    for name, values in (("half.ew", rounded), ("full.ew", rounded.float())):
        graph.x = Column(values, x.kind, x.strings)
        graph.save(name)
    return "half.ew", "full.ew"


@pytest.mark.parametrize("kind", [ew.nn.GraphSAGE, ew.nn.GCN, ew.nn.GAT, ew.nn.GIN])
def test_models_widen_half_features(twins, kind):
    def outputs(graph):
        loaders = [
            ew.NeighborLoader(graph, [3, 3], batch_size=50, seed=0),
            ew.LinkNeighborLoader(graph, [3, 3], batch_size=50, seed=0),
            ew.RandomNodeLoader(graph, 2, seed=0),
            ew.GraphSAINTNodeSampler(graph, 50, seed=0),
            ew.DataLoader(ew.GraphSet([graph, graph]), 2),
        ]
        batches = [graph, *(next(iter(loader)) for loader in loaders)]
        return [*map(model, batches), model(graph.x, graph.edge_index)]

    model = kind(3, 8, 2)
    torch.testing.assert_close(*(outputs(ew.open(name)) for name in twins))


def test_half_weights_keep_half_features(twins):
    graph = ew.open(twins[0])
    assert ew.nn.GraphSAGE(3, 8, 1).to(graph.x.dtype)(batch_of(graph, 0)).dtype == graph.x.dtype


def test_pyg_gets_half_features_as_float32(twins):
    def results(graph):
        loader = ew.pyg.NeighborLoader(ew.pyg.remote_backend(graph), [3], batch_size=50, seed=0)
        batch = next(iter(loader))
        return layer(batch.x, batch.edge_index), graph.features(["noise", "income"])

    layer = torch_geometric.nn.SAGEConv(3, 4)
    torch.testing.assert_close(*(results(ew.open(name)) for name in twins), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("twins", "options"),
    [
        (torch.bfloat16, ["--label", "flag"]),
        (torch.float16, ["--no-standardize", "--model", "gcn"]),
    ],
    indirect=["twins"],
)
def test_the_commands_take_half_features(twins, options, tmp_path):
    half, full = (train(name, tmp_path / name[:4], "--epochs", 1, *options) for name in twins)
    assert weights_of(half) == weights_of(full)
    assert predicted(twins[0], half).equals(predicted(twins[1], full))
    assert command("info", twins[0]) == 0
