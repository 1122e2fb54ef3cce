"""Condition a frame's features on the memories of earlier frames."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn

from protrack_jax.models.layers import Dense, LayerNorm, attention, sine_positions, traced_once
from protrack_jax.models.sam2.common import MEMORY_WIDTH, WIDTH

LAYERS = 4


class MemoryIndex(NamedTuple):
    """Memories as attention reads them. Nothing here changes until a memory is added."""

    keys: tuple[jax.Array, ...]  # [tokens, WIDTH] for each layer
    values: jax.Array  # [tokens, MEMORY_WIDTH], not yet projected
    bias: jax.Array  # [tokens], hiding the slots that are still empty


def _rotate(x: jax.Array, grid: int) -> jax.Array:
    """Axial rotary positions on [..., grid², WIDTH]."""
    frequencies = 10000.0 ** -(np.arange(WIDTH // 4) / (WIDTH // 4))
    rows, columns = np.divmod(np.arange(grid * grid), grid)
    angles = np.hstack([np.outer(columns, frequencies), np.outer(rows, frequencies)])
    cos, sin = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
    real, imaginary = x[..., 0::2], x[..., 1::2]
    # Queries and keys both leave with the pairs apart, which their product does not notice.
    return jnp.concatenate([real * cos - imaginary * sin, imaginary * cos + real * sin], axis=-1)


class RotaryAttention(nn.Module):
    source_width: int

    def setup(self) -> None:
        self.q_proj = Dense(WIDTH, WIDTH)
        self.k_proj = Dense(self.source_width, WIDTH)
        self.v_proj = Dense(self.source_width, WIDTH)
        self.o_proj = Dense(WIDTH, WIDTH)

    def keys(self, grids: jax.Array, pointers: jax.Array | None = None) -> jax.Array:
        """Keys of [..., grid², channels] tokens, then of pointers, which have no position."""
        keys = _rotate(self.k_proj(grids), round(grids.shape[-2] ** 0.5)).reshape(-1, WIDTH)
        if pointers is not None:
            plain = self.k_proj(pointers)
            keys = jnp.concatenate([keys, jnp.hstack([plain[:, 0::2], plain[:, 1::2]])])
        return keys.astype(self.k_proj.weight.dtype)

    def __call__(
        self, x: jax.Array, keys: jax.Array, values: jax.Array, bias: jax.Array | None = None
    ) -> jax.Array:
        queries = _rotate(self.q_proj(x), round(len(x) ** 0.5))
        # With one head, values can be projected after mixing, while they are few and narrow.
        mixed = attention(queries, keys, values, heads=1, dtype=keys.dtype, bias=bias)
        return self.o_proj(self.v_proj(mixed))


class MemoryAttentionLayer(nn.Module):
    def setup(self) -> None:
        self.self_attn = RotaryAttention(WIDTH)
        self.cross_attn_image = RotaryAttention(MEMORY_WIDTH)
        self.linear1 = Dense(WIDTH, 2048)
        self.linear2 = Dense(2048, WIDTH)
        self.layer_norm1 = LayerNorm()
        self.layer_norm2 = LayerNorm()
        self.layer_norm3 = LayerNorm()

    def __call__(
        self, x: jax.Array, keys: jax.Array, values: jax.Array, bias: jax.Array
    ) -> jax.Array:
        normed = self.layer_norm1(x)
        x += self.self_attn(normed, self.self_attn.keys(normed), normed)
        x += self.cross_attn_image(self.layer_norm2(x), keys, values, bias)
        return x + self.linear2(jax.nn.relu(self.linear1(self.layer_norm3(x))))


class MemoryAttention(nn.Module):
    def setup(self) -> None:
        self.layers = [MemoryAttentionLayer() for _ in range(LAYERS)]
        self.layer_norm = LayerNorm()

    def keys(self, memories: jax.Array, pointers: jax.Array) -> tuple[jax.Array, ...]:
        return tuple(layer.cross_attn_image.keys(memories, pointers) for layer in self.layers)

    def __call__(self, coarse: jax.Array, index: MemoryIndex) -> jax.Array:
        x = (coarse + 0.1 * sine_positions(np.ones(coarse.shape[:2]), WIDTH)).reshape(-1, WIDTH)
        for layer, keys in zip(self.layers, index.keys, strict=True):
            x = traced_once(layer, x, keys, index.values, index.bias)
        return self.layer_norm(x).reshape(coarse.shape)
