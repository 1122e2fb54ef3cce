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
from protrack_jax.weights.identify import looks_like
from protrack_jax.weights.torch_file import is_torch_file, read_torch_file

StateDict = dict[str, np.ndarray]
_SHOWN = 5  # keys of each fault


def read_state_dict(path: Path) -> StateDict:
    """The tensors of a safetensors or `torch.save` file. Runs none of its code."""
    try:
        tensors = (read_torch_file if is_torch_file(path) else safetensors.numpy.load_file)(path)
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}); check the path") from error
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(
            f"cannot read {path} ({str(error) or type(error).__name__}); give a whole "
            ".safetensors, .pth or .pth.tar file, as it was downloaded and not unpacked"
        ) from error
    return {
        key.removeprefix("module."): value  # which `DataParallel` adds
        for key, value in tensors.items()
        if not key.endswith("num_batches_tracked")
    }


def to_params(state_dict: Mapping[str, np.ndarray], precision: str) -> dict[str, Any]:
    """Nest the keys, and store the weights of products in `precision`."""
    flat = {_flax_path(key): value for key, value in state_dict.items()}
    return with_precision(traverse_util.unflatten_dict(flat), precision)


def with_precision(params: Mapping[str, Any], precision: str, exact: str = "$") -> dict[str, Any]:
    """The weights of products in `precision`, unless `exact` matches their "path/to/weight"."""

    def convert(path: tuple[Any, ...], value: Any) -> Any:
        is_product = path[-1].endswith("weight") and value.ndim > 1
        rounded = is_product and not re.match(exact, "/".join(path))
        return value.astype(jnp.dtype(precision if rounded else "float32"), copy=False)

    return dict(traverse_util.path_aware_map(convert, dict(params)))


def to_state_dict(params: Mapping[str, Any]) -> StateDict:
    """The reverse of `to_params`."""
    return {_torch_key(path): v for path, v in traverse_util.flatten_dict(dict(params)).items()}


def check_finite(state_dict: Mapping[str, np.ndarray], path: Path) -> None:
    for key, value in state_dict.items():
        if not np.isfinite(value).all():
            raise InputError(f"{path} has NaN or infinity in {key}; give another checkpoint")


def check_keys(
    state_dict: Mapping[str, np.ndarray],
    expected: Mapping[str, Any],
    path: Path,
    model: str,
    unused: Collection[str] = (),
) -> None:
    """Refuse a state dict that does not fit the parameters that the model's `init` makes."""
    if faults := _key_faults(state_dict, expected, unused):
        other = looks_like(state_dict)
        is_other = other and other != looks_like(to_state_dict(expected))
        hint = f"; it looks like {other}" if is_other else ""
        raise InputError(f"{path} is not a checkpoint of {model}{hint}; keys: {faults}")


def _key_faults(
    state_dict: Mapping[str, np.ndarray], expected: Mapping[str, Any], unused: Collection[str] = ()
) -> str:
    """Names what is missing, extra or misshapen; empty if all fits."""
    shapes = {name: like.shape for name, like in traverse_util.flatten_dict(dict(expected)).items()}
    given = {_flax_path(key): key for key in state_dict if key not in unused}
    faults = {
        "missing": [_torch_key(name) for name in shapes if name not in given],
        "extra": [key for name, key in given.items() if name not in shapes],
        "misshapen": [
            f"{key} {state_dict[key].shape} for {shapes[name]}"
            for name, key in given.items()
            if name in shapes and state_dict[key].shape != shapes[name]
        ],
    }
    return "; ".join(
        f"{len(keys)} {fault} ({', '.join(keys[:_SHOWN])}{', ...' * (len(keys) > _SHOWN)})"
        for fault, keys in faults.items()
        if keys
    )


def _torch_key(path: tuple[str, ...]) -> str:
    return re.sub(r"_(\d+)\b", r".\1", ".".join(path))


def _flax_path(key: str) -> tuple[str, ...]:
    """`layers.0.weight` is `layers_0/weight`, as Flax names the members of a list."""
    return tuple(re.sub(r"\.(\d+)\b", r"_\1", key).split("."))
