"""The folder of a training run: its settings, its log and its checkpoints."""

import json
from collections.abc import Mapping
from typing import Any

import orbax.checkpoint as ocp

from protrack_jax.engine import device
from protrack_jax.errors import InputError
from protrack_jax.io.atomic import uninterrupted, writing
from protrack_jax.io.out_folder import OutFolder, as_json, read_json
from protrack_jax.training.stages import TrainState
from protrack_jax.weights import trained

_LOG, _LOG_HEADER = "log.csv", "step,stage,loss,overlap_or_accuracy"


class TrainingFolder:
    """A checkpoint is whole or absent, and the log on disk always reaches it."""

    def __init__(self, out: OutFolder, summary: Mapping[str, Any]) -> None:
        """Check that the folder is new or holds this very run, and touch nothing yet."""
        self._out, self._summary, path = out, json.loads(json.dumps(summary)), out.path
        self.path, self.step = path, max(trained.saved_steps(path), default=0)
        if {"format_version", "design"} <= read_json(path / trained.SUMMARY).keys():
            out.inherit(trained.SUMMARY, [_LOG, trained.CHECKPOINTS])
        out.check(trained.SUMMARY, _LOG, trained.CHECKPOINTS, refuse_edits=False)
        if self.step and (changes := _changes(trained.read_summary(path), self._summary)):
            raise InputError(
                f"{path} holds a run with other settings ({'; '.join(changes)}); repeat its "
                "command to resume it, or choose another --out, with --init to start from it"
            )
        kept = self.step and (path / _LOG).exists()
        self._rows = (path / _LOG).read_text().splitlines()[1 : self.step + 1] if kept else []

    def __enter__(self) -> TrainingFolder:
        summary = {"format_version": trained.FORMAT_VERSION, **self._summary, **device.describe()}
        self._out.write(trained.SUMMARY, as_json(summary))
        self._out.unseal(trained.CHECKPOINTS)
        options = ocp.CheckpointManagerOptions(
            max_to_keep=2, cleanup_tmp_directories=True, enable_async_checkpointing=False
        )
        folder = self.path.resolve() / trained.CHECKPOINTS
        self._manager = ocp.CheckpointManager(folder, options=options)
        return self

    def __exit__(self, *_: object) -> None:
        self._manager.close()

    def log(self, step: int, stage: str, loss: float, figure: float) -> None:
        self._rows.append(f"{step},{stage},{loss:.5f},{figure:.4f}")

    def save(self, step: int, state: TrainState) -> None:
        self._out.write(_LOG, "\n".join([_LOG_HEADER, *self._rows, ""]))
        items = {name: ocp.args.StandardSave(part) for name, part in state._asdict().items()}
        with uninterrupted(), writing(self.path / trained.CHECKPOINTS / str(step), ValueError):
            self._manager.save(step, args=ocp.args.Composite(**items))
        self.step = step

    def restore(self, name: str, like: Any) -> Any:
        """A field of the newest `TrainState`, with the shapes and devices of `like`."""
        wanted = ocp.args.Composite(**{name: ocp.args.StandardRestore(like)})
        try:
            return self._manager.restore(self.step, args=wanted)[name]
        except Exception as error:  # orbax passes on the exceptions of all that it reads with
            raise trained.damaged(self.path, self.step, error) from error


def _changes(earlier: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    changes = []
    for key, value in now.items():
        if isinstance(value, dict) and isinstance(earlier.get(key), dict):
            changes += _changes(earlier[key], value)
        elif earlier.get(key) != value:
            changes.append(f"{key} was {earlier.get(key)}" if key != "data" else "the data")
    return changes
