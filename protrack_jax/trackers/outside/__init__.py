"""Outside trackers: any object with `init(image, box)` and `update(image)`, given the prompt."""

import dataclasses
import functools
import importlib.util
import pkgutil
import re
import sys
from pathlib import Path
from typing import Any

import jax
import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.synthetic import make_scene
from protrack_jax.tracker import Params, TrackerSpec
from protrack_jax.trackers import LoadedTracker, configure
from protrack_jax.trackers.outside.session import Session, Style
from protrack_jax.trackers.outside.tracker import OUTSIDE


@dataclasses.dataclass(frozen=True)
class OutsideConfig:
    source: str  # as `--tracker` gave it
    style: Style = "auto"  # "opencv" for OpenCV's own classes, else "got10k"


def adapt_tracker(source: Any, name: str | None = None, style: Style = "auto") -> LoadedTracker:
    """Make a tracker of an object, or of a class or function that makes one for each target.

    In got10k's style, it is given PIL images and the box as an array; in OpenCV's, BGR arrays and
    whole numbers. `update` returns the box, or a pair of a score or flag and the box.
    """
    name = short_name(name or getattr(source, "__qualname__", type(source).__name__))
    config = configure(OutsideConfig(name), {"style": style})
    return LoadedTracker(name, config, None, OUTSIDE, _tried(source, name, config.style))


def spec_of(reference: str) -> TrackerSpec:
    """For `module:name` or `file.py:name`."""
    return TrackerSpec(OutsideConfig(reference), lambda config: OUTSIDE, _load)


def short_name(reference: str) -> str:
    """Fit for a row of a table, and for a folder."""
    name = re.sub(r"[._]create$", "", reference.rpartition(":")[2])
    return re.sub(r"[^\w+-]+", "_", name).strip("_") or "outside"


def keeps_own_state(params: Params) -> bool:
    """Whether an outside tracker is among these, which rules out batches and resuming."""
    leaves = jax.tree.leaves(params, is_leaf=lambda node: isinstance(node, Session))
    return any(isinstance(leaf, Session) for leaf in leaves)


def _load(config: OutsideConfig, checkpoint: Path | None) -> Session:
    if checkpoint:
        raise InputError(f"{config.source} loads its own weights; drop --checkpoint")
    place, _, attribute = config.source.rpartition(":")
    try:
        module = _import_file(Path(place)) if place.endswith(".py") else pkgutil.resolve_name(place)
        source = functools.reduce(getattr, attribute.split("."), module)
    except Exception as error:  # importing runs the user's code
        raise InputError(
            f"cannot import {config.source} ({error!r}); give MODULE:NAME or FILE.py:NAME, "
            "where NAME is a tracker's class or a function that makes one"
        ) from error
    return _tried(source, short_name(config.source), config.style)


def _import_file(path: Path) -> Any:
    spec = importlib.util.spec_from_file_location(f"_outside_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.resolve().parent))  # for the modules beside it
    spec.loader.exec_module(module)
    return module


def _tried(source: Any, name: str, style: Style) -> Session:
    """Tracks one generated frame, as an error inside a compiled program is hard to read."""
    session, scene = Session(source, name, style), make_scene(0, "depth", 2)
    try:
        target = session.start(scene.images(0)["color"], np.asarray(scene.boxes[0], np.float32))
        session.advance(target, 1, scene.images(1)["color"])
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{name} failed on a trial frame ({error!r}); it needs init(image, box) and "
            "update(image), and gets PIL images, or BGR arrays with style=opencv"
        ) from error
    return session
