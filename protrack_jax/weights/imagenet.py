"""ResNets trained on ImageNet (timm's, Apache-2.0)."""

import re
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

from protrack_jax.errors import InputError
from protrack_jax.models.resnet import ResNet
from protrack_jax.weights import hub
from protrack_jax.weights.state_dict import check_keys, read_state_dict, to_params

PINNED = {
    18: ("timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"),
    50: ("timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef"),
}


def load_resnet(
    network: ResNet, checkpoint: Path | None = None, precision: str = "float32"
) -> dict[str, Any]:
    """The parameters of the network's stages: from the hub, or a file with torchvision's keys."""
    if checkpoint is None and network.depth not in PINNED:
        raise InputError(
            f"ResNet-{network.depth} has no default weights; give a file with torchvision's keys, "
            f"such as model.safetensors from timm/resnet{network.depth}.a1_in1k"
        )
    path = checkpoint or hub.download(*PINNED[network.depth])
    unused = re.compile(rf"fc\.|layer[^1-{network.stages}]|.*num_batches_tracked")
    kept = {key: value for key, value in read_state_dict(path).items() if not unused.match(key)}
    if checkpoint:
        expected = jax.eval_shape(network.init, jax.random.key(0), jnp.zeros((32, 32, 3)))
        check_keys(kept, expected["params"], path, f"ResNet-{network.depth}")
    return to_params(kept, precision)
