"""The corner head."""

import jax
import jax.numpy as jnp
from flax import linen as nn

from protrack_jax.models.convolution import BatchNorm, Convolution
from protrack_jax.models.layers import Dense


class CornerHead(nn.Module):
    """From [..., rows, columns, width] to the two corners' logits, [..., 2, rows, columns]."""

    training: bool = False

    @nn.compact
    def __call__(self, features: jax.Array) -> jax.Array:
        maps = []
        for corner in ("tl", "br"):
            x = features
            for stage in range(4):
                name, width = f"conv{stage + 1}_{corner}", features.shape[-1] >> stage
                x = Convolution(width, 3, bias=True, name=f"{name}_0")(x)
                x = nn.relu(BatchNorm(self.training, name=f"{name}_1")(x))
            maps.append(Dense(width, 1, pointwise=True, name=f"conv5_{corner}")(x)[..., 0])
        return jnp.stack(maps, axis=-3)


def corner_probabilities(logits: jax.Array) -> jax.Array:
    return nn.softmax(logits, axis=(-2, -1))


def expected_corners(logits: jax.Array) -> jax.Array:
    """Left, top, right, bottom as fractions of the crop. A cell stands for its top-left corner."""
    probabilities, cells = corner_probabilities(logits), logits.shape[-1]
    marginals = jnp.stack([probabilities.sum(axis=-2), probabilities.sum(axis=-1)], axis=-2)
    return (marginals * jnp.arange(cells) / cells).sum(axis=-1).reshape(*logits.shape[:-3], 4)
