"""The run folder: all that `predict` needs, and a record of the training."""

from __future__ import annotations

import dataclasses
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
from safetensors import SafetensorError

from edgewise.nn.models import BasicGNN
from edgewise.training.drafts import publish, workspace_beside
from edgewise.training.features import Scaling
from edgewise.training.models import build_model
from edgewise.training.settings import Settings

SETTINGS = "settings.json"
WEIGHTS = "model.safetensors"
SCALING = "scaling.safetensors"
METRICS = "metrics.json"
CURVE = "learning_curve.png"
_FORMAT, _VERSION = "edgewise run", 1


class Run(NamedTuple):
    settings: Settings
    feature_widths: dict[str, int]
    classes: list[str]
    scaling: Scaling
    model: BasicGNN


def check_run_target(folder: Path) -> None:
    """Raises unless replacing the folder would lose nothing but an earlier run."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise FileExistsError(f"{folder} is a file, and a run is a folder: choose another name")
    if folder.samefile(".") or os.path.ismount(folder.resolve()):
        raise OSError(f"{folder} cannot be replaced as a whole: name a new folder inside it")
    ours = (SETTINGS, WEIGHTS, SCALING, METRICS, CURVE) if _description(folder) else ()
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
        "classes": run.classes,
        "feature_widths": run.feature_widths,
    }
    files = {
        SETTINGS: _json(description),
        WEIGHTS: safetensors.torch.save(run.model.state_dict()),
        SCALING: safetensors.torch.save(run.scaling._asdict()),
        METRICS: _json(metrics),
        CURVE: curve,
    }
    target = folder.resolve()
    with workspace_beside(target) as workspace:
        draft = workspace / "run"
        draft.mkdir()
        for name, content in files.items():
            (draft / name).write_bytes(content)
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
    if description.get("version") != _VERSION:
        raise ValueError(
            f"{folder} is a run of version {description.get('version')}, "
            f"and this Edgewise reads version {_VERSION}"
        )
    try:
        chosen = description["settings"]
        settings = Settings(**chosen | {"fanouts": tuple(chosen["fanouts"])})
        widths, classes = description["feature_widths"], description["classes"]
        model = build_model(settings, sum(widths.values()), len(classes))
        model.load_state_dict(safetensors.torch.load((folder / WEIGHTS).read_bytes()))
        scaling = Scaling(**safetensors.torch.load((folder / SCALING).read_bytes()))
        if any(values.shape != (model.in_channels,) for values in scaling):
            raise ValueError(f"{SCALING} is for other features")
    except (ValueError, KeyError, TypeError, RuntimeError, OSError, SafetensorError) as error:
        raise ValueError(f"the run {folder} is damaged: {' '.join(str(error).split())}") from None
    return Run(settings, widths, classes, scaling, model.eval())


def _description(folder: Path) -> dict[str, Any] | None:
    try:
        found = json.loads((folder / SETTINGS).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    return found if isinstance(found, dict) and found.get("format") == _FORMAT else None


def _json(content: dict[str, Any]) -> bytes:
    return (json.dumps(content, indent=2, ensure_ascii=False) + "\n").encode()
