"""The box that the IoU-Net likes best, found by gradient ascent from several starts."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import Box, boxes

_RANDOM_STARTS, _AVERAGED = 9, 3
_CENTER_JITTER, _SIZE_JITTER = 0.1, 0.5  # whole ranges, in target sides
_MOST_ELONGATED = 6
_RELATIVE_STEP = 2.5e-3


class Climb(NamedTuple):
    boxes: Box  # after the last step
    ratings: jax.Array  # before it
    low: jax.Array  # the least x and y of any box that was rated
    high: jax.Array


def draw_starts(guess: Box, key: jax.Array) -> Box:
    """The guess, and random boxes about it."""
    noise = (jax.random.uniform(key, (_RANDOM_STARTS, 4)) - 0.5) * boxes.side(guess)
    sizes = jnp.maximum(guess[2:] + _SIZE_JITTER * noise[:, 2:], guess[2:].min() / 3)
    jittered = boxes.around(boxes.center(guess) + _CENTER_JITTER * noise[:, :2], sizes)
    return jnp.concatenate([guess[None], jittered])


def unclimbed(starts: Box) -> Climb:
    edges = boxes.corners(starts)
    return Climb(starts, jnp.zeros(len(starts)), edges[:, :2].min(axis=0), edges[:, 2:].max(axis=0))


def climb(
    rate: Callable[[Box], jax.Array], starts: Box, steps: int, ascent: Literal["scaled", "relative"]
) -> Climb:
    def ascend(box: Box, slope: jax.Array) -> Box:
        size = box[:, 2:]
        if ascent == "scaled":
            return box + slope * jnp.tile(size, 2)
        # The gradient in the centre over the first start's size, and in the logarithm of the size.
        center = boxes.center(box) + _RELATIVE_STEP * slope[:, :2] * starts[0, 2:] ** 2
        growth = _RELATIVE_STEP * (slope[:, 2:] - slope[:, :2] / 2) * size
        return boxes.around(center, size * jnp.exp(growth))

    def step(_: int, last: Climb) -> Climb:
        ratings, backward = jax.vjp(rate, last.boxes)
        here = unclimbed(last.boxes)
        low, high = jnp.minimum(last.low, here.low), jnp.maximum(last.high, here.high)
        return Climb(ascend(last.boxes, *backward(jnp.ones_like(ratings))), ratings, low, high)

    return jax.lax.fori_loop(0, steps, step, unclimbed(starts))


def consensus(climbed: Box, ratings: jax.Array, guess: Box) -> Box:
    """The mean of the best boxes that have a plausible shape; the guess if none has."""
    climbed = climbed.at[:, 2:].max(1)
    plausible = climbed[:, 2:].max(axis=1) < _MOST_ELONGATED * climbed[:, 2:].min(axis=1)
    plausible &= jnp.isfinite(climbed).all(axis=1)
    _, best = jax.lax.top_k(jnp.where(plausible, ratings, -jnp.inf), _AVERAGED)
    mean = climbed[best].mean(axis=0, where=plausible[best, None])
    # The official code measures the result from the crop's middle pixel, not from its middle.
    return jnp.where(plausible.any(), mean.at[:2].add(0.5), guess)
