"""The inputs on which `recorded.npz` holds the outputs of pytracking (commit 7eb9e74).

It ran on a CPU in float32, with a plain PyTorch pooling and the random draws of seed 0.
"""

import functools
from pathlib import Path

import numpy as np

from tests.trackers.discriminative.support import noise

_SMALL = {"crop_size": 160, "train_interval": 4}
TRACKS = {
    # With more steps, conjugate gradient amplifies rounding until no two processors agree.
    "atom": {**_SMALL, "first_steps": 12, "train_steps": 2, "hard_negative_steps": 2},
    "dimp50": _SMALL,
    "prdimp50": _SMALL,
    "super_dimp": _SMALL,
    "keeptrack": {**_SMALL, "search_factor": 5},
}
FIRST_SAMPLES, SLOTS = 15, 32


@functools.cache
def recorded(group):
    with np.load(Path(__file__).with_name("recorded.npz")) as stored:
        return {key.split(".")[1]: stored[key] for key in stored if key.startswith(f"{group}.")}


def uniform(name, *shape):
    return (0.5 + noise(name, *shape) / 12**0.5).astype(np.float32)


def crops(count=60):
    """An image, and the middles and sides of crops: tiny, thinned, and far over its edges."""
    image = (256 * uniform("image", 70, 101, 3)).astype(np.uint8)
    return (
        image,
        uniform("middles", count, 2) * [120, 90] - 9,
        3 + 200 * uniform("sides", count) ** 2,
    )


def score_maps(count=200, cells=19):
    """Maps with two peaks, where the target was, and its size."""
    places = uniform("places", count, 2, 2) * (cells - 1)
    heights = 0.1 + 0.6 * uniform("heights", count, 2, 1, 1)
    x, y = (np.arange(cells) - places[..., axis, None] for axis in (0, 1))
    maps = (heights * np.exp(-(x[:, :, None] ** 2 + y[..., None] ** 2) / 3)).sum(axis=1)
    return np.float32(maps), 7 + 4 * uniform("last", count, 2), 1 + 4 * uniform("sizes", count, 2)


def arrivals(count=400):
    """The learning rates and certainties of new samples."""
    certainty = uniform("certainty", count) ** 0.5
    return np.where(uniform("hard", count) < 0.2, 0.02, 0.01), certainty * (certainty >= 0.5)


def two_frames_of_peaks():
    """For three peaks and then five: `layer3`, their cells, their places and their scores."""
    layer3 = np.float32(noise("layer3", 6, 6, 1024)) / 3
    cells = [[0, 6], [3, 2], [5, 5]], [[5, 5], [1, 1], [3, 2], [6, 0], [2, 4]]
    return [
        (layer3, np.array(xy), np.array(xy, np.float32) / 5 - 0.6, uniform("peaks", len(xy)))
        for xy in cells
    ]


def associations(runs=40, frames=6, count=4):
    """Each frame's falling scores, and the likelihood that joins its peaks to the last frame's."""
    scores = -np.sort(-(0.06 + 0.7 * uniform("scores", runs, frames, count) ** 3))
    partners = uniform("partners", runs, frames, count).argsort()
    strength = uniform("strength", runs, frames, 1, count) ** 0.5
    return scores, strength * (np.arange(count)[:, None] == partners[:, :, None])
