"""The folder that `protrack track` writes: boxes.csv, run.json, alignment.json and video.mp4."""

import itertools
import json
import shutil
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.io.atomic import writing
from protrack_jax.io.box_files import SCORED_HEADER, SCORED_ROW
from protrack_jax.io.out_folder import OutFolder, as_json, read_json

FORMAT_VERSION = 1
SAVE_EVERY_S = 10.0  # the most work that a killed run loses
BOXES, SUMMARY, VIDEO, CARRIES = "boxes.csv", "run.json", "video.mp4", ".resume"
ALIGNMENT = "alignment.json"
_ROUNDING = 0.05  # by which a row may differ from the one that it repeats


class RunFolder:
    """Rows reach the disk as they come, and run.json says "complete" only after the last one.

    A rerun writes a draft. That replaces the earlier rows once it has repeated and passed them, or
    else when it is whole. A finished run is replaced only by the same rows.
    """

    def __init__(
        self, out: OutFolder, settings: Mapping[str, Any], video: bool, alignment: Mapping[str, Any]
    ) -> None:
        """Check that the folder may be written, and touch nothing yet."""
        self._out, self._settings, self.frames = out, json.loads(json.dumps(settings)), 0
        self._alignment = alignment
        self._earlier = read_json(out.path / SUMMARY)
        if {"format_version", "complete", "frames"} <= self._earlier.keys():
            out.inherit(SUMMARY, (BOXES, VIDEO, CARRIES))
        out.check(SUMMARY, CARRIES, refuse_edits=False)
        out.check(*[VIDEO] * video, *[ALIGNMENT] * bool(alignment), BOXES)
        if not out.overwrite and (conflict := self._conflict()):
            raise self.refusal(conflict)
        self.is_draft = not out.overwrite and (out.path / BOXES).exists()
        self.departed = False  # from the earlier rows
        self._to_repeat = self.earlier_rows()

    def refusal(self, conflict: str) -> InputError:
        return InputError(
            f"{self._out.path} holds {conflict}; choose another --out, or add --overwrite"
        )

    def earlier_rows(self) -> Iterator[np.ndarray]:
        """The box and score of each row that was written whole; NaN where it is unreadable."""
        with (self._out.path / BOXES).open("rb") as file:
            for line in itertools.islice(file, 1, None):
                try:
                    row = np.array(line.split(b","), float).reshape(6)[1:]
                except ValueError:
                    row = np.full(5, np.nan)
                if line.endswith(b"\n") or self._earlier.get("complete"):
                    yield row

    def begin(self, resuming: bool) -> None:
        self._out.unseal(CARRIES)
        if not resuming:
            self._discard_carries()
        with writing(self._out.path / BOXES):
            self._out.draft(BOXES).write_text(f"{SCORED_HEADER}\n")
        if not self.is_draft:
            self._out.remove(VIDEO)
            self._take_over()

    def append(self, boxes: np.ndarray, scores: np.ndarray, number: int) -> None:
        """`number` is the first one's frame."""
        rows, passed = np.column_stack([boxes, scores]), False
        for row in rows if self.is_draft and not self.departed else ():
            if passed := (earlier := next(self._to_repeat, None)) is None:
                break
            if not np.allclose(row, earlier, rtol=0, atol=_ROUNDING):
                self._depart()
                break
        if passed and self._earlier.get("complete"):
            self._depart()
        numbered = enumerate(rows.tolist(), number)
        text = "".join(SCORED_ROW % (number, *row) + "\n" for number, row in numbered)
        path = self._out.draft(BOXES) if self.is_draft else self._out.path / BOXES
        with writing(self._out.path / BOXES), path.open("a") as file:
            file.write(text)
        self.frames += len(rows)
        if passed:
            self._take_over()

    def end(self, facts: Mapping[str, Any], video: bool) -> None:
        """Without an "error" among the facts, the run is whole."""
        complete = "error" not in facts
        if self.is_draft:
            if not complete:
                return
            if next(self._to_repeat, None) is not None:
                self._depart()
            self._take_over()
        self._out.seal(BOXES)
        if video:
            self._out.move_in(VIDEO)
        self._describe(complete, facts)
        if complete:
            self._discard_carries()

    def _depart(self) -> None:
        if self._earlier.get("complete"):
            raise self.refusal(f"a finished run with other rows; its source or {BOXES} has changed")
        self.departed = True

    def _take_over(self) -> None:
        """Put the draft in place, and go on there."""
        if self.is_draft:  # rows that the draft has repeated need no copy, and others do
            (self._out.unseal if self.departed else self._out.seal)(BOXES)
        if not (self.is_draft and self._earlier.get("complete")):
            if self.is_draft:
                self._out.remove(VIDEO)
            self._describe(False, {})
        if self._alignment:
            self._out.write(ALIGNMENT, _one_entry_a_line(self._alignment))
        else:
            self._out.remove(ALIGNMENT)
        self._to_repeat = iter(())  # closes the file
        self._out.move_in(BOXES)
        self._out.unseal(BOXES)
        self.is_draft = self.departed = False

    def _describe(self, complete: bool, facts: Mapping[str, Any]) -> None:
        summary = {"format_version": FORMAT_VERSION, "complete": complete, "frames": self.frames}
        self._out.write(SUMMARY, as_json({**summary, **facts, **self._settings}))

    def _discard_carries(self) -> None:
        doomed = self._out.draft(CARRIES)  # moved first, so that a kill never leaves half
        shutil.rmtree(doomed, ignore_errors=True)
        if (self._out.path / CARRIES).exists():
            shutil.rmtree((self._out.path / CARRIES).rename(doomed))

    def _conflict(self) -> str | None:
        has_boxes = (self._out.path / BOXES).exists()
        if self._settings.get("live") or "complete" not in self._earlier:  # a camera never repeats
            return f"a {BOXES} already" if has_boxes else None
        earlier = {k: self._settings.get(k) for k in ("weights", "first_frame")} | self._earlier
        changed = [key for key, value in self._settings.items() if earlier.get(key) != value]
        if changed and earlier["complete"]:
            return f"a finished run with other settings ({', '.join(changed)})"
        rows = sum(1 for _ in self.earlier_rows()) if changed and has_boxes else 0
        # After a bad frame, stopping short of it is the remedy, and that loses no row.
        keeps_rows = changed == ["frame_limit"] and (self._settings["frame_limit"] or rows) >= rows
        if rows > 1 and not keeps_rows:
            return f"an unfinished run with other settings ({', '.join(changed)})"
        return None


def _one_entry_a_line(alignment: Mapping[str, Any]) -> str:
    lines = (f"  {json.dumps(name)}: {json.dumps(entry)}" for name, entry in alignment.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"
