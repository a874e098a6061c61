"""The host does not wait for the device."""

import copy
import pickle

import pytest
import torch
import torch.nn.functional as F

import edgewise as ew
from cases import LOADERS, MODELS, graph
from edgewise import mirrors, ops
from helpers import assert_near, random_edges


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("kind", ["neighbors", "graphs"])
def test_an_epoch(device, never_waiting, name, kind):
    model, loader = MODELS[name]().to(device), LOADERS[kind](graph(), device=device)
    with never_waiting():
        for batch in loader:
            out = model(batch)
            if kind == "graphs":
                ew.nn.global_mean_pool(out, batch).sum().backward()
            else:
                F.cross_entropy(out, batch.y[: batch.batch_size]).backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_a_batchs_tensors_in_place_of_the_batch(device, never_waiting, mode):
    def pooled(model, batch):
        out = model(batch.x, batch.edge_index)
        return ew.nn.global_add_pool(out, batch.batch) + ew.nn.global_max_pool(out, batch)

    model = MODELS["sage"]()
    moved = copy.deepcopy(model).to(device)
    ours, theirs = (LOADERS["graphs"](None, seed=0, device=where) for where in (device, None))
    for _ in range(2):  # the second time, edge_index is sent ahead
        for batch, on_cpu in zip(ours, theirs, strict=True):
            with mode():
                batches = batch, on_cpu.to(device)
                with never_waiting():
                    found = [pooled(moved, own) for own in batches]
            for out in found:
                assert_near(out, pooled(model, on_cpu), 1e-5)


def test_a_graphs_edge_index_brings_its_adjacency_unless_it_was_edited(device):
    g, x = ew.Graph([[0, 1], [1, 1]]), torch.ones(2, device=device)
    assert ops.edges.edges_of(g.to(device).edge_index, 2) is g.relation().adjacency.edges
    g.edge_index[1] = 0
    assert ops.copy_u_sum(g.to(device).edge_index, x).tolist() == [2, 0]


@pytest.mark.parametrize(
    ("operator", "contents"),
    [
        (ops.copy_e_sum, ([[0, 0], [1, 1]], [[1, 1], [0, 0]])),
        (lambda batch, x: ops.global_add_pool(x, batch), ([1, 1], [1, 0])),
        (ops.segment_reduce, ([0, 2], [2, 0])),
    ],
)
def test_other_indices_are_read_back_once_for_each_write(device, never_waiting, operator, contents):
    given, x = torch.tensor(contents[0]).to(device), torch.tensor([1.0, 2]).to(device)
    for content in map(torch.tensor, contents):
        operator(given.copy_(content), x)
        with never_waiting():
            found = operator(given, x)
        assert found.cpu().equal(operator(content, x.cpu()))
    key = id(given)
    del given
    assert key not in mirrors._mirrors


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (lambda: ew.nn.GCNConv(8, 4), {}),
        (lambda: ew.nn.GATConv(8, 4, edge_dim=1), {}),
        (lambda: ew.nn.GATv2Conv(8, 4, edge_dim=1, fill_value=2), {}),
        (lambda: ew.nn.TransformerConv(8, 4, edge_dim=1), {"return_attention_weights": True}),
    ],
)
def test_layers_with_edge_features(device, never_waiting, make, options):
    def result(layer, g):
        out = layer(g.x, g, g.w, **options)
        return out[0] if options else out

    g, layer = graph(), make()
    moved, on_device = copy.deepcopy(layer).to(device), g.to(device)
    with never_waiting():
        found = result(moved, on_device)
        found.sum().backward()
    assert_near(found, result(layer, g), 1e-5)


def test_edge_features_that_are_too_many_are_refused(device):
    g = graph().to(device)
    with pytest.raises(ValueError, match="each of 2000 edges, not 4000"):
        ew.nn.GATConv(8, 4, edge_dim=1).to(device)(g.x, g, g.w.repeat(2))


def test_what_the_host_keeps_is_no_part_of_a_batch(device):
    batch = ew.Batch.from_data_list([ew.Graph(random_edges(3, 3, 4), 3)] * 2)
    back = pickle.loads(pickle.dumps(batch.to(device).to("cpu")))
    for own in batch.to(device), back:
        assert vars(own.node_set()).keys() == vars(batch.node_set()).keys()
    assert sorted(ew.to_pyg(back).keys()) == sorted(ew.to_pyg(batch).keys())
