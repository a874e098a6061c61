import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.skipif("EDGEWISE_DATA" not in os.environ, reason="EDGEWISE_DATA is not set")
def test_gcn_and_gat_learn_cora():
    cora = Path(os.environ["EDGEWISE_DATA"]) / "cora"
    output = subprocess.check_output(
        [sys.executable, EXAMPLES / "cora.py", cora, "--seeds", "1"], text=True
    )
    scores = dict(re.findall(r"(\w+): ([\d.]+)%", output))
    assert float(scores["gcn"]) > 79.5
    assert float(scores["gat"]) > 80.5


@pytest.mark.skipif("EDGEWISE_DATA" not in os.environ, reason="EDGEWISE_DATA is not set")
def test_subgraph_loaders_come_within_two_points_of_neighbor_sampling():
    folder = Path(os.environ["EDGEWISE_DATA"]) / "musae-facebook"
    output = subprocess.check_output(
        [sys.executable, EXAMPLES / "facebook.py", folder, "--seeds", "1"], text=True
    )
    scores = {name: float(score) for name, score in re.findall(r"(\w+): ([\d.]+)%", output)}
    assert scores["neighbors"] > 92
    assert min(scores["cluster"], scores["saint"]) > scores["neighbors"] - 2
