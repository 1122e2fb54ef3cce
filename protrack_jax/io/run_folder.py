"""The folder that `protrack track` writes: boxes.csv, run.json and video.mp4."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.io.atomic import write_atomically

FORMAT_VERSION = 1


class RunFolder:
    """Rows reach the disk as they come, and run.json says "complete" only after the last one."""

    def __init__(self, path: Path, settings: Mapping[str, Any], overwrite: bool = False) -> None:
        """Check that the folder may be written, and touch nothing yet."""
        self.boxes, self.summary = path / "boxes.csv", path / "run.json"
        self.video = path / "video.mp4"
        self.frames = 0
        self._settings = json.loads(json.dumps(settings))
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; give a folder as --out")
        if not overwrite and (conflict := self._conflict()):
            raise InputError(f"{path} holds {conflict}; choose another --out, or add --overwrite")

    def begin(self) -> None:
        self.describe(complete=False)
        self.video.unlink(missing_ok=True)
        self.boxes.write_text("frame,x,y,w,h,score\n")

    def append(self, boxes: np.ndarray, scores: np.ndarray) -> None:
        rows = np.column_stack([self.frames + np.arange(len(boxes)), boxes, scores])
        with self.boxes.open("a") as file:
            np.savetxt(file, rows, ["%d"] + ["%.4f"] * 5, ",")
        self.frames += len(rows)

    def describe(self, complete: bool, **facts: Any) -> None:
        summary = {"format_version": FORMAT_VERSION, "complete": complete, "frames": self.frames}
        write_atomically(self.summary, json.dumps(summary | facts | self._settings, indent=2))

    def _conflict(self) -> str | None:
        if not self.summary.exists():
            return next(
                (f"a {p.name} already" for p in (self.boxes, self.video) if p.exists()), None
            )
        try:
            earlier = dict(json.loads(self.summary.read_bytes()))
        except (TypeError, ValueError):
            return "a run.json that another program wrote"
        changed = [key for key, value in self._settings.items() if earlier.get(key) != value]
        if changed and earlier.get("complete", True):
            return f"a finished run with other settings ({', '.join(changed)})"
        return None
