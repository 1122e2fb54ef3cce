"""The paper's verifier: pooled deep features of a box against those of the first box.

SINT's weights are not available, so the features come from an ImageNet ResNet-18.
"""

import dataclasses
import functools
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax.core import Box, Estimate, Frame, Params, boxes, control, crop
from protrack_jax.engine.device import Precision
from protrack_jax.errors import require_range
from protrack_jax.models.convolution import pack_kernels
from protrack_jax.models.layers import IMAGENET_MEAN, normalize_pixels
from protrack_jax.models.resnet import ResNet
from protrack_jax.ptav.pairing import Verdict, Verifier
from protrack_jax.weights.imagenet import load_resnet

CROP = 192
BINS = 5  # a box is pooled to BINS × BINS
GRID = 25  # candidates along each side of the search region
_TAPER = np.array([0.5, 1, 1, 1, 0.5], np.float32)  # a box's outer bins hold background
_NETWORK = ResNet(18, stages=3)


@dataclasses.dataclass(frozen=True)
class SiameseConfig:
    precision: Precision = "auto"
    pass_threshold: float = 0.3  # τ1, as a mean cosine
    correction_threshold: float = 0.33  # τ2
    search_factor: float = 3.5  # β: the search region's side over the box's diagonal

    def __post_init__(self) -> None:
        require_range("pass_threshold", self.pass_threshold, 0.01, 0.99)
        require_range("correction_threshold", self.correction_threshold, 0.01, 1)
        require_range("search_factor", self.search_factor, 1, 8)


def load_siamese(config: SiameseConfig, checkpoint: Path | None) -> Params:
    return pack_kernels(load_resnet(_NETWORK, checkpoint, config.precision))


class Exemplar(NamedTuple):
    """The first box in one stage of the network. It is never updated."""

    pooled: jax.Array  # [BINS, BINS, channels]
    # Rectified features all point alike, so cosines are taken after standardising each channel.
    mean: jax.Array
    spread: jax.Array


def siamese_verifier(config: SiameseConfig) -> Verifier:
    return Verifier(functools.partial(_init, config), functools.partial(_check, config))


def _init(config: SiameseConfig, params: Params, frame: Frame, box: Box) -> list[Exemplar]:
    region, stages = _look(config, params, frame, box)
    exemplars = []
    for features in stages:
        deviation = features.std(axis=(0, 1))
        pooled = pool(features, region, box[None, :2], box[2:])[0, 0]
        spread = deviation + deviation.mean() / 2 + 1e-6
        exemplars.append(Exemplar(pooled, features.mean(axis=(0, 1)), spread))
    return exemplars


def _check(
    config: SiameseConfig, params: Params, first: list[Exemplar], frame: Frame, estimate: Estimate
) -> tuple[list[Exemplar], Verdict]:
    box, size = estimate.box, estimate.box[2:]
    region, stages = _look(config, params, frame, box)  # the one pass, for check and search alike

    def similarity(corners: jax.Array) -> jax.Array:
        pooled = [pool(features, region, corners, size) for features in stages]
        return jnp.stack(list(map(_cosine, pooled, first, strict=True))).mean(axis=0)

    def search() -> tuple[Box, jax.Array]:
        corners = jnp.linspace(region[:2], region[:2] + region[2:] - size, GRID)
        corners = corners.clip(0, jnp.maximum(frame.size - size, 0))
        scores = similarity(corners)
        row, column = jnp.divmod(scores.argmax(), GRID)
        return jnp.stack([corners[column, 0], corners[row, 1], *size]), scores.max()

    own = similarity(box[None, :2])[0, 0]
    passed = own >= config.pass_threshold
    best, best_score = control.if_per_lane(~passed, search, (box, own))
    corrects = ~passed & (best_score >= config.correction_threshold)
    return first, Verdict(passed, corrects, best, jnp.where(corrects, best_score, own).clip(0, 1))


def _look(config: SiameseConfig, params: Params, frame: Frame, box: Box) -> tuple[Box, Any]:
    """The search region, and each stage's features of it."""
    region = boxes.around(boxes.center(box), config.search_factor * jnp.hypot(box[2], box[3]))
    pixels = crop.crop(frame, region, CROP, fill=255 * IMAGENET_MEAN)
    return region, _NETWORK.apply({"params": params}, normalize_pixels(pixels))


def pool(features: jax.Array, region: Box, corners: jax.Array, size: jax.Array) -> jax.Array:
    """Pool boxes of one size, at every pairing of a top and a left from `corners`, [n, 2].

    Returns [tops, lefts, BINS, BINS, channels].
    """
    stride = region[2] / len(features)
    middles = corners[:, None] + (jnp.arange(BINS)[:, None] + 0.5) * size / BINS
    # Padded convolutions put cell i on the crop's pixel i · stride, not half a cell further.
    distance = (middles - region[:2])[..., None] / stride - jnp.arange(len(features))
    weights = jnp.maximum(1 - abs(distance) / jnp.maximum(size / BINS / stride, 1)[:, None], 0)
    weights /= jnp.maximum(weights.sum(axis=-1, keepdims=True), 1e-6)
    return jnp.einsum("ypi,ijc,xqj->yxpqc", weights[:, :, 1], features, weights[:, :, 0])


def _cosine(pooled: jax.Array, exemplar: Exemplar) -> jax.Array:
    weights = np.outer(_TAPER, _TAPER)[..., None] / exemplar.spread
    seen, first = ((x - exemplar.mean) * weights for x in (pooled, exemplar.pooled))
    squares = (seen**2).sum(axis=(-3, -2, -1)) * (first**2).sum()
    return (seen * first).sum(axis=(-3, -2, -1)) * jax.lax.rsqrt(squares + 1e-12)
