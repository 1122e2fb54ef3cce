"""From mask logits to boxes. Coordinates here are mask cells."""

import jax
import jax.numpy as jnp

from protrack_jax import boxes
from protrack_jax.boxes import Box
from protrack_jax.models.layers import einsum

OFF = -16.0  # the logit of a cell that is ruled out
COLOR_BINS = 8  # a channel


def bounding_box(logits: jax.Array) -> Box:
    """The box around the positive logits, its edges interpolated to where they cross zero."""

    def start(profile: jax.Array) -> jax.Array:
        first = jnp.argmax(profile > 0)
        inside, outside = profile[first], profile[jnp.maximum(first - 1, 0)]
        return jnp.where(first > 0, first + 0.5 - inside / (inside - outside), 0)

    columns, rows = logits.max(axis=0), logits.max(axis=1)
    edges = [start(columns), start(rows)]
    edges += [len(profile) - start(profile[::-1]) for profile in (columns, rows)]
    return boxes.from_corners(jnp.stack(edges)) * (rows.max() > 0)


def inside(box: Box, cells: int) -> jax.Array:
    """[cells, cells], true where the cell's centre lies in the box."""
    near = abs(jnp.arange(cells)[:, None] + 0.5 - boxes.center(box)) <= box[2:] / 2
    return near[:, 1, None] & near[:, 0]


def connected(mask: jax.Array, seeds: jax.Array) -> jax.Array:
    """The islands of `mask` that hold a seed."""

    def grow(carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        padded = jnp.pad(carry[0], 1)
        rows = padded[:-2] | padded[1:-1] | padded[2:]
        grown = (rows[:, :-2] | rows[:, 1:-1] | rows[:, 2:]) & mask
        return grown, (grown != carry[0]).any()

    return jax.lax.while_loop(lambda carry: carry[1], grow, (seeds & mask, jnp.bool(True)))[0]


def drop_strays(logits: jax.Array, expected: Box) -> jax.Array:
    """Keep the likeliest island, and those that fit in a box of the expected size with it."""
    cells = len(logits)
    offsets = (jnp.arange(cells)[:, None] + 0.5 - boxes.center(expected)) / boxes.side(expected)
    distance = jnp.sqrt(offsets[:, 1, None] ** 2 + offsets[:, 0] ** 2)
    likelihood = logits / (1 + distance**2)
    mask = logits > 0
    main = connected(mask, likelihood == likelihood.max())
    whole = complete(bounding_box(jnp.where(main, 1.0, -1.0)), expected)
    core = boxes.around(boxes.center(whole), 0.8 * whole[2:])
    kept = connected(mask, main | inside(core, cells))
    return jnp.where(mask & ~kept, OFF, logits)


def complete(seen: Box, expected: Box) -> Box:
    """The box of at least the expected size that covers `seen`, as near `expected` as it can."""
    size = jnp.maximum(seen[2:], expected[2:])
    start = jnp.clip(expected[:2], seen[:2] + seen[2:] - size, seen[:2])
    return jnp.concatenate([start, size])


def body_box(logits: jax.Array) -> Box:
    """Halfway between the bounding box and four standard deviations of the mask.

    The bounding box alone follows every outstretched limb and stray cell.
    """
    mask = logits > 0
    profiles = jnp.stack([mask.sum(axis=0), mask.sum(axis=1)]) / jnp.maximum(mask.sum(), 1)
    cells = jnp.arange(len(logits)) + 0.5
    mean = (profiles * cells).sum(axis=1)
    variance = (profiles * (cells - mean[:, None]) ** 2).sum(axis=1) + 1 / 12
    return (bounding_box(logits) + boxes.around(mean, 3.8 * jnp.sqrt(variance))) / 2


def palette(pixels: jax.Array, logits: jax.Array) -> jax.Array:
    """The colour histogram under a mask, with each pixel shared between neighbouring bins."""
    levels = pixels[2::4, 2::4].reshape(-1, 3) * ((COLOR_BINS - 1) / 255)
    red, green, blue = jax.nn.relu(1 - abs(levels.T[..., None] - jnp.arange(COLOR_BINS)))
    red *= (logits > 0).reshape(-1, 1)
    counts = einsum("pr,pc->rc", red, (green[:, :, None] * blue[:, None]).reshape(len(red), -1))
    return counts.ravel() / jnp.maximum(counts.sum(), 1)
