"""Seeded weights and generated frames. The recorded outputs depend on every number here."""

import math
import re
import zlib
from pathlib import Path

import numpy as np
import safetensors.numpy

from protrack_jax.models.discriminative import matcher
from protrack_jax.models.discriminative.network import DESIGNS, parameter_shapes
from protrack_jax.weights.state_dict import to_state_dict

_DISTANCES = np.arange(100).reshape(1, 100, 1, 1) / 10
# The online losses start as they do in training, so that the trackers do follow a target.
_LOSS = {
    "label_map_predictor": np.exp(-0.5 * (_DISTANCES / 0.9) ** 2),
    "target_mask_predictor": 3 * np.tanh(2 - _DISTANCES),
    "spatial_weight_predictor": 1 + 0.3 * np.cos(_DISTANCES),
    "filter_reg": 0.1,
    "log_step_length": -0.1,
    "bin_score": 1.0,
}
_GAINS = {
    r"layer\d\.\d+\.conv3": 0.4,
    "filter_conv": 0.1,
    "iou_predictor": 0.3,
    r"mlp\.3|encoder\.12": 0.5,
    "": math.sqrt(2),
}


def seeded_state_dict(network):
    is_matcher = network == "keep_track"
    shapes = matcher.parameter_shapes() if is_matcher else parameter_shapes(DESIGNS[network])
    return {
        key: np.asarray(_seeded(key, like.shape), np.float32)
        for key, like in to_state_dict(shapes).items()
    }


def save_seeded(folder, tracker):
    """Put the tracker's checkpoints into the folder."""
    for network in ("super_dimp_simple", "keep_track") if tracker == "keeptrack" else (tracker,):
        path = Path(folder) / f"{network}.safetensors"
        safetensors.numpy.save_file(seeded_state_dict(network), path)
    return folder


def noise(name, *shape):
    """Uniform, with mean 0 and variance 1. NumPy keeps this stream frozen."""
    return np.random.RandomState(zlib.crc32(name.encode())).uniform(-(3**0.5), 3**0.5, shape)


def _seeded(key, shape):
    for part, value in _LOSS.items():
        if part in key:
            return np.full(shape, value)
    x = noise(key, *shape)
    if len(shape) == 1:
        return 1 + 0.1 * x if key.endswith(("weight", "running_var")) else 0.05 * x
    if shape[1] >= 16:
        x -= x.mean(axis=1, keepdims=True)  # ignore the offset that rectified inputs share
    gain = next(gain for pattern, gain in _GAINS.items() if re.search(pattern, key))
    return x * gain / math.sqrt(math.prod(shape[1:]))


def eventful_clip(frames=13, width=240, height=180, twin_contrast=70):
    """A target near the frame's edge, a twin that passes by, and two frames without either."""

    def tiles(name, rows, columns, contrast):
        colors = 128 + contrast * noise(name, rows, columns, 3)
        return colors.repeat(6, axis=0).repeat(6, axis=1).astype(np.uint8)

    wall, target = tiles("wall", height // 6, width // 6, 12), tiles("target", 5, 6, 70)
    images = np.stack([wall] * frames)
    boxes = np.array([[37 + 3 * time, 44 + 2 * time, 36, 30] for time in range(frames)])
    for time, (image, (x, y, w, h)) in enumerate(zip(images, boxes, strict=True)):
        if time not in (8, 9):
            image[y : y + h, x : x + w] = target
        if 2 < time < 8:
            image[y + 25 :, x + 100 - 7 * time :][:h, :w] = tiles("target", 5, 6, twin_contrast)
    return images, boxes.astype(float)


def flags(choice):
    """The official code's words for stacked choices."""
    kinds = [~choice.found, ~choice.trusted, choice.hard_negative]
    return np.select(kinds, [b"not_found", b"uncertain", b"hard_negative"], b"normal")
