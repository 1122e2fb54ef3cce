"""Keep a segmenter's box on one point of the target.

A mask's centre moves with every limb and every cell that it gains or loses. A small correlation
filter, which learns slowly from the boxes themselves, sees where the target's texture has gone.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax import boxes
from protrack_jax.boxes import Box
from protrack_jax.frame import Frame
from protrack_jax.tracker import ABSENT_BELOW, Estimate, Params, State, Tracker
from protrack_jax.trackers.correlation import features, response, translation

CELLS = 20
PADDING = 0.7  # around the box, in units of its side
RATE = 0.03  # of learning
PULL = 0.8  # the share of the way to a clear peak that the box moves
CLEAR_PEAK = 0.2
_LABEL = response.label_spectrum(CELLS, 0.08 * CELLS / (1 + PADDING))
_BELL = np.exp(-8 * ((np.arange(CELLS) + 0.5 - CELLS / 2) * (1 + PADDING) / CELLS) ** 2)
_NEARNESS = np.outer(_BELL, _BELL).astype(np.float32)


class SteadyState(NamedTuple):
    tracker: State
    texture: translation.LinearFilter


class _Findings(NamedTuple):
    own: Estimate  # the tracker's
    shift: jax.Array
    seen: jax.Array


def steadied(tracker: Tracker) -> Tracker:
    """The tracker with its boxes nudged. It goes on from its own, as it would alone."""
    return Tracker(
        functools.partial(_init, tracker),
        functools.partial(_locate, tracker),
        functools.partial(_update, tracker),
    )


def _init(tracker: Tracker, params: Params, frame: Frame, box: Box) -> SteadyState:
    texture = translation.fit(_observe(frame, box), _LABEL)
    return SteadyState(tracker.init(params, frame, box), texture)


def _locate(tracker: Tracker, params: Params, state: SteadyState, frame: Frame) -> Estimate:
    own = tracker.locate(params, state.tracker, frame)
    seen = _observe(frame, own.box)
    scores = state.texture.respond(seen) * _NEARNESS
    place, peak = response.peak(scores, boxes.padded(own.box, PADDING))
    pull = PULL * (peak / CLEAR_PEAK).clip(0, 1) * (own.score >= ABSENT_BELOW)
    shift = jnp.pad(pull * (place - boxes.center(own.box)), (0, 2))
    return own._replace(box=own.box + shift, reuse=_Findings(own, shift, seen))


def _update(
    tracker: Tracker, params: Params, state: SteadyState, frame: Frame, estimate: Estimate
) -> SteadyState:
    own, shift, seen = estimate.reuse
    own = own._replace(box=estimate.box - shift, score=estimate.score)
    rate = RATE * (estimate.score >= ABSENT_BELOW)
    texture = response.mix(state.texture, translation.fit(seen, _LABEL), rate)
    return SteadyState(tracker.update(params, state.tracker, frame, own), texture)


@jax.jit  # so `init` and `locate` share one trace
def _observe(frame: Frame, box: Box) -> jax.Array:
    patch = features.sample(frame, boxes.padded(box, PADDING), CELLS * features.CELL)
    return response.spectrum(features.fhog_with_tints(patch))
