"""Layers shared by the networks.

Parameters have PyTorch's names and layouts, so a checkpoint needs no conversion. Activations are
channels-last float32; a product runs in the type of its weights and accumulates in float32.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32)
MASKED = -1e9  # an attention bias that hides a key, and stays finite
_WEIGHT_INIT = nn.initializers.lecun_normal(in_axis=1, out_axis=0)


def normalize_pixels(pixels: jax.Array) -> jax.Array:
    """From 0–255 RGB to what ImageNet-trained networks expect."""
    return (pixels / 255 - IMAGENET_MEAN) / IMAGENET_STD


def einsum(spec: str, a: Any, b: Any, dtype: Any = jnp.float32) -> jax.Array:
    """A product in `dtype`. Float32 is exact on every device, never TF32 or bfloat16 passes."""
    return jnp.einsum(
        spec,
        a.astype(dtype),
        b.astype(dtype),
        precision="highest" if dtype == jnp.float32 else "default",
        preferred_element_type=jnp.float32,
    )


def linear(x: jax.Array, weight: jax.Array) -> jax.Array:
    """`x` times an [out, in, ...] weight. One flat matrix product is XLA's fastest form."""
    rows, matrix = x.reshape(-1, x.shape[-1]), weight.reshape(len(weight), -1)
    return einsum("ni,oi->no", rows, matrix, weight.dtype).reshape(*x.shape[:-1], -1)


def gelu(x: jax.Array) -> jax.Array:
    """The exact GELU; `jax.nn.gelu` reaches it through erfc, at twice the cost."""
    return 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5))


def parameter(module: nn.Module, name: str, init: Any, shape: tuple[int, ...]) -> jax.Array:
    """`module.param`, which would trace `init` just to check a shape: a second of start-up."""
    stored: jax.Array | None = module.get_variable("params", name)
    if stored is not None and stored.shape == shape:
        return stored
    return module.param(name, init, shape)


def traced_once(module: nn.Module, *inputs: Any) -> Any:
    """`module(*inputs)`. Layers alike but for their weights share a trace, to start sooner."""
    if module.is_initializing():
        return module(*inputs)
    return _apply(*module.unbind(), *inputs)


@functools.partial(jax.jit, static_argnums=0)
def _apply(module: nn.Module, variables: Any, *inputs: Any) -> Any:
    return module.apply(variables, *inputs)


class Dense(nn.Module):
    """`torch.nn.Linear`, or a 1×1 convolution if `pointwise`."""

    inputs: int
    outputs: int
    pointwise: bool = False

    def setup(self) -> None:
        shape = (self.outputs, self.inputs) + (1, 1) * self.pointwise
        self.weight = parameter(self, "weight", _WEIGHT_INIT, shape)
        self.bias = parameter(self, "bias", nn.initializers.zeros, (self.outputs,))

    def __call__(self, x: jax.Array) -> jax.Array:
        return linear(x, self.weight) + self.bias


class LayerNorm(nn.Module):
    epsilon: float = 1e-5

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        weight = parameter(self, "weight", nn.initializers.ones, x.shape[-1:])
        bias = parameter(self, "bias", nn.initializers.zeros, x.shape[-1:])
        return _layer_norm(x, weight, bias, self.epsilon)


@jax.jit  # traced once a shape, which shortens start-up
def _layer_norm(x: jax.Array, weight: jax.Array, bias: jax.Array, epsilon: float) -> jax.Array:
    centered = x - x.mean(axis=-1, keepdims=True)
    variance = (centered * centered).mean(axis=-1, keepdims=True)
    return centered * jax.lax.rsqrt(variance + epsilon) * weight + bias


def attention(
    query: jax.Array,
    key: jax.Array,
    value: jax.Array,
    heads: int,
    dtype: Any,
    bias: Any = None,
    zero_keys: Any = None,
    drop: Callable[[jax.Array], jax.Array] | None = None,
) -> jax.Array:
    """Multi-head attention on [..., tokens, channels].

    Args:
        bias: added to the logits, [..., heads, queries, keys] or anything that broadcasts to it.
        zero_keys: [queries, 1], how many further all-zero keys and values each query sees.
        drop: dropout on the attention weights.
    """

    def split(x: jax.Array) -> jax.Array:
        return x.astype(dtype).reshape(*x.shape[:-1], heads, -1).swapaxes(-2, -3)

    scaled = query * (query.shape[-1] // heads) ** -0.5
    logits = einsum("...qc,...kc->...qk", split(scaled), split(key), dtype)
    if bias is not None:
        logits += bias
    peak = jax.lax.stop_gradient(logits.max(axis=-1, keepdims=True))
    weights = jnp.exp(logits - peak)
    values = split(value)
    if drop:
        total = weights.sum(axis=-1, keepdims=True)
        mixed = einsum("...qk,...kc->...qc", drop(weights), values, dtype)
    else:  # a column of ones gives the total; summing apart makes XLA store all the weights
        values = jnp.concatenate([values, jnp.ones_like(values[..., :1])], axis=-1)
        sums = einsum("...qk,...kc->...qc", weights, values, dtype)
        mixed, total = sums[..., :-1], sums[..., -1:]
    if zero_keys is not None:
        total += zero_keys * jnp.exp(jnp.minimum(-peak, 80))
    return (mixed / total).swapaxes(-2, -3).reshape(*query.shape[:-1], -1)


def sine_positions(visible: Any, channels: int) -> Any:
    """DETR's [rows, columns, channels] position code, counting only the visible cells."""
    xp = visible.__array_namespace__()
    periods = (10000 ** (np.arange(channels // 4) / (channels // 4))).astype(np.float32)
    codes = []
    for axis in (-2, -1):
        count = visible.astype(np.float32).cumsum(axis)
        turns = count / (count.max(axis, keepdims=True) + 1e-6) * (2 * np.pi)
        angles = turns[..., None] / periods
        codes.append(xp.stack([xp.sin(angles), xp.cos(angles)], -1).reshape(*count.shape, -1))
    return xp.concatenate(codes, -1)


def resize_bicubic(grid: jax.Array, size: int) -> jax.Array:
    """PyTorch's bicubic filter on a square [rows, columns, channels]; JAX's has another kernel."""
    position = (np.arange(size) + 0.5) * len(grid) / size - 0.5
    taps = np.floor(position)[:, None] + np.arange(-1, 3)
    d, a = abs(taps - position[:, None]), -0.75
    weights = np.where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4))
    chosen = taps.clip(0, len(grid) - 1)[..., None] == np.arange(len(grid))
    matrix = (weights[..., None] * chosen).sum(axis=1)
    return einsum("yr,rxk->yxk", matrix, einsum("xc,rck->rxk", matrix, grid))
