"""STARK's weights: an official checkpoint, or the result of `protrack train`."""

import logging
from pathlib import Path
from typing import Any

from protrack_jax.engine import programs
from protrack_jax.models.stark.design import DESIGNS, Design
from protrack_jax.models.stark.network import parameter_shapes
from protrack_jax.weights import state_dict as state_dicts
from protrack_jax.weights import trained
from protrack_jax.weights.official import find_checkpoints, read_checkpoint

_UNUSED = r"backbone\.0\.body\.head"  # DeiT's ImageNet classifiers


def read_stark(name: str, checkpoint: Path | None) -> tuple[Design, dict[str, Any]]:
    """The design and its float32 parameters. A trained folder says itself what its design is."""
    if checkpoint is None or not (checkpoint / trained.SUMMARY).exists():
        [checkpoint] = find_checkpoints(name, checkpoint, name)
    if checkpoint.is_dir():
        design, params = trained.read_trained(checkpoint)
        if design.backbone != DESIGNS[name].backbone:
            logging.getLogger(__name__).warning(
                "%s holds a STARK on %s, which is not %s; it runs as it was trained",
                *(checkpoint, design.backbone, name),
            )
        state_dict = state_dicts.to_state_dict(params)
        shapes = programs.shapes(parameter_shapes, design)
        state_dicts.check_keys(state_dict, shapes, checkpoint, name)
        state_dicts.check_finite(state_dict, checkpoint)
    else:
        design = DESIGNS[name]
        shapes = programs.shapes(parameter_shapes, design)
        state_dict = read_checkpoint(name, checkpoint, shapes, _UNUSED)
    return design, state_dicts.to_params(state_dict, "float32")
