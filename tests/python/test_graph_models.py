"""Models and pools on batches of whole graphs."""

import copy

import pytest
import torch
import torch_geometric.nn as pyg
from torch import nn

import edgewise as ew
from set_cases import molecules, shops

POOLS = [ew.nn.global_add_pool, ew.nn.global_mean_pool, ew.nn.global_max_pool]


@pytest.mark.parametrize("kind", [ew.nn.GIN, ew.nn.GCN, ew.nn.GAT, ew.nn.GraphSAGE])
def test_a_batch_gives_each_graphs_own_outputs(kind):
    torch.manual_seed(0)
    graphs, model = ew.GraphSet(molecules(15)), kind(3, 8, 2)
    graphs = graphs[torch.argsort(graphs.node_counts(), descending=True)]  # the last has no node
    (batch,) = ew.DataLoader(graphs, 15)
    out, each = model(batch), [model(graph) for graph in graphs]
    torch.testing.assert_close(out, torch.cat(each))
    for pool in POOLS:
        expected = torch.cat([pool(h, graph) for h, graph in zip(each, graphs, strict=True)])
        torch.testing.assert_close(pool(out, batch), expected)
        torch.testing.assert_close(pool(out, batch.batch, 15), expected)


def test_so_does_a_typed_batch():
    graphs = ew.transforms.ToUndirected()(ew.GraphSet(shops(8)))
    model = ew.nn.GraphSAGE({"user": 2, "item": 4}, 8, 2, metadata=graphs.metadata())
    batch = graphs.to_batch()
    each = torch.stack([model(graph)["item"].sum(0) for graph in graphs])
    torch.testing.assert_close(ew.nn.global_add_pool(model(batch)["item"], batch["item"]), each)


@pytest.mark.parametrize("pool", POOLS)
def test_pools_have_pygs_gradients(pool):
    batch = ew.Batch.from_data_list(molecules(9))
    x, weights = torch.rand(batch.num_nodes, 3).add(1).requires_grad_(), torch.rand(9, 3)
    theirs = getattr(pyg, pool.__name__)(x, batch.batch, 9)
    grads = [torch.autograd.grad(out, x, weights) for out in (pool(x, batch), theirs)]
    torch.testing.assert_close(*grads)


@pytest.mark.parametrize("train_eps", [False, True])
@pytest.mark.parametrize(
    "steps",
    [
        [nn.Linear(3, 20), nn.ReLU(), nn.Linear(20, 5), nn.ReLU(inplace=True)],
        [nn.Linear(3, 8, bias=False), nn.BatchNorm1d(8), nn.ReLU(inplace=True), nn.Linear(8, 5)],
        [nn.Tanh(), nn.Linear(3, 5)],
    ],
)
def test_fused_perceptrons_have_pygs_values_and_gradients(steps, train_eps):
    torch.manual_seed(0)
    batch = ew.Batch.from_data_list(molecules(30))
    ours = ew.nn.GINConv(nn.Sequential(*steps), 0.3, train_eps)
    theirs = pyg.GINConv(copy.deepcopy(ours.nn), 0.3, train_eps)
    theirs.load_state_dict(ours.state_dict())
    x, results = batch.x.requires_grad_(), []
    for conv, edges in ((ours, batch), (theirs, batch.edge_index)):
        out = conv(x, edges)
        results.append([out, *torch.autograd.grad(out.square().mean(), [x, *conv.parameters()])])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("options", [{}, {"norm": "batch_norm"}, {"act": "tanh", "eps": 0.2}])
@pytest.mark.parametrize("twice", [False, True])
def test_a_whole_gin_has_pygs_first_and_second_derivatives(options, twice):
    torch.manual_seed(0)
    batch = ew.Batch.from_data_list(molecules(30))
    ours, theirs = ew.nn.GIN(3, 20, 3, 4, **options), pyg.GIN(3, 20, 3, 4, **options)
    ours.load_state_dict(theirs.state_dict())
    x, results = batch.x.requires_grad_(), []
    for model, edges in ((ours, batch), (theirs, batch.edge_index)):
        loss = model(x, edges).square().mean()
        if twice:
            loss = torch.autograd.grad(loss, x, create_graph=True)[0].square().sum()
        results.append([loss, *torch.autograd.grad(loss, [x, *model.parameters()])])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)


def test_a_model_of_batches_is_not_compiled_for_each():
    model, compilations = ew.nn.GIN(3, 8, 2), []

    def run(batch):
        return ew.nn.global_add_pool(model(batch), batch)

    def backend(module, inputs):
        compilations.append(module)
        return module

    compiled = torch.compile(run, backend=backend, fullgraph=True)
    for batch in ew.DataLoader(molecules(60), 10):
        torch.testing.assert_close(compiled(batch), run(batch))
    assert len(compilations) <= 3  # PyTorch takes each size as fixed until it changes
