"""The ensemble's motion model, which doubts a box that jumps."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import Box, boxes

_REMEMBERED = 20  # frames
_SIZE_TRUSTED_ABOVE = 0.3


class Motion(NamedTuple):
    middle: jax.Array  # of the last box
    side: jax.Array  # of the last confident box
    steps: jax.Array  # [_REMEMBERED, 2], the newest first
    scores: jax.Array  # of each step's box; 0 where there is no step yet


def start(box: Box) -> Motion:
    steps = jnp.zeros((_REMEMBERED, 2))
    return Motion(boxes.center(box), boxes.side(box), steps, steps[:, 0])


def advance(motion: Motion, box: Box, score: jax.Array) -> Motion:
    middle = boxes.center(box)
    return Motion(
        middle,
        jnp.where(score > _SIZE_TRUSTED_ABOVE, boxes.side(box), motion.side),
        jnp.concatenate([(middle - motion.middle)[None], motion.steps[:-1]]),
        jnp.concatenate([score[None], motion.scores[:-1]]),
    )


def rescore(motion: Motion, box: Box, score: jax.Array) -> jax.Array:
    """From the score itself where the target is expected, down to its cube one side away."""
    evidence = motion.scores.sum()
    velocity = (motion.scores[:, None] * motion.steps).sum(axis=0) / jnp.maximum(evidence, 1e-12)
    miss = jnp.linalg.norm(boxes.center(box) - motion.middle - velocity) / motion.side
    plausibility = jnp.where(evidence > 0, jnp.cos(jnp.minimum(miss, 1) * jnp.pi / 2), 1)
    return score * (score**2 + (1 - score**2) * plausibility)
