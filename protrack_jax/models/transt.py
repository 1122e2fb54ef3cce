"""TransT (Chen et al., CVPR 2021): template and search features, fused by attention alone."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn

from protrack_jax.models.detr import Attention, Perceptron
from protrack_jax.models.layers import Dense, LayerNorm, normalize_pixels, sine_positions
from protrack_jax.models.resnet import ResNet, stage_channels

STRIDE = 8  # crop pixels a token
TEMPLATE_SIZE, SEARCH_SIZE = 128, 256
_WIDTH, _HEADS, _FEEDFORWARD, _FUSIONS = 256, 8, 2048, 4
# These stay in float32 at any precision: they cost little, and their rounding moves boxes most.
EXACT_PARTS = r"class_embed|bbox_embed"


class TransT(nn.Module):
    """Tokens are [rows, columns, width] throughout."""

    def setup(self) -> None:
        self.backbone_0 = _Backbone()
        self.input_proj = Dense(stage_channels(50, 3), _WIDTH, pointwise=True)
        self.featurefusion_network = _Fusion()
        self.class_embed = Perceptron(2)
        self.bbox_embed = Perceptron(4)

    def __call__(self, template: jax.Array, search: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Every cell's probability and box, from the two crops."""
        fused = self.fuse(self.embed(template), self.embed(search))
        return self.classify(fused), self.regress(fused)

    def embed(self, pixels: jax.Array) -> jax.Array:
        return self.input_proj(self.backbone_0(normalize_pixels(pixels)))

    def fuse(self, template: jax.Array, search: jax.Array) -> jax.Array:
        return self.featurefusion_network(template, search)

    def classify(self, fused: jax.Array) -> jax.Array:
        """The probability that a token lies on the target."""
        return nn.softmax(self.class_embed(fused))[..., 0]

    def regress(self, fused: jax.Array) -> jax.Array:
        """The centre and size that a token proposes, as fractions of the search crop."""
        return nn.sigmoid(self.bbox_embed(fused))


@functools.cache
def parameter_shapes() -> dict[str, Any]:
    crop = jax.ShapeDtypeStruct((STRIDE, STRIDE, 3), jnp.float32)
    return jax.eval_shape(TransT().init, jax.random.key(0), crop, crop)["params"]


class _Backbone(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        return ResNet(50, stages=3, dilated=True, name="body")(x)[-1]


class _Fusion(nn.Module):
    @nn.compact
    def __call__(self, template: jax.Array, search: jax.Array) -> jax.Array:
        streams = _Encoder(name="encoder")(template.reshape(-1, _WIDTH), search.reshape(-1, _WIDTH))
        return _Decoder(name="decoder")(*streams).reshape(search.shape)


class _Encoder(nn.Module):
    @nn.compact
    def __call__(self, *streams: jax.Array) -> tuple[jax.Array, ...]:
        for index in range(_FUSIONS):
            streams = _FusionLayer(name=f"layers_{index}")(*streams)
        return streams


class _Decoder(nn.Module):
    @nn.compact
    def __call__(self, template: jax.Array, search: jax.Array) -> jax.Array:
        return LayerNorm(name="norm")(_DecoderLayer(name="layers_0")(template, search))


class _PostNormLayer(nn.Module):
    def attend(self, x: jax.Array, source: jax.Array, name: str, norm: str) -> jax.Array:
        mixed = Attention(_WIDTH, _HEADS, name=name)(_placed(x), _placed(source), source)
        return LayerNorm(name=norm)(x + mixed)

    def feed_forward(self, x: jax.Array, name: str, norm: str) -> jax.Array:
        hidden = nn.relu(Dense(_WIDTH, _FEEDFORWARD, name=f"{name}1")(x))
        return LayerNorm(name=norm)(x + Dense(_FEEDFORWARD, _WIDTH, name=f"{name}2")(hidden))


class _FusionLayer(_PostNormLayer):
    """Each stream attends to itself, and then to the other. The template is stream 1."""

    @nn.compact
    def __call__(self, *streams: jax.Array) -> tuple[jax.Array, ...]:
        own = [self.attend(x, x, f"self_attn{n}", f"norm{n}1") for n, x in enumerate(streams, 1)]
        crossed = (
            self.attend(x, other, f"multihead_attn{n}", f"norm{n}2")
            for n, x, other in zip((1, 2), own, own[::-1], strict=True)
        )
        return tuple(
            self.feed_forward(x, f"linear{n}", f"norm{n}3") for n, x in enumerate(crossed, 1)
        )


class _DecoderLayer(_PostNormLayer):
    @nn.compact
    def __call__(self, template: jax.Array, search: jax.Array) -> jax.Array:
        x = self.attend(search, template, "multihead_attn", "norm1")
        return self.feed_forward(x, "linear", "norm2")


def _placed(tokens: jax.Array) -> jax.Array:
    """Adds the position codes of a square grid. Padding counts as picture, so they are fixed."""
    side = round(len(tokens) ** 0.5)
    return tokens + sine_positions(np.ones((side, side), bool), _WIDTH).reshape(tokens.shape)
