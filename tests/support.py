"""What many tests need: the shared data, and a tracker that needs no weights."""

import unittest
from pathlib import Path

import jax.numpy as jnp
import numpy as np

from protrack_jax import boxes, crop
from protrack_jax.tracker import Estimate, Tracker

SHARED = Path(__file__).resolve().parents[2] / "shared"
needs_shared = unittest.skipUnless(SHARED.is_dir(), "the research data in ../shared is not here")


def _locate_bright_spot(params, box, frame):
    window = boxes.around(boxes.center(box), 4 * boxes.side(box))
    brightness = crop.crop(frame, window, 64).mean(axis=-1) / 255
    weights = brightness**4 + 1e-9
    cells = jnp.arange(64) + 0.5
    middle = jnp.stack([weights.sum(0) @ cells, weights.sum(1) @ cells]) / weights.sum()
    found = boxes.around(window[:2] + middle * window[2:] / 64, box[2:])
    return Estimate(found, brightness.max(), window, brightness)


# Follows the brightest thing near its last box.
SPOT_TRACKER = Tracker(
    init=lambda params, frame, box: box,
    locate=_locate_bright_spot,
    update=lambda params, state, frame, estimate: estimate.box,
)


def moving_spot(frames, width=96, height=64):
    """Frames of a white square that moves a pixel a frame, there and back, and its boxes."""
    images = np.zeros((frames, height, width, 3), np.uint8)
    lefts = 50 - abs(np.arange(frames) % 80 - 40)
    for image, left in zip(images, lefts, strict=True):
        image[20:32, left : left + 12] = 255
    return images, np.array([[left, 20, 12, 12] for left in lefts], float)
