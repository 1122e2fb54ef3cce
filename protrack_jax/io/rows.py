"""Rows of numbers in text, as toolkits, people and spreadsheets write them."""

import contextlib
import csv
import itertools
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np

from protrack_jax.errors import InputError

_NUMBER = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_VALUE = re.compile(rf"{_NUMBER.pattern}|#(N/A|DIV/0!|NAME\?|[A-Z]+!)|n/?a|null|none", re.I)
_DAMAGED_NUMBER = re.compile(r"\s*(?:\d\S{,2}|[^\s#]\d)\s*")  # "1x" is no title
_AROUND_A_NAME = re.compile(r"^.*:|^[#%\s]+|\(\w*\)|\[\w*\]|_(?:px|[mnu]?s)\b|\b(?:b?box|bb)_|_")
_BLOCK_LINES = 2**15


class Form(NamedTuple):
    """What the rows of one kind of file hold."""

    widths: tuple[int, ...] = ()  # how many numbers; with none, as many as the first row has
    # Each known header, as a string of names for each column; and a matrix that converts its rows.
    headers: Mapping[tuple[str, ...], Any] = {}
    empty: str = "(?!)"  # a row without values that matches this is a row of NaN, and not skipped
    codes: bool = False  # a row of one number is a VOT status code, and is read as a row of NaN
    unclear: str = "(?!)"  # a title that matches, with the empty rows under it, may change the rows


class _Header(NamedTuple):
    width: int
    picks: list[int]  # where each wanted column stands
    convert: Any


@contextlib.contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def parse_rows(lines: Iterable[str], source: object, form: Form) -> np.ndarray:
    """[rows, width] float64. A title, a header, comments and blank lines are passed over."""
    blocks = list(row_blocks(lines, source, form))
    return np.concatenate(blocks) if blocks else np.zeros((0, (*form.widths, 1)[0]))


def row_blocks(lines: Iterable[str], source: object, form: Form) -> Iterator[np.ndarray]:
    """The same rows a block at a time, for files that need not fit in memory."""
    lines, header, title, number, below = iter(lines), None, "", 1, []
    for line in lines:
        below.append(line.rstrip("\r\n"))
        if _is_data(line, header) or (form.widths == (1,) and _DAMAGED_NUMBER.fullmatch(line)):
            break
        if tokens(line):
            header, title = _header(line, form) or header, line.strip()
            number, below = number + len(below), []
    else:
        return
    if title and not header and re.search(form.unclear, "\n".join([title, *below[:-1]]), re.I):
        raise InputError(
            f"{source}, line {number - 1}: {title[:80]!r} leaves the columns or the first row in "
            "doubt; write the header x,y,w,h, x1,y1,x2,y2 or cx,cy,w,h right above the rows"
        )
    lines = itertools.chain(below, lines)
    while block := list(itertools.islice(lines, _BLOCK_LINES)):
        if (rows := _plain(block, form, header)) is None:
            rows = _irregular(dict(enumerate(block, number)), source, form, header)
        number += len(block)
        if len(rows):
            form = form._replace(widths=rows.shape[1:])
            yield rows if not header or header.convert is None else rows @ header.convert


def tokens(line: str) -> list[str]:
    return re.findall(r'[^\s,;|"]+', line)


def _plain(lines: list[str], form: Form, header: _Header | None) -> np.ndarray | None:
    """The toolkits' own files, ten times as fast."""
    with contextlib.suppress(ValueError):
        if all(map(str.strip, lines)):
            rows = np.loadtxt(lines, delimiter=_delimiter(lines[0]), ndmin=2, comments=None)
            if rows.shape[1] in ([header.width] if header else form.widths or rows.shape):
                return rows[:, header.picks] if header else rows
    return None


