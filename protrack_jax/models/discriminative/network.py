"""A backbone with the two heads that read it, under the official checkpoints' names."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import linen as nn

from protrack_jax.models.discriminative.classifier import Classifier, Loss
from protrack_jax.models.discriminative.iou_net import IouNet, Levels
from protrack_jax.models.layers import normalize_pixels
from protrack_jax.models.resnet import ResNet


class Design(NamedTuple):
    depth: int
    loss: Loss | None  # None for ATOM, whose classifier has no trained part


DESIGNS = {
    "atom": Design(18, None),
    "dimp50": Design(50, "learned"),
    "prdimp50": Design(50, "softmax"),
    "super_dimp": Design(50, "learned"),
    "super_dimp_simple": Design(50, "hinge"),
}
# All but the convolutions that run over a whole crop on every frame.
EXACT_PARTS = r"classifier/filter_|bb_regressor/(?!conv\d_\dt)"


class Network(nn.Module):
    design: Design

    def setup(self) -> None:
        self.feature_extractor = ResNet(self.design.depth, stages=3)
        self.bb_regressor = IouNet()
        if self.design.loss:
            self.classifier = Classifier(self.design.loss)

    def backbone(self, pixels: jax.Array) -> Levels:
        _, layer2, layer3 = self.feature_extractor(normalize_pixels(pixels))
        return layer2, layer3

    def __call__(self) -> None:
        """Touch every parameter."""
        backbone, boxes = self.backbone(jnp.zeros((32, 32, 3))), jnp.ones((1, 4))
        modulation = self.bb_regressor.modulation(backbone, boxes[0])
        features = self.bb_regressor.features(backbone, modulation)
        self.bb_regressor.rate(features, boxes, jnp.zeros((2, 2)))
        if self.design.loss:
            self.classifier.first_filter(self.classifier.features(backbone[1])[None], boxes)
            self.classifier.objective(jnp.ones((1, 3, 3)), 1.0)


@functools.cache
def parameter_shapes(design: Design) -> dict[str, Any]:
    return jax.eval_shape(Network(design).init, jax.random.key(0))["params"]
