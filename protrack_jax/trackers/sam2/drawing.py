"""From a mask's box to the box that the user would draw around the whole target."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import Box, boxes
from protrack_jax.trackers.sam2.extent import Change, shared

# The first mask is only one sample of how the two boxes differ, so only part is believed.
STRETCH_BELIEF, MAX_STRETCH = 0.5, 1.4
OFFSET_BELIEF, MAX_OFFSET = 0.6, 0.12
ASPECT_BELIEF, MAX_ASPECT_CHANGE = 0.16, 1 / 0.6
# The shares of a change in size that the box takes in one look.
ZOOM_RATE, GROWTH_RATE, SHRINK_RATE = 0.6, 0.9, 0.5
LEAST_CLARITY = 0.2  # so a box that has become too large does come down
CUT_RATE = 0.05  # of the shrinking, where the frame's edge cuts the mask


class Style(NamedTuple):
    """How the user's box differs from a mask's."""

    stretch: jax.Array
    offset: jax.Array  # of its centre, in units of its width and height
    aspect: jax.Array  # its width over its height

    @classmethod
    def of(cls, drawn: Box, mask: Box) -> Style:
        stretch = (drawn[2:] / mask[2:]).clip(1 / MAX_STRETCH, MAX_STRETCH) ** STRETCH_BELIEF
        apart = (boxes.center(drawn) - boxes.center(mask)) / jnp.maximum(mask[2:], 1)
        offset = OFFSET_BELIEF * apart.clip(-MAX_OFFSET, MAX_OFFSET)
        return cls(stretch, offset, drawn[2] / drawn[3])

    def draw(self, mask: Box) -> Box:
        size = jnp.maximum(mask[2:] * self.stretch, 1)
        too_narrow = (self.aspect * size[1] / size[0]).clip(
            1 / MAX_ASPECT_CHANGE, MAX_ASPECT_CHANGE
        )
        size *= too_narrow ** (ASPECT_BELIEF * jnp.array([1, -1]))
        return boxes.around(boxes.center(mask) + self.offset * size, size)


def whole_box(
    expected: Box, seen: Box, cut: jax.Array, change: Change, quality: jax.Array, clarity: jax.Array
) -> Box:
    """It keeps its size behind an occluder or the frame's edge, and within a swollen mask.

    `cut` is [2, 2]: the mask touches the frame's left, top; right, bottom.
    """
    growth = jnp.log(seen[2:] / expected[2:])
    zoom = ZOOM_RATE * shared(jnp.append(growth, change.zoom))
    growing = GROWTH_RATE * quality * (1 - change.caution) ** 2 + change.leak
    shrinking = SHRINK_RATE * jnp.maximum(clarity, LEAST_CLARITY) ** 2
    shrinking *= jnp.where(cut.any(axis=0), CUT_RATE, 1)
    size = expected[2:] * jnp.exp(
        zoom + (growth - zoom) * jnp.where(growth > 0, growing, shrinking)
    )

    # The unseen part lies beyond the edge that cuts the mask, or else where the target was.
    slack, middle = abs(size - seen[2:]) / 2, boxes.center(seen)
    shift = (boxes.center(expected) - middle).clip(-slack, slack)
    shift *= jnp.maximum(change.caution, 1 - clarity**2)
    beyond = (cut[0] != cut[1]) & (size > seen[2:])
    return boxes.around(middle + jnp.where(beyond, jnp.where(cut[0], -slack, slack), shift), size)
