"""Text files of boxes, scores, flags and names."""

import contextlib
import os
import re
from pathlib import Path

import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.io.rows import Form, open_text, parse_rows, tokens

SCORED_HEADER, SCORED_ROW = "frame,x,y,w,h,score", "%d" + ",%.4f" * 5  # of a boxes.csv
_LOW = "x left xmin xtl tlx x0 x1", "y top ymin ytl tly y0 y1"
_SIZE = "w width", "h height"
_CORNERS, _CENTRED = np.eye(4) - np.eye(4, k=2), np.eye(4) - np.eye(4, k=-2) / 2
_CENTRE = [f"c{a} {a}c {a}center {a}centre center{a} centre{a}" for a in "xy"]
_BOXES = Form(
    (4,),
    {
        (*_LOW, *_SIZE): None,
        **{tuple(f"{a}{n + k}" for k in range(4) for a in "xy"): None for n in (0, 1)},  # polygons
        ("x0", "y0", "x1", "y1"): _CORNERS,
        (*_LOW, "x2 right xmax xbr brx", "y2 bottom ymax ybr bry"): _CORNERS,
        (*_CENTRE, *_SIZE): _CENTRED,
    },
    empty=r'[ "]*([,;|\t][ "]*){3,}|   ',  # as pandas writes NaN
    # Four cells of text; two words like coordinates; or an empty row, which may be a frame.
    unclear=r"^(?!#)(\W?\w[^,;|\t\n]*([,;|\t]|$)){4}$|(\b([xy]_?(\d|min|max|[tbl][lr]|c)?|m(in|ax)_?[xy]|c[xy])\b.*){2}|\n[,;|]",
)


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()


def read_rows(path: Path, form: Form) -> np.ndarray:
    text = read_text(path)
    for space in " \t":  # a line of these is an empty row only where they separate the numbers
        if 3 * space in text and not re.search(rf"\d{space}[-\d]", text):
            text = re.sub(rf"(?m)^{space}+$", "", text)
    return parse_rows(text.splitlines(), path, form)


def read_names(path: Path) -> list[str]:
    """One name a line."""
    lines = (line.strip(' \t,;"') for line in read_text(path).splitlines())
    return [line for line in lines if line]


def read_boxes(path: Path, *, codes: bool = False, corners: bool = False) -> np.ndarray:
    """[rows, 4] float64 x, y, w, h.

    Args:
        codes: a row of one number is a VOT status code, and is read as a row of NaN.
        corners: the rows may instead all be four corners, and come back as [rows, 8].
    """
    boxes = read_rows(path, _BOXES._replace(widths=(4, 8) if corners else (4,), codes=codes))
    if boxes.shape[1] == 8 and not corners:
        raise InputError(f"{path} holds four corners a row; convert them to x,y,w,h")
    if len(boxes) > 1 and boxes[0].tolist() == [0, 1, 2, 3] and read_text(path)[1] != ".":
        raise InputError(f"{path} begins with pandas' numbers of the columns; write x,y,w,h there")
    return boxes


def read_scored_boxes(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The boxes and scores of a `boxes.csv`."""
    rows = read_rows(path, Form((6,), {("frame", *_LOW, *_SIZE, "score"): None}))
    if (np.diff(rows[:, 0]) != 1).any():
        raise InputError(f"{path} skips or repeats frames; give one row a frame, in order")
    return rows[:, 1:5], rows[:, 5]


def read_numbers(path: Path) -> np.ndarray:
    """Every number in a file that holds one row or one column of whole numbers."""
    rows = read_rows(path, Form())
    if min(rows.shape) > 1:
        raise InputError(f"{path} has {rows.shape[1]} columns; give one row or one column")
    if not np.isfinite(rows).all() or (rows % 1).any():
        raise InputError(f"{path} holds something other than whole numbers; restore it")
    return rows.ravel()


def read_values(path: Path, count: int) -> np.ndarray:
    """One number for each of `count` frames, where an empty line stands for 0, as in VOT."""
    lines = read_text(path).splitlines()
    values = parse_rows(lines, path, Form((1,)))[:, 0]
    if len(values) >= count or not len(values):
        return values
    blank = next((n for n, line in enumerate(lines) if not tokens(line)), len(lines))
    if len(values) == count - 1 and not len(parse_rows(lines[:blank], path, Form((1,)))):
        return np.concatenate([[0], values])  # the usual case: the first is blank, and no other
    while len(lines) > count and not tokens(lines[-1]):
        lines.pop()
    filled = (line if tokens(line) else "0" for line in lines)
    return parse_rows(filled, path, Form((1,)))[:, 0]


def first_box(given: str | Path, start: int = 0) -> np.ndarray:
    """A typed "x,y,w,h", or a file's box for frame `start`, as float64[4]."""
    if isinstance(given, str):
        with contextlib.suppress(InputError):
            rows = parse_rows(given.strip().strip("()[]").splitlines(), "the box", Form((4,)))
            if len(rows) == 1 and np.isfinite(rows).all():
                return rows[0]
        if not os.path.isfile(given):  # noqa: PTH113, as pathlib raises on overlong names
            raise InputError(
                f"the box {given!r} is neither four numbers nor a file; give x,y,w,h in pixels"
            )
    path = Path(given)
    boxes = read_boxes(path)
    frames = np.arange(len(boxes)) if len(boxes) != 1 else np.array([start])
    with contextlib.suppress(InputError):  # unless a header names a column of frames
        frames = read_rows(path, Form((1,), {("frame",): None}, _BOXES.empty))[:, 0]
    boxes = boxes[frames == start]
    if not len(boxes) or not np.isfinite(boxes[0]).all():
        raise InputError(
            f"{path} has no box for frame {start}; "
            "give one x,y,w,h row, or one a frame and a --start at which the target is in view"
        )
    return boxes[0]
