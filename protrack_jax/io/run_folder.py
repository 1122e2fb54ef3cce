"""The folder that `protrack track` writes: boxes.csv, run.json and video.mp4."""

import itertools
import json
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.io.atomic import write_atomically

FORMAT_VERSION = 1
SAVE_EVERY_S = 10.0  # the most work that a killed run loses


class RunFolder:
    """Rows reach the disk as they come, and run.json says "complete" only after the last one."""

    def __init__(
        self, path: Path, settings: Mapping[str, Any], overwrite: bool = False, live: bool = False
    ) -> None:
        """Check that the folder may be written, and touch nothing yet.

        A `live` source never gives the same frames again, so its run repeats no earlier one.
        """
        self.boxes, self.summary = path / "boxes.csv", path / "run.json"
        self.video, self.carries = path / "video.mp4", path / ".resume"
        self.frames = 0
        self._settings = json.loads(json.dumps(settings))
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; give a folder as --out")
        if not overwrite and (conflict := self._conflict(live)):
            raise InputError(f"{path} holds {conflict}; choose another --out, or add --overwrite")
        self.resumable = not overwrite and self.boxes.exists() and self._has_carry()

    def begin(self) -> None:
        self.drop_carries()
        self.describe(complete=False)
        self.video.unlink(missing_ok=True)
        self.boxes.write_text("frame,x,y,w,h,score\n")

    def rows(self) -> Iterator[tuple[np.ndarray, float]]:
        """The box and score of each row that was written whole."""
        with self.boxes.open() as file:
            for line in itertools.islice(file, 1, None):
                if line.endswith("\n"):
                    values = np.array(line.split(","), float)
                    yield values[1:5], values[5]

    def rewind(self, frames: int) -> None:
        """Keep the rows of an earlier run's first `frames` frames, and go on after them."""
        self.frames = frames
        self.describe(complete=False)
        with self.boxes.open("rb+") as file:
            file.truncate(sum(map(len, itertools.islice(file, frames + 1))))

    def drop_carries(self) -> None:
        if self.carries.exists():  # moved first, so that a kill never leaves half of one
            doomed = self.carries.with_suffix(".old")
            shutil.rmtree(doomed, ignore_errors=True)
            shutil.rmtree(self.carries.rename(doomed))

    def append(self, boxes: np.ndarray, scores: np.ndarray) -> None:
        rows = np.column_stack([self.frames + np.arange(len(boxes)), boxes, scores])
        with self.boxes.open("a") as file:
            np.savetxt(file, rows, ["%d"] + ["%.4f"] * 5, ",")
        self.frames += len(rows)

    def describe(self, complete: bool, **facts: Any) -> None:
        summary = {"format_version": FORMAT_VERSION, "complete": complete, "frames": self.frames}
        write_atomically(self.summary, json.dumps(summary | facts | self._settings, indent=2))

    def _has_carry(self) -> bool:
        return any(path.name.isdigit() for path in self.carries.glob("*"))

    def _conflict(self, live: bool) -> str | None:
        if live or not self.summary.exists():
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
        if changed and (self._has_carry() or earlier.get("live")):
            return f"an unfinished run with other settings ({', '.join(changed)})"
        return None
