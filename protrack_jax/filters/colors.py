"""Which colours are the target's and which its surroundings' (as in Staple, CVPR 2016)."""

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax.filters import features

LEVELS = 16  # of each of red, green and blue
_STRIDE = 2  # every other pixel is enough for a histogram


def quantize(patch: jax.Array) -> jax.Array:
    """The colour bin of each pixel of a sample."""
    inner = slice(features.RIM + 1, -features.RIM, _STRIDE)
    return bins_of(patch[:, inner, inner])


def bins_of(pixels: jax.Array) -> jax.Array:
    """From [3, ...] in [0, 1]."""
    red, green, blue = (pixels * LEVELS).astype(jnp.int32).clip(0, LEVELS - 1)
    return (red * LEVELS + green) * LEVELS + blue


def histograms(bins: jax.Array, share: jax.Array) -> jax.Array:
    """[bins, 2], of the target and of the rest. `share` is the target's size over the window's."""
    across, down = abs(2 * (np.arange(len(bins)) + 0.5) / len(bins) - 1) / share[:, None]
    inside = jnp.maximum(1 - down[:, None] ** 2 - across**2, 0)  # corners are often background
    return count(bins, jnp.stack([inside, (down[:, None] > 1) | (across > 1)]))


def count(bins: jax.Array, weights: jax.Array) -> jax.Array:
    """[bins, 2]: a histogram for each of two maps of the pixels' weights."""
    weights = weights.reshape(2, -1)
    weights /= weights.sum(axis=1, keepdims=True) + 1e-6
    return jnp.zeros((LEVELS**3, 2)).at[bins.ravel()].add(weights.T)


def smooth(histogram: jax.Array) -> jax.Array:
    """Share a little of each bin with the next shades."""
    cube = histogram.reshape((LEVELS,) * 3)
    for _ in range(3):
        padded = jnp.pad(cube, ((1, 1), (0, 0), (0, 0)), mode="edge")
        cube = jnp.moveaxis(0.8 * cube + 0.1 * (padded[2:] + padded[:-2]), 0, -1)
    return cube.ravel()


def respond(model: jax.Array, bins: jax.Array, share: jax.Array) -> jax.Array:
    """[cells, cells]: the mean likelihood of the target's colours, in a box around each cell."""
    likelihood = (model[:, 0] / (model[:, 0] + model[:, 1] + 1e-4))[bins]
    step, extent = features.CELL // _STRIDE, share[:, None, None] * len(bins)
    distance = abs(np.arange(len(bins)) + 0.5 - np.arange(step / 2, len(bins), step)[:, None])
    across, down = (extent / 2 - distance + 0.5).clip(0, 1) / extent
    return down @ likelihood @ across.T
