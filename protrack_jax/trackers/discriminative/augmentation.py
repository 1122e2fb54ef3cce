"""Many training samples from the first frame: shifted, mirrored, blurred, turned and thinned."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax.trackers.discriminative.config import Augmentation

_REACH = 6  # of the widest blur, in pixels
_CORNERS = np.array([[0, 0], [1, 1], [1, -1], [-1, 1], [-1, -1]])
_DROPOUT = 0.2


class View(NamedTuple):
    """One way to look at the first frame."""

    shift: jax.Array  # of the target from the crop's centre: x, y
    turn: jax.Array  # [2, 2], from an offset in the view to one in the frame
    blur: jax.Array  # [2, taps], along x and y


def draw_views(augmentation: Augmentation, size: int, key: jax.Array) -> View:
    """The stacked views. The first is the plain one."""
    sharp, upright = (0.0, 0.0), np.eye(2)
    looks = [(upright, sharp)] * len(_CORNERS) + [(np.diag([-1, 1]), sharp)]
    looks += [(upright, sigmas) for sigmas in augmentation.blurs]
    looks += [(_rotation(angle), sharp) for angle in augmentation.angles]
    random = (jax.random.uniform(key, (len(looks) - len(_CORNERS), 2)) - 0.5) * size / 3
    return View(
        jnp.concatenate([_CORNERS * (3 * size // 10), jnp.trunc(random)]),
        jnp.asarray([turn for turn, _ in looks], jnp.float32),
        jnp.asarray([[_bell(sigma) for sigma in sigmas] for _, sigmas in looks], jnp.float32),
    )


def render(surroundings: jax.Array, view: View) -> jax.Array:
    """A view of a square crop with the target in its middle, at half its side."""
    size = len(surroundings) // 2
    offsets = jnp.arange(-_REACH, size + _REACH) - (size - 1) / 2
    across, down = offsets - view.shift[0], offsets[:, None] - view.shift[1]
    x, y = (row[0] * across + row[1] * down + size - 0.5 for row in view.turn)
    pixels = jax.vmap(
        lambda plane: jax.scipy.ndimage.map_coordinates(plane, [y, x], 1, "nearest"), 2, 2
    )(surroundings)
    for axis, taps in zip((1, 0), view.blur, strict=True):
        # Without the barrier, XLA computes each pixel anew for every tap that reads it.
        pixels = jax.lax.optimization_barrier(pixels)
        moved = [jax.lax.slice_in_dim(pixels, i, i + size, axis=axis) for i in range(len(taps))]
        pixels = sum((tap * x for tap, x in zip(taps, moved, strict=True)), jnp.zeros(()))
    return pixels


def drop_channels(features: jax.Array, copies: int, key: jax.Array) -> jax.Array:
    kept = jax.random.bernoulli(key, 1 - _DROPOUT, (copies, 1, 1, features.shape[-1]))
    return features * kept / (1 - _DROPOUT)


def _rotation(degrees: float) -> np.ndarray:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]])


def _bell(sigma: float) -> np.ndarray:
    """A Gaussian cut at two deviations; with a sigma of 0, a single tap."""
    offsets = np.arange(-_REACH, _REACH + 1)
    taps = np.exp(-0.5 * (offsets / (sigma or 1)) ** 2) * (abs(offsets) <= math.ceil(2 * sigma))
    return taps / taps.sum()
