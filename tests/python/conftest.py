import multiprocessing
import os

import pytest
import torch

import edgewise as ew
import edgewise.pyg  # before PyG, which cannot import itself on every PyTorch

# PyTorch's process groups look up their peers' names. Tests ask no name server.
os.environ["RES_OPTIONS"] = "attempts:0"

# Ranks and loaders' workers come from one fork server, and would each spend seconds on these.
multiprocessing.set_forkserver_preload([
    *("edgewise.cli", "edgewise.graphlearn", "edgewise.nebula", "edgewise.pyg"),
    *("edgewise.training.train", "matplotlib.backends.backend_agg"),
    *("pandas", "pydantic.type_adapter", "pytest", "torch._dynamo"),
])  # fmt: skip


@pytest.fixture
def threads():
    """Sets the thread count until the test ends."""
    yield ew.set_num_threads
    ew.set_num_threads(None)


# These files train or compile small models. A second thread would spin between their operators, on
# a core that another test process needs, and double their cost.
_ON_ONE_THREAD = {
    "test_docs",
    "test_examples",
    "test_kills",
    "test_nebula_graphs",
    "test_ops_in_torch",
    "test_predict",
    "test_ray",
    "test_remote_features",
    "test_torchrun",
    "test_train",
    "test_train_links",
    "test_train_typed",
}


@pytest.fixture(autouse=True)
def _share_cores(request, monkeypatch):
    """A test that asks for `threads` keeps them all."""
    before = torch.get_num_threads()
    if request.path.stem in _ON_ONE_THREAD and "threads" not in request.fixturenames:
        monkeypatch.setenv("OMP_NUM_THREADS", "1")
        torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


SETS = ["portable", "avx2", "avx512"]


@pytest.fixture(params=SETS[: SETS.index(ew.ops.get_instruction_set()) + 1])
def instruction_set(request):
    """Runs the test on each instruction set that this CPU has."""
    best = ew.ops.get_instruction_set()
    ew.ops.set_instruction_set(request.param)
    yield
    ew.ops.set_instruction_set(best)


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
