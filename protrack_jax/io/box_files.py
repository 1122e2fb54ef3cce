"""Text files of boxes and other numbers, as toolkits, people and spreadsheets write them."""

import contextlib
import csv
import re
from pathlib import Path

import numpy as np

from protrack_jax.errors import InputError

_NUMBER = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(?:e[-+]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9],\d{3}")
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|DIV/0!|NAME\?|(?:NULL|NUM|REF|VALUE)!)")
_TO_SPACES = str.maketrans(",;|\t", "    ")
_BOX = (("x", "left"), ("y", "top"), ("w", "width"), ("h", "height"))
_CORNER_HEADINGS = {"x2", "xmax", "x_max", "right"}


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def read_names(path: Path) -> list[str]:
    """One name a line."""
    lines = (line.strip(' \t,;"') for line in read_text(path).splitlines())
    return [line for line in lines if line]


def read_boxes(path: Path, *, codes: bool = False, corners: bool = False) -> np.ndarray:
    """[rows, 4] float64 x, y, w, h. A title, a header and empty rows are passed over.

    Args:
        codes: a row of one number is a VOT status code, and is read as a row of NaN.
        corners: the rows may instead all be four corners, and come back as [rows, 8].
    """
    return _parse(read_text(path), str(path), (4, 8) if corners else (4,), codes, _BOX)


def read_scored_boxes(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The boxes and scores of a `boxes.csv`, whose rows are frame, x, y, w, h, score."""
    rows = _parse(read_text(path), str(path), (6,), headings=(("frame",), *_BOX, ("score",)))
    return rows[:, 1:5], rows[:, 5]


def read_numbers(path: Path) -> np.ndarray:
    """Every number in a file that holds one row or one column of whole numbers."""
    rows = _parse(read_text(path), str(path), None)
    if min(rows.shape) > 1:
        raise InputError(f"{path} has {rows.shape[1]} columns; give one row or one column")
    return rows.ravel()


def read_values(path: Path, count: int) -> np.ndarray:
    """One number for each of `count` frames, where an empty line stands for 0, as in VOT."""
    text = read_text(path)
    values = _parse(text, str(path), (1,))[:, 0]
    if len(values) >= count:
        return values
    if len(values) == count - 1 and not _tokens(text.splitlines()[-count:][0]):
        return np.concatenate([[0], values])  # the usual case: only the first is blank
    lines = text.splitlines()
    while len(lines) > count and not _tokens(lines[-1]):
        lines.pop()
    filled = (line if _tokens(line) else "0" for line in lines)
    return _parse("\n".join(filled), str(path), (1,))[:, 0]


def parse_box(text: str) -> np.ndarray:
    """A typed "x,y,w,h", as float64[4]."""
    with contextlib.suppress(InputError):
        rows = _parse(text.strip().strip("()[]"), "the box", (4,))
        if len(rows) == 1 and np.isfinite(rows).all():
            return rows[0]
    raise InputError(f"the box {text!r} is not four numbers; give x,y,w,h in pixels")


def _parse(
    text: str,
    source: str,
    widths: tuple[int, ...] | None,
    codes: bool = False,
    headings: tuple[tuple[str, ...], ...] = (),
) -> np.ndarray:
    """Rows of one of `widths` numbers each; with None, of as many as the first row has."""
    mixed = "," in text and (widths == (1,) or any(mark in text for mark in ";|\t "))
    if text.strip(",;| \t\n") and not mixed:
        with contextlib.suppress(ValueError):  # the toolkits' own files, ten times as fast
            rows = np.loadtxt(text.translate(_TO_SPACES).splitlines(), ndmin=2, comments=None)
            if widths is None or rows.shape[1] in widths:
                return rows

    lines = [
        (number, line)
        for number, line in enumerate(text.splitlines(), 1)
        if _tokens(line) and not _is_comment(line)
    ]
    start = next((i for i, (_, line) in enumerate(lines) if _is_data(line)), len(lines))
    header, lines = _tokens(lines[start - 1][1].lower()) if start else [], lines[start:]
    if not lines:
        return np.zeros((0, widths[0] if widths else 1))
    picks = _named_columns(header, headings, source) if headings else None
    widths = (len(header),) if picks else widths

    cells = _with_decimal_commas([line for _, line in lines], source, widths, codes)
    cells = cells or [_tokens(line) for _, line in lines]
    first = next((len(row) for row in cells if len(row) > 1 or not codes), 4)
    width = first if widths is None or first in widths else widths[0]
    if picks:  # other columns may hold anything
        cells = [[row[p] for p in picks] if len(row) == width else row[:1] for row in cells]
    rows = np.full((len(cells), len(picks) if picks else width), np.nan)
    for row, (number, line), values in zip(rows, lines, cells, strict=True):
        numeric = all(map(_NUMBER.fullmatch, values))
        if numeric and len(values) == len(row):
            row[:] = values
        elif not (numeric and codes and len(values) == 1):
            raise InputError(
                f"{source}, line {number}: {line.strip()[:80]!r} is not {width} number(s); "
                "write plain numbers with a decimal point, and nan where there is none"
            )
    return rows


def _tokens(line: str) -> list[str]:
    return line.translate(_TO_SPACES).replace('"', " ").split()


def _is_comment(line: str) -> bool:
    """Skipping a row that starts with #N/A would shift every later box by a frame."""
    return line.lstrip().startswith("#") and not _SPREADSHEET_ERROR.match(line.lstrip())


def _is_data(line: str) -> bool:
    """Mostly numbers, so that a damaged first row is reported and not taken for a title."""
    tokens = _tokens(line)
    cells = (_NUMBER.fullmatch(token) or _SPREADSHEET_ERROR.fullmatch(token) for token in tokens)
    return 2 * sum(map(bool, cells)) > len(tokens)


def _named_columns(
    header: list[str], headings: tuple[tuple[str, ...], ...], source: str
) -> list[int] | None:
    """Where each wanted column stands, if the header names them all."""
    picks = [header.index(name) for names in headings for name in names if name in header]
    if len(picks) == len(headings):
        return picks
    if len(header) < 8 and _CORNER_HEADINGS.intersection(header):
        raise InputError(f"{source} holds corners ({', '.join(header)}); convert them to x,y,w,h")
    return None


def _with_decimal_commas(
    lines: list[str], source: str, widths: tuple[int, ...] | None, codes: bool
) -> list[list[str]] | None:
    """The cells with points for commas, if that is what gives every row a right width."""
    if widths is None:
        return None
    cells, quoted = [], any(',"' in line or '",' in line for line in lines)
    for line in lines:
        fields = next(csv.reader([line])) if quoted else [line]
        cells.append(re.sub(r'[;|"]', " ", " ".join(fields)).split())
        if len(cells[-1]) not in widths and not (codes and len(cells[-1]) == 1):
            return None
    commas = [cell for row in cells for cell in row if "," in cell]
    if not commas or not all(map(_DECIMAL_COMMA.fullmatch, commas)):
        return None
    if all(map(_THOUSANDS.fullmatch, commas)):
        raise InputError(
            f"{source}: the comma in {commas[0]!r} may mark decimals or thousands; "
            "write a decimal point, and no thousands separator"
        )
    return [[cell.replace(",", ".") for cell in row] for row in cells]
