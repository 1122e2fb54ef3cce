"""ResNet-18, -50 and -101 in torchvision's layout, with frozen batch norm."""

import functools

import jax
import jax.numpy as jnp
from flax import linen as nn

from protrack_jax.models.convolution import BatchNorm, Convolution, shifted

BLOCKS = {18: (2, 2, 2, 2), 50: (3, 4, 6, 3), 101: (3, 4, 23, 3)}


def stage_channels(depth: int, stage: int) -> int:
    """The width of `layer<stage>`, whose stride is 2 ** (stage + 1)."""
    return (32 if depth == 18 else 128) * 2**stage


class ResNet(nn.Module):
    """Takes [..., rows, columns, 3] from `normalize_pixels`; gives `layer1` to `layer<stages>`."""

    depth: int
    stages: int = 4
    dilated: bool = False  # the last stage dilates its first block, in place of a stride

    @nn.compact
    def __call__(self, x: jax.Array) -> list[jax.Array]:
        x = nn.relu(BatchNorm(name="bn1")(Convolution(64, 7, 2, name="conv1")(x)))
        for axis in (-3, -2):  # the max-pool; XLA's own takes ten times as long
            x = functools.reduce(jnp.maximum, shifted(x, axis, 2))
        outputs = []
        for stage, blocks in enumerate(BLOCKS[self.depth][: self.stages], 1):
            for block in range(blocks):
                step = 2 if stage > 1 and block == 0 else 1
                dilates = self.dilated and stage == self.stages
                x = _Block(
                    stage_channels(self.depth, stage),
                    stride=1 if dilates else step,
                    dilation=step if dilates else 1,
                    bottleneck=self.depth != 18,
                    name=f"layer{stage}_{block}",
                )(x)
            outputs.append(x.astype(jnp.float32))
        return outputs


class _Block(nn.Module):
    channels: int
    stride: int
    dilation: int
    bottleneck: bool

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        narrow, wide = self.channels // 4, self.channels
        if self.bottleneck:
            shapes = [(narrow, 1, 1), (narrow, 3, self.stride), (wide, 1, 1)]
        else:
            shapes = [(wide, 3, self.stride), (wide, 3, 1)]
        branch = x
        for index, shape in enumerate(shapes, 1):
            branch = nn.relu(branch) if index > 1 else branch
            branch = Convolution(*shape, dilation=self.dilation, name=f"conv{index}")(branch)
            branch = BatchNorm(name=f"bn{index}")(branch)
        if x.shape != branch.shape:
            x = Convolution(wide, 1, self.stride, name="downsample_0")(x)
            x = BatchNorm(name="downsample_1")(x)
        # Stored flat and in the products' type, or XLA adds all the earlier branches up again.
        dtype = jax.tree.leaves(self.variables["params"]["conv2"])[0].dtype
        total = nn.relu(x.reshape(-1, wide) + branch.reshape(-1, wide)).astype(dtype)
        return jax.lax.optimization_barrier(total).reshape(branch.shape)
