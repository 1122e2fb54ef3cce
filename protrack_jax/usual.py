"""Costly work that most frames need: the counterpart of `rare.when`."""

from collections.abc import Callable
from typing import TypeVar

import jax

from protrack_jax import rare

T = TypeVar("T")


def when(asked: jax.Array, work: Callable[[], T], otherwise: T) -> T:
    """`work()` if asked, else `otherwise`. Under vmap, all lanes work together if any asks.

    With a predicate for each lane, `lax.cond` would give each lane its own copy of the weights.
    """
    return rare.select(asked, jax.lax.cond(_in_any_lane(asked), work, lambda: otherwise), otherwise)


@jax.custom_batching.custom_vmap
def _in_any_lane(asked: jax.Array) -> jax.Array:
    return asked


@_in_any_lane.def_vmap
def _across_lanes(lanes: int, batched: list[bool], asked: jax.Array) -> tuple[jax.Array, bool]:
    return _in_any_lane(asked.any()), False
