"""Keep a segmenter's box on one point of the target.

A mask's centre moves with every limb and every cell that it gains or loses. A small correlation
filter, which learns slowly from the boxes themselves, sees where the target's texture has gone.
"""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax.core import ABSENT_BELOW, Box, Frame, Params, Wrapper, boxes
from protrack_jax.trackers.correlation import features, response
from protrack_jax.trackers.correlation.translation import LinearFilter, fit

CELLS = 20
PADDING = 0.7  # around the box, in units of its side
RATE = 0.03  # of learning
PULL = 0.8  # the share of the way to a clear peak that the box moves
CLEAR_PEAK = 0.2
_LABEL = response.label_spectrum(CELLS, 0.08 * CELLS / (1 + PADDING))
_BELL = np.exp(-8 * ((np.arange(CELLS) + 0.5 - CELLS / 2) * (1 + PADDING) / CELLS) ** 2)
_NEARNESS = np.outer(_BELL, _BELL).astype(np.float32)


@dataclasses.dataclass(frozen=True)
class Steadier(Wrapper):
    """Its state is the filter, and its notes are the shift and what the filter saw."""

    def init(self, params: Params, frame: Frame, box: Box) -> LinearFilter:
        return fit(_observe(frame, box), _LABEL)

    def adjust(
        self, params: Params, own: LinearFilter, frame: Frame, box: Box, score: jax.Array
    ) -> tuple[Box, Any]:
        seen = _observe(frame, box)
        place, peak = response.peak(own.respond(seen) * _NEARNESS, boxes.padded(box, PADDING))
        pull = PULL * (peak / CLEAR_PEAK).clip(0, 1) * (score >= ABSENT_BELOW)
        shift = jnp.pad(pull * (place - boxes.center(box)), (0, 2))
        return box + shift, (shift, seen)

    def unadjust(self, box: Box, inner: Box, notes: Any) -> Box:
        return box - notes[0]  # `inner` but for its last bit, on which stored runs depend

    def learn(
        self, own: LinearFilter, frame: Frame, box: Box, score: jax.Array, notes: Any
    ) -> LinearFilter:
        return response.mix(own, fit(notes[1], _LABEL), RATE * (score >= ABSENT_BELOW))


@jax.jit  # so `init` and `locate` share one trace
def _observe(frame: Frame, box: Box) -> jax.Array:
    patch = features.sample(frame, boxes.padded(box, PADDING), CELLS * features.CELL)
    return response.spectrum(features.fhog_with_tints(patch))
