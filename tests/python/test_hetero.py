"""Typed layers and models, against PyG's."""

import copy

import pytest
import torch
import torch_geometric.nn as pyg

import edgewise as ew
from helpers import assert_near, assert_same_with_gradients, random_edges

COUNTS = {"user": 40, "item": 30, "shop": 5}
WIDTHS = {"user": 6, "item": 9, "shop": 6}
BUYS, FOLLOWS = ("user", "buys", "item"), ("user", "follows", "user")
BOUGHT = ("item", "rev_buys", "user")


def shop():
    sizes = {BUYS: 90, FOLLOWS: 50, ("shop", "sells", "item"): 20}
    sizes["shop", "bans", "user"] = 0
    edges = {key: random_edges(COUNTS[key[0]], COUNTS[key[2]], n) for key, n in sizes.items()}
    ndata = {name: {"x": torch.randn(COUNTS[name], WIDTHS[name])} for name in COUNTS}
    return ew.Graph(edges, COUNTS, ndata).to_undirected()


def mixed_layer(nn, aggr):
    convs = {
        BUYS: nn.SAGEConv((6, 9), 8),
        FOLLOWS: nn.GCNConv(6, 8),
        BOUGHT: nn.GATConv((9, 6), 4, heads=2, add_self_loops=False, edge_dim=3),
        ("shop", "bans", "user"): nn.SAGEConv(6, 8, aggr="max"),
        ("item", "not.given", "user"): nn.SAGEConv((9, 6), 8),
    }
    return nn.HeteroConv(convs, aggr)


@pytest.mark.filterwarnings("ignore:There exist node types")
@pytest.mark.parametrize("aggr", ["sum", "mean", "min", "max", "cat", None])
def test_hetero_conv_equals_pygs(aggr):
    g = shop()
    ours, theirs = mixed_layer(ew.nn, aggr), mixed_layer(pyg, aggr)
    ours.load_state_dict(theirs.state_dict())
    x = {name: values.requires_grad_() for name, values in g.x_dict.items()}
    extras = {
        "edge_weight_dict": {FOLLOWS: torch.rand(g[FOLLOWS].num_edges)},
        "edge_attr_dict": {BOUGHT: torch.randn(90, 3)},
    }
    for edges in (g.relations, g.edge_index_dict):
        found, expected = ours(x, edges, **extras), theirs(x, g.edge_index_dict, **extras)
        assert list(found) == list(expected)
        assert_same_with_gradients(ours, joined(found), theirs, joined(expected), *x.values())


def joined(outputs):
    return torch.cat([outputs[name].flatten() for name in sorted(outputs)])


@pytest.mark.parametrize(
    ("name", "aggr", "options"),
    [
        ("GraphSAGE", "sum", {}),
        ("GraphSAGE", "mean", {"aggr": "max", "norm": "batch_norm"}),
        ("GraphSAGE", "max", {"jk": "cat", "act": "prelu"}),
        ("GAT", "sum", {"heads": 2, "add_self_loops": False, "v2": True}),
    ],
)
def test_typed_models_equal_to_hetero(name, aggr, options):
    g = shop()
    plain = getattr(pyg, name)((-1, -1), 8, 3, 4, **options)
    theirs = pyg.to_hetero(plain, g.metadata(), aggr)
    theirs(g.x_dict, g.edge_index_dict)
    ours = getattr(ew.nn, name)(
        WIDTHS, 8, 3, 4, metadata=g.metadata(), relation_aggr=aggr, **options
    )
    ours.load_state_dict(theirs.state_dict())
    for arguments in ([g], [g.x_dict, g], [g.x_dict, g.edge_index_dict]):
        expected = joined(theirs(g.x_dict, g.edge_index_dict))
        assert_same_with_gradients(ours, joined(ours(*arguments)), theirs, expected)


