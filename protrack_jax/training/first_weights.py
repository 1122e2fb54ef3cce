"""Where training starts: an ImageNet backbone under a random transformer and heads."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from flax import traverse_util

from protrack_jax.models.stark.design import Design
from protrack_jax.models.stark.network import make_backbone, parameter_shapes
from protrack_jax.weights import imagenet


def first_weights(design: Design, seed: int, backbone: Path | None = None) -> dict[str, Any]:
    load: Any = imagenet.load_deit if design.backbone == "deit" else imagenet.load_resnet
    pretrained = {"backbone_0": {"body": load(make_backbone(design), backbone)}}
    rest = {name: part for name, part in parameter_shapes(design).items() if name not in pretrained}
    return pretrained | random_weights(rest, seed)


def random_weights(shapes: dict[str, Any], seed: int) -> dict[str, Any]:
    """Xavier's ranges in the transformer and PyTorch's elsewhere, drawn without compiling."""
    rng = np.random.default_rng(seed)

    def draw(path: tuple[Any, ...], like: Any) -> np.ndarray:
        if like.ndim == 1:
            return np.full(like.shape, path[-1] in ("weight", "running_var"), np.float32)
        if path[0] == "query_embed":
            return rng.standard_normal(like.shape, np.float32)
        inputs = math.prod(like.shape[1:])
        bound = (6 / (inputs + like.shape[0])) ** 0.5 if path[0] == "transformer" else inputs**-0.5
        return rng.uniform(-bound, bound, like.shape).astype(np.float32)

    return dict(traverse_util.path_aware_map(draw, shapes))
