"""The weights of ATOM, the DiMPs and KeepTrack, from pytracking's checkpoints."""

from pathlib import Path
from typing import Any

from protrack_jax.engine import programs
from protrack_jax.models.convolution import pack_kernels
from protrack_jax.models.discriminative import matcher
from protrack_jax.models.discriminative.network import DESIGNS, EXACT_PARTS, parameter_shapes
from protrack_jax.models.resnet import ResNet
from protrack_jax.weights.imagenet import load_resnet
from protrack_jax.weights.official import read_checkpoint
from protrack_jax.weights.state_dict import to_params, with_precision


def read_network(name: str, path: Path, precision: str) -> dict[str, Any]:
    shapes = programs.shapes(parameter_shapes, DESIGNS[name])
    state_dict = read_checkpoint(name, path, shapes, r"feature_extractor\.(layer4|fc)\.")
    return pack_kernels(with_precision(to_params(state_dict, "float32"), precision, EXACT_PARTS))


def read_matcher(path: Path) -> dict[str, Any]:
    """The file's own backbone served in training; tracking uses the base tracker's."""
    shapes = programs.shapes(matcher.parameter_shapes)
    return to_params(read_checkpoint("keep_track", path, shapes, r"feature_extractor\."), "float32")


def imagenet_atom(precision: str) -> dict[str, Any]:
    """All that ATOM's classifier needs, which is an ImageNet backbone."""
    backbone = load_resnet(ResNet(DESIGNS["atom"].depth, stages=3), precision=precision)
    return pack_kernels({"feature_extractor": backbone})
