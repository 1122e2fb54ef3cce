"""From mask logits to boxes. Coordinates here are mask cells."""

import jax
import jax.numpy as jnp

from protrack_jax.core import Box, boxes
from protrack_jax.models.layers import einsum

OFF = -16.0  # the logit of a cell that is ruled out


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


def confine(logits: jax.Array, box: Box) -> jax.Array:
    """The mask within a given box; the box itself if the mask misses most of it."""
    within = inside(boxes.around(boxes.center(box), jnp.maximum(box[2:], 1)), len(logits))
    confined = jnp.where(within, logits, jnp.minimum(logits, -1))
    usable = boxes.iou(bounding_box(confined), box) > 0.25
    return jnp.where(usable, confined, jnp.where(within, -OFF, OFF))


def choose_first(logits: jax.Array, quality: jax.Array, given: Box) -> jax.Array:
    """The index of the mask that spans the user's box, and is not a thin part such as the hair.

    Filling more than about half earns nothing: such a mask tends to run on beyond the box.
    """
    spans = boxes.iou(jax.vmap(bounding_box)(logits), given)
    mask, within = logits > 0, inside(given, logits.shape[-1])
    fills = (mask & within).sum(axis=(1, 2)) / jnp.maximum((mask | within).sum(axis=(1, 2)), 1)
    return jnp.argmax(spans + 1.5 * jnp.minimum(fills, 0.45) + 0.5 * quality)


def choose(logits: jax.Array, quality: jax.Array, expected: Box) -> jax.Array:
    """The index of the best mask, by predicted IoU and by the expected place and shape."""
    found = jax.vmap(bounding_box)(logits)
    same_place = boxes.iou(found, expected)
    same_shape = boxes.iou(found, boxes.around(boxes.center(found), expected[2:]))
    return jnp.argmax(quality + 0.2 * (same_place + same_shape))


def isolate(logits: jax.Array, expected: Box) -> jax.Array:
    """Cut a mask down to one object of about the expected size.

    Masks scatter islands on look-alikes, and leak into backgrounds of the same colour.
    """
    cells = len(logits)
    centers = jnp.arange(cells) + 0.5
    across, down = (abs(centers[:, None] - centers) <= side / 2 + 0.5 for side in expected[2:])
    covered = einsum("yr,rx->yx", down, einsum("rc,cx->rx", jax.nn.relu(logits), across))
    offsets = ((centers[:, None] - boxes.center(expected)) / boxes.side(expected)) ** 2
    likelihood = covered / (1 + 0.25 * (offsets[:, 1, None] + offsets[:, 0]))
    row, column = jnp.divmod(likelihood.argmax(), cells)
    middle = jnp.stack([column, row]) + 0.5
    reach = boxes.around(middle, expected[2:] + 0.7 * boxes.side(expected))
    core = boxes.around(middle, jnp.maximum(0.8 * expected[2:], 1))
    kept = connected((logits > 0) & inside(reach, cells), inside(core, cells))
    return jnp.where((logits > 0) & ~kept, OFF, logits)


def body_box(logits: jax.Array) -> Box:
    """Halfway between the bounding box and a box from the mask's mean and spread.

    The bounding box alone follows every outstretched limb and stray cell.
    """
    mask = logits > 0
    profiles = jnp.stack([mask.sum(axis=0), mask.sum(axis=1)]) / jnp.maximum(mask.sum(), 1)
    cells = jnp.arange(len(logits)) + 0.5
    mean = (profiles * cells).sum(axis=1)
    variance = (profiles * (cells - mean[:, None]) ** 2).sum(axis=1) + 1 / 12
    return (bounding_box(logits) + boxes.around(mean, 3.8 * jnp.sqrt(variance))) / 2
