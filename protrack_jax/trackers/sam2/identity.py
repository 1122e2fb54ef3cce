"""What the target looks like in one view, and how like it a mask is."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.filters import colors, response
from protrack_jax.models.layers import einsum

# Rough log-odds that a mask is the target, from a logistic fit on real clips. A clear view gives 4.
BASE_LOG_ODDS = 1.1
PRESENCE_WEIGHT, PALETTE_WEIGHT, FEATURE_WEIGHT = 0.6, 8.0, 12.0
RATE, HISTOGRAM_RATE = 0.1, 0.05  # at which recent looks follow trusted masks
FIRST_SHARE = 0.3  # of the first frame in the target's histogram
RARE = 1e-3  # a colour with less than this share of the pixels says little
COLOR_WEIGHT = 1.5  # mask logits for each unit of a colour's log-likelihood ratio
LEAST_RATIO = -3.0
SURE_INSIDE, SURE_OUTSIDE = 1.0, -2.0  # mask logits
PALETTE_BINS = 8  # a channel


class Picture(NamedTuple):
    """What identity reads of one crop."""

    coarse: jax.Array  # SAM 2's features at stride 16
    pixels: jax.Array  # RGB, two to a mask cell's side


class Looks(NamedTuple):
    """Of one mask."""

    palette: jax.Array  # a coarse histogram, which bears changes of light
    features: jax.Array  # the mean of SAM 2's, of unit length
    histograms: jax.Array  # finer ones: [bins, 2], of the mask and of its neighbours

    @classmethod
    def of(cls, picture: Picture, logits: jax.Array) -> Looks:
        coarse, pixels = picture
        mask = logits > 0
        tokens, cells = len(coarse), len(mask) // len(coarse)
        cover = mask.reshape(tokens, cells, tokens, cells).mean(axis=(1, 3))
        features = _unit(einsum("yx,yxc->c", cover, _unit(coarse)))
        fine = jax.image.resize(logits, pixels.shape[:2], "linear")
        in_frame = pixels.sum(axis=-1) > 0  # beyond it, a crop is black
        parts = jnp.stack([fine > SURE_INSIDE, fine < SURE_OUTSIDE]) & in_frame
        histograms = colors.count(_bins(pixels), parts.astype(jnp.float32))
        return cls(palette_of(pixels[1::2, 1::2], mask), features, histograms)

    @property
    def contrast(self) -> jax.Array:
        """From 0, if the mask has the colours of its neighbours, to 1."""
        return jax.nn.relu(1 - overlap(*self.histograms.T))


class Identity(NamedTuple):
    first: Looks
    recent: Looks

    def log_odds(self, looks: Looks, presence: jax.Array) -> jax.Array:
        """The mask may resemble the first frame or recent ones. `presence` is SAM 2's logit."""
        palette = jnp.maximum(*(overlap(known.palette, looks.palette) for known in self))
        features = jnp.maximum(*((known.features * looks.features).sum() for known in self))
        mismatch = PALETTE_WEIGHT * (1 - palette) + FEATURE_WEIGHT * (1 - features)
        return BASE_LOG_ODDS + PRESENCE_WEIGHT * presence - mismatch

    def by_color(self, picture: Picture, need: jax.Array, caution: jax.Array) -> jax.Array:
        """Mask logits for colours that the target has and its neighbours lack.

        Where there is `need`, they win back limbs that a small crop loses. The reverse also cuts
        off dull limbs, so it counts only with `caution`, while a neighbour seems to be in the mask.
        """
        own = response.mix(self.recent, self.first, FIRST_SHARE).histograms[:, 0]
        own, others = colors.smooth(own), colors.smooth(self.recent.histograms[:, 1])
        ratios = jnp.log((own + RARE) / (others + RARE))[_bins(picture.pixels)]
        cells = len(ratios) // 2
        blurred = jax.image.resize(ratios, (cells // 2,) * 2, "linear")
        ratios = jax.image.resize(blurred, (cells,) * 2, "linear")
        against = ratios.clip(LEAST_RATIO * caution, 0)
        return COLOR_WEIGHT * (need * (1 - caution) * jax.nn.relu(ratios) + against)

    def after(self, looks: Looks, frames: int) -> Identity:
        """Take in a trusted mask that stands for so many frames."""
        fast, slow = (response.over(frames, rate) for rate in (RATE, HISTOGRAM_RATE))
        palette, features = response.mix(self.recent[:2], looks[:2], fast)
        histograms = response.mix(self.recent.histograms, looks.histograms, slow)
        return self._replace(recent=Looks(palette, _unit(features), histograms))


def overlap(histogram: jax.Array, other: jax.Array) -> jax.Array:
    """Bhattacharyya's coefficient: 1 if they are the same."""
    return jnp.sqrt(histogram * other).sum()


def _unit(vectors: jax.Array) -> jax.Array:
    return vectors * jax.lax.rsqrt((vectors**2).sum(axis=-1, keepdims=True) + 1e-12)


def _bins(pixels: jax.Array) -> jax.Array:
    return colors.bins_of(jnp.moveaxis(pixels, -1, 0) / 256)


def palette_of(pixels: jax.Array, mask: jax.Array) -> jax.Array:
    """The colour histogram under a mask, with each pixel shared between neighbouring bins."""
    # A product makes XLA store the pixels. It would otherwise prompt them again for every bin.
    levels = einsum("pc,cd->pd", pixels.reshape(-1, 3), jnp.eye(3)) * ((PALETTE_BINS - 1) / 255)
    red, green, blue = jax.nn.relu(1 - abs(levels.T[..., None] - jnp.arange(PALETTE_BINS)))
    red *= mask.reshape(-1, 1)
    counts = einsum("pr,pc->rc", red, (green[:, :, None] * blue[:, None]).reshape(len(red), -1))
    return counts.ravel() / jnp.maximum(counts.sum(), 1)