@pytest.mark.parametrize("seed_type", COUNTS)
@pytest.mark.parametrize("layers", [1, 3])
def test_a_batch_of_all_neighbours_gives_the_full_graphs_rows(seed_type, layers):
    g = shop()
    model = ew.nn.GraphSAGE(-1, 8, layers, 4, metadata=g.metadata())
    whole, rows = model(g)[seed_type], []
    for convs in model.convs:
        convs[BUYS].register_forward_hook(lambda _, __, out: rows.append(len(out)))
    for batch in ew.NeighborLoader(g, [-1] * layers, seed_type, batch_size=7, shuffle=True):
        rows.clear()
        out, seeds = model(batch), batch[seed_type]
        assert_near(out[seed_type], whole[seeds.n_id[: seeds.batch_size]], 1e-5)
        assert all(out[name].shape == (0, 4) for name in COUNTS if name != seed_type)
        hops = batch["item"].num_sampled_nodes
        assert rows == [sum(hops[: layers - layer]) for layer in range(layers)]
        joined(out).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_a_stack_of_hetero_convs_is_trimmed_by_layer_blocks():
    g = shop()
    g[BOUGHT].edge_attr = torch.randn(90, 3)
    second = {key: ew.nn.SAGEConv(8, 2) for key in (BUYS, FOLLOWS, BOUGHT)}
    first, second = mixed_layer(ew.nn, "sum"), ew.nn.HeteroConv(second)

    def run(graph):
        one, other = ew.nn.layer_blocks(graph, 2)
        hidden = first(graph.x_dict, one, edge_attr_dict={BOUGHT: graph[BOUGHT].edge_attr})
        return second(hidden, other)["user"]

    seeds = torch.tensor([3, 3, 39, 0])
    [batch] = ew.NeighborLoader(g, [-1, -1], ("user", seeds), batch_size=4)
    assert_near(run(batch), run(g)[seeds], 1e-5)


def test_a_typed_model_compiles_whole():
    g = shop()
    model = ew.nn.GraphSAGE(WIDTHS, 8, 2, metadata=g.metadata())
    compiled = torch.compile(model, fullgraph=True, backend="eager")
    [batch] = ew.NeighborLoader(g, [3, 3], "user", batch_size=40)
    assert_near(compiled(batch.x_dict, batch)["user"], model(batch)["user"], 1e-5)


def test_one_type_is_the_plain_model_under_other_names():
    g = ew.Graph(random_edges(20, 20, 60), 20, {"x": torch.randn(20, 5)})
    plain, typed = (ew.nn.GraphSAGE(5, 8, 2, metadata=m) for m in (None, g.metadata()))
    typed.load_state_dict(dict(zip(typed.state_dict(), plain.state_dict().values(), strict=True)))
    assert torch.equal(typed(g)["node"], plain(g))


def test_any_names_can_be_types():
    edges = torch.tensor([[0], [1]])
    relations = [("train", "a.b", "train"), ("train", "a b", "type"), ("train", "a_b", "type")]
    g = ew.Graph(dict.fromkeys(relations, edges), {"train": 2, "type": 2})
    model = ew.nn.GraphSAGE(3, 4, 2, norm="batch_norm", metadata=g.metadata())
    twin = copy.deepcopy(model).eval()
    twin.reset_parameters()
    twin.load_state_dict(model.state_dict())
    x = dict.fromkeys(g.node_types, torch.randn(2, 3))
    assert torch.equal(twin(x, g)["type"], model.eval()(x, g)["type"])
    assert len(list(model.convs[0].children())) == 3


def test_mistakes_are_named():
    g = shop()
    model = ew.nn.GraphSAGE(WIDTHS, 8, 2, metadata=g.metadata())
    [batch] = ew.NeighborLoader(g, [2], "user", batch_size=40)
    cases = {
        "no relation leads to 'user'": lambda: ew.nn.GraphSAGE(4, 8, 2, metadata=([], [BUYS])),
        "'item' in in_channels": lambda: ew.nn.GraphSAGE({"user": 4}, 8, 2, metadata=g.metadata()),
        "add_self_loops=False": lambda: ew.nn.HeteroConv({BUYS: ew.nn.GATConv(4, 4)}),
        "no argument has any": lambda: mixed_layer(ew.nn, "sum")(g.x_dict, {}),
        "no relation .*not.given": lambda: mixed_layer(ew.nn, "sum")(g.x_dict, g),
        "one width": lambda: ew.nn.GIN(WIDTHS, 8, 2, metadata=g.metadata()),
        "not 'median'": lambda: ew.nn.HeteroConv({}, "median"),
        "unlike 'size'": lambda: ew.nn.HeteroConv({})(g.x_dict, g, size={}),
        "a dict by type": lambda: model(g["user"].x, g),
        "without metadata": lambda: ew.nn.GraphSAGE(4, 8, 2)(g.x_dict, g),
        "'item' in the features": lambda: model({"user": g["user"].x}, g),
        "'follows'.* in the edges": lambda: model(g.x_dict, {BUYS: g[BUYS].edge_index}),
        "30 'item' nodes, not 40": lambda: model(g.x_dict | {"item": torch.ones(40, 9)}, g),
        "2 layers, but the batch has 1": lambda: model(batch),
    }
    for cause, call in cases.items():
        with pytest.raises((ValueError, TypeError, KeyError), match=cause):
            call()
