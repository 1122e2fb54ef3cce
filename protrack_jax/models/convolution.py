"""Convolution and batch norm, for networks that spend their time in them."""

import jax
import jax.numpy as jnp
from flax import linen as nn

_WEIGHT_INIT = nn.initializers.he_normal(in_axis=1, out_axis=0)


class Convolution(nn.Module):
    """`torch.nn.Conv2d` on [..., rows, columns, channels], padded by half the kernel."""

    outputs: int
    kernel: int
    stride: int = 1

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        shape = (self.outputs, x.shape[-1], self.kernel, self.kernel)
        weight = self.param("weight", _WEIGHT_INIT, shape)
        convolved = jax.lax.conv_general_dilated(
            x.reshape(-1, *x.shape[-3:]),
            weight.astype(jnp.float32),
            (self.stride,) * 2,
            [(self.kernel // 2,) * 2] * 2,
            dimension_numbers=("NHWC", "OIHW", "NHWC"),
            precision="highest" if weight.dtype == jnp.float32 else None,
        )
        return convolved.reshape(*x.shape[:-3], *convolved.shape[1:])


class BatchNorm(nn.Module):
    """`torch.nn.BatchNorm2d` with frozen statistics."""

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        shape = x.shape[-1:]
        weight = self.param("weight", nn.initializers.ones, shape)
        bias = self.param("bias", nn.initializers.zeros, shape)
        mean = self.param("running_mean", nn.initializers.zeros, shape)
        variance = self.param("running_var", nn.initializers.ones, shape)
        scale = weight * jax.lax.rsqrt(variance + 1e-5)
        return x * scale + (bias - mean * scale)
