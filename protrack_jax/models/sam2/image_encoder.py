"""Hiera in its four sizes, and its feature pyramid."""

from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn

from protrack_jax.models import layers
from protrack_jax.models.convolution import Convolution
from protrack_jax.models.layers import Dense, LayerNorm, attention, gelu, linear
from protrack_jax.models.sam2.common import WIDTH, FeedForward

Size = Literal["tiny", "small", "base-plus", "large"]


class Layout(NamedTuple):
    """Each of the four stages is twice as wide as the one before, with twice the heads."""

    width: int
    heads: int
    depths: tuple[int, ...]  # blocks in each stage
    global_blocks: tuple[int, ...]  # which attend to the whole image
    windows: tuple[int, ...] = (8, 4, 14, 7)
    background: int = 7  # the side of the learned position code


LAYOUTS: dict[Size, Layout] = {
    "tiny": Layout(96, 1, (1, 2, 7, 2), (5, 7, 9)),
    "small": Layout(96, 1, (1, 2, 11, 2), (7, 10, 13)),
    "base-plus": Layout(112, 2, (2, 3, 16, 3), (12, 16, 20), background=14),
    "large": Layout(144, 2, (2, 6, 36, 4), (23, 33, 43), windows=(8, 4, 16, 8)),
}


def _pool(x: jax.Array) -> jax.Array:
    rows = jnp.maximum(x[0::2], x[1::2])
    return jnp.maximum(rows[:, 0::2], rows[:, 1::2])


def _to_windows(x: jax.Array, count: int) -> jax.Array:
    side = len(x) // count
    return x.reshape(count, side, count, side, -1).swapaxes(1, 2).reshape(count**2, side**2, -1)


def _from_windows(x: jax.Array, count: int, size: int) -> jax.Array:
    side = size // count
    return x.reshape(count, count, side, side, -1).swapaxes(1, 2).reshape(size, size, -1)


def _ragged_windows(size: int, window: int, query_stride: int) -> tuple[np.ndarray, np.ndarray]:
    """The bias that keeps each query to its window, and how much of that window is padding."""
    band = np.arange(size) // window
    owner = band[:, None] * size + band
    together = owner[::query_stride, ::query_stride].reshape(-1, 1) == owner.ravel()
    padding = window**2 - together.sum(axis=1, keepdims=True)
    return np.where(together, 0, layers.MASKED).astype(np.float32), padding.astype(np.float32)


class WindowAttention(nn.Module):
    width: int
    heads: int
    window: int | None

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        size, pooled = len(x), x.shape[-1] != self.width
        qkv = Dense(x.shape[-1], 3 * self.width, name="qkv")
        # The key bias cancels in the softmax and the value bias passes through it. Without them
        # Hiera's padding tokens are all zero, so they need only be counted, never computed.
        query, key, value = jnp.split(linear(x, qkv.weight), 3, axis=-1)
        query_bias, _, value_bias = jnp.split(qkv.bias, 3)
        query = (_pool(query) if pooled else query) + query_bias

        count, bias, padding = 1, None, None
        if self.window and size % self.window:
            bias, padding = _ragged_windows(size, self.window, 2 if pooled else 1)
        elif self.window:
            count = size // self.window
        queries, keys, values = (_to_windows(part, count) for part in (query, key, value))
        mixed = attention(queries, keys, values, self.heads, qkv.weight.dtype, bias, padding)
        mixed = _from_windows(mixed, count, len(query)) + value_bias
        return Dense(self.width, self.width, name="proj")(mixed)


class Block(nn.Module):
    """The first block of a stage doubles the width and halves the grid."""

    width: int
    heads: int
    window: int | None

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        normed = LayerNorm(1e-6, name="layer_norm1")(x)
        if x.shape[-1] != self.width:
            x = _pool(Dense(x.shape[-1], self.width, name="proj")(normed))
        x += WindowAttention(self.width, self.heads, self.window, name="attn")(normed)
        mlp = FeedForward(4 * self.width, self.width, activation=gelu, name="mlp")
        return x + mlp(LayerNorm(1e-6, name="layer_norm2")(x))


class PatchEmbedding(nn.Module):
    width: int

    @nn.compact
    def __call__(self, pixels: jax.Array) -> jax.Array:
        return Convolution(self.width, kernel=7, stride=4, bias=True, name="projection")(pixels)


class Hiera(nn.Module):
    layout: Layout

    @nn.compact
    def __call__(self, pixels: jax.Array) -> list[jax.Array]:
        """Each stage's output, at strides 4 to 32, for a square normalised image."""
        width, heads, depths, global_blocks, windows, side = self.layout
        x = PatchEmbedding(width, name="patch_embed")(pixels)
        background, tile = (
            self.param(name, nn.initializers.zeros, (1, x.shape[-1], n, n))[0].transpose(1, 2, 0)
            for name, n in (("pos_embed", side), ("pos_embed_window", 8))
        )
        x += layers.resize_bicubic(background, len(x)) + jnp.tile(
            tile, (len(x) // 8, len(x) // 8, 1)
        )
        outputs, index = [], 0
        for stage, depth in enumerate(depths):
            # A stage's first block attends before it pools, in the last stage's windows.
            for window in (windows[max(stage - 1, 0)], *[windows[stage]] * (depth - 1)):
                reach = None if index in global_blocks else window
                block = Block(width << stage, heads << stage, reach, name=f"blocks_{index}")
                x = layers.traced_once(block, x)
                index += 1
            outputs.append(x)
        return outputs


class Neck(nn.Module):
    width: int  # of the first stage

    def setup(self) -> None:
        self.convs = [Dense(self.width << stage, WIDTH, pointwise=True) for stage in (3, 2, 1, 0)]

    def __call__(self, stride16: jax.Array, stride32: jax.Array) -> jax.Array:
        top_down = self.convs[0](stride32).repeat(2, axis=0).repeat(2, axis=1)
        return self.convs[1](stride16) + top_down


class ImageEncoder(nn.Module):
    layout: Layout

    def setup(self) -> None:
        self.backbone = Hiera(self.layout)
        self.neck = Neck(self.layout.width)

    def __call__(self, pixels: jax.Array, narrowers: tuple[Dense, Dense]) -> list[jax.Array]:
        """Features at strides 4, 8 and 16; the first two pass through the decoder's `narrowers`."""
        stride4, stride8, stride16, stride32 = self.backbone(pixels)
        fine = _chain(stride4, self.neck.convs[3], narrowers[0])
        middle = _chain(stride8, self.neck.convs[2], narrowers[1])
        return [fine, middle, self.neck(stride16, stride32)]


def _chain(x: jax.Array, first: Dense, second: Dense) -> jax.Array:
    """`second(first(x))`, multiplying the two small matrices before the large image."""
    weight = linear(first.weight[:, :, 0, 0].T, second.weight).T
    return linear(x, weight.astype(first.weight.dtype)) + second(first.bias)
