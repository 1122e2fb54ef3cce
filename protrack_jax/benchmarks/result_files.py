"""Read and write one sequence's result as each official toolkit stores it."""

import io
import struct
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from protrack_jax.benchmarks.sequence import Result, Sequence
from protrack_jax.errors import InputError
from protrack_jax.io import box_files


class Finished(NamedTuple):
    """All that the result files say of one run over one sequence."""

    tracker: str
    sequence: Sequence
    boxes: np.ndarray
    scores: np.ndarray
    seconds_per_frame: float


class ResultFormat(NamedTuple):
    # Contents by path in the tracker's folder. The boxes come last, and are written last.
    files: Callable[[Finished], dict[str, bytes]]
    folder_suffix: str = ""  # after the tracker's name
    needs_confidence: bool = False
    cuts_long_results: bool = False  # the official scorer ignores rows beyond the annotation
    corners: bool = False


def read_result(path: Path, frames: int, style: ResultFormat) -> Result:
    """The rows as they stand in the file, however many."""
    if path.suffix.lower() == ".mat":
        result = Result(_read_mat(path))
    elif path.suffix == ".bin":
        result = Result(_read_vot_binary(path))
    elif path.name == "boxes.csv":
        result = Result(*box_files.read_scored_boxes(path))
    else:
        boxes = box_files.read_boxes(path, codes=style.needs_confidence, corners=style.corners)
        result = Result(_from_corners(boxes) if boxes.shape[1] == 8 else boxes)
    if result.scores is not None or not style.needs_confidence:
        return result

    confidence = path.with_name(f"{path.stem}_confidence.value")
    if not confidence.is_file():
        raise InputError(
            f"{confidence} is missing; the long-term F-score needs one confidence a frame, "
            "so run the tracker again with confidences saved"
        )
    scores = box_files.read_values(confidence, frames)
    if len(scores) != len(result.boxes) == frames:
        raise InputError(f"{confidence} has {len(scores)} rows, not {frames}; give one a frame")
    return Result(result.boxes, scores)


def _read_mat(path: Path) -> np.ndarray:
    import scipy.io  # slow to import, and only OTB's MATLAB results need it

    try:
        stored = scipy.io.loadmat(path, simplify_cells=True)["results"]
        run = stored if isinstance(stored, dict) else stored[0]  # the first run is the one pass
        kind, boxes = run["type"], np.atleast_2d(run["res"]).astype(np.float64)
    except Exception as error:  # SciPy raises many types for a damaged file
        raise InputError(
            f"{path} is not an OTB result ({error!r}); it needs results{{1}}.res, saved with -v7"
        ) from None
    if kind != "rect" or boxes.shape[1] != 4:
        raise InputError(f"{path} holds regions of type {kind!r}; convert them to 'rect'")
    return boxes


def _read_vot_binary(path: Path) -> np.ndarray:
    """A version and a count; then for each frame a byte that says what kind of region follows."""
    data, place = path.read_bytes(), 6
    boxes: list[tuple[float, ...]] = []
    while data[place : place + 1] in (b"\0", b"\1"):
        size = 17 if data[place] else 5  # a rectangle, or a status code
        if place + size > len(data):
            break
        boxes.append(struct.unpack_from("<4f", data, place + 1) if data[place] else (np.nan,) * 4)
        place += size
    if place != len(data) or len(boxes) != int.from_bytes(data[2:6], "little"):
        raise InputError(
            f"{path} is cut short, or holds regions other than rectangles; track it again"
        )
    return np.array(boxes).reshape(-1, 4)


def _from_corners(corners: np.ndarray) -> np.ndarray:
    left, top, right, bottom = corners[:, [0, 1, 2, 5]].T
    boxes = np.column_stack([left, top, right - left, bottom - top])
    return np.trunc(boxes + np.copysign(0.5, boxes))  # MATLAB rounds halves away from zero


def _text(rows: np.ndarray, row_format: str = "%.4f,%.4f,%.4f,%.4f", header: str = "") -> bytes:
    buffer = io.BytesIO()
    np.savetxt(buffer, rows, row_format, header=header, comments="")
    return buffer.getvalue()


def _vot_files(run: Finished) -> dict[str, bytes]:
    name = run.sequence.name
    stem = f"rgbd-unsupervised/{name}/{name}_001"
    return {
        f"{stem}_time.value": _text(np.full(len(run.boxes), run.seconds_per_frame), "%.6g"),
        f"{stem}_confidence.value": b"\n" + _text(run.scores[1:], "%.9g"),
        f"{stem}.txt": _text(run.boxes[1:], header="1"),  # the code for "initialised here"
    }


def _lasher_files(run: Finished) -> dict[str, bytes]:
    return {f"{run.sequence.name}.txt": _text(run.boxes)}


def _rgbt234_files(run: Finished) -> dict[str, bytes]:
    (left, top), (right, bottom) = run.boxes[:, :2].T, (run.boxes[:, :2] + run.boxes[:, 2:]).T
    corners = np.column_stack([left, top, right, top, right, bottom, left, bottom])
    return {f"{run.tracker}_{run.sequence.name}.txt": _text(corners, "%.4f")}


def _otb_files(run: Finished) -> dict[str, bytes]:
    import scipy.io

    sequence, buffer = run.sequence, io.BytesIO()
    fields = {
        "res": run.boxes.round(4),
        "type": "rect",
        "len": float(len(run.boxes)),
        "startFrame": float(sequence.first_image),
        "annoBegin": float(sequence.first_image - sequence.rows_before),
        "fps": 1 / run.seconds_per_frame,
    }
    scipy.io.savemat(buffer, {"results": np.array([fields], object)})
    return {
        f"{sequence.name}_{run.tracker}.mat": buffer.getvalue(),
        f"{sequence.name}.txt": _text(run.boxes),
    }


def _clip_files(run: Finished) -> dict[str, bytes]:
    rows = np.column_stack([np.arange(len(run.boxes)), run.boxes, run.scores])
    table = _text(rows, box_files.SCORED_ROW, box_files.SCORED_HEADER)
    return {f"{run.sequence.name}/boxes.csv": table}


VOT = ResultFormat(_vot_files, needs_confidence=True)
LASHER = ResultFormat(_lasher_files, "_tracking_result", cuts_long_results=True)
RGBT234 = ResultFormat(_rgbt234_files, corners=True)
OTB = ResultFormat(_otb_files)
CLIPS = ResultFormat(_clip_files)
