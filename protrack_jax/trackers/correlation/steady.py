"""Keep a segmenter's box on one point of the target.

A mask's centre moves with every limb and every cell that it gains or loses. A small correlation
filter, which learns slowly from the boxes themselves, sees where the target's texture has gone.
"""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from protrack_jax.core import ABSENT_BELOW, Blend, Box, Frame, Params, Wrapper, boxes
from protrack_jax.filters import features, response, template
from protrack_jax.filters.translation import LinearFilter

RATE = 0.04  # of learning, from a box whose score is 1
PULL = 0.8  # the share of the way to a clear peak that the box moves
CLEAR_PEAK = 0.2


@dataclasses.dataclass(frozen=True)
class Steadier(Wrapper):
    """Its state is a filter for each view of the frame. They answer as far as those are trusted."""

    def init(self, params: Params, frame: Frame, box: Box) -> LinearFilter:
        return _learn(frame, box)

    def adjust(
        self, params: Params, own: LinearFilter, frame: Frame, box: Box, score: jax.Array
    ) -> tuple[Box, Any]:
        weights = frame.views().trust[:, None, None] ** 2
        scores = (weights * jax.vmap(template.respond)(own, _observe(frame, box))).sum(axis=0)
        place, peak = template.peak(scores / weights.sum(), box)
        pull = PULL * (peak / CLEAR_PEAK).clip(0, 1) * (score >= ABSENT_BELOW)
        return box + jnp.pad(pull * (place - boxes.center(box)), (0, 2)), ()

    def unadjust(self, box: Box, inner: Box, notes: Any) -> Box:
        return box  # where a mask holds two objects, only the filter knows which is the target

    def learn(
        self, own: LinearFilter, frame: Frame, box: Box, score: jax.Array, notes: Any
    ) -> LinearFilter:
        confidence = jnp.maximum(score - ABSENT_BELOW, 0) / (1 - ABSENT_BELOW)
        return response.mix(own, _learn(frame, box), RATE * confidence)


def _learn(frame: Frame, box: Box) -> LinearFilter:
    return jax.vmap(template.learn, (0, None))(_observe(frame, box), box)


@jax.jit  # so all three share one trace
def _observe(frame: Frame, box: Box) -> jax.Array:
    def observe(blend: Blend) -> jax.Array:
        return features.fhog_with_tints(template.sample(frame._replace(prompt=blend), box))

    return jax.lax.map(observe, frame.views().blend)
