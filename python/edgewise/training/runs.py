"""The run folder: all that `predict` needs, and a record of the training."""

from __future__ import annotations

import dataclasses
import json
import math
import shutil
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import torch
from safetensors import SafetensorError

import edgewise
from edgewise.drafts import check_replaceable, publish, workspace_beside
from edgewise.graph import EDGE_TYPE, NODE_TYPE, Graph
from edgewise.nn.models import BasicGNN
from edgewise.parts import EdgeType
from edgewise.training.features import Scaling
from edgewise.training.goals import Classes, Goal, Links, Numbers
from edgewise.training.messages import types_in
from edgewise.training.models import build_model
from edgewise.training.settings import Settings
from edgewise.training.task import Input
from edgewise.training.vectors import VECTOR

SETTINGS = "settings.json"
WEIGHTS = "model.safetensors"
SCALING = "scaling.safetensors"
VECTORS = "vectors.ew"
METRICS = "metrics.json"
CURVE = "learning_curve.png"
_FORMAT, _VERSION = "edgewise run", 2
_SIGNS_OF_DAMAGE = ValueError, LookupError, TypeError, RuntimeError, OSError, SafetensorError
_GOALS: dict[str, type[Goal]] = {"classes": Classes, "numbers": Numbers, "links": Links}


class Run(NamedTuple):
    settings: Settings
    edge_types: list[EdgeType]
    inputs: dict[str, Input]  # for the node types that have features
    vectors: Graph  # of the others
    goal: Goal
    model: BasicGNN


def check_run_target(folder: Path) -> None:
    """Raises unless replacing the folder would lose nothing but an earlier run."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise FileExistsError(f"{folder} is a file, and a run is a folder: choose another name")
    check_replaceable(folder)
    ours = (SETTINGS, WEIGHTS, SCALING, VECTORS, METRICS, CURVE) if _description(folder) else ()
    if foreign := sorted(p.name for p in folder.iterdir() if p.name not in ours or p.is_dir()):
        raise FileExistsError(
            f"{folder} holds {foreign[0]!r}, which is not part of a run: "
            "move it, or choose another folder"
        )


def save_run(folder: Path, run: Run, metrics: dict[str, Any], curve: bytes) -> None:
    description = {
        "format": _FORMAT,
        "version": _VERSION,
        "settings": dataclasses.asdict(run.settings),
        "goal": {"kind": type(run.goal).__name__.lower(), **dataclasses.asdict(run.goal)},
        "relations": run.edge_types,
        "feature_widths": {name: own.widths for name, own in run.inputs.items()},
    }
    scalings = [Scaling.identity(0), *(own.scaling for own in run.inputs.values())]
    scaling = Scaling(*map(torch.cat, zip(*scalings, strict=True)))
    files = {
        SETTINGS: _json(description),
        WEIGHTS: safetensors.torch.save(run.model.state_dict()),
        SCALING: safetensors.torch.save(scaling._asdict()),
        METRICS: _json(_without_nan(metrics)),
        CURVE: curve,
    }
    target = folder.resolve()
    with workspace_beside(target) as workspace:
        draft = workspace / "run"
        draft.mkdir()
        for name, content in files.items():
            (draft / name).write_bytes(content)
        if run.vectors.node_sets:
            run.vectors.save(draft / VECTORS)
        try:
            check_run_target(folder)
        except FileExistsError as error:  # files arrived during training
            spare = tempfile.mkdtemp(prefix=f"{target.name}-", dir=target.parent)
            shutil.copytree(draft, spare, dirs_exist_ok=True)
            raise FileExistsError(f"{error}; this run was saved as {spare}") from None
        publish(draft, target)


def load_run(folder: Path) -> Run:
    description = _description(folder)
    if description is None:
        raise ValueError(f"{folder} is not a run: it has no {SETTINGS} from edgewise train")
    if description.get("version") not in (1, _VERSION):
        raise ValueError(
            f"{folder} is a run of version {description.get('version')}, "
            f"and this Edgewise reads versions up to {_VERSION}"
        )
    try:
        return _read(folder, _upgraded(description) if description["version"] == 1 else description)
    except _SIGNS_OF_DAMAGE as error:
        raise ValueError(f"the run {folder} is damaged: {' '.join(str(error).split())}") from None


def _upgraded(description: dict[str, Any]) -> dict[str, Any]:
    """Version 1 classified the nodes of a graph with one relation."""
    return description | {
        "goal": {"kind": "classes", "node_type": NODE_TYPE, "names": description["classes"]},
        "relations": [EDGE_TYPE],
        "feature_widths": {NODE_TYPE: description["feature_widths"]},
    }


def _read(folder: Path, description: dict[str, Any]) -> Run:
    chosen, about = description["settings"], dict(description["goal"])
    settings = Settings(**chosen | {"fanouts": tuple(chosen["fanouts"])})
    if "edge_type" in about:
        about["edge_type"] = tuple(about["edge_type"])
    goal = _GOALS[about.pop("kind")](**about)
    edge_types = [(src, name, dst) for src, name, dst in description["relations"]]
    widths = description["feature_widths"]
    totals = {name: sum(own.values()) for name, own in widths.items()}
    model = build_model(settings, edge_types, totals, goal.width)
    model.load_state_dict(safetensors.torch.load((folder / WEIGHTS).read_bytes()))

    scaling = Scaling(**safetensors.torch.load((folder / SCALING).read_bytes()))
    if any(values.shape != (sum(totals.values()),) for values in scaling):
        raise ValueError(f"{SCALING} is for other features")
    parts = zip(widths, *(values.split(list(totals.values())) for values in scaling), strict=False)
    inputs = {name: Input(widths[name], Scaling(center, scale)) for name, center, scale in parts}

    featureless = [name for name in types_in(edge_types) if name not in widths]
    vectors = edgewise.open(folder / VECTORS) if featureless else Graph({})
    shapes = {name: nodes.data[VECTOR].shape[1:] for name, nodes in vectors.node_sets.items()}
    if shapes != dict.fromkeys(featureless, (settings.hidden,)):
        raise ValueError(f"{VECTORS} is for another model")
    return Run(settings, edge_types, inputs, vectors, goal, model.eval())


def _description(folder: Path) -> dict[str, Any] | None:
    try:
        found = json.loads((folder / SETTINGS).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    return found if isinstance(found, dict) and found.get("format") == _FORMAT else None


def _without_nan(value: Any) -> Any:
    """JSON has no NaN, which a measure is where it has no meaning."""
    if isinstance(value, dict):
        return {name: _without_nan(own) for name, own in value.items()}
    if isinstance(value, list):
        return [_without_nan(own) for own in value]
    return None if isinstance(value, float) and math.isnan(value) else value


def _json(content: dict[str, Any]) -> bytes:
    return (json.dumps(content, indent=2, ensure_ascii=False) + "\n").encode()
