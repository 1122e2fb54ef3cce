"""Which peak of a score map is the target, and whether to learn from this frame."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

_NEIGHBOURHOOD = 2.2  # of the best peak, in target sizes; a rival lies beyond it
_DISTRACTOR, _HARD_NEGATIVE = 0.8, 0.5  # a rival's height, as a share of the best peak's
_NEAR = 0.4  # of the map's side


class Choice(NamedTuple):
    cell: jax.Array  # x, y
    found: jax.Array
    trusted: jax.Array  # found, and no rival could as well be the target
    hard_negative: jax.Array  # trusted, but beside a rival that the filter must unlearn at once


def choose(
    scores: jax.Array, expected: jax.Array, target_size: jax.Array, not_found_below: float
) -> Choice:
    """`expected` is where the target was. It and `target_size` are x and y, in cells."""
    height, best = _summit(scores)
    reach, cells = _NEIGHBOURHOOD * target_size / 2, jnp.arange(len(scores))[:, None]
    close = (cells >= jnp.round(best - reach)) & (cells < jnp.round(best + reach + 1))
    rival_height, rival = _summit(jnp.where(close[:, 1, None] & close[:, 0], 0, scores))

    best_near, rival_near = (
        jnp.linalg.norm(cell - expected) < _NEAR * len(scores) for cell in (best, rival)
    )
    found, distracted = height >= not_found_below, rival_height > _DISTRACTOR * height
    trusted = found & ~(distracted & (best_near == rival_near))
    rivalled = (rival_height > _HARD_NEGATIVE * height) & (rival_height > not_found_below)
    cell = jnp.where(distracted & rival_near & ~best_near, rival, best)
    return Choice(cell, found, trusted, trusted & (distracted | rivalled))


def _summit(scores: jax.Array) -> tuple[jax.Array, jax.Array]:
    row, column = jnp.divmod(scores.argmax(), scores.shape[1])
    return scores.max(), jnp.stack([column, row])
