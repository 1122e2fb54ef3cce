"""One tracker's scores, on the terminal and as files."""

import json
from pathlib import Path
from typing import Any

from protrack_jax.benchmarks.scoring import Report
from protrack_jax.io.atomic import write_atomically

FILES = ("scores.json", "report.json", "curves.png", "curves.pdf")


def preamble(report: Report) -> str:
    """What was scored, and by which rule."""
    lines = [report.heading, f"Protocol: {report.split.benchmark.protocol.description}"]
    if report.not_scored:
        lines.append(f"Not scored, with a first box only: {', '.join(report.not_scored)}")
    if report.without_attributes:
        lines.append(f"Without attributes: {', '.join(report.without_attributes)}")
    return "\n".join(lines)


def as_text(report: Report) -> str:
    import tabulate

    subsets = [("all", (len(report.names), report.scores)), *report.attributes.items()]
    rows = [[name, count, *scores.values()] for name, (count, scores) in subsets]
    table = tabulate.tabulate(
        rows, ["", "sequences", *report.scores], floatfmt=".4f", disable_numparse=[0]
    )
    return f"{preamble(report)}\n\n{table}"


def write(report: Report, label: str, folder: Path, plots: bool = True) -> None:
    write_json(folder / "report.json", report.as_json())
    write_json(folder / "scores.json", report.scores)
    if plots:
        from protrack_jax.evaluation.plots import curve_plots, save  # brings Matplotlib

        save(curve_plots({label: report}), folder / "curves")


def write_json(path: Path, content: Any) -> None:
    write_atomically(path, json.dumps(content, indent=2) + "\n")
