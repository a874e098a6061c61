"""Graphs, loaders and models on the device give what they give on the CPU."""

import copy
import gc
import itertools
import pickle
import threading

import pytest
import torch

import edgewise as ew
from cases import LOADERS, MODELS, graph
from edgewise.loaders import delivery
from edgewise.loaders.resident import ResidentRows
from helpers import assert_near, random_edges


def tensors_of(batch):
    nodes, edges = batch.node_set(), batch.relation()
    found = {"edge_index": edges.edge_index}
    for place, part in enumerate((nodes, edges, batch)):
        columns = {} if part is batch else {name: part.data[name] for name in part.data}
        found |= {(place, n): v for n, v in (vars(part) | columns).items() if torch.is_tensor(v)}
    return found


def assert_same_batches(found, expected, device):
    for ours, theirs in zip(found, expected, strict=True):
        tensors = tensors_of(ours)
        assert {tensor.device for tensor in tensors.values()} == {device}
        on_cpu = {name: tensor.cpu() for name, tensor in tensors.items()}
        torch.testing.assert_close(on_cpu, tensors_of(theirs), rtol=0, atol=0)
        assert {tensor.device.type for tensor in tensors_of(ours.to("cpu")).values()} == {"cpu"}


def results(model, *inputs):
    out = model(*inputs)
    return [out, *torch.autograd.grad(out.square().sum(), list(model.parameters()))]


def assert_same_results(model, device, on_device, on_cpu):
    found = results(copy.deepcopy(model).to(device), *on_device)
    for ours, expected in zip(found, results(model, *on_cpu), strict=True):
        assert_near(ours, expected, 1e-4)


@pytest.mark.parametrize("kind", LOADERS)
def test_every_loader_gives_the_cpus_batches(device, kind):
    if kind == "cluster":
        pytest.importorskip("pymetis")  # which benchmarks/on-gpu does not ask for
    g = graph()
    ours, theirs = (LOADERS[kind](g, seed=1, device=where) for where in (device.type, "cpu"))
    for _ in range(2):  # the second time, what was read is sent ahead
        assert_same_batches(ours, theirs, device)
    assert_same_batches(list(ours), list(theirs), device)


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("name", MODELS)
def test_models_on_a_graph_and_on_batches(device, name):
    g, model = graph(), MODELS[name]()
    moved = g.to(device)
    assert_same_results(model, device, [moved], [g])
    assert_same_results(model, device, [moved.x, moved.edge_index], [g])
    for kind in "neighbors", "links", "saint":
        loaders = LOADERS[kind](g, seed=0, device=device), LOADERS[kind](g, seed=0)
        ours, theirs = (next(iter(loader)) for loader in loaders)
        assert_same_results(model, device, [ours], [theirs])
        assert_same_results(model, device, [theirs.to(device)], [theirs])


@pytest.mark.usefixtures("either_path")
def test_weights_types_and_pools(device):
    g, gcn = graph(), MODELS["gcn"]()
    ours, theirs = (next(iter(LOADERS["neighbors"](g, seed=0, device=d))) for d in (device, None))
    assert_same_results(gcn, device, [ours.x, ours, ours.w], [theirs.x, theirs, theirs.w])
    features = {"a": {"x": torch.randn(9, 8)}, "b": {"x": torch.randn(7, 4)}}
    typed = ew.Graph({("a", "r", "b"): random_edges(9, 7, 30)}, ndata=features).to_undirected()
    model = ew.nn.GraphSAGE({"a": 8, "b": 4}, 8, 2, metadata=typed.metadata())
    ours, theirs = (
        next(iter(ew.NeighborLoader(typed, [2, 2], "a", 5, seed=0, device=d)))
        for d in (device, None)
    )
    assert_near(copy.deepcopy(model).to(device)(ours)["a"], model(theirs)["a"], 1e-5)
    ours, theirs = (next(iter(LOADERS["graphs"](g, seed=0, device=d))) for d in (device, None))
    assert_near(ew.nn.global_max_pool(ours.x, ours), ew.nn.global_max_pool(theirs.x, theirs), 0)


