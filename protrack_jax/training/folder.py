"""The folder of a training run: its settings, its log and its checkpoints."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import orbax.checkpoint as ocp

from protrack_jax import runtime
from protrack_jax.errors import InputError
from protrack_jax.io.atomic import write_atomically, writing
from protrack_jax.training.stages import TrainState
from protrack_jax.weights import trained

_LOG_HEADER = "step,stage,loss,overlap_or_accuracy"


class TrainingFolder:
    """A checkpoint is whole or absent, and the log on disk always reaches it."""

    def __init__(self, path: Path, summary: Mapping[str, Any]) -> None:
        """Check that the folder is new or holds this very run, and touch nothing yet."""
        self.path, self._summary = path, json.loads(json.dumps(summary))
        self.step = max(trained.saved_steps(path), default=0)
        self._log = path / "log.csv"
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; give a folder as --out")
        if not (path / trained.SUMMARY).exists():
            if self._log.exists() or (path / trained.CHECKPOINTS).exists():
                raise InputError(f"{path} holds another program's files; choose another --out")
        elif self.step and (changes := _changes(trained.read_summary(path), self._summary)):
            raise InputError(
                f"{path} holds a run with other settings ({'; '.join(changes)}); repeat its "
                "command to resume it, or choose another --out, with --init to start from it"
            )
        kept = self.step and self._log.exists()
        self._rows = self._log.read_text().splitlines()[1 : self.step + 1] if kept else []

    def __enter__(self) -> "TrainingFolder":
        trained.write_summary(self.path, self._summary | runtime.describe())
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
        write_atomically(self._log, "\n".join([_LOG_HEADER, *self._rows, ""]))
        items = {name: ocp.args.StandardSave(part) for name, part in state._asdict().items()}
        with writing(self.path / trained.CHECKPOINTS / str(step), ValueError):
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
