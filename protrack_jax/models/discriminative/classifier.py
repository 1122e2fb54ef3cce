"""The trained parts of DiMP's classifier: its features, its first filter and its online loss."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from flax import linen as nn

from protrack_jax.models.convolution import Convolution
from protrack_jax.models.discriminative.pooling import precise_pool

STRIDE = 16  # crop pixels a cell
FILTER_SIDE = 4
Loss = Literal["learned", "softmax", "hinge"]  # of DiMP, of PrDiMP and of KeepTrack's base tracker
_WIDTH = 512
_DISTANCE_BINS, _BIN_WIDTH = 100, 0.1
_DENSITY_SIGMA = 0.9  # in cells, as PrDiMP was trained


class Objective(NamedTuple):
    """What the online filter minimises: `misfit` plus half of `decay` times its squared norm."""

    misfit: Callable[[jax.Array], jax.Array]  # from [samples, rows, columns] scores to [samples]
    decay: jax.Array
    step_length: jax.Array | float = 1.0  # as a share of Newton's
    damping: float = 0.0  # added to the curvature


def unit_power(features: jax.Array, epsilon: float) -> jax.Array:
    """One sample, scaled to a mean square of 1."""
    return features * jax.lax.rsqrt(jnp.mean(features**2) + epsilon)


def gaussian(distance: jax.Array, sigma: float) -> jax.Array:
    return jnp.exp(-0.5 * (distance / sigma) ** 2)


class Classifier(nn.Module):
    loss: Loss

    def setup(self) -> None:
        self.feature_extractor = [Convolution(_WIDTH, 3)]
        self.filter_initializer = _Initializer()
        self.filter_optimizer = _OBJECTIVES[self.loss]()

    def features(self, layer3: jax.Array) -> jax.Array:
        x = self.feature_extractor[0](layer3)
        return unit_power(x, 1e-5 / x.size) * (_WIDTH * FILTER_SIDE**2) ** -0.5

    def first_filter(self, samples: jax.Array, boxes: jax.Array) -> jax.Array:
        """[4, 4, channels], from the target's box in each sample."""
        return self.filter_initializer(samples, boxes)

    def objective(self, distance: jax.Array, sigma: float) -> Objective:
        """Takes each cell's distance to the target, and the width of a label that is not learnt."""
        return self.filter_optimizer(distance, sigma)


class _Initializer(nn.Module):
    @nn.compact
    def __call__(self, samples: jax.Array, boxes: jax.Array) -> jax.Array:
        mapped = Convolution(_WIDTH, 3, bias=True, name="filter_conv")(samples)
        pool = jax.vmap(lambda x, box: precise_pool(x, box[None] / STRIDE, FILTER_SIDE)[0])
        return pool(mapped, boxes).mean(axis=0)


class _Learned(nn.Module):
    """The label, the target's extent and each cell's weight are learnt functions of distance."""

    @nn.compact
    def __call__(self, distance: jax.Array, _: float) -> Objective:
        label = _Radial(name="label_map_predictor")(distance)
        leak = nn.sigmoid(_Radial(name="target_mask_predictor_0")(distance))
        weight = _Radial(name="spatial_weight_predictor")(distance)
        return Objective(
            _leaky_squares(label, leak, weight),
            jnp.maximum(_scalar(self, "filter_reg") ** 2, 1e-3**2),
            jnp.exp(_scalar(self, "log_step_length")),
        )


class _Softmax(nn.Module):
    """The cross-entropy from a Gaussian density to the softmax of the scores."""

    @nn.compact
    def __call__(self, distance: jax.Array, _: float) -> Objective:
        label = gaussian(distance, _DENSITY_SIGMA) / (2 * jnp.pi * _DENSITY_SIGMA**2)
        label /= label.sum(axis=(1, 2), keepdims=True) + 1e-8
        return Objective(
            lambda scores: nn.logsumexp(scores, axis=(1, 2)) - (label * scores).sum(axis=(1, 2)),
            jnp.maximum(_scalar(self, "filter_reg") ** 2, 0.05**2),
            jnp.exp(_scalar(self, "log_step_length")),
            damping=0.05,
        )


class _Hinge(nn.Module):
    @nn.compact
    def __call__(self, distance: jax.Array, sigma: float) -> Objective:
        label = gaussian(distance, sigma)
        leak = jnp.where(label > 0.05, 1, 0.1)
        decay = _Regulariser(name="residual_module")() ** 2
        return Objective(_leaky_squares(leak * label, leak, 1.0), decay)


class _Regulariser(nn.Module):
    @nn.compact
    def __call__(self) -> jax.Array:
        return _scalar(self, "filter_reg")


class _Radial(nn.Module):
    """A piecewise linear function of distance, constant beyond its last knot."""

    @nn.compact
    def __call__(self, distance: jax.Array) -> jax.Array:
        knots = self.param("weight", nn.initializers.ones, (1, _DISTANCE_BINS, 1, 1)).ravel()
        return jax.scipy.ndimage.map_coordinates(knots, [distance / _BIN_WIDTH], 1, "nearest")


_OBJECTIVES = {"learned": _Learned, "softmax": _Softmax, "hinge": _Hinge}


def _scalar(module: nn.Module, name: str) -> jax.Array:
    return module.param(name, nn.initializers.ones, (1,))[0]


def _leaky_squares(
    label: jax.Array, leak: jax.Array, weight: jax.Array | float
) -> Callable[[jax.Array], jax.Array]:
    """Least squares in which a negative score counts only by `leak`, as befits the background."""

    def misfit(scores: jax.Array) -> jax.Array:
        residuals = weight * (jnp.where(scores < 0, leak * scores, scores) - label)
        return (residuals**2).sum(axis=(1, 2)) / 2

    return misfit
