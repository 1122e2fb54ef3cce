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


def find(template: LinearFilter, seen: jax.Array, box: Box) -> tuple[jax.Array, jax.Array]:
    """Where the target's centre is, and how well it fits there: about 1 at best."""
    offsets = (np.arange(CELLS) + 0.5) / CELLS - 0.5
    across, down = jnp.exp(-0.5 * (offsets / (REACH * _share(box)[:, None])) ** 2)
    scores = template.respond(response.spectrum(seen)) * down[:, None] * across
    return response.peak(scores, boxes.padded(box, PADDING))


def _share(box: Box) -> jax.Array:
    return box[2:] / boxes.padded(box, PADDING)[2:]
