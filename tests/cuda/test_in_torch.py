"""Models on the device under torch.compile, autocast and CUDA graphs."""

import pytest
import torch

import edgewise as ew
from cases import LOADERS, MODELS, graph
from helpers import assert_near


def pooled(model, batch, edge_index):
    return ew.nn.global_mean_pool(model(batch.x, edge_index), batch)


@pytest.mark.parametrize(
    ("name", "kind", "run"),
    [("sage", "neighbors", lambda model, batch, _: model(batch)), ("gat", "graphs", pooled)],
)
def test_a_model_compiles_whole_and_does_not_wait(
    device, never_waiting, monkeypatch, name, kind, run
):
    if device.type != "cuda":
        from shim.device import trace_as_plain

        trace_as_plain(monkeypatch)
    model, batch = MODELS[name]().to(device), next(iter(LOADERS[kind](graph(), device=device)))
    backend = "inductor" if device.type == "cuda" else "aot_eager"

    def results(call):
        out = call(model, batch, batch.edge_index)
        return out, *torch.autograd.grad(out.square().sum(), list(model.parameters()))

    compiled = torch.compile(run, fullgraph=True, backend=backend)
    results(compiled)
    with never_waiting():
        found = results(compiled)
    for ours, expected in zip(found, results(run), strict=True):
        assert_near(ours.cpu(), expected.cpu(), 1e-4)


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("name", MODELS)
def test_autocast(device, name):
    model, batch = (
        MODELS[name]().to(device),
        next(iter(LOADERS["neighbors"](graph(), device=device))),
    )
    with torch.autocast(device.type, torch.bfloat16):
        out = model(batch)
    out.sum().backward()
    assert_near(out, model(batch), 0.05)


def test_no_kernel_is_captured_in_a_cuda_graph(device, monkeypatch):
    assert torch.Tag.cudagraph_unsafe in torch.ops.edgewise.gspmm.default.tags
    g = graph().to(device)
    monkeypatch.setattr(
        torch.get_device_module(device), "is_current_stream_capturing", lambda: True
    )
    with pytest.raises(ew.DeviceError, match="cannot be captured"):
        ew.ops.copy_u_sum(g, g.x)
