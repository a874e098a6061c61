import pytest
import torch
import torch.nn.functional as F

import edgewise as ew
from helpers import assert_same_with_gradients, random_edges, twins


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize(("inputs", "outputs"), [(1, 1), (7, 47), (100, 256), (130, 5)])
@pytest.mark.parametrize(("edges", "hub"), [(0, False), (900, False), (9000, True)])
def test_layer_equals_pyg(inputs, outputs, edges, hub):
    edge_index, x = random_edges(300, 300, edges, hub), torch.randn(300, inputs, requires_grad=True)
    ours, theirs = twins("SAGEConv", inputs, outputs)
    for graph in edge_index, ew.Graph(edge_index, 300):
        assert_same_with_gradients(ours, ours(x, graph), theirs, theirs(x, edge_index), x)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    "options",
    [
        {"aggr": "add"},
        {"normalize": True},
        {"root_weight": False},
        {"project": True},
        {"bias": False},
    ],
)
def test_layer_options_on_a_bipartite_graph(options, dtype):
    edge_index = random_edges(30, 50, 200)
    x = tuple(torch.randn(shape, dtype=dtype, requires_grad=True) for shape in [(30, 5), (50, 9)])
    ours, theirs = (layer.to(dtype) for layer in twins("SAGEConv", (5, 9), 6, **options))
    for pair in x, (x[0], None):
        outs = [layer(pair, edge_index, size=(30, 50)) for layer in (ours, theirs)]
        assert_same_with_gradients(ours, outs[0], theirs, outs[1], *x)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"out_channels": None},
        {"act": "leaky_relu", "act_kwargs": {"negative_slope": 0.3}},
        {"act": None},
        {"norm": "batch_norm", "act_first": True},
        {"jk": "cat"},
        {"jk": "max"},
        {"aggr": "sum", "normalize": True},
    ],
)
def test_model_equals_pyg(options):
    edge_index, x = random_edges(200, 200, 700), torch.randn(200, 10, requires_grad=True)
    ours, theirs = twins("GraphSAGE", 10, 33, 3, **{"out_channels": 4, **options})
    g = ew.Graph(edge_index, ndata={"x": x})
    assert_same_with_gradients(ours, ours(g), theirs, theirs(x, edge_index), x)
    theirs.load_state_dict(ours.state_dict())


@pytest.mark.parametrize("read", [False, True])
@pytest.mark.parametrize("jk", [None, "cat"])
def test_model_on_a_batch_equals_pyg_on_it(read, jk):
    g = ew.Graph(random_edges(5000, 5000, 60_000), ndata={"x": torch.randn(5000, 20)})
    ours, theirs = twins("GraphSAGE", 20, 64, 3, 7, jk=jk)
    batch = next(iter(ew.NeighborLoader(g, [8, 5, 3], batch_size=100, seed=0)))
    if read:
        batch.x.mul_(2)
    out = ours(batch)
    assert batch.ndata.raw["x"].unread != read
    assert_same_with_gradients(ours, out, theirs, theirs(batch.x, batch.edge_index)[:100])
    counts = {
        "num_sampled_nodes_per_hop": batch.num_sampled_nodes,
        "num_sampled_edges_per_hop": batch.num_sampled_edges,
    }
    torch.testing.assert_close(ours(batch.x, batch.edge_index, **counts), out)


def test_results_are_identical_at_any_thread_count(threads):
    g = ew.Graph(random_edges(6000, 6000, 50_000, hub=True), ndata={"x": torch.randn(6000, 24)})
    model, results = ew.nn.GraphSAGE(24, 48, 2, dropout=0.3), []
    for count in 1, 2, 7:
        threads(count)
        torch.manual_seed(0)
        out = model(g)
        results.append([out, *torch.autograd.grad(out.square().sum(), list(model.parameters()))])
    torch.testing.assert_close(results[1:], results[:-1], rtol=0, atol=0)


