"""Fuse a frame's features and its mask into a memory."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn

from protrack_jax.models.convolution import Convolution
from protrack_jax.models.layers import Dense, LayerNorm, gelu, traced_once
from protrack_jax.models.sam2.common import MEMORY_WIDTH, WIDTH


class DownsamplerLayer(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x = Convolution(4 * x.shape[-1], kernel=3, stride=2, bias=True, name="conv")(x)
        return gelu(LayerNorm(1e-6, name="layer_norm")(x))


class MaskDownsampler(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for index in range(4):
            x = DownsamplerLayer(name=f"layers_{index}")(x)
        return Dense(WIDTH, WIDTH, pointwise=True, name="final_conv")(x)


class DepthwiseConv(nn.Module):
    """7×7, as a sum of shifted copies: XLA's grouped convolution is far slower on a CPU."""

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        weight = self.param("weight", nn.initializers.zeros, (WIDTH, 1, 7, 7))
        taps = weight[:, 0].transpose(1, 2, 0).astype(jnp.float32)
        padded, size = jnp.pad(x, ((3, 3), (3, 3), (0, 0))), len(x)
        padded, taps = jax.lax.optimization_barrier((padded, taps))
        bias = self.param("bias", nn.initializers.zeros, (WIDTH,))
        return bias + sum(
            padded[top : top + size, left : left + size] * taps[top, left]
            for top, left in np.ndindex(7, 7)
        )


class ConvNextBlock(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        y = LayerNorm(1e-6, name="layer_norm")(DepthwiseConv(name="depthwise_conv")(x))
        y = gelu(Dense(WIDTH, 4 * WIDTH, name="pointwise_conv1")(y))
        y = Dense(4 * WIDTH, WIDTH, name="pointwise_conv2")(y)
        return x + self.param("scale", nn.initializers.zeros, (WIDTH,)) * y


class Fuser(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for index in range(2):
            x = traced_once(ConvNextBlock(name=f"layers_{index}"), x)
        return x


class MemoryEncoder(nn.Module):
    @nn.compact
    def __call__(self, coarse: jax.Array, mask: jax.Array) -> jax.Array:
        """[tokens, MEMORY_WIDTH], from a mask of probabilities at the image's resolution."""
        x = Dense(WIDTH, WIDTH, pointwise=True, name="feature_projection")(coarse)
        x += MaskDownsampler(name="mask_downsampler")(20 * mask[..., None] - 10)
        x = Fuser(name="memory_fuser")(x)
        x = Dense(WIDTH, MEMORY_WIDTH, pointwise=True, name="projection")(x)
        return x.reshape(-1, MEMORY_WIDTH)
