"""KeepTrack's bookkeeping: every peak is an object that is followed, and one is the target."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.models.discriminative.matcher import Peaks

_APART = 2  # a peak is the highest cell within this many, along each axis
_MATCHED_ABOVE = 0.2
_STRONG, _WEAK = 0.5, 0.2  # peaks
_SURE, _SURE_IF_WEAK = 0.6, 0.85  # the match that the target needs
_ADOPTED_ABOVE = 0.25  # the peak that may become the target once it is lost


class Candidates(NamedTuple):
    """One frame's peaks, highest first."""

    peaks: Peaks
    records: jax.Array  # the highest score that each one's object has had
    is_target: jax.Array  # true for one at most
    is_original: jax.Array  # true for the object that was the target at the start


def local_peaks(scores: jax.Array, above: float, count: int) -> tuple[jax.Array, jax.Array]:
    """The x and y of the `count` highest, and their scores; −∞ where there are fewer."""
    highest = jnp.pad(scores, _APART, mode="edge")
    for _ in range(2):
        nearby = (highest[i : i + len(scores)] for i in range(2 * _APART + 1))
        highest = functools.reduce(jnp.maximum, nearby).T
    heights = jnp.where((scores == highest) & (scores > above), scores, -jnp.inf).ravel()
    heights, cells = jax.lax.top_k(heights, min(count, scores.size))
    return jnp.stack(jnp.divmod(cells, len(scores))[::-1], axis=-1), heights


def begin(peaks: Peaks, original: jax.Array) -> Candidates:
    """With nothing to match against, the highest peak is the target."""
    is_target = peaks.real & (jnp.arange(len(peaks.real)) == 0)
    return Candidates(peaks, peaks.scores, is_target, is_target & original)


def is_obvious(before: Peaks, now: Peaks) -> jax.Array:
    """Each frame has a single, strong peak, so that they need no matching."""
    first, second = ((x.real.sum() == 1) & (x.scores[0] > _STRONG) for x in (before, now))
    return first & second


def follow(before: Candidates, now: Peaks, likelihood: jax.Array) -> Candidates:
    """`likelihood` is [before, now], that two peaks are one object."""
    order = jnp.arange(len(now.real))
    partner, strength = likelihood.argmax(axis=0), likelihood.max(axis=0)
    mutual = likelihood.argmax(axis=1)[partner] == order
    needed = jnp.where(now.scores < _WEAK, _SURE_IF_WEAK, _SURE)
    doubted = before.is_target[partner] & (strength < needed)
    same = now.real & mutual & (strength > _MATCHED_ABOVE) & ~doubted
    records = jnp.where(same, jnp.maximum(before.records[partner], now.scores), now.scores)
    is_target = same & before.is_target[partner]

    outdone = records[0] > records[is_target.argmax()]
    highest_wins = jnp.where(is_target.any(), outdone, now.scores[0] > _ADOPTED_ABOVE)
    is_target = jnp.where(highest_wins, order == 0, is_target)
    return Candidates(now, records, is_target, same & before.is_original[partner])
