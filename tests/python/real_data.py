"""The public graphs, which are not in the repository."""

import os
from pathlib import Path

import pytest


def data_folder(name):
    """Skips the test unless the folder that `EDGEWISE_DATA` names has it."""
    folder = Path(os.environ.get("EDGEWISE_DATA", "")) / name
    if not folder.is_dir():
        pytest.skip(f"EDGEWISE_DATA has no {name}")
    return folder
