"""Geometry of x, y, w, h boxes. Pixel (i, j) covers [j, j + 1) × [i, i + 1)."""

import jax
import jax.numpy as jnp

Box = jax.Array  # float32[..., 4]


def center(box: Box) -> jax.Array:
    return box[..., :2] + box[..., 2:] / 2


def side(box: Box) -> jax.Array:
    """The side of the square with the same area."""
    return jnp.sqrt(box[..., 2] * box[..., 3])


def around(middle: jax.Array, size: jax.Array) -> Box:
    """The box with this centre, and this width and height (one number for a square)."""
    size = jnp.broadcast_to(size, middle.shape)
    return jnp.concatenate([middle - size / 2, size], axis=-1)


def padded(box: Box, padding: float) -> Box:
    """Wider and higher by `padding` times its side, so that a thin target can move sideways."""
    return around(center(box), box[2:] + padding * side(box))


def corners(box: Box) -> jax.Array:
    """Left, top, right, bottom."""
    return jnp.concatenate([box[..., :2], box[..., :2] + box[..., 2:]], axis=-1)


def from_corners(edges: jax.Array) -> Box:
    return jnp.concatenate([edges[..., :2], edges[..., 2:] - edges[..., :2]], axis=-1)


def intersection(a: Box, b: Box) -> Box:
    """The shared region; it has no area if the boxes are apart."""
    low = jnp.maximum(a[..., :2], b[..., :2])
    high = jnp.minimum(corners(a)[..., 2:], corners(b)[..., 2:])
    return jnp.concatenate([low, jnp.maximum(high - low, 0)], axis=-1)


def area(box: Box) -> jax.Array:
    return box[..., 2] * box[..., 3]


def iou(a: Box, b: Box) -> jax.Array:
    shared = area(intersection(a, b))
    return shared / jnp.maximum(area(a) + area(b) - shared, 1e-12)
