import pytest
import torch

import edgewise as ew
from edgewise.nn.inputs import unpack
from helpers import assert_near, assert_same_with_gradients, random_edges, twins

NODES, EDGES = 40, 260  # enough for loops, repeated loops and parallel edges


def inputs(*shapes):
    return [torch.rand(shape).add(0.1).requires_grad_() for shape in shapes]


@pytest.mark.parametrize("weighted", [None, "fixed", "learnt"])
@pytest.mark.parametrize("widths", [(5, 9), (30, 3)])
@pytest.mark.parametrize(
    "options",
    [{}, {"improved": True, "bias": False}, {"add_self_loops": False}, {"normalize": False}],
)
def test_gcn_equals_pyg(options, widths, weighted):
    edge_index = random_edges(NODES, NODES - 3, EDGES)
    edge_index[:, :2] = 7
    x, w = inputs((NODES, widths[0]), EDGES)
    weights = {None: None, "fixed": w.detach(), "learnt": w}[weighted]
    ours, theirs = twins("GCNConv", *widths, **options)
    for graph in edge_index, ew.Graph(edge_index, NODES):
        outs = ours(x, graph, weights), theirs(x, edge_index, weights)
        learnt = (
            [x, w]
            if options.get("add_self_loops") is False or not options.get("normalize", True)
            else [x]
        )
        assert_same_with_gradients(ours, outs[0], theirs, outs[1], *learnt)


@pytest.mark.parametrize("bipartite", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"aggr": "sum", "bias": False}, {"root_weight": False}, {"project": True}]
)
def test_a_sage_layer_that_narrows_first_equals_pyg(options, bipartite):
    edge_index = random_edges(NODES, 25, EDGES)
    sources, targets = inputs((NODES, 30), (25, 30))
    x = (sources, targets) if bipartite else sources
    ours, theirs = twins("SAGEConv", 30, 3, **options)
    assert ours._projects_first(sources, unpack(x, edge_index, None)[2].edges)
    outs = ours(x, edge_index), theirs(x, edge_index)
    assert_same_with_gradients(ours, outs[0], theirs, outs[1], sources, targets)


def test_gcn_gradient_of_edge_weights():
    g, (x, w) = ew.Graph([[0, 1, 1, 2, 0], [1, 1, 2, 0, 2]]), inputs((3, 2), 5)
    conv = ew.nn.GCNConv(2, 2).double()
    assert torch.autograd.gradcheck(lambda x, w: conv(x, g, w), (x.double(), w.double()))


ATTENTION_OPTIONS = [
    ("GATConv", {}),
    ("GATConv", {"heads": 3, "concat": False, "residual": True, "negative_slope": 0.1}),
    ("GATConv", {"heads": 2, "add_self_loops": False, "bias": False}),
    ("GATConv", {"heads": 2, "edge_dim": 3}),
    ("GATConv", {"edge_dim": 3, "fill_value": 0.5}),
    ("GATv2Conv", {"heads": 2}),
    ("GATv2Conv", {"heads": 2, "share_weights": True, "concat": False, "residual": True}),
    ("GATv2Conv", {"heads": 2, "edge_dim": 3, "fill_value": "add"}),
    ("TransformerConv", {"heads": 2}),
    ("TransformerConv", {"heads": 2, "concat": False, "beta": True}),
    ("TransformerConv", {"heads": 2, "edge_dim": 3, "root_weight": False}),
]


@pytest.mark.parametrize("bipartite", [False, True])
@pytest.mark.parametrize(("name", "options"), ATTENTION_OPTIONS)
def test_attention_equals_pyg(name, options, bipartite):
    edge_index = random_edges(NODES, 25, EDGES)
    own_width = 6 if options.get("share_weights") else 4
    sources, targets, edge_attr = inputs((NODES, 6), (25, own_width), (EDGES, 3))
    x, widths = ((sources, targets), (6, own_width)) if bipartite else (sources, 6)
    ours, theirs = twins(name, widths, 5, **options)
    arguments = x, edge_index, edge_attr if "edge_dim" in options else None
    assert_same_with_gradients(
        ours, ours(*arguments), theirs, theirs(*arguments), sources, targets, edge_attr
    )
    found, expected = (layer(*arguments, return_attention_weights=True) for layer in (ours, theirs))
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("train_eps", [False, True])
def test_gin_equals_pyg(train_eps):
    edge_index, (x,) = random_edges(NODES, NODES, EDGES), inputs((NODES, 6))
    ours, theirs = twins("GINConv", torch.nn.Linear(6, 2), 0.3, train_eps)
    assert_same_with_gradients(ours, ours(x, edge_index), theirs, theirs(x, edge_index), x)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("GCN", {}),
        ("GCN", {"jk": "cat", "norm": "batch_norm"}),
        ("GAT", {"heads": 4}),
        ("GAT", {"heads": 2, "v2": True, "edge_dim": 3, "act": "elu"}),
        ("GIN", {}),
        ("GIN", {"norm": "batch_norm", "train_eps": True}),
        ("GraphSAGE", {"aggr": "max", "act": "tanh"}),
    ],
)
def test_model_equals_pyg(name, options):
    edge_index = random_edges(NODES, NODES, EDGES).unique(dim=1)  # PyG shares a tie's gradient
    x, w, edge_attr = inputs((NODES, 6), edge_index.shape[1], (edge_index.shape[1], 3))
    ours, theirs = twins(name, 6, 8, 3, 4, **options)
    assert (ours.supports_edge_weight, ours.supports_edge_attr) == (
        theirs.supports_edge_weight,
        theirs.supports_edge_attr,
    )
    for weights in None, w:
        outs = [model(x, edge_index, weights, edge_attr) for model in (ours, theirs)]
        assert_same_with_gradients(ours, outs[0], theirs, outs[1], x)