def _irregular(block: dict[int, str], source: object, form: Form, header: _Header | None) -> Any:
    """Commas mark decimals if that leaves no more rows at fault than their separating does."""
    is_empty_row = re.compile(form.empty).fullmatch
    lines = {n: s for n, s in block.items() if _is_row(s) or is_empty_row(s.strip("\n"))}
    widths = (len(header.picks),) if header else form.widths

    def read(decimals: bool) -> tuple[list[int], int, dict[int, list[str]]]:
        rows = {number: _values(line, header, decimals) for number, line in lines.items()}
        first = next((len(row) for row in rows.values() if len(row) > form.codes), 1)
        width = first if first in (widths or [first]) else widths[0]
        sized = {n for n, row in rows.items() if len(row) in (0, width, form.codes)}
        faults = [n for n in rows if n not in sized or not all(map(_NUMBER.fullmatch, rows[n]))]
        return faults, width, rows

    plain, has_commas = read(False), any("," in line for line in lines.values())
    faults, width, rows = best = min(
        read(has_commas and bool(widths)), plain, key=lambda r: len(r[0])
    )
    if faults:
        raise InputError(
            f"{source}, line {faults[0]}: {lines[faults[0]].strip()[:80]!r} is not {width} "
            "number(s); write plain numbers with a decimal point, and nan where there is none"
        )
    cells = " ".join(c for s in lines.values() for c in _cells(s, True)) if best != plain else ""
    for marked in (re.findall(rf"\d*[{mark}]\d+", cells) for mark in ",."):
        if marked and all(re.fullmatch(r"[1-9].\d{3}", number) for number in marked):
            raise InputError(
                f"{source}: {marked[0]!r} may have decimals or thousands; "
                "write a decimal point, and no thousands separator"
            )
    if width > 1 and (empty := [number for number, row in rows.items() if not row]):
        note = "%s: line %d and each like it is read as a frame without a box"
        logging.getLogger(__name__).warning(note, source, empty[0])
    return np.array([row if len(row) == width else ["nan"] * width for row in rows.values()], float)


def _values(line: str, header: _Header | None, decimals: bool) -> list[str]:
    """A row's wanted cells. An empty one among them stays, to be refused."""
    if not tokens(line) or not (header or decimals):  # any mix of separators
        bare = line.replace('"', "").strip(",;| \t\r\n")
        return re.split(r"\s*[,;|]\s*|\s+", bare) if bare else []
    cells = _cells(line, decimals)
    cells = [re.sub(r"^([-+]?\d+),(?=\d)", r"\1.", cell) for cell in cells] if decimals else cells
    if not header:
        return re.split(r";|\s+", ";".join(cells).strip(";"))
    if len(cells) < header.width or any(cells[header.width :]):
        return ["", ""]
    wanted = [cells[place] for place in header.picks]
    return [cell or "nan" for cell in wanted] if wanted.count("") >= min(len(wanted), 4) else wanted


def _delimiter(line: str) -> str | None:
    return next((mark for mark in ";|\t," if mark in re.sub(r'"[^"]*"', "", line)), None)


def _cells(line: str, decimals: bool = False) -> list[str]:
    is_decimal = decimals and '"' not in line and len(line.split()) >= line.count(",")
    delimiter = _delimiter(line.replace(",", "") if is_decimal else line) or " "
    with contextlib.suppress(csv.Error):
        [cells] = csv.reader([line.strip("\r\n ")], delimiter=delimiter, skipinitialspace=True)
        return [cell.strip() for cell in cells]
    return []


def _is_row(line: str) -> bool:
    """Taking a row that starts with #N/A for a comment would shift every later one by a frame."""
    return any(not w.startswith(("#", "```")) or _VALUE.fullmatch(w) for w in tokens(line)[:1])


def _is_data(line: str, header: _Header | None) -> bool:
    """Mostly numbers, so that a damaged first row is reported and not taken for a title."""
    values = sum(bool(_VALUE.fullmatch(word)) for word in tokens(line))
    under_header = header and values and len(_cells(line)) >= header.width
    return _is_row(line) and (2 * values > len(tokens(line)) or bool(under_header))


def _header(line: str, form: Form) -> _Header | None:
    """If the line names every wanted column. NumPy writes its header as a comment."""
    cells = _cells(_AROUND_A_NAME.sub("", line.lower()).rstrip(",;| \t\r\n"))
    names = [re.sub(r"[\s-]", "", cell) for cell in cells]
    for columns, convert in form.headers.items():
        picks = [next((names.index(n) for n in c.split() if n in names), -1) for c in columns]
        if -1 not in picks:
            return _Header(len(names), picks, convert)
    return None
