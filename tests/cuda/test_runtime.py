"""Compiling, caching, launching and failing."""

import ctypes
import importlib.metadata
import os
import shutil
import subprocess
import sys

import pytest
import torch

import edgewise as ew
from edgewise import ops
from edgewise.ops import cuda
from helpers import random_edges

G = ew.Graph(random_edges(20, 20, 400, hub=True), 20)


def total(device):
    return ops.copy_u_sum(G, torch.ones(20, 4, device=device)).sum().item()


@pytest.mark.shim
@pytest.mark.parametrize("architecture", [80, 90])
def test_nvrtc_compiles_every_kernel(device, driver, monkeypatch, architecture):
    from shim.driver import SOURCES

    files = importlib.metadata.files("nvidia-cuda-nvrtc")
    [nvrtc] = (file.locate() for file in files if file.name.startswith("libnvrtc.so."))
    monkeypatch.setattr(cuda, "compiler_library", lambda: str(nvrtc))
    monkeypatch.setattr(driver, "architecture", architecture)
    driver.launched.clear()
    # Every setting is a branch that the compiler checks whether or not it is taken.
    attentions = {
        torch.float32: lambda x: ops.gat_attention(G, x, x[..., :1], x[..., :1], dropout=0.1),
        torch.bfloat16: lambda x: ops.gatv2_attention(G, x, x, x[:1]),
        torch.float16: lambda x: ops.dot_attention(G, x, x, x),
        torch.float64: lambda x: ops.dot_attention(G, x, x, x),
    }
    for dtype, attend in attentions.items():
        x = torch.zeros(20, 2, 8, dtype=dtype, device=device, requires_grad=True)
        attend(x).sum().backward()
        with torch.no_grad():
            ops.edge_softmax(G, ops.u_add_v(G, x, x) if x.itemsize == 2 else ops.u_dot_v(G, x, x))
    ops.copy_u_max(G, x)
    sources = "".join(path.read_text() for path in SOURCES.glob("kernels/cuda/device/*.cu"))
    assert driver.launched == {line.split("(")[0] for line in sources.split("\nKERNEL ")[1:]}


@pytest.mark.shim
def test_a_kernel_is_compiled_once_unless_its_file_is_damaged(device, driver, tmp_path):
    def compilations():
        cuda._gpu.cache_clear()
        before = driver.compiled
        assert total(device) == total(device) == 1600
        return driver.compiled - before

    assert [compilations(), compilations()] == [1, 0]
    [file] = (tmp_path / "edgewise").iterdir()
    for damaged in file.read_bytes().replace(b"VEC=4", b"VEC=2"), b"":
        file.write_bytes(damaged)
        assert [compilations(), compilations()] == [1, 0]


@pytest.mark.shim
def test_a_cache_that_cannot_be_written_to_only_costs_time(device, driver, tmp_path):
    (tmp_path / "edgewise").write_text("not a folder")
    assert total(device) == 1600


@pytest.mark.shim
@pytest.mark.parametrize(
    ("function", "result", "error", "words"),
    [
        ("cuInit", 100, ew.DeviceError, "CUDA error 100 in init: unknown"),
        ("cuDeviceGet", 101, ew.DeviceError, "get_device"),
        ("cuDeviceGetAttribute", 1, ew.DeviceError, "get_attribute"),
        ("cuDevicePrimaryCtxRetain", 2, MemoryError, "out of memory"),
        ("cuCtxPushCurrent_v2", 1, ew.DeviceError, "push_context"),
        ("nvrtcCreateProgram", 6, ew.DeviceError, "cannot compile spmm for sm_90"),
        ("nvrtcCompileProgram", 6, ew.DeviceError, "NVRTC_ERROR_COMPILATION: the log"),
        ("nvrtcGetCUBIN", 6, ew.DeviceError, "cannot compile spmm"),
        ("cuModuleLoadData", 2, MemoryError, "load_module: out of memory"),
        ("cuModuleGetFunction", 500, ew.DeviceError, "get_function"),
        ("cuLaunchKernel", 719, ew.DeviceError, "the kernel spmm: .* unspecified launch failure"),
    ],
)
def test_each_failure_is_raised_and_passes(device, driver, function, result, error, words):
    driver.failures[function] = result
    with pytest.raises(error, match=words):
        total(device)
    assert driver.contexts == []
    assert total(device) == 1600


@pytest.mark.shim
def test_a_missing_driver_is_named(device, driver, monkeypatch):
    monkeypatch.setattr(cuda, "_DRIVER", "libno-such-driver.so")
    with pytest.raises(ew.DeviceError, match="the CUDA kernels need libno-such-driver"):
        total(device)


@pytest.mark.shim
def test_the_compilers_builtins_are_loaded_from_beside_it(device, driver, monkeypatch, tmp_path):
    builtins = shutil.copy(driver.path, tmp_path / "libnvrtc-builtins.so.13.0")
    (tmp_path / "libnvrtc.so.13").symlink_to(driver.path)
    monkeypatch.setattr(cuda, "compiler_library", lambda: str(tmp_path / "libnvrtc.so.13"))
    assert total(device) == 1600
    ctypes.CDLL(builtins, os.RTLD_NOLOAD)


@pytest.mark.shim
def test_any_allocation_may_run_out_of_memory(device, monkeypatch):
    from shim.device import state

    x = torch.randn(20, 2, 4, device=device, requires_grad=True)

    def gradient(g):
        out = ops.gatv2_attention(g, x, x, x[:1]) + ops.copy_u_max(g, x)
        return torch.autograd.grad(out.sum(), x)[0].cpu()

    expected, failures = gradient(G), 0
    while True:
        counts = iter(range(failures, -1000, -1))
        monkeypatch.setattr(state, "refuses", lambda shape, counts=counts: next(counts) == 0)
        try:
            assert gradient(G).equal(expected)
            break
        except torch.OutOfMemoryError:
            failures += 1
    assert failures > 20


@pytest.mark.gpu
def test_a_result_larger_than_the_gpu_is_an_ordinary_exception(device):
    g = ew.Graph(torch.zeros(2, 1 << 22, dtype=torch.int32), 1)
    with pytest.raises(torch.OutOfMemoryError):
        ops.copy_u(g, torch.ones(1, 1 << 18, device=device))
    assert total(device) == 1600


def test_a_graph_that_one_stream_has_sent_serves_another(device):
    g, module = ew.Graph(G.edge_index, 20), torch.get_device_module(device)
    results = []
    for _ in range(2):
        with module.stream(module.Stream()):
            x = torch.ones(20, 4, device=device, requires_grad=True)
            out = ops.copy_u_sum(g, x)
            results.append(out.cpu())
    assert results[0].equal(results[1])
    assert results[0].sum() == 1600


def test_the_kernels_are_off_by_default_and_nothing_loads_cuda():
    script = (
        "from edgewise.ops import cuda; import torch\n"
        "assert cuda._served_type is None and not torch.cuda.is_initialized()\n"
        "torch.version.cuda = '13.0'; cuda.use_cuda_kernels()\n"
        "assert cuda.serves(torch.device('cuda:1')) and not cuda.serves(torch.device('meta'))\n"
        "assert cuda.compiler_library().endswith('libnvrtc.so.13')"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
