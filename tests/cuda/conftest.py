"""These tests run on a GPU if there is one, and otherwise on the shim. They need a process of their
own, since PyTorch cannot forget the shim's device."""

import contextlib
import functools
import os
import tempfile
from pathlib import Path

import pytest
import torch

import edgewise.pyg  # noqa: F401  # before PyG, which cannot import itself on every PyTorch
from edgewise import devices
from edgewise.ops import bridge, cuda

HAS_GPU = torch.cuda.is_available()


def pytest_configure(config):
    folder = tempfile.TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    config.addinivalue_line("markers", "shim: looks inside the stand-in")
    config.addinivalue_line("markers", "gpu: needs a real GPU")
    if HAS_GPU:
        config.device, config.driver = torch.device("cuda", 0), None
        return
    from shim import device, driver

    torch.set_num_threads(1)  # a second would only spin
    os.environ["XDG_CACHE_HOME"] = folder.name
    config.device = device.register()
    config.driver = driver.Driver(Path(folder.name), device.module.current_stream)
    config.add_cleanup(cuda._gpu.cache_clear)  # while the driver still answers
    devices.STREAMED.add(device.NAME)
    devices.pinned = device.pinned
    bridge._PLAIN_TYPES += (device.OnDevice,)
    cuda._DRIVER = str(config.driver.path)
    cuda.compiler_library = lambda: cuda._DRIVER
    cuda.lend = lambda tensor: None if tensor is None else bridge.lend(tensor.used())


def pytest_collection_modifyitems(items):
    items[:] = (item for item in items if not item.get_closest_marker("shim" if HAS_GPU else "gpu"))


@pytest.fixture
def never_waiting(device):
    """Makes a block in which it is an error for the host to wait for the device."""

    @contextlib.contextmanager
    def on_gpu():
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode("default")

    @contextlib.contextmanager
    def on_shim():
        from shim.device import state

        state.waits.clear()
        yield
        assert state.waits == []

    return on_gpu if HAS_GPU else on_shim


@pytest.fixture(autouse=True)
def device(request, monkeypatch):
    """With the kernels in use."""
    monkeypatch.setattr(cuda, "_served_type", request.config.device.type)
    torch.manual_seed(0)
    return request.config.device


@pytest.fixture(params=["kernels", "plain"])
def either_path(request, monkeypatch, device):
    """Runs a test with the kernels, and with the plain PyTorch that is the default."""
    if request.param == "plain":
        monkeypatch.setattr(cuda, "_served_type", None)


@pytest.fixture
def driver(request, monkeypatch, tmp_path):
    """The shim's, with no kernel loaded or cached."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(cuda, "_gpu", functools.cache(cuda._gpu.__wrapped__))
    yield request.config.driver
    cuda._gpu.cache_clear()
