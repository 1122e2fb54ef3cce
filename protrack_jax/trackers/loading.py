"""Make a tracker from its name, settings and weights."""

import dataclasses
import functools
import hashlib
import importlib
import os
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from protrack_jax.core import Params, Tracker, TrackerSpec
from protrack_jax.engine import device
from protrack_jax.errors import InputError
from protrack_jax.trackers.names import DEFAULT_TRACKER, TRACKER_MODULES


class LoadedTracker(NamedTuple):
    """A tracker with its weights. Reuse one across recordings: it compiles once."""

    name: str
    config: Any
    checkpoint: Path | None
    tracker: Tracker
    params: Params

    def describe(self) -> dict[str, Any]:
        return {
            "tracker": self.name,
            "checkpoint": self.checkpoint and str(self.checkpoint),
            "config": dataclasses.asdict(self.config),
            "weights": self._weights_digest(),
        }

    def _weights_digest(self) -> str:
        """Of the checkpoint's content, which its path does not fix. Other weights are pinned."""
        if self.checkpoint is None:
            return "default"
        hashed = hashlib.sha256()
        for leaf in jax.tree.leaves(self.params):
            hashed.update(np.asarray(leaf).tobytes())
        return hashed.hexdigest()


def load_tracker(
    name: str = DEFAULT_TRACKER, checkpoint: str | os.PathLike[str] | None = None, **settings: Any
) -> LoadedTracker:
    """Make the named tracker. `settings` replace fields of its configuration, and may be text."""
    return make_tracker(name, checkpoint, settings)


def make_tracker(
    name: str, checkpoint: str | os.PathLike[str] | None, settings: Mapping[str, Any]
) -> LoadedTracker:
    spec = find_spec(name)
    config = configure(spec.config, settings)
    path = None if checkpoint is None else Path(checkpoint)
    params = jax.device_put(spec.load(config, path))
    shown = _outside().short_name(name) if ":" in name else name
    return LoadedTracker(shown, config, path, _build(name, config), params)


def as_loaded(tracker: str | LoadedTracker) -> LoadedTracker:
    return load_tracker(tracker) if isinstance(tracker, str) else tracker


def find_spec(name: str) -> TrackerSpec:
    if ":" in name:
        return _outside().spec_of(name)
    if name not in TRACKER_MODULES:
        raise InputError(
            f"unknown tracker {name!r}; choose one of {', '.join(TRACKER_MODULES)}, "
            "or give an outside one as MODULE:NAME"
        )
    return importlib.import_module(TRACKER_MODULES[name]).SPECS[name]


def configure(defaults: Any, settings: Mapping[str, Any]) -> Any:
    """Replace fields of a configuration, converting each value to its field's type."""
    types = typing.get_type_hints(type(defaults))
    for key in settings:
        if key not in types:
            raise InputError(f"unknown setting {key!r}; the known ones are {', '.join(types)}")
    values = {key: _convert(key, value, types[key]) for key, value in settings.items()}
    if "precision" in types:  # settled here, so that results record what really ran
        values["precision"] = device.resolve_precision(values.get("precision", defaults.precision))
    return dataclasses.replace(defaults, **values)


@functools.cache
def _build(name: str, config: Any) -> Tracker:
    """The same functions for the same settings, so that jit finds their compiled programs."""
    is_built_in = TRACKER_MODULES.get(name, "").startswith("protrack_jax.")
    return find_spec(name).build(config).with_key(f"{name} {config!r}" if is_built_in else None)


def _outside() -> Any:
    return importlib.import_module(f"{__package__}.outside")  # which imports this module


def _convert(key: str, value: Any, kind: Any) -> Any:
    text = str(value).strip()
    if kind is bool or typing.get_origin(kind) is Literal:
        choices = {str(choice).lower(): choice for choice in typing.get_args(kind) or (True, False)}
        if text.lower() not in choices:
            raise InputError(f"{key} is {text!r}; choose one of {', '.join(choices)}")
        return choices[text.lower()]
    try:
        return kind(text)
    except ValueError:
        raise InputError(f"{key} is {text!r}; give a value of type {kind.__name__}") from None
