"""The weights and frames from which the official code made official.npz. Do not change them."""

import math
import zlib

import numpy as np

from protrack_jax.models.transt import parameter_shapes
from protrack_jax.weights.state_dict import to_state_dict

FIRST_BOX = (8.0, 60.5, 31.0, 24.0)  # near a corner, so that crops are padded
_GAINS = {"conv3": 0.4, "conv": 1.4, "in_proj": 1.3, "out_proj": 0.4, "class_embed": 2, "": 0.8}


def weights(seed=0):
    def draw(key, shape):
        rng = np.random.RandomState([seed, zlib.crc32(key.encode())])
        noise = rng.uniform(-(3**0.5), 3**0.5, shape)
        if len(shape) == 1:
            return key.endswith(("weight", "running_var")) + 0.05 * noise
        if shape[1] > 3:  # ignore the offset that ReLU's outputs share, or all tokens look alike
            noise -= noise.mean(axis=1, keepdims=True)
        gain = next(gain for part, gain in _GAINS.items() if part in key)
        return noise * gain / math.prod(shape[1:]) ** 0.5

    drawn = {key: draw(key, like.shape) for key, like in to_state_dict(parameter_shapes()).items()}
    drawn["bbox_embed.layers.2.bias"][2:] -= math.log(3)  # so that boxes keep their size
    return {key: np.float32(value) for key, value in drawn.items()}


def frames(count=12):
    """Colour and depth: random tiles that drift."""
    rng = np.random.RandomState(0)
    color = rng.randint(0, 256, (12, 16, 3)).astype(np.uint8)
    depth = rng.randint(500, 6000, (12, 16)).astype(np.uint16)
    return [
        np.array([np.roll(tiles.repeat(8, 0).repeat(8, 1), 3 * t, 1) for t in range(count)])
        for tiles in (color, depth)
    ]
