"""Figures 8 and 9: the search region and score map where the prompt made most difference."""

import collections
import functools
import itertools
from typing import Any, NamedTuple

import jax
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from protrack_jax.benchmarks.one_pass import overlap
from protrack_jax.benchmarks.result_folders import load_results
from protrack_jax.benchmarks.scoring import read_sequences
from protrack_jax.benchmarks.sequence import Sequence
from protrack_jax.core import Estimate, Frame, Mask, Params, State, Tracker, crop
from protrack_jax.engine.feeding import Task
from protrack_jax.engine.run import track_one
from protrack_jax.evaluation import plots
from protrack_jax.evaluation.runs import Run
from protrack_jax.paper.comparison import ABLATION_BENCHMARKS
from protrack_jax.paper.context import Column, TableContext, Variant
from protrack_jax.paper.table_files import Cell, Table
from protrack_jax.prompts.paper import make_blend

_VARIANTS = {"without prompt": Variant(lam=0), "with prompt": Variant()}
_SIDE = 256


class _Case(NamedTuple):
    column: Column
    sequence: Sequence
    frame: int
    gain: float  # of the prompt, in the sequence's mean overlap


def score_map_figure(context: TableContext, name: str, title: str, sign: int) -> None:
    """One row a modality: the sequence that the prompt helped most, or with sign -1 hurt most."""
    columns = context.columns(*ABLATION_BENCHMARKS)
    context.measure(columns, list(_VARIANTS.values()))
    cases = [_extreme_case(context, column, sign) for column in columns]
    figure = Figure(figsize=(12.5, 2.9 * len(cases) + 0.8), layout="constrained")
    rows: list[list[Cell]] = []
    for panel, case in zip(figure.subfigures(len(cases), squeeze=False)[:, 0], cases, strict=True):
        overlaps = _draw_case(context, panel.subplots(1, 5), case)
        where = f"{case.column.title}: {case.sequence.name}, frame {case.frame}"
        change = f"the prompt changes the sequence's mean overlap by {case.gain:+.3f}"
        panel.suptitle(plots.literal(f"{where}; {change}"), fontsize="medium")
        rows.append([case.column.title, case.sequence.name, case.frame, *overlaps, case.gain])

    heading = f"{title}: {context.tracker.name} on {context.describe(columns)}"
    legend = "Green: annotation. Dashed red: the tracker's box."
    figure.suptitle(plots.literal(f"{heading}\n{legend}"))
    overlap_headings = (f"overlap\n{label}" for label in _VARIANTS)
    header = ["", "sequence", "frame", *overlap_headings, "change in\nmean overlap"]
    notes = ["The frame is the first at which the overlaps differ by half their greatest gap."]
    if contrary := [case.column.title for case in cases if sign * case.gain <= 0]:
        verb = "helped" if sign > 0 else "hurt"
        notes.append(f"On average the prompt {verb} no sequence of {', '.join(contrary)}.")
    context.publish(name, Table(heading, header, rows, notes), **{name: figure})


def _extreme_case(context: TableContext, column: Column, sign: int) -> _Case:
    sequences = [sequence for sequence in read_sequences(column.split) if sequence.scored]
    folders = (context.folder_of(context.run_of(column, v)).results for v in _VARIANTS.values())
    style = column.split.benchmark.protocol.result_format
    plain, prompted = (load_results(folder, sequences, style) for folder in folders)
    cases = []
    for sequence, without, with_it in zip(sequences, plain, prompted, strict=True):
        gains = overlap(with_it.boxes, sequence.boxes) - overlap(without.boxes, sequence.boxes)
        later = np.where(sequence.visible, sign * gains, -np.inf)[1:]
        # Soon after they part, both still search near the target, so their maps compare.
        frame = 1 + int(np.argmax(later >= min(later.max() / 2, later.max())))
        cases.append(_Case(column, sequence, frame, float(gains[sequence.visible].mean())))
    return max(cases, key=lambda case: sign * case.gain)


def _draw_case(context: TableContext, panels: list[Axes], case: _Case) -> list[float]:
    """The auxiliary modality, then each variant's search region and score map."""
    truth = case.sequence.boxes[case.frame] - case.column.split.benchmark.offset
    overlaps = []
    for place, (label, variant) in enumerate(_VARIANTS.items()):
        frame, (box, _, (window, score_map)) = _replay(context.run_of(case.column, variant), case)
        overlaps.append(float(overlap(np.array([box]), truth[None])[0]))
        region, scores = panels[1 + 2 * place : 3 + 2 * place]
        _show(region, f"Search region {label}", _region(frame, window), window, box, truth)
        _show(scores, f"Score map; overlap {overlaps[-1]:.2f}", score_map, window, box, truth)
    maps = [panel.images[0] for panel in panels[2::2]]
    limits = [limit for image in maps for limit in image.get_clim()]
    for image in maps:  # one scale, so that the two compare
        image.set_clim(min(limits), max(limits))
    dyed = _region(frame._replace(prompt=make_blend(frame.levels, 1)), window)
    _show(panels[0], f"Dyed {case.column.auxiliary[0]}", dyed, window, box, truth)
    return overlaps


@functools.cache
def _with_score_maps(tracker: Tracker) -> Tracker:
    """The tracker with its score map in the place of a mask."""

    def locate(params: Params, state: State, frame: Frame) -> Estimate:
        found = tracker.locate(params, state, frame)
        return found._replace(mask=Mask(found.window, found.score_map))

    mapped = Tracker(tracker.init, locate, tracker.update)
    return mapped.with_key(tracker.key and f"score maps of {tracker.key}")


def _replay(run: Run, case: _Case) -> tuple[Frame, Any]:
    """Result files keep no score maps, so the sequence is tracked again up to that frame."""
    tracker, task = run.task(case.sequence.name)
    first, moments = task.open()
    part = Task(task.box, lambda: (first, itertools.islice(moments, case.frame)))
    [last] = collections.deque(track_one(_with_score_maps(tracker), run.tracker.params, part), 1)
    return last.frames[-1], jax.tree.map(lambda leaf: leaf[-1], last.outputs)


def _region(frame: Frame, window: np.ndarray) -> np.ndarray:
    pixels = jax.jit(crop.crop, static_argnums=2)(frame, window, _SIDE)
    return np.asarray(pixels).round().astype(np.uint8)


def _show(
    axes: Axes, title: str, image: np.ndarray, window: np.ndarray, *boxes: np.ndarray
) -> None:
    """`boxes` are the tracker's and the annotation's."""
    left, top, width, height = window.tolist()
    extent = (left, left + width, top + height, top)
    axes.imshow(np.asarray(image, None if image.ndim == 3 else float), "magma", extent=extent)
    for box, color, style in ((boxes[1], "lime", "-"), (boxes[0], "red", "--")):
        x, y, w, h = box.tolist()
        axes.add_patch(Rectangle((x, y), w, h, fill=False, color=color, linestyle=style, lw=1.5))
    axes.set(xlim=extent[:2], ylim=extent[2:], xticks=[], yticks=[])
    axes.set_title(title, fontsize="small")
