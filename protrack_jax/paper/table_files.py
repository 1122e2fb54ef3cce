"""A table, on the terminal and as CSV, Markdown and LaTeX. Text in it stays text in each."""

import csv
import io
import re
from collections.abc import Sequence
from typing import NamedTuple

import tabulate


class Difference(NamedTuple):
    value: float
    low: float | None = None  # None where there is no interval
    high: float | None = None


Cell = str | int | float | Difference | None
_LATEX = tabulate.LATEX_ESCAPE_RULES | {  # type: ignore[attr-defined]
    "λ": r"$\lambda$",
    "×": r"$\times$",
    "−": "$-$",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "[": "{[}",  # LaTeX would take these two for arguments of the line break before them
    "*": "{*}",
}


class Table(NamedTuple):
    title: str
    header: Sequence[str]  # a line break in a heading shows on the terminal only
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()


def as_text(table: Table) -> str:
    rows = [[_shown(cell, before_interval="\n") for cell in row] for row in table.rows]
    body = _tabulate(rows, table.header, "simple")
    return "\n".join([table.title, "", body, "", *table.notes])


def as_markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_<>|&$~!]|\](?=[(\[:])", r"\\\g<0>", _one_line(text))

    rows = [[escape(_shown(cell)) for cell in row] for row in table.rows]
    body = _tabulate(rows, [escape(heading) for heading in table.header], "github")
    return "\n\n".join([f"**{escape(table.title)}**", body, *map(escape, table.notes)]) + "\n"


def as_latex(table: Table) -> str:
    def escape(text: str) -> str:
        return "".join(_LATEX.get(letter, letter) for letter in _one_line(text))

    def line(cells: Sequence[str]) -> str:
        return " & ".join(cells) + r" \\"

    stacked = [r"\shortstack{" + r"\\".join(map(escape, h.split("\n"))) + "}" for h in table.header]
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table*}\centering",
        rf"\caption{{{escape(' '.join([f'{table.title}.', *table.notes]))}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
        r"\toprule",
        line(stacked),
        r"\midrule",
        *(line([escape(_shown(cell)) for cell in row]) for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def as_csv(table: Table) -> str:
    """Numbers stay numbers: a row of differences becomes three, with the interval's ends."""

    def written(cell: Cell) -> str:
        if isinstance(cell, str):  # a spreadsheet would run such text as a formula
            return re.sub(r"^(?=[=+\-@])", "'", _one_line(cell))
        return "" if cell is None else f"{cell:.4f}" if isinstance(cell, float) else str(cell)

    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(written, table.header))
    for label, *cells in table.rows:
        has_interval = any(isinstance(c, Difference) and c.low is not None for c in cells)
        for part, suffix in enumerate(("", " (95% low)", " (95% high)") if has_interval else ("",)):
            values = [c[part] if isinstance(c, Difference) else None if part else c for c in cells]
            writer.writerow(map(written, [f"{label}{suffix}", *values]))
    return buffer.getvalue()


def files(table: Table, stem: str) -> dict[str, str]:
    kinds = {"csv": as_csv, "md": as_markdown, "tex": as_latex}
    return {f"{stem}.{kind}": render(table) for kind, render in kinds.items()}


def _shown(cell: Cell, before_interval: str = " ") -> str:
    if isinstance(cell, Difference):
        if cell.low is None:
            return f"{cell.value:+.3f}"
        return f"{cell.value:+.3f}{before_interval}[{cell.low:+.3f}, {cell.high:+.3f}]"
    if isinstance(cell, int | float):
        return f"{cell:,}" if isinstance(cell, int) else f"{cell:.3f}"
    return cell or ""


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _tabulate(rows: list[list[str]], header: Sequence[str], style: str) -> str:
    return tabulate.tabulate(rows, header, style, disable_numparse=True)
