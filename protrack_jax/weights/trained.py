"""The folder that `protrack train` writes: training.json, and an orbax checkpoint a saved step."""

import json
import logging
from pathlib import Path
from typing import Any

import jax
import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.models.stark.design import Design

FORMAT_VERSION = 1
SUMMARY = "training.json"
CHECKPOINTS = "checkpoints"


def read_summary(folder: Path) -> dict[str, Any]:
    path = folder / SUMMARY
    try:
        summary = dict(json.loads(path.read_bytes()))
    except FileNotFoundError:
        raise InputError(
            f"{folder} has no {SUMMARY}; give a checkpoint file, or the --out of protrack train"
        ) from None
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}); restore it") from None
    if (version := summary.pop("format_version", None)) != FORMAT_VERSION:
        raise InputError(f"{path} has format {version}, not {FORMAT_VERSION}; upgrade protrack-jax")
    return summary


def saved_steps(folder: Path) -> list[int]:
    """Orbax gives a checkpoint its bare number only once it is whole."""
    return [int(path.name) for path in (folder / CHECKPOINTS).glob("*") if path.name.isdecimal()]


def read_trained(folder: Path) -> tuple[Design, dict[str, Any]]:
    """The model, and its newest weights as NumPy arrays."""
    summary, step = read_summary(folder), max(saved_steps(folder), default=None)
    if step is None:
        raise InputError(f"{folder} holds no weights yet; run its protrack train command again")
    try:
        design, planned = Design(**summary["design"]), int(summary["steps"])
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder / SUMMARY} is damaged ({error!r}); restore it") from None
    try:
        params = _restore(folder.resolve() / CHECKPOINTS / str(step) / "params")
    except Exception as error:  # orbax passes on the exceptions of all that it reads with
        raise damaged(folder, step, error) from error
    if step < planned:
        logging.getLogger(__name__).warning(
            "%s is unfinished: these are the weights of step %d of %d", folder, step, planned
        )
    return design, params


def damaged(folder: Path, step: int, error: Exception) -> InputError:
    return InputError(
        f"cannot read {folder / CHECKPOINTS / str(step)} ({first_line(error)}); "
        "restore it, or delete it to go back to the checkpoint before"
    )


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]


def _restore(path: Path) -> dict[str, Any]:
    import orbax.checkpoint as ocp  # takes a second, which other checkpoints need not pay
    from etils import epath

    handler, place = ocp.PyTreeCheckpointHandler(), epath.Path(path)
    # As NumPy arrays, so that the devices that it was trained on need not be here.
    stored = handler.metadata(place).tree
    on_host = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), stored)
    return handler.restore(place, args=ocp.args.PyTreeRestore(restore_args=on_host))
