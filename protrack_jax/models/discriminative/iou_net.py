"""ATOM's IoU-Net, which rates how well a box fits the target that the first frame showed."""

import jax
import jax.numpy as jnp
from flax import linen as nn

from protrack_jax.models.convolution import BatchNorm, Convolution
from protrack_jax.models.discriminative.pooling import precise_pool
from protrack_jax.models.layers import Dense

Levels = tuple[jax.Array, jax.Array]  # one array for `layer2` and one for `layer3`
STRIDES = (8, 16)
REACH = 2  # how many cells away a value of `features` depends on the backbone
_WIDTH = 256


class IouNet(nn.Module):
    """Boxes are in the crop's pixels. In the names, 3 is `layer2` and 4 is `layer3`."""

    @nn.compact
    def modulation(self, backbone: Levels, box: jax.Array) -> Levels:
        """How much each channel of `features` matters for the target in this box."""
        fine = precise_pool(_unit(backbone[0], "conv3_1r", 128), box[None] / STRIDES[0], 3)
        coarse = precise_pool(_unit(backbone[1], "conv4_1r"), box[None] / STRIDES[1], 1)
        fine = _unit(fine, "fc3_1r")[:, 1:2, 1:2]  # the one cell that sees no padding
        both = jnp.concatenate([fine, coarse], axis=-1)
        return _unit(both, "fc34_3r", kernel=1).ravel(), _unit(both, "fc34_4r", kernel=1).ravel()

    @nn.compact
    def features(self, backbone: Levels, modulation: Levels) -> Levels:
        fine = _unit(_unit(backbone[0], "conv3_1t"), "conv3_2t")
        coarse = _unit(_unit(backbone[1], "conv4_1t"), "conv4_2t")
        return fine * modulation[0], coarse * modulation[1]

    @nn.compact
    def rate(self, features: Levels, boxes: jax.Array, origins: jax.Array) -> jax.Array:
        """One number a box; higher fits better. Each level's map begins at its origin's x, y."""
        fine, coarse = (boxes.at[:, :2].add(-origins[i]) / STRIDES[i] for i in (0, 1))
        fine = _Summary(name="fc3_rt")(precise_pool(features[0], fine, 5))
        coarse = _Summary(name="fc4_rt")(precise_pool(features[1], coarse, 3))
        both = jnp.concatenate([fine, coarse], axis=-1)
        return Dense(2 * _WIDTH, 1, name="iou_predictor")(both)[:, 0]


class _Summary(nn.Module):
    @nn.compact
    def __call__(self, pooled: jax.Array) -> jax.Array:
        flat = pooled.transpose(0, 3, 1, 2).reshape(len(pooled), -1)
        return nn.relu(BatchNorm(name="bn")(Dense(flat.shape[1], _WIDTH, name="linear")(flat)))


def _unit(x: jax.Array, name: str, outputs: int = _WIDTH, kernel: int = 3) -> jax.Array:
    x = Convolution(outputs, kernel, bias=True, name=f"{name}_0")(x)
    return nn.relu(BatchNorm(name=f"{name}_1")(x))