def test_a_first_layer_reads_the_table_that_loaders_share(device):
    g, model = graph(), MODELS["sage"]().to(device)
    loaders = [LOADERS["neighbors"](g, device=device, columns=["x", "y"]) for _ in range(2)]
    batches = [next(iter(loader)) for loader in loaders]
    first, second = (batch.ndata.raw["x"] for batch in batches)
    model(batches[0])
    assert first.unread
    assert first.table is second.table
    g.x[:] += 1
    batch = next(iter(loaders[0]))
    assert batch.x.cpu().equal(g.x[batch.n_id.cpu()])


@pytest.mark.parametrize("where", ["cpu", "device"])
def test_learned_features_are_fresh_and_get_their_gradient(device, where):
    g, model = graph(), MODELS["sage"]().to(device)
    g.x = x = g.x.to(device if where == "device" else "cpu").requires_grad_()
    for batch in LOADERS["neighbors"](g, device=device):
        model(batch).sum().backward()
        assert batch.x.cpu().equal(x.cpu()[batch.n_id.cpu()])
        with torch.no_grad():
            x -= x.grad
    assert x.grad.any()


def test_a_pass_resumes_from_what_was_delivered(device):
    g = graph()
    loader, plain = (LOADERS["neighbors"](g, seed=2, device=where) for where in (device, None))
    loader.transform = lambda batch: batch.x.device == device and batch
    batches, expected = iter(loader), list(plain)
    assert_same_batches([next(batches), next(batches)], expected[:2], device)
    resumed = pickle.loads(pickle.dumps(LOADERS["neighbors"](g, device=device)))
    resumed.load_state_dict(loader.state_dict())
    assert_same_batches(resumed, expected[2:], device)
    del batches
    gc.collect()
    for thread in threading.enumerate():
        if thread.name.startswith("edgewise-device"):
            thread.join(30)
            assert not thread.is_alive()


def test_a_failure_comes_in_its_turn_with_several_senders(device, monkeypatch):
    g, finish, calls = graph(), ew.NeighborLoader._finish, itertools.count()
    expected = list(LOADERS["neighbors"](g, seed=0))

    def failing(*arguments):
        if next(calls) == 2:
            raise OSError("the third batch")
        finish(*arguments)

    monkeypatch.setattr(ew.NeighborLoader, "_finish", failing)
    monkeypatch.setattr(delivery, "_SAMPLERS_FOR_A_SENDER", 0.25)
    batches = iter(LOADERS["neighbors"](g, seed=0, device=device))
    assert_same_batches([next(batches), next(batches)], expected[:2], device)
    with pytest.raises(OSError, match="the third batch"):
        next(batches)
    assert_same_batches(batches, expected[3:], device)


@pytest.mark.shim
def test_the_sending_thread_chooses_the_device(device):
    from shim.device import state

    state.chosen.clear()
    list(LOADERS["neighbors"](graph(), device=device))
    assert state.chosen == [("edgewise-device_0", device)]


@pytest.mark.shim
def test_a_table_that_does_not_fit_is_sent_batch_by_batch(device, never_waiting, monkeypatch):
    from shim.device import state

    monkeypatch.setattr(state, "free_bytes", 1000)
    g = graph()
    with never_waiting():
        batches = list(LOADERS["neighbors"](g, seed=0, device=device, columns=["x"]))
    assert not isinstance(batches[0].ndata.raw["x"], ResidentRows)
    assert_same_batches(batches, LOADERS["neighbors"](g, seed=0), device)
    monkeypatch.setattr(state, "pooled_bytes", 2 * g.x.nbytes)  # which counts as free
    batch = next(iter(LOADERS["neighbors"](g, device=device)))
    assert isinstance(batch.ndata.raw["x"], ResidentRows)


@pytest.mark.shim
def test_running_out_of_memory_loses_no_batch(device, monkeypatch):
    from shim.device import state

    g, found, refusals = graph(), [], iter([False] * 9 + [True] * 2)
    batches = iter(LOADERS["neighbors"](g, seed=0, device=device))
    monkeypatch.setattr(state, "refuses", lambda shape: next(refusals, False))
    for _ in range(len(batches) + 2):
        try:
            found.append(next(batches))
        except torch.OutOfMemoryError:
            found.append(None)
    assert found.count(None) == 2
    assert_same_batches(filter(None, found), LOADERS["neighbors"](g, seed=0), device)
