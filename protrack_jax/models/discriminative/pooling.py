"""Precise RoI Pooling (Jiang et al., ECCV 2018), in a form that `jax.grad` can differentiate."""

import jax
import jax.numpy as jnp

from protrack_jax.models.layers import einsum


def precise_pool(features: jax.Array, boxes: jax.Array, bins: int) -> jax.Array:
    """The exact mean of the bilinear surface over each bin of each box.

    Takes [rows, columns, channels], and [boxes, 4] in cells: cell (i, j) peaks at x = j, y = i, and
    the surface is zero beyond the map. Gives [boxes, bins, bins, channels].
    """
    rows, columns, channels = features.shape
    across = _shares(boxes[:, 0], boxes[:, 2], bins, columns)
    down = _shares(boxes[:, 1], boxes[:, 3], bins, rows)
    strips = einsum("br,rk->bk", down.reshape(-1, rows), features.reshape(rows, -1))
    strips = strips.reshape(-1, columns, channels)
    pooled = einsum("bxc,bck->bxk", across.repeat(bins, axis=0), strips)
    return pooled.reshape(len(boxes), bins, bins, channels)


def _shares(start: jax.Array, extent: jax.Array, bins: int, cells: int) -> jax.Array:
    """[boxes, bins, cells]: the mean of each cell's tent function over each bin of one axis."""
    width = jnp.maximum(extent, 0)[:, None, None] / bins
    edges = start[:, None, None] + width * jnp.arange(bins + 1)[:, None]
    reach = jnp.clip(edges - jnp.arange(cells), -1, 1)
    integral = reach - reach * abs(reach) / 2
    return jnp.diff(integral, axis=1) / jnp.where(width > 0, width, 1)
