"""Convolution and batch norm, for networks that spend their time in them."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn
from flax import traverse_util

from protrack_jax.models.layers import linear, parameter

_WEIGHT_INIT = nn.initializers.he_normal(in_axis=1, out_axis=0)
_MOMENTUM = 0.1


class Convolution(nn.Module):
    """`torch.nn.Conv2d` on [..., rows, columns, channels].

    It pads by half the kernel, but not if the stride equals the kernel, which cuts out patches.
    """

    outputs: int
    kernel: int
    stride: int = 1
    bias: bool = False
    dilation: int = 1

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        if self.has_variable("params", "packed"):
            kernel: jax.Array = self.get_variable("params", "packed")
            convolve = _convolve_by_products if kernel.dtype == jnp.bfloat16 else _convolve
            x = convolve(x, kernel, self.stride, self.dilation)
        else:
            shape = (self.outputs, x.shape[-1], self.kernel, self.kernel)
            weight = parameter(self, "weight", _WEIGHT_INIT, shape)
            if self.kernel == 1:
                x = linear(x[..., :: self.stride, :: self.stride, :], weight)
            else:
                # XLA's fast CPU kernel takes only float32 in this layout; the barrier keeps it so.
                kernel = weight.transpose(2, 3, 1, 0).astype(jnp.float32)
                kernel, exact = jax.lax.optimization_barrier(kernel), weight.dtype == jnp.float32
                x = _convolve(x, kernel, self.stride, self.dilation, exact)
        if self.bias:
            x += parameter(self, "bias", nn.initializers.zeros, (self.outputs,))
        return x


def pack_kernels(params: Mapping[str, Any]) -> dict[str, Any]:
    """Reorder the weights of every `Convolution` once, for the fastest form. Not for training."""
    flat = {}
    for path, value in traverse_util.flatten_dict(params).items():
        if path[-1] != "weight" or value.shape[2:] not in ((3, 3), (7, 7)):
            flat[path] = value
        elif value.dtype == jnp.bfloat16 and value.shape[2] == 3:
            flat[*path[:-1], "packed"] = value.transpose(2, 0, 3, 1).copy()
        else:
            flat[*path[:-1], "packed"] = value.transpose(2, 3, 1, 0).astype("float32").copy()
    return traverse_util.unflatten_dict(flat)


class BatchNorm(nn.Module):
    """`torch.nn.BatchNorm2d`. Training puts the new running statistics in "statistics"."""

    training: bool = False

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        shape = x.shape[-1:]
        weight = parameter(self, "weight", nn.initializers.ones, shape)
        bias = parameter(self, "bias", nn.initializers.zeros, shape)
        mean = parameter(self, "running_mean", nn.initializers.zeros, shape)
        variance = parameter(self, "running_var", nn.initializers.ones, shape)
        if self.training:
            rows = x.reshape(-1, *shape)
            for name, old, new in [
                ("running_mean", mean, rows.mean(axis=0)),
                ("running_var", variance, rows.var(axis=0, ddof=1)),
            ]:
                self.put_variable("statistics", name, old + _MOMENTUM * (new - old))
            mean, variance = rows.mean(axis=0), rows.var(axis=0)
        scale = weight * jax.lax.rsqrt(variance + 1e-5)
        return x * scale + (bias - mean * scale)


def _convolve(
    x: jax.Array, kernel: jax.Array, stride: int, dilation: int, exact: bool = True
) -> jax.Array:
    padding = 0 if len(kernel) == stride else len(kernel) // 2 * dilation
    convolved = jax.lax.conv_general_dilated(
        x.reshape(-1, *x.shape[-3:]),
        kernel,
        (stride, stride),
        [(padding, padding)] * 2,
        rhs_dilation=(dilation, dilation),
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        precision="highest" if exact else "default",
    )
    return convolved.reshape(*x.shape[:-3], *convolved.shape[1:])


def _convolve_by_products(x: jax.Array, kernel: jax.Array, stride: int, dilation: int) -> jax.Array:
    """A 3×3 convolution as matrix products, as only those use a CPU's bfloat16 units.

    `kernel` is [row, out, column, in]. Copying the input for each column and shifting the output
    for each row moves less memory than copying the input nine times.
    """
    # XLA would move bfloat16 through float32; integers it just copies.
    bits = jax.lax.bitcast_convert_type(x.astype(jnp.bfloat16), jnp.uint16)
    wide = jnp.concatenate(shifted(bits, -2, stride, dilation), axis=-1)

    def product(rows: jax.Array, weight: jax.Array) -> jax.Array:
        return linear(jax.lax.bitcast_convert_type(rows, jnp.bfloat16), weight)

    if stride == 1:
        by_row = jnp.split(product(wide, kernel.reshape(-1, wide.shape[-1])), 3, axis=-1)
        top, middle, bottom = (shifted(y, -3, 1, dilation)[row] for row, y in enumerate(by_row))
    else:
        top, middle, bottom = map(product, shifted(wide, -3, stride, dilation), kernel, strict=True)
    return top + middle + bottom


def shifted(x: jax.Array, axis: int, stride: int, dilation: int = 1) -> list[jax.Array]:
    """What each tap of a window of three sees along an axis, which is padded with zeros."""
    padded = jnp.pad(x, [(dilation * (a == axis),) * 2 for a in range(-x.ndim, 0)])
    starts = (0, dilation, 2 * dilation)
    return [jax.lax.slice_in_dim(padded, i, i + x.shape[axis], stride, axis) for i in starts]