def test_dropout_drops_independently_and_scales():
    g = ew.Graph([[], []], ndata={"x": torch.ones(4000, 1)})
    model = ew.nn.GraphSAGE(1, 70, 1, dropout=0.25, jk="last")
    model.lin = torch.nn.Identity()
    for parameter in model.parameters():
        torch.nn.init.ones_(parameter)
    torch.manual_seed(0)
    out, other = model(g), model(g)
    kept = (out > 0).float()
    torch.testing.assert_close(out, kept * 2 / 0.75)
    assert (kept.mean(0) - 0.75).abs().max() < 0.03
    assert (torch.corrcoef(kept.T) - torch.eye(70)).abs().max() < 0.08
    assert abs((kept * (other > 0)).mean() - 0.75**2) < 0.005
    out.sum().backward()
    torch.testing.assert_close(
        model.convs[0].lin_l.bias.grad, kept.sum(0) / 0.75, rtol=1e-4, atol=0
    )
    assert (model.eval()(g) == 2).all()


def test_second_derivatives_equal_pyg():
    edge_index, x = random_edges(60, 60, 200), torch.randn(60, 5, requires_grad=True)
    ours, theirs = twins("GraphSAGE", 5, 16, 2, 8)
    forces = [
        torch.autograd.grad(model(x, edge_index).square().sum(), x, create_graph=True)[0]
        for model in (ours, theirs)
    ]
    assert_same_with_gradients(ours, forces[0], theirs, forces[1], x)


def test_an_edited_edge_index_is_noticed():
    edge_index, x = torch.tensor([[0], [1]]), torch.randn(3, 4)
    ours, theirs = twins("SAGEConv", 4, 4)
    ours(x, edge_index)
    edge_index.numpy()[1] = 2
    torch.testing.assert_close(ours(x, edge_index), theirs(x, edge_index))


def test_hooks_see_each_layers_own_output():
    g, seen = ew.Graph(random_edges(50, 50, 99), ndata={"x": torch.randn(50, 4)}), []
    model = ew.nn.GraphSAGE(4, 8, 2)
    expected = model(g)
    model.convs[0].register_forward_hook(lambda _, __, out: seen.append(out))
    torch.testing.assert_close(model(g), expected)
    assert seen[0].min() < 0


def test_lazy_widths_and_autocast():
    g = ew.Graph(random_edges(50, 50, 99), ndata={"x": torch.randn(50, 4)})
    model = ew.nn.GraphSAGE(-1, 8, 2)
    first = model(g)
    torch.testing.assert_close(model(g), first)
    with torch.autocast("cpu"):
        lowered = model(g)
    assert lowered.dtype == torch.bfloat16
    torch.testing.assert_close(lowered.float(), first, atol=0.05, rtol=0.05)


def test_training_on_batches_learns():
    torch.manual_seed(0)
    y = torch.arange(600) % 3
    src = torch.randint(600, (6000,))
    edge_index = torch.stack([src, torch.randint(200, (6000,)) * 3 + src % 3])
    g = ew.Graph(edge_index, ndata={"x": F.one_hot(y) + 1.5 * torch.randn(600, 3), "y": y})
    model = ew.nn.GraphSAGE(3, 32, 2, 3)
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    loader = ew.NeighborLoader(g, [8, 8], torch.arange(300), batch_size=50, shuffle=True)
    for _ in range(10):
        for batch in loader:
            optimizer.zero_grad()
            F.cross_entropy(model(batch), batch.y[: batch.batch_size]).backward()
            optimizer.step()
    assert (model(g).argmax(1) == y)[300:].float().mean() > 0.9


def test_mistakes_are_named():
    g = ew.Graph([[0], [1]], ndata={"x": torch.ones(2, 4)})
    with pytest.raises(ValueError, match="2 layers, but the batch has 1 hops"):
        ew.nn.GraphSAGE(4, 4, 2)(next(iter(ew.NeighborLoader(g, [1]))))
    with pytest.raises(ValueError, match="expected 5 features, not 4"):
        ew.nn.GraphSAGE(5, 8, 2)(g)
    with pytest.raises(ValueError, match="2 source nodes, not 3"):
        ew.nn.SAGEConv(4, 4)(torch.ones(3, 4), g)
    with pytest.raises(IndexError, match="source 9"):
        ew.nn.SAGEConv(4, 4)(g.x, torch.tensor([[9], [0]]))
    with pytest.raises(ValueError, match="'lstm'"):
        ew.nn.SAGEConv(4, 4, aggr="lstm")
