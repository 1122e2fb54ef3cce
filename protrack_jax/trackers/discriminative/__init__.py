"""ATOM, DiMP, PrDiMP, SuperDiMP and KeepTrack, which learn their target while they track it."""

import dataclasses
import functools
from pathlib import Path

from protrack_jax.core import TrackerSpec
from protrack_jax.engine.device import resolve_precision
from protrack_jax.models.discriminative.network import DESIGNS
from protrack_jax.trackers.discriminative import config as recipes
from protrack_jax.trackers.discriminative import keeptrack
from protrack_jax.trackers.discriminative.config import DiscriminativeConfig, KeepTrackConfig
from protrack_jax.trackers.discriminative.tracker import Model, build
from protrack_jax.weights import discriminative as weights
from protrack_jax.weights.official import find_checkpoints


def _load(name: str, config: DiscriminativeConfig, checkpoint: Path | None) -> Model:
    precision = resolve_precision(config.precision)
    if name == "atom" and checkpoint is None and not config.box_steps:
        return Model(DESIGNS[name], weights.imagenet_atom(precision))
    [path] = find_checkpoints(name, checkpoint, name)
    return Model(DESIGNS[name], weights.read_network(name, path, precision))


def _load_keeptrack(config: KeepTrackConfig, checkpoint: Path | None) -> Model:
    name = "super_dimp_simple"
    base, matcher = find_checkpoints("keeptrack", checkpoint, name, "keep_track")
    params = weights.read_network(name, base, resolve_precision(config.precision))
    return Model(DESIGNS[name], params, weights.read_matcher(matcher))


def _spec(name: str, recipe: recipes.Recipe, config: DiscriminativeConfig) -> TrackerSpec:
    return TrackerSpec(config, functools.partial(build, recipe), functools.partial(_load, name))


_DIMP = DiscriminativeConfig(crop_size=288, search_factor=5.0, box_steps=5)
_ATOM = dataclasses.replace(
    _DIMP, memory_size=250, train_interval=10, first_steps=60, train_steps=5, hard_negative_steps=5
)
SPECS = {
    "atom": _spec("atom", recipes.ATOM, _ATOM),
    "dimp50": _spec("dimp50", recipes.DIMP, _DIMP),
    "prdimp50": _spec("prdimp50", recipes.PRDIMP, DiscriminativeConfig(not_found_below=0.04)),
    "super_dimp": _spec("super_dimp", recipes.PRDIMP, DiscriminativeConfig()),
    "keeptrack": TrackerSpec(KeepTrackConfig(), keeptrack.build, _load_keeptrack),
}
