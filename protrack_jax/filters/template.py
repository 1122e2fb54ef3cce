"""A small correlation filter that recognises a target's texture near a given box."""

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax.core import Box, Frame, boxes
from protrack_jax.filters import features, response
from protrack_jax.filters.translation import LinearFilter, fit

CELLS = 24
PADDING = 1.2  # around the box, in units of its side
REACH = 0.25  # how far from the box's centre a peak is expected, in units of its width and height
_LABEL = response.label_spectrum(CELLS, 0.08 * CELLS / (1 + PADDING))


def sample(frame: Frame, box: Box) -> jax.Array:
    return features.sample(frame, boxes.padded(box, PADDING), CELLS * features.CELL)


def learn(seen: jax.Array, box: Box) -> LinearFilter:
    """From the features of a `sample`."""
    return fit(response.spectrum(response.faded(seen, _share(box))), _LABEL)


def respond(template: LinearFilter, seen: jax.Array) -> jax.Array:
    return template.respond(response.spectrum(seen))


def peak(scores: jax.Array, box: Box) -> tuple[jax.Array, jax.Array]:
    """Where a response puts the target's centre, and how well it fits there: about 1 at best."""
    offsets = (np.arange(CELLS) + 0.5) / CELLS - 0.5
    across, down = jnp.exp(-0.5 * (offsets / (REACH * _share(box)[:, None])) ** 2)
    return response.peak(scores * down[:, None] * across, boxes.padded(box, PADDING))


def _share(box: Box) -> jax.Array:
    return box[2:] / boxes.padded(box, PADDING)[2:]
