"""STARK's weights: an official checkpoint, or the result of `protrack train`."""

import logging
from pathlib import Path
from typing import Any

from protrack_jax.errors import InputError
from protrack_jax.models.stark.design import DESIGNS, Design
from protrack_jax.models.stark.network import parameter_shapes
from protrack_jax.weights import state_dict as state_dicts
from protrack_jax.weights.trained import read_trained

_MODEL_ZOO = "https://github.com/researchmm/Stark/blob/main/MODEL_ZOO.md"
_DRIVE_FILE = "https://drive.google.com/uc?id="
PUBLISHED = {
    "stark_s50": f"stark_s/baseline/STARKS_ep0500.pth.tar, from {_MODEL_ZOO}",
    "stark_st50": f"stark_st2/baseline/STARKST_ep0050.pth.tar, from {_MODEL_ZOO}",
    "stark_st101": f"stark_st2/baseline_R101/STARKST_ep0050.pth.tar, from {_MODEL_ZOO}",
    "stark_deit": f"STARKST_ep0050.pth.tar, from {_DRIVE_FILE}1VGQCaWnjh5sILKmH_H7Lyr4I-sel5lFx",
    "stark_refiner": f"STARKST_ep0500.pth.tar, from {_DRIVE_FILE}1cfSAQYJMi7gn_ZCQZMhVp3pfqsSVTBEK",
}
# DeiT's ImageNet classifiers
_UNUSED = [f"backbone.0.body.head{d}.{part}" for d in ("", "_dist") for part in ("weight", "bias")]


def read_stark(name: str, checkpoint: Path | None) -> tuple[Design, dict[str, Any]]:
    """The design and its float32 parameters. A trained folder says itself what its design is."""
    if checkpoint is None:
        official = f"the official {PUBLISHED[name]}, or " if name in PUBLISHED else ""
        raise InputError(
            f"{name} needs --checkpoint: {official}the --out of protrack train --model {name}"
        )
    if checkpoint.is_dir():
        design, params = read_trained(checkpoint)
        state_dict = state_dicts.to_state_dict(params)
        if design.backbone != DESIGNS[name].backbone:
            logging.getLogger(__name__).warning(
                "%s holds a STARK on %s, which is not %s; it runs as it was trained",
                *(checkpoint, design.backbone, name),
            )
    else:
        design, state_dict = DESIGNS[name], state_dicts.read_state_dict(checkpoint)
    if faults := state_dicts.key_faults(state_dict, parameter_shapes(design), _UNUSED):
        raise InputError(
            f"{checkpoint} is not a checkpoint of {name}{_likeness(state_dict)}; keys: {faults}"
        )
    used = {key: value for key, value in state_dict.items() if key not in _UNUSED}
    state_dicts.check_finite(used, checkpoint)
    return design, state_dicts.to_params(used, "float32")


def _likeness(state_dict: state_dicts.StateDict) -> str:
    for name, design in DESIGNS.items() if "query_embed.weight" in state_dict else ():
        if not state_dicts.key_faults(state_dict, parameter_shapes(design), _UNUSED):
            return f" but of {name}"
    return ""
