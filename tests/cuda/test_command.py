"""`edgewise train --device`."""

import pytest
import torch

import edgewise as ew
from edgewise.loaders.resident import ResidentRows
from edgewise.training.models import Network
from helpers import random_edges
from training_cases import metrics_of, refusal, train, weights_of


@pytest.fixture
def store(tmp_path):
    edges, y = random_edges(120, 120, 500), torch.arange(120) % 3
    x = 50 + torch.randn(120, 4) + y[:, None]
    ew.Graph(edges, 120, {"x": x, "y": y}).save(tmp_path / "g.ew")
    return tmp_path / "g.ew"


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("options", ["--model sage", "--model gcn", "--model gat", "--task link"])
def test_it_learns_the_weights_that_the_cpu_learns(device, store, options):
    runs = [
        train(store, store.parent / name, "--device", name, "--dropout", 0, *options.split())
        for name in ("cpu", device.type)
    ]
    assert metrics_of(runs[0])["best_epoch"] == metrics_of(runs[1])["best_epoch"]
    torch.testing.assert_close(*map(weights_of, runs), rtol=0, atol=2e-3)


def test_links_come_from_the_devices_table_and_the_model_stays_there(device, store, monkeypatch):
    """DDP would lose its hooks on weights that had been moved to the CPU and back."""
    weights, forward = [], Network.forward

    def watched(network, batch):
        assert isinstance(batch.ndata.raw["x"], ResidentRows)
        weights.append(next(network.parameters()).detach())
        return forward(network, batch)

    monkeypatch.setattr(Network, "forward", watched)
    train(store, store.parent / "run", "--device", device.type, "--task", "link")
    assert len({own.data_ptr() for own in weights}) == 1


@pytest.mark.shim
def test_a_full_device_is_one_line(device, store, monkeypatch):
    from shim.device import state

    monkeypatch.setattr(state, "refuses", lambda shape: shape[1:] == (3,))
    assert "out of memory" in refusal("train", store, store.parent / "run", "--device", device.type)
