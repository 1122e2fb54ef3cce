"""Rows of numbers in text, as toolkits, people and spreadsheets write them."""

import contextlib
import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from protrack_jax.errors import InputError

_NUMBER = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(?:e[-+]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9],\d{3}")
_NO_VALUE = re.compile(r"#(?:N/A|DIV/0!|NAME\?|(?:NULL|NUM|REF|VALUE)!)|(?i:n/a|na|null|none)")
_DAMAGED_NUMBER = re.compile(r"\s*(?:\d\S{,2}|[^\s#]\d)\s*")  # "1x" is no title
_UNIT = re.compile(r"\(\w*\)|\[\w*\]|_(?:px|[mnu]?s)\b")
_TO_SPACES = str.maketrans(",;|\t", "    ")
_CORNER_HEADINGS = {"x2", "xmax", "x_max", "right"}
_BLOCK_LINES = 2**15


class Form(NamedTuple):
    """What the rows of one kind of file hold."""

    widths: tuple[int, ...] = ()  # how many numbers; with none, as many as the first row has
    headings: tuple[tuple[str, ...], ...] = ()  # the names by which a header may give each column
    codes: bool = False  # a row of one number is a VOT status code, and is read as a row of NaN


class _Header(NamedTuple):
    delimiter: str
    width: int
    picks: list[int]  # where each wanted column stands


@contextlib.contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def read_rows(path: Path, form: Form) -> np.ndarray:
    with open_text(path) as lines:
        return parse_rows(lines, str(path), form)


def parse_rows(lines: Iterable[str], source: str, form: Form) -> np.ndarray:
    """[rows, width] float64. A title, a header, comments and empty rows are passed over."""
    blocks = list(row_blocks(lines, source, form))
    return np.concatenate(blocks) if blocks else np.zeros((0, (*form.widths, 1)[0]))


def row_blocks(lines: Iterable[str], source: str, form: Form) -> Iterator[np.ndarray]:
    """The same rows a block at a time, for files that need not fit in memory."""
    lines, header, number = iter(lines), None, 1
    for line in lines:
        if _is_data(line, header) or (form.widths == (1,) and _DAMAGED_NUMBER.fullmatch(line)):
            break
        header, number = _header(line, source, form) or header, number + 1
    else:
        return
    lines = itertools.chain([line], lines)
    while block := list(itertools.islice(lines, _BLOCK_LINES)):
        rows = _plain(block, form, header)
        rows = _irregular(block, number, source, form, header) if rows is None else rows
        number += len(block)
        if len(rows):
            form = form._replace(widths=rows.shape[1:])
            yield rows


def tokens(line: str) -> list[str]:
    return line.translate(_TO_SPACES).replace('"', " ").split()


def _plain(lines: list[str], form: Form, header: _Header | None) -> np.ndarray | None:
    """The toolkits' own files, ten times as fast."""
    text = "\n".join(lines)
    two_separators = form.widths == (1,) or any(mark in text for mark in ";|\t ")
    if not text.strip(",;| \t\n") or (two_separators and "," in text.replace(", ", "")):
        return None
    with contextlib.suppress(ValueError):
        rows = np.loadtxt(text.translate(_TO_SPACES).splitlines(), ndmin=2, comments=None)
        if header:
            return rows[:, header.picks] if rows.shape[1] == header.width else None
        if not form.widths or rows.shape[1] in form.widths:
            return rows
    return None


def _irregular(
    block: list[str], first_number: int, source: str, form: Form, header: _Header | None
) -> np.ndarray:
    lines = {n: line for n, line in enumerate(block, first_number) if _is_row(line)}
    wanted = [_picked(line, header) if header else line for line in lines.values()]
    form = form._replace(widths=(len(header.picks),)) if header else form
    cells = _with_decimal_commas(wanted, source, form) or [tokens(line) for line in wanted]
    first = next((len(row) for row in cells if len(row) > 1 or not form.codes), 4)
    width = first if not form.widths or first in form.widths else form.widths[0]
    rows = np.full((len(cells), width), np.nan)

    def faults(cells: Iterable[list[str]]) -> list[int]:
        widths = (width, 1) if form.codes else (width,)
        return [
            number
            for number, values in zip(lines, cells, strict=True)
            if len(values) not in widths or not all(map(_NUMBER.fullmatch, values))
        ]

    if faulty := faults(cells):
        # One bad row keeps the others' decimal commas from being read: blame that one.
        as_decimals = faults(tokens(line.replace(",", ".")) for line in wanted)
        number = min(faulty, as_decimals or faulty, key=len)[0]
        named = ", ".join(names[0] for names in form.headings)
        raise InputError(
            f"{source}, line {number}: {lines[number].strip()[:80]!r} is not {width} number(s)"
            f"{named and f' ({named})'}; write plain numbers with a decimal point, "
            "and nan where there is none"
        )
    for row, values in zip(rows, cells, strict=True):
        if len(values) == width:
            row[:] = values
    return rows


def _is_row(line: str) -> bool:
    """Taking a row that starts with #N/A for a comment would shift every later one by a frame."""
    words = tokens(line)
    return bool(words) and (not words[0].startswith(("#", "```")) or _is_value(words[0]))


def _is_value(word: str) -> bool:
    return bool(_NUMBER.fullmatch(word) or _NO_VALUE.fullmatch(word))


def _is_data(line: str, header: _Header | None) -> bool:
    """Mostly numbers, so that a damaged first row is reported and not taken for a title."""
    words = tokens(line)
    values = sum(map(_is_value, words))
    under_header = header and values and len(_cells(line, header.delimiter)) >= header.width
    return _is_row(line) and (2 * values > len(words) or bool(under_header))


def _header(line: str, source: str, form: Form) -> _Header | None:
    """If the line names every wanted column. NumPy writes its header as a comment."""
    delimiter = next((mark for mark in ";\t|," if mark in line), " ")
    names = _cells(_UNIT.sub("", line.lower().lstrip("#% ")), delimiter)
    while names and not names[-1]:
        names.pop()
    picks = [next((names.index(n) for n in known if n in names), -1) for known in form.headings]
    if picks and -1 not in picks:
        return _Header(delimiter, len(names), picks)
    if picks and len(names) < 8 and _CORNER_HEADINGS.intersection(names):
        raise InputError(f"{source} holds corners ({', '.join(names)}); convert them to x,y,w,h")
    return None


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter != " " and delimiter in line:
        with contextlib.suppress(csv.Error):
            fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            return [field.strip() for field in fields]
    return tokens(line)


def _picked(line: str, header: _Header) -> str:
    """The wanted cells, as the others may hold anything; none if the row has another width."""
    cells = _cells(line, header.delimiter)
    if len(cells) < header.width or any(cells[header.width :]):
        return ""
    wanted = [cells[place] for place in header.picks]
    return ";".join(wanted) if all(wanted) else ""


def _with_decimal_commas(lines: list[str], source: str, form: Form) -> list[list[str]] | None:
    """The cells with points for commas, if that is what gives every row a right width."""
    cells, quoted = [], any(',"' in line or '",' in line for line in lines)
    for line in lines:
        cells.append(re.sub(r'[;|"]', " ", " ".join(_cells(line, ",")) if quoted else line).split())
        if len(cells[-1]) not in form.widths and not (form.codes and len(cells[-1]) == 1):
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