MODELS = [("GCN", {}), ("GAT", {"heads": 2}), ("GAT", {"v2": True}), ("GIN", {}), ("GraphSAGE", {})]


@pytest.mark.parametrize(("name", "options"), MODELS)
def test_a_graph_with_no_edges_gives_finite_output(name, options):
    g = ew.Graph([[], []], ndata={"x": torch.randn(4, 3)})
    for out in getattr(ew.nn, name)(3, 4, 2, **options)(g), ew.nn.TransformerConv(3, 4)(g.x, g):
        out.sum().backward()
        assert out.shape == (4, 4)
        assert out.isfinite().all()


def weighted_graph():
    edge_index = random_edges(NODES, NODES, EDGES)
    return ew.Graph(edge_index, ndata={"x": torch.randn(NODES, 3)}, edata={"w": torch.rand(EDGES)})


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("name", "options"), MODELS)
def test_all_neighbours_give_the_full_graph_output(name, options, weighted):
    g, model = weighted_graph(), getattr(ew.nn, name)(3, 8, 2, 4, **options)
    batches = ew.NeighborLoader(g, [-1, -1], batch_size=3)
    outs = [model(part, edge_weight=part.w if weighted else None) for part in (g, *batches)]
    assert_near(torch.cat(outs[1:]), outs[0], 1e-5)


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("kind", ["gcn", "weighted gcn", "gin"])
def test_the_mean_of_many_draws_is_the_full_graph_output(kind, replace):
    g, draws = weighted_graph(), 4000
    conv = ew.nn.GINConv(torch.nn.Linear(3, 4)) if kind == "gin" else ew.nn.GCNConv(3, 4)
    seeds = torch.arange(NODES).repeat(draws)
    (batch,) = ew.NeighborLoader(g, [2], seeds, len(seeds), replace=replace, seed=0)
    exact, sampled = (conv(p.x, p, *[p.w] * (kind == "weighted gcn")) for p in (g, batch))
    sampled = sampled.view(draws, NODES, 4)
    errors = (sampled.mean(0) - exact).abs()
    assert (errors <= 5 * sampled.std(0) / draws**0.5 + 1e-4).all()
    assert sampled.std(0).max() > 0.1


def test_weights_of_unknown_origin_on_a_batch_are_refused():
    batch = next(iter(ew.NeighborLoader(weighted_graph(), [2], batch_size=9)))
    with pytest.raises(ValueError, match="one of the batch's edge columns"):
        ew.nn.GCNConv(3, 4)(batch.x, batch, batch.w * 2)


@pytest.mark.parametrize("name", ["GCN", "GAT", "GIN"])
def test_lazy_widths_resetting_and_autocast(name):
    g, model = weighted_graph(), getattr(ew.nn, name)(-1, 8, 2)
    first = model(g)
    with torch.autocast("cpu"):
        assert_near(model(g), first, 0.05)
    model.reset_parameters()
    assert not model(g).allclose(first)


def test_pygs_index_tensors_are_read_through_their_wrappers():
    from torch_geometric import EdgeIndex, Index

    edge_index, x, layer = random_edges(6, 6, 14), torch.randn(6, 4), ew.nn.GCNConv(4, 4)
    assert layer(x, EdgeIndex(edge_index)).equal(layer(x, edge_index))
    g = ew.Graph(EdgeIndex(edge_index), ndata={"place": Index(torch.arange(6))})
    assert g.subgraph([4, 1]).place.tolist() == [4, 1]
