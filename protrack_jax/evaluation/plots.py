"""Precision and success plots, and long-term precision against recall."""

import io
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from protrack_jax.benchmarks import long_term, one_pass, protocols
from protrack_jax.benchmarks.scoring import Scorecard

_PANELS = {
    "precision": ("Precision, at 20 px", "Location error threshold (px)", "Precision"),
    "success": ("Success, area under the curve", "Overlap threshold", "Success rate"),
}
_LINE_STYLES = ("-", "--", "-.", ":")  # tell the curves apart in print, and where they coincide


def literal(text: str) -> str:
    """A user's text, so that Matplotlib does not read it as mathematics."""
    return text.replace("$", r"\$")


def curve_plots(reports: Mapping[str, Scorecard], heading: str | None = None) -> Figure:
    """One curve a tracker, ranked in each legend by that panel's score."""
    first = next(iter(reports.values()))
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    figure.suptitle(literal(heading or first.heading), wrap=True)
    left, right = figure.subplots(1, 2)
    means = {label: protocols.mean_curves(report.curves) for label, report in reports.items()}

    def draw(axes: Axes, metric: str, curves: list[tuple[np.ndarray, np.ndarray]]) -> None:
        scores = [report.scores[metric] for report in reports.values()]
        for index in np.argsort(np.negative(scores), kind="stable"):
            label = literal(f"[{scores[index]:.3f}] {list(reports)[index]}")
            style = _LINE_STYLES[index % len(_LINE_STYLES)]
            axes.plot(*curves[index], style, color=f"C{index}", label=label, linewidth=2)
        axes.set(xlim=(0, max(1, curves[0][0][-1])), ylim=(0, 1.02))
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")

    if "success" in first.curves:
        for axes, (metric, (title, across, up)) in zip((left, right), _PANELS.items(), strict=True):
            draw(axes, metric, [(one_pass.THRESHOLDS[metric], m[metric]) for m in means.values()])
            axes.set(title=title, xlabel=across, ylabel=up)
        return figure

    pairs = [(m["long_term_recall"], m["long_term_precision"]) for m in means.values()]
    draw(left, "f_score", pairs)
    left.set(title="Long-term precision and recall", xlabel="Recall", ylabel="Precision")
    draw(right, "f_score", [(np.linspace(0, 1, len(r)), long_term.f_score(p, r)) for r, p in pairs])
    right.set(title="F-score", xlabel="Share of frames above the threshold", ylabel="F-score")
    return figure


def rendered(figure: Figure, stem: str) -> dict[str, bytes]:
    """As PNG and PDF, by file name. Without a date, the same figure gives the same bytes."""
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=130)
    figure.savefig(pdf, format="pdf", dpi=130, metadata={"CreationDate": None})
    return {f"{stem}.png": png.getvalue(), f"{stem}.pdf": pdf.getvalue()}
