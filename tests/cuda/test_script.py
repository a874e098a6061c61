"""`benchmarks/on-gpu`, with stand-ins for the programs that it runs."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "benchmarks/on-gpu"


@pytest.mark.parametrize("status", [0, 1])
def test_a_failed_check_is_named_and_stops_no_other(tmp_path, status):
    for folder in "benchmarks", "python/edgewise", "build/gpu":
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "build/gpu/_core.abi3.so").touch()
    programs = {
        "python3": 'case "$*" in *sys.executable*) echo "$0";; *) echo "$@";; esac',
        "cmake": "",
        "compute-sanitizer": f'test "$2" = memcheck || exit {status}',
    }
    for name, text in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    done = subprocess.run(
        [shutil.copy(SCRIPT, tmp_path / "benchmarks"), "--calls", "1"],
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == status
    assert "benchmarks/gpu.py --calls 1" in done.stdout
    assert done.stdout.count("Failed") == done.stdout.count("Failed: synccheck") == status
