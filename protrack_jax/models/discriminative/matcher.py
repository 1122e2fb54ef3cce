"""KeepTrack's matcher, which tells which peaks of two score maps are the same object.

It has the design of SuperGlue (Sarlin et al., CVPR 2020): attention within and between the two
sets, then optimal transport with a bin for what has no partner. Here the sets have a fixed size,
and a mask says which members are real.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import linen as nn

from protrack_jax.models.convolution import BatchNorm
from protrack_jax.models.layers import MASKED, attention, linear, parameter

WIDTH = 256
_HEADS = 4
_SINKHORN_ROUNDS = 10
_PATCH = 4  # cells a side, of which a descriptor is made


class Peaks(NamedTuple):
    descriptors: jax.Array  # [peaks, WIDTH]
    places: jax.Array  # [peaks, 2], in the frame, from about −1 to 1
    scores: jax.Array
    real: jax.Array


class Matcher(nn.Module):
    def setup(self) -> None:
        self.descriptor_extractor = _Describer()
        self.matcher = _Assigner()

    def describe(self, layer3: jax.Array, cells: jax.Array) -> jax.Array:
        """A descriptor for each of [peaks, 2] cells of the score map, given as x, y."""
        return self.descriptor_extractor(layer3, cells)

    def assign(self, before: Peaks, now: Peaks) -> jax.Array:
        """[before, now]: the probability that two peaks are one object."""
        return self.matcher(jax.tree.map(lambda *both: jnp.stack(both), before, now))

    def __call__(self) -> None:
        """Touch every parameter."""
        descriptors = self.describe(jnp.zeros((2, 2, 1024)), jnp.zeros((1, 2), int))
        peaks = Peaks(descriptors, jnp.zeros((1, 2)), jnp.ones(1), jnp.ones(1, bool))
        self.assign(peaks, peaks)


@functools.cache
def parameter_shapes() -> dict[str, Any]:
    return jax.eval_shape(Matcher().init, jax.random.key(0))["params"]


class _Linear(nn.Module):
    """A convolution at one place, whose window is given flat, channel by channel."""

    outputs: int = WIDTH
    window: tuple[int, ...] = (1,)

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        shape = (self.outputs, x.shape[-1] // self.window[0] ** len(self.window), *self.window)
        weight = parameter(self, "weight", nn.initializers.zeros, shape)
        return linear(x, weight) + parameter(self, "bias", nn.initializers.zeros, shape[:1])


class _Describer(nn.Module):
    @nn.compact
    def __call__(self, layer3: jax.Array, cells: jax.Array) -> jax.Array:
        padded = jnp.pad(layer3, [(_PATCH // 2,) * 2] * 2 + [(0, 0)])
        x, y = (cells[:, axis, None] + jnp.arange(_PATCH) for axis in (0, 1))
        patches = padded[y[:, :, None], x[:, None]].transpose(0, 3, 1, 2)
        return _Linear(window=(_PATCH, _PATCH), name="conv")(patches.reshape(len(cells), -1))


class _Assigner(nn.Module):
    @nn.compact
    def __call__(self, both: Peaks) -> jax.Array:
        x = both.descriptors + _PlaceCode(name="kenc")(both)
        x = _Linear(name="final_proj")(_Graph(name="gnn")(x, both.real))
        unmatched = self.param("bin_score", nn.initializers.zeros, ())
        return _transport(linear(x[0], x[1]) * WIDTH**-0.5, unmatched, both.real)


class _PlaceCode(nn.Module):
    @nn.compact
    def __call__(self, peaks: Peaks) -> jax.Array:
        x = jnp.concatenate([peaks.places, peaks.scores[..., None]], axis=-1)
        return _perceptron(x, "encoder", 32, 64, 128, WIDTH)


class _Graph(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array, real: jax.Array) -> jax.Array:
        for index, order in enumerate((1, -1, 1, -1)):  # −1 swaps the frames: attention across
            x += _Layer(name=f"layers_{index}")(x, x[::order], real[::order])
        return x


class _Layer(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array, source: jax.Array, real: jax.Array) -> jax.Array:
        return _Update(name="update")(x, source, real)


class _Update(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array, source: jax.Array, real: jax.Array) -> jax.Array:
        heard = _Attention(name="attn")(x, source, real)
        return _perceptron(jnp.concatenate([x, heard], axis=-1), "mlp", 2 * WIDTH)


class _Attention(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array, source: jax.Array, real: jax.Array) -> jax.Array:
        def regroup(y: jax.Array, groups: int) -> jax.Array:
            """The checkpoint deals the channels out to the heads in turn."""
            return y.reshape(*y.shape[:-1], -1, groups).swapaxes(-1, -2).reshape(y.shape)

        query, key, value = (
            regroup(_Linear(name=f"proj_{index}")(y), _HEADS)
            for index, y in enumerate((x, source, source))
        )
        bias = jnp.where(real, 0, MASKED)[:, None, None]
        mixed = attention(query, key, value, _HEADS, jnp.float32, bias)
        return _Linear(name="merge")(regroup(mixed, WIDTH // _HEADS))


def _perceptron(x: jax.Array, name: str, *hidden: int) -> jax.Array:
    for layer, width in enumerate(hidden):
        x = _Linear(width, name=f"{name}_{3 * layer}")(x)
        x = nn.relu(BatchNorm(name=f"{name}_{3 * layer + 1}")(x))
    return _Linear(name=f"{name}_{3 * len(hidden)}")(x)


def _transport(similarity: jax.Array, unmatched: jax.Array, real: jax.Array) -> jax.Array:
    """Sinkhorn's scaling. A real peak has mass 1, and each bin can take all of the other set."""
    logits = jnp.pad(similarity, (0, 1), constant_values=unmatched)
    log_mass = jnp.log(jnp.concatenate([real, real.sum(axis=1, keepdims=True)[::-1]], axis=1))

    def balance(_: int, scales: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        rows = log_mass[0] - nn.logsumexp(logits + scales[1], axis=1)
        return rows, log_mass[1] - nn.logsumexp(logits + rows[:, None], axis=0)

    start = jnp.minimum(log_mass, 0)
    rows, columns = jax.lax.fori_loop(0, _SINKHORN_ROUNDS, balance, (start[0], start[1]))
    return jnp.exp(logits + rows[:, None] + columns)[:-1, :-1]
