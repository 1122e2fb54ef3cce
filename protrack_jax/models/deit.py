"""The distilled DeiT (Touvron et al., 2021) as a backbone, in timm's layout."""

import jax
import jax.numpy as jnp
from flax import linen as nn

from protrack_jax.models.convolution import Convolution
from protrack_jax.models.layers import Dense, LayerNorm, attention, gelu, resize_bicubic

_PATCH = 16
_EPSILON = 1e-6


class Deit(nn.Module):
    """From square [..., rows, columns, 3] out of `normalize_pixels` to one token a 16×16 patch."""

    width: int = 768
    depth: int = 12
    heads: int = 12
    grid: int = 20  # the side of the stored position table, which is resized for other crops

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        patches = _PatchEmbedding(self.width, name="patch_embed")(x)
        batch, cells = patches.shape[:-3], patches.shape[-2]
        small = nn.initializers.normal(0.02)
        extra = [self.param(f"{name}_token", small, (1, 1, self.width)) for name in ("cls", "dist")]
        table = self.param("pos_embed", small, (1, 2 + self.grid**2, self.width))[0]
        positions = table[2:].reshape(self.grid, self.grid, -1)
        patches += positions if cells == self.grid else resize_bicubic(positions, cells)
        first = jnp.broadcast_to(jnp.concatenate(extra)[:, 0] + table[:2], (*batch, 2, self.width))
        x = jnp.concatenate([first, patches.reshape(*batch, -1, self.width)], axis=-2)
        for index in range(self.depth):
            x = _Block(self.heads, name=f"blocks_{index}")(x)
        return LayerNorm(_EPSILON, name="norm")(x[..., 2:, :]).reshape(patches.shape)


class _PatchEmbedding(nn.Module):
    width: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        return Convolution(self.width, _PATCH, _PATCH, bias=True, name="proj")(x)


class _Block(nn.Module):
    heads: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x += _Attention(self.heads, name="attn")(LayerNorm(_EPSILON, name="norm1")(x))
        return x + _Mlp(name="mlp")(LayerNorm(_EPSILON, name="norm2")(x))


class _Attention(nn.Module):
    heads: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        width = x.shape[-1]
        project = Dense(width, 3 * width, name="qkv")
        query, key, value = jnp.split(project(x), 3, axis=-1)
        mixed = attention(query, key, value, self.heads, project.weight.dtype)
        return Dense(width, width, name="proj")(mixed)


class _Mlp(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        width = x.shape[-1]
        return Dense(4 * width, width, name="fc2")(gelu(Dense(width, 4 * width, name="fc1")(x)))
