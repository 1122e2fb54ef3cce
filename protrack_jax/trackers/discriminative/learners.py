"""The two classifiers that learn the target while it is tracked: DiMP's and ATOM's."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax.core import Box, boxes
from protrack_jax.models.discriminative import classifier
from protrack_jax.models.discriminative.classifier import FILTER_SIDE, STRIDE
from protrack_jax.models.discriminative.network import Network
from protrack_jax.models.layers import einsum, linear
from protrack_jax.trackers.discriminative import optimizers
from protrack_jax.trackers.discriminative.config import DiscriminativeConfig
from protrack_jax.trackers.discriminative.memory import Memory, first_memory
from protrack_jax.trackers.discriminative.optimizers import correlate, gauss_newton

_ATOM_WIDTH = 64
_ATOM_ROUNDS = 6  # of Gauss–Newton, which share the first frame's steps
_KERNEL_DECAY, _PROJECTION_DECAY = 0.1, 1e-4


class Filter(NamedTuple):
    kernel: jax.Array  # [4, 4, channels]
    projection: jax.Array | None = None  # ATOM's, to fewer channels; fixed after the first frame

    def project(self, features: jax.Array) -> jax.Array:
        return features if self.projection is None else linear(features, self.projection)


@dataclasses.dataclass(frozen=True)
class DimpLearner:
    """A trained network guesses the filter, and steepest descent improves it."""

    config: DiscriminativeConfig
    network: Network
    pitch = STRIDE  # crop pixels between the cells of `respond`

    def features(self, layer3: jax.Array) -> jax.Array:
        return self.network.classifier.features(layer3)

    def start(self, features: jax.Array, targets: Box, _: jax.Array) -> tuple[Filter, Memory]:
        memory = first_memory(features, boxes.center(targets) / STRIDE)
        guess = self.network.classifier.first_filter(features, targets)
        return Filter(self.improve(guess, memory, self.config.first_steps)), memory

    def improve(self, kernel: jax.Array, memory: Memory, steps: jax.Array | int) -> jax.Array:
        distances = memory.distances(memory.samples.shape[1] + 1)
        objective = self.network.classifier.objective(distances, self.config.label_sigma)
        return optimizers.steepest_descent(kernel, memory.samples, memory.weights, objective, steps)

    def respond(self, kernel: jax.Array, sample: jax.Array) -> jax.Array:
        scores = correlate(sample, kernel)
        return jax.nn.softmax(scores, (0, 1)) if self.network.design.loss == "softmax" else scores


@dataclasses.dataclass(frozen=True)
class AtomLearner:
    """A projection and a filter, both learnt from random values by conjugate gradient."""

    config: DiscriminativeConfig
    pitch = 1

    def features(self, layer3: jax.Array) -> jax.Array:
        return classifier.unit_power(layer3, 1e-10)

    def start(self, features: jax.Array, targets: Box, key: jax.Array) -> tuple[Filter, Memory]:
        memory = first_memory(features, boxes.center(targets) / STRIDE)

        def residuals(both: tuple[jax.Array, jax.Array]) -> jax.Array:
            # Projecting the kernel gives the same scores as projecting every sample.
            return self._residuals(einsum("yxp,pc->yxc", *both), memory)

        decay, steps = (_KERNEL_DECAY, _PROJECTION_DECAY), self.config.first_steps // _ATOM_ROUNDS
        learnt = Filter(
            *jax.lax.fori_loop(
                0,
                _ATOM_ROUNDS,
                lambda _, both: gauss_newton(both, residuals, decay, steps),
                draw_filter(features.shape[-1], key),
            )
        )
        return learnt, memory._replace(samples=learnt.project(features))

    def improve(self, kernel: jax.Array, memory: Memory, steps: jax.Array | int) -> jax.Array:
        return gauss_newton(kernel, lambda k: self._residuals(k, memory), _KERNEL_DECAY, steps)

    def respond(self, kernel: jax.Array, sample: jax.Array) -> jax.Array:
        """The scores' Fourier series, at every pixel of the crop."""
        cells = len(sample)
        turns = (np.arange(cells * STRIDE)[:, None] / STRIDE - np.arange(cells)) / cells
        waves = np.cos(2 * np.pi * turns[..., None] * np.arange(-cells // 2, cells // 2 + 1))
        spread = jnp.asarray(waves.sum(axis=-1) / cells, jnp.float32)
        return linear(linear(spread, correlate(sample, kernel)[:-1, :-1].T), spread)

    def _residuals(self, kernel: jax.Array, memory: Memory) -> jax.Array:
        scores = correlate(memory.samples, kernel)[:, :-1, :-1]
        labels = classifier.gaussian(memory.distances(scores.shape[1]), self.config.label_sigma)
        return jnp.sqrt(memory.weights)[:, None, None] * (jax.nn.celu(scores, 0.05) - labels)


def draw_filter(channels: int, key: jax.Array) -> tuple[jax.Array, jax.Array]:
    """ATOM's kernel and projection before any learning."""
    kernel_key, projection_key = jax.random.split(key)
    kernel = jax.random.normal(kernel_key, (FILTER_SIDE, FILTER_SIDE, _ATOM_WIDTH))
    projection = jax.random.normal(projection_key, (_ATOM_WIDTH, channels))
    return kernel / kernel.size, projection * channels**-0.5


def learner_for(config: DiscriminativeConfig, network: Network) -> DimpLearner | AtomLearner:
    return DimpLearner(config, network) if network.design.loss else AtomLearner(config)
