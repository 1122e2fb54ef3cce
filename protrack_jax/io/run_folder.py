"""The folder that `protrack track` writes: boxes.csv, run.json and video.mp4."""

import filecmp
import itertools
import json
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.io.atomic import write_atomically, writing
from protrack_jax.io.box_files import SCORED_HEADER, SCORED_ROW

FORMAT_VERSION = 1
SAVE_EVERY_S = 10.0  # the most work that a killed run loses
BOXES, SUMMARY, VIDEO = "boxes.csv", "run.json", "video.mp4"
_CARRIES = ".resume"
_REPEAT = ".repeat"  # where a finished run is made again, so that a kill cannot cost the first


class RunFolder:
    """Rows reach the disk as they come, and run.json says "complete" only after the last one."""

    def __init__(
        self, path: Path, settings: Mapping[str, Any], overwrite: bool = False, live: bool = False
    ) -> None:
        """Check that the folder may be written, and touch nothing yet.

        A `live` source never gives the same frames again, so its run repeats no earlier one.
        """
        self.path, self.frames = path, 0
        self._settings = json.loads(json.dumps(settings))
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; give a folder as --out")
        self._work_in(path)
        if not overwrite and (conflict := self._conflict(live)):
            raise InputError(f"{path} holds {conflict}; choose another --out, or add --overwrite")
        if not overwrite and self.boxes.exists() and self._earlier().get("complete"):
            self._work_in(path / _REPEAT)
        self.resumable = not overwrite and self.boxes.exists() and self._has_carry()

    def begin(self) -> None:
        _discard(self.carries)
        if self.boxes.parent == self.path:
            _discard(self.path / _REPEAT)
        self.describe(complete=False)
        self.video.unlink(missing_ok=True)
        write_atomically(self.boxes, f"{SCORED_HEADER}\n")

    def rows(self) -> Iterator[tuple[np.ndarray, float]]:
        """The box and score of each row that was written whole."""
        with self.boxes.open() as file:
            for line in itertools.islice(file, 1, None):
                try:
                    _, *box, score = map(float, line.split(",", 5))
                except ValueError:
                    return
                if len(box) == 4 and line.endswith("\n"):
                    yield np.array(box), score

    def rewind(self, frames: int) -> None:
        """Keep the rows of an earlier run's first `frames` frames, and go on after them."""
        self.frames = frames
        self.describe(complete=False)
        with self.boxes.open("rb+") as file:
            file.truncate(sum(map(len, itertools.islice(file, frames + 1))))

    def append(self, boxes: np.ndarray, scores: np.ndarray) -> None:
        first = (self._settings.get("start") or 0) + self.frames
        rows = zip(itertools.count(first), boxes.tolist(), scores.tolist())
        text = "".join(SCORED_ROW % (number, *box, score) + "\n" for number, box, score in rows)
        with writing(self.boxes), self.boxes.open("a") as file:
            file.write(text)
        self.frames += len(boxes)

    def describe(self, complete: bool, **facts: Any) -> None:
        summary = {"format_version": FORMAT_VERSION, "complete": complete, "frames": self.frames}
        write_atomically(self.summary, json.dumps(summary | facts | self._settings, indent=2))

    def finish(self) -> None:
        """Drop the saved state, and put a repeated run in the place of the earlier one."""
        _discard(self.path / _CARRIES)
        if self.boxes.parent != self.path:
            if not filecmp.cmp(self.boxes, self.path / BOXES, shallow=False):
                (self.path / VIDEO).unlink(missing_ok=True)  # it shows other boxes
            for file in filter(Path.exists, (self.boxes, self.video, self.summary)):
                file.replace(self.path / file.name)
        _discard(self.path / _REPEAT)

    def _work_in(self, folder: Path) -> None:
        self.boxes, self.summary, self.video = folder / BOXES, folder / SUMMARY, folder / VIDEO
        self.carries = folder / _CARRIES

    def _has_carry(self) -> bool:
        return any(path.name.isdigit() for path in self.carries.glob("*"))

    def _earlier(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.summary.read_bytes()))
        except (TypeError, ValueError):
            return {}

    def _conflict(self, live: bool) -> str | None:
        if live or not self.summary.exists():
            return next(
                (f"a {p.name} already" for p in (self.boxes, self.video) if p.exists()), None
            )
        earlier = self._earlier()
        if "complete" not in earlier:
            return "a run.json that another program wrote"
        earlier.setdefault("weights", self._settings.get("weights"))  # once it was not recorded
        changed = [key for key, value in self._settings.items() if earlier.get(key) != value]
        if not changed:
            return None
        if earlier["complete"]:
            return f"a finished run with other settings ({', '.join(changed)})"
        rows = sum(1 for _ in self.rows()) if self.boxes.exists() else 0
        # After a bad frame, stopping short of it is the remedy, and that loses no row.
        keeps_rows = changed == ["frame_limit"] and (self._settings["frame_limit"] or rows) >= rows
        if rows > 1 and not keeps_rows:
            return f"an unfinished run with other settings ({', '.join(changed)})"
        return None


def _discard(folder: Path) -> None:
    doomed = folder.with_name(".resume.old")  # moved first, so that a kill never leaves half
    shutil.rmtree(doomed, ignore_errors=True)
    if folder.exists():
        shutil.rmtree(folder.rename(doomed))
