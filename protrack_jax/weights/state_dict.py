"""PyTorch state dicts as Flax parameters. The networks keep PyTorch's names and layouts."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
import safetensors.numpy
from flax import traverse_util

from protrack_jax.errors import InputError

StateDict = dict[str, np.ndarray]


def read_state_dict(path: Path) -> StateDict:
    try:
        return safetensors.numpy.load_file(path)
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"cannot read {path} ({error}); give a whole .safetensors file") from error


def to_params(state_dict: Mapping[str, np.ndarray], precision: str) -> dict[str, Any]:
    """Nest the keys, and store the weights of products in `precision`."""
    return traverse_util.unflatten_dict(
        {
            _flax_path(key): value.astype(
                jnp.dtype(precision if key.endswith("weight") and value.ndim > 1 else "float32"),
                copy=False,
            )
            for key, value in state_dict.items()
        }
    )


def check_keys(
    state_dict: Mapping[str, np.ndarray],
    expected: Mapping[str, Any],
    path: Path,
    model: str,
    unused: Collection[str] = (),
) -> None:
    """Name what is missing, extra or misshapen, against the parameters that `init` makes."""
    shapes = {
        name: value.shape for name, value in traverse_util.flatten_dict(dict(expected)).items()
    }
    given = {_flax_path(key): key for key in state_dict if key not in unused}
    faults = {
        "missing": [re.sub(r"_(\d+)\b", r".\1", ".".join(n)) for n in shapes if n not in given],
        "extra": [key for name, key in given.items() if name not in shapes],
        "misshapen": [
            f"{key} {state_dict[key].shape} for {shapes[name]}"
            for name, key in given.items()
            if name in shapes and state_dict[key].shape != shapes[name]
        ],
    }
    listed = [
        f"{len(keys)} {fault} ({', '.join(keys[:3])}{', ...' * (len(keys) > 3)})"
        for fault, keys in faults.items()
        if keys
    ]
    if listed:
        raise InputError(f"{path} is not a checkpoint of {model}; keys: {'; '.join(listed)}")


def _flax_path(key: str) -> tuple[str, ...]:
    """`layers.0.weight` is `layers_0/weight`, as Flax names the members of a list."""
    return tuple(re.sub(r"\.(\d+)\b", r"_\1", key).split("."))
