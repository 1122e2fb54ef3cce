"""The whole network. Every method takes any leading batch axes."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import linen as nn

from protrack_jax.models.deit import Deit
from protrack_jax.models.detr import Perceptron
from protrack_jax.models.layers import Dense, normalize_pixels, sine_positions
from protrack_jax.models.resnet import ResNet, stage_channels
from protrack_jax.models.stark.design import STRIDE, Design
from protrack_jax.models.stark.heads import CornerHead, expected_corners
from protrack_jax.models.stark.transformer import Transformer

# These stay in float32 at any precision: they cost little, and their rounding moves boxes most.
EXACT_PARTS = r"transformer/decoder|cls_head|box_head/conv[345]"


class Patch(NamedTuple):
    pixels: jax.Array  # [..., size, size, 3], from 0 to 255
    padding: jax.Array  # [..., size / STRIDE, size / STRIDE], true outside the frame


class Tokens(NamedTuple):
    features: jax.Array  # [..., tokens, width]
    positions: jax.Array  # [..., tokens, width]
    padding: jax.Array  # [..., tokens]


class Prediction(NamedTuple):
    corners: jax.Array  # [..., 4]: left, top, right, bottom as fractions of the search crop
    corner_logits: jax.Array  # [..., 2, rows, columns]
    score_logit: jax.Array | None  # None without a score head


class Stark(nn.Module):
    design: Design
    training: bool = False  # the corner head normalises by the batch's own statistics
    dropout: float = 0

    def setup(self) -> None:
        width = self.design.width
        self.backbone_0 = _Backbone(self.design)
        self.bottleneck = Dense(_backbone_width(self.design), width, pointwise=True)
        self.query_embed = _Query(width)
        self.transformer = Transformer(self.design, self.dropout)
        self.box_head = CornerHead(self.training)
        self.cls_head = Perceptron(1)

    def __call__(self, templates: Sequence[Patch], search: Patch) -> Prediction:
        return self.predict([self.embed(template) for template in templates], self.embed(search))

    def embed(self, patch: Patch) -> Tokens:
        features = self.bottleneck(self.backbone_0(normalize_pixels(patch.pixels)))
        positions = sine_positions(~patch.padding, self.design.width)
        flat = (*features.shape[:-3], -1, self.design.width)
        return Tokens(
            features.reshape(flat), positions.reshape(flat), patch.padding.reshape(flat[:-1])
        )

    def predict(self, templates: Sequence[Tokens], search: Tokens) -> Prediction:
        axis, cells = search.padding.ndim - 1, self.design.search_size // STRIDE
        joined = jax.tree.map(lambda *parts: jnp.concatenate(parts, axis), *templates, search)
        features, positions, padding = joined
        memory, target = self.transformer(features, positions, padding, self.query_embed())
        seen = memory[..., -(cells**2) :, :]
        seen *= (seen * target[..., None, :]).sum(axis=-1, keepdims=True)
        logits = self.box_head(seen.reshape(*seen.shape[:-2], cells, cells, -1))
        score_logit = self.cls_head(target)[..., 0] if self.design.temporal else None
        return Prediction(expected_corners(logits), logits, score_logit)


def make_backbone(design: Design, **fields: Any) -> Any:
    if design.backbone == "deit":
        return Deit(**fields)
    return ResNet(int(design.backbone.removeprefix("resnet")), stages=3, **fields)


@functools.cache
def parameter_shapes(design: Design) -> dict[str, Any]:
    def init() -> Any:
        size = design.search_size
        patch = Patch(jnp.zeros((size, size, 3)), jnp.zeros((size // STRIDE,) * 2, bool))
        return Stark(design).init(jax.random.key(0), [], patch)["params"]

    return jax.eval_shape(init)


def _backbone_width(design: Design) -> int:
    backbone = make_backbone(design, parent=None)
    return backbone.width if design.backbone == "deit" else stage_channels(backbone.depth, 3)


class _Backbone(nn.Module):
    design: Design

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        features = make_backbone(self.design, name="body")(x)
        return features if self.design.backbone == "deit" else features[-1]


class _Query(nn.Module):
    width: int

    @nn.compact
    def __call__(self) -> jax.Array:
        return self.param("weight", nn.initializers.normal(1), (1, self.width))[0]
