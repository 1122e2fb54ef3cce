"""One tracker's scores, on the terminal and as files."""

from protrack_jax.benchmarks.scoring import Scorecard
from protrack_jax.io.out_folder import as_json

FILES = ("scores.json", "report.json", "curves.png", "curves.pdf")


def preamble(report: Scorecard) -> str:
    """What was scored, and by which rule."""
    lines = [report.heading, f"Protocol: {report.split.benchmark.protocol.description}"]
    if report.not_scored:
        lines.append(f"Not scored, with a first box only: {', '.join(report.not_scored)}")
    if report.without_attributes:
        lines.append(f"Without attributes: {', '.join(report.without_attributes)}")
    return "\n".join([*lines, *report.notes])


def as_text(report: Scorecard) -> str:
    import tabulate

    subsets = [("all", (len(report.names), report.scores)), *report.attributes.items()]
    rows = [[name, count, *scores.values()] for name, (count, scores) in subsets]
    table = tabulate.tabulate(
        rows, ["", "sequences", *report.scores], floatfmt=".4f", disable_numparse=[0]
    )
    return f"{preamble(report)}\n\n{table}"


def files(report: Scorecard, label: str, plots: bool = True) -> dict[str, bytes | str]:
    texts = {"report.json": as_json(report.as_json()), "scores.json": as_json(report.scores)}
    if not plots:
        return {**texts}
    from protrack_jax.evaluation.plots import curve_plots, rendered  # brings Matplotlib

    return {**texts, **rendered(curve_plots({label: report}), "curves")}
