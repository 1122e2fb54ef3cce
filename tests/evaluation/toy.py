"""A weight-free tracker named "toy". `python -m tests.evaluation.toy MODULE ...` runs with it."""

import dataclasses
import runpy
import sys
from unittest import mock

import jax.numpy as jnp

from protrack_jax.core import Estimate, Tracker, TrackerSpec, boxes, control, crop
from protrack_jax.trackers.names import TRACKER_MODULES

_CELLS = 24


@dataclasses.dataclass(frozen=True)
class Config:
    search: float = 2.5


def _build(config):
    """Moves toward the first box's colour. Its rare work, and its memory, show in the boxes."""

    def init(params, frame, box):
        inner = boxes.around(boxes.center(box), box[2:] / 2)
        return box, crop.crop(frame, inner, 8).mean(axis=(0, 1)), jnp.int32(0)

    def locate(params, state, frame):
        box, color, age = state
        window = boxes.around(boxes.center(box), config.search * boxes.side(box))
        likeness = jnp.exp(-((crop.crop(frame, window, _CELLS) - color) ** 2).mean(axis=-1) / 900)
        weights, cells = likeness + 1e-3, jnp.arange(_CELLS) + 0.5
        middle = jnp.stack([weights.sum(0) @ cells, weights.sum(1) @ cells]) / weights.sum()
        size = control.if_per_lane(age % 7 == 6, lambda: box[2:] + 0.25, box[2:])
        found = boxes.around(window[:2] + middle * window[2:] / _CELLS, size)
        return Estimate(found, likeness.max(), window, likeness)

    return Tracker(init, locate, lambda params, state, frame, e: (e.box, state[1], state[2] + 1))


def _load(config, checkpoint):
    return jnp.zeros(1) + (float(checkpoint.read_text()) if checkpoint else 0)


SPECS = {"toy": TrackerSpec(Config(), _build, _load)}


def registered():
    return mock.patch.dict(TRACKER_MODULES, toy="tests.evaluation.toy")


if __name__ == "__main__":
    del sys.argv[0]
    with registered():
        runpy.run_module(sys.argv[0], run_name="__main__")
