import os

import pytest

import edgewise as ew

# PyTorch's process groups look up their peers' names. Tests ask no name server.
os.environ["RES_OPTIONS"] = "attempts:0"


@pytest.fixture
def threads():
    """Sets the thread count until the test ends."""
    yield ew.set_num_threads
    ew.set_num_threads(None)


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
