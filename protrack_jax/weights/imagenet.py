"""Backbones trained on ImageNet. The default ResNets are timm's (Apache-2.0)."""

import math
import re
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.models.deit import Deit
from protrack_jax.models.layers import resize_bicubic
from protrack_jax.models.resnet import ResNet
from protrack_jax.weights import hub
from protrack_jax.weights.state_dict import check_keys, read_state_dict, to_params

PINNED = {
    18: ("timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"),
    50: ("timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef"),
}
_DEIT_URL = "https://dl.fbaipublicfiles.com/deit/deit_base_distilled_patch16_384-d0272ac0.pth"


def load_resnet(
    network: ResNet, checkpoint: Path | None = None, precision: str = "float32"
) -> dict[str, Any]:
    """The parameters of the network's stages: from the hub, or a file with torchvision's keys."""
    if checkpoint is None and network.depth not in PINNED:
        raise InputError(
            f"ResNet-{network.depth} has no default weights; give --backbone, a file with "
            f"torchvision's keys, such as model.safetensors from timm/resnet{network.depth}.a1_in1k"
        )
    path = checkpoint or hub.download(*PINNED[network.depth])
    unused = re.compile(rf"fc\.|layer[^1-{network.stages}]")
    kept = {key: value for key, value in read_state_dict(path).items() if not unused.match(key)}
    if checkpoint:
        check_keys(kept, _parameter_shapes(network), path, f"ResNet-{network.depth}")
    return to_params(kept, precision)


def load_deit(network: Deit, checkpoint: Path | None) -> dict[str, Any]:
    """From a file with timm's keys, whose position table is resized to the network's."""
    if checkpoint is None:
        raise InputError(f"DeiT has no default weights; give --backbone, such as {_DEIT_URL}")
    kept = {key: v for key, v in read_state_dict(checkpoint).items() if not key.startswith("head")}
    table = kept.get("pos_embed", np.zeros(()))
    side = math.isqrt(table.size // network.width)
    if table.shape == (1, 2 + side**2, network.width):
        grid = resize_bicubic(jnp.asarray(table[0, 2:]).reshape(side, side, -1), network.grid)
        kept["pos_embed"] = np.hstack([table[:, :2], grid.reshape(1, -1, network.width)])
    check_keys(kept, _parameter_shapes(network), checkpoint, "the distilled DeiT")
    return to_params(kept, "float32")


def _parameter_shapes(network: ResNet | Deit) -> Any:
    return jax.eval_shape(network.init, jax.random.key(0), jnp.zeros((32, 32, 3)))["params"]
