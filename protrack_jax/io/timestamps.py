"""Frames' times: in the names of their files, in a list of them, or in a file of their own."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.io.images import IMAGE_SUFFIXES, reading_arrays
from protrack_jax.io.rows import Form, open_text, parse_rows, tokens

Times = str | os.PathLike[str] | Sequence[float] | np.ndarray  # one a frame
TIME_NAMES = "t ts time times timestamp timestamps"
UNITS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}  # counts a second
_IMAGE_NAME = re.compile(rf'[^\s,;|"]+(?:{"|".join(map(re.escape, IMAGE_SUFFIXES))})\b', re.I)
_QUOTED_NAME = re.compile(rf'"?{_IMAGE_NAME.pattern}"?', re.I)
_STAMP = re.compile(r"(\d+\.\d+)|(\d{10})[_-](\d{9})(?!\d)|(\d{10,})")
_THIS_ERA = 9e8, 4.2e9  # seconds since 1970: from 1998 to 2103
_HEAD = 2**16  # characters


def epoch_unit(time: float) -> float | None:
    """Counts a second, if in one of the units this is a date."""
    return next((n for n in UNITS.values() if _THIS_ERA[0] < time / n < _THIS_ERA[1]), None)


def in_seconds(times: np.ndarray) -> np.ndarray:
    return times / (epoch_unit(times[0]) or 1)


def times_in_names(names: Sequence[str]) -> np.ndarray | None:
    """Seconds, if each name holds a decimal number or a date's timestamp, and they rise."""
    times = []
    for name in names:
        found = _STAMP.findall(os.path.basename(name).rpartition(".")[0])  # noqa: PTH119
        if len(found) != 1 or (found[0][3] and not epoch_unit(float(found[0][3]))):
            return None
        times.append(float(".".join(filter(None, found[0]))))
    steps = np.diff(times)
    is_counter = len(steps) and times[0] < _THIS_ERA[0] and np.median(steps) < 0.00101  # a1.001.png
    return in_seconds(np.array(times)) if (steps > 0).all() and not is_counter else None


def is_image_list(path: Path) -> bool:
    with open_text(path) as file:
        head = file.read(_HEAD).splitlines()
    return any(_IMAGE_NAME.search(line) for line in head if not line.startswith("#"))


def read_image_list(path: Path) -> tuple[list[str], np.ndarray]:
    """The files and the seconds of a list such as TUM's rgb.txt."""
    times = checked_times(path)
    with open_text(path) as file:
        rows = [_IMAGE_NAME.findall(line) for line in file if not line.lstrip().startswith("#")]
    names = [name.replace("\\", "/") for row in rows for name in row]
    if len(names) != len(times):
        raise InputError(
            f"{path} has {len(names)} images for {len(times)} times; give one of each a row"
        )
    return [str(path.parent / name) for name in names], in_seconds(times)


def checked_times(times: Times) -> np.ndarray:
    source = times if isinstance(times, str | os.PathLike) else None
    values = read_times(Path(source)) if source else np.asarray(times, np.float64)
    if values.ndim != 1 or not len(values):
        raise InputError(f"{source or 'times'} holds no list of times; give one a frame")
    if np.isnan(values).any():
        frame = np.isnan(values).argmax()
        raise InputError(f"{source or 'times'}: frame {frame} has no time; give it one")
    rising = np.isfinite(values) & np.append(True, np.diff(values) > 0)
    if not rising.all():
        raise InputError(
            f"{source or 'times'}: frame {rising.argmin()} is at {values[rising.argmin()]:.16g}; "
            "give each frame a later time than the one before"
        )
    return values


def read_times(path: Path) -> np.ndarray:
    """One time a frame. An image's name beside it is passed over."""
    if path.suffix.lower() == ".npy":
        with reading_arrays(path):
            return np.load(path).astype(np.float64)
    with open_text(path) as file:
        lines = [_QUOTED_NAME.sub('""', line) for line in file]
    form = Form((1,), {(TIME_NAMES,): None}, empty=r'\s*[,;|"][\s,;|"]*')
    while lines and not tokens(lines[-1]):
        lines.pop()
    times = parse_rows(lines, path, form)[:, 0]
    if len(times) > 2 and np.isfinite(times).all():
        # A blank line only spaces the rows, unless the times leave room for a frame there.
        spaced = parse_rows(lines, path, form._replace(empty=r'[\s,;|"]*'))[:, 0]
        spacing, gaps = np.diff(np.flatnonzero(~np.isnan(spaced))), np.diff(times)
        if (missing := (spacing > spacing.min()) & (gaps > 1.5 * np.median(gaps))).any():
            raise InputError(f"{path}: frame {missing.argmax() + 1} has no time; give it one")
    return times
