"""Outside trackers: any object with `init(image, box)` and `update(image)`, given the prompt."""

import dataclasses
import functools
import pkgutil
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from protrack_jax.core import TrackerSpec
from protrack_jax.errors import InputError
from protrack_jax.io.frames import content_digest
from protrack_jax.trackers.loading import LoadedTracker, configure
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
    session = _tried(source, short_name(config.source), config.style)
    session.code = _code_digest(module)
    return session


def _import_file(path: Path) -> ModuleType:
    """From its text, as cached bytecode may miss an edit made within a second."""
    module = sys.modules[f"_outside_{path.stem}"] = ModuleType(f"_outside_{path.stem}")
    module.__file__ = str(path.resolve())
    sys.path.append(str(path.resolve().parent))  # for the modules beside it
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _tried(source: Any, name: str, style: Style) -> Session:
    """Tracks one generated frame, so that what is no tracker is refused at once."""
    session = Session(source, name, style)
    image = (
        np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    )
    session.advance(session.start(image, np.array([130, 90, 60, 60], np.float32)), 1, image)
    if session.failure:
        raise InputError(
            f"{session.failure}, on a trial frame; it needs init(image, box) and update(image), "
            "and gets PIL images, or BGR arrays with style=opencv"
        ) from session.failure
    return session


def _code_digest(module: Any) -> str:
    """Of the module, and of every loaded one that lies beside it or in its package."""
    top = sys.modules.get(module.__name__.partition(".")[0], module)
    home = Path(getattr(top, "__file__", None) or getattr(module, "__file__", "")).parent
    loaded = (getattr(m, "__dict__", {}).get("__file__") for m in list(sys.modules.values()))
    files = (Path(file) for file in loaded if isinstance(file, str) and file.startswith(str(home)))
    own = {f for f in files if f.is_file() and "site-packages" not in f.parts[len(home.parts) :]}
    return content_digest(map(Path.read_bytes, sorted(own)))
