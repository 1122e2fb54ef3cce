"""The IoU-Net's features only where the boxes go, which saves most of their cost."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp

from protrack_jax.core import Box, boxes, control
from protrack_jax.models.discriminative.iou_net import REACH, STRIDES, Levels
from protrack_jax.trackers.discriminative.box_search import Climb, unclimbed

_RADIUS = 1.3  # of the region that is tried first, in target sides: enough for a standing person
_WORTHWHILE = 0.7  # the share of the map's side below which that pays


def climb_nearby_first(
    climb: Callable[[Levels, jax.Array], Climb], backbone: Levels, starts: Box, target_side: float
) -> Climb:
    """What `climb` gives on the whole maps; it gets those only if a box leaves a smaller region.

    `climb` takes a part of each map, and [2, 2] the x and y in pixels at which each part begins.
    """

    def everywhere() -> Climb:
        return climb(backbone, jnp.zeros((2, 2)))

    fine, coarse = (2 * (math.ceil(_RADIUS * target_side / s) + REACH) + 1 for s in STRIDES)
    if fine >= _WORTHWHILE * len(backbone[0]):
        return everywhere()
    center = boxes.center(starts[0])
    parts, origins, lows, highs = zip(
        _part(backbone[0], center, STRIDES[0], fine),
        _part(backbone[1], center, STRIDES[1], min(coarse, len(backbone[1]))),
        strict=True,
    )

    def is_exact(found: Climb) -> jax.Array:
        return ((found.low >= jnp.stack(lows)) & (found.high <= jnp.stack(highs))).all()

    start = unclimbed(starts)
    nearby = control.if_any_lane(is_exact(start), lambda: climb(parts, jnp.stack(origins)), start)
    return control.if_per_lane(~is_exact(nearby), everywhere, nearby)


def _part(
    whole: jax.Array, center: jax.Array, stride: int, cells: int
) -> tuple[jax.Array, jax.Array, jax.Array, jax.Array]:
    """A square of the map, its origin, and the bounds within which its cut edges are not felt."""
    spare = len(whole) - cells
    first = jnp.round(center / stride - (cells - 1) / 2).astype(jnp.int32).clip(0, spare)
    part = jax.lax.dynamic_slice(whole, (first[1], first[0], 0), (cells, cells, whole.shape[2]))
    low = jnp.where(first > 0, first + REACH, -jnp.inf)
    high = jnp.where(first < spare, first + cells - 1 - REACH, jnp.inf)
    return part, stride * first, stride * low, stride * high
