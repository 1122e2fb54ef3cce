"""Figures 8 and 9: the search region and score map where the prompt made most difference."""

import functools
from typing import NamedTuple

import jax
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from protrack_jax import crop, runner, traces
from protrack_jax.benchmarks.one_pass import overlap
from protrack_jax.benchmarks.result_folders import load_results
from protrack_jax.benchmarks.scoring import read_sequences
from protrack_jax.benchmarks.sequence import Sequence
from protrack_jax.canvas import pad_frame
from protrack_jax.evaluation import plots
from protrack_jax.evaluation.comparison import ABLATION_BENCHMARKS
from protrack_jax.evaluation.runs import Run
from protrack_jax.evaluation.study import Column, Study, Variant
from protrack_jax.evaluation.table_files import Cell, Table
from protrack_jax.frame import Frame
from protrack_jax.prefetch import in_parallel
from protrack_jax.tracker import Estimate, Params, State, Tracker

_VARIANTS = {"without prompt": Variant(lam=0), "with prompt": Variant()}
_SIDE = 256


class _Case(NamedTuple):
    column: Column
    sequence: Sequence
    frame: int
    gain: float  # of the prompt, in the sequence's mean overlap


def score_map_figure(study: Study, name: str, title: str, sign: int) -> None:
    """One row a modality: the sequence that the prompt helped most, or with sign -1 hurt most."""
    columns = study.columns(*ABLATION_BENCHMARKS)
    study.measure(columns, list(_VARIANTS.values()))
    cases = [_extreme_case(study, column, sign) for column in columns]
    figure = Figure(figsize=(12.5, 2.9 * len(cases) + 0.8), layout="constrained")
    rows: list[list[Cell]] = []
    for panel, case in zip(figure.subfigures(len(cases), squeeze=False)[:, 0], cases, strict=True):
        overlaps = _draw_case(study, panel.subplots(1, 5), case)
        where = f"{case.column.title}: {case.sequence.name}, frame {case.frame}"
        change = f"the prompt changes the sequence's mean overlap by {case.gain:+.3f}"
        panel.suptitle(plots.literal(f"{where}; {change}"), fontsize="medium")
        rows.append([case.column.title, case.sequence.name, case.frame, *overlaps, case.gain])

    heading = f"{title}: {study.tracker.name} on {study.describe(columns)}"
    legend = "Green: annotation. Dashed red: the tracker's box."
    figure.suptitle(plots.literal(f"{heading}\n{legend}"))
    plots.save(figure, study.out / name)
    header = [
        "",
        "sequence",
        "frame",
        *(f"overlap\n{v}" for v in _VARIANTS),
        "change in\nmean overlap",
    ]
    notes = [
        "The frame is the first at which the overlaps differ by half their greatest difference."
    ]
    if contrary := [case.column.title for case in cases if sign * case.gain <= 0]:
        verb = "helped" if sign > 0 else "hurt"
        notes.append(f"On average the prompt {verb} no sequence of {', '.join(contrary)}.")
    study.publish(name, Table(heading, header, rows, notes))


def _extreme_case(study: Study, column: Column, sign: int) -> _Case:
    sequences = [sequence for sequence in read_sequences(column.split) if sequence.scored]
    folders = (study.folder_of(study.run_of(column, v)).results for v in _VARIANTS.values())
    style = column.split.benchmark.result_format
    plain, prompted = (load_results(folder, sequences, style) for folder in folders)
    cases = []
    for sequence, without, with_it in zip(sequences, plain, prompted, strict=True):
        gains = overlap(with_it.boxes, sequence.boxes) - overlap(without.boxes, sequence.boxes)
        later = np.where(sequence.visible, sign * gains, -np.inf)[1:]
        # Soon after they part, both still search near the target, so their maps compare.
        frame = 1 + int(np.argmax(later >= min(later.max() / 2, later.max())))
        cases.append(_Case(column, sequence, frame, float(gains[sequence.visible].mean())))
    return max(cases, key=lambda case: sign * case.gain)


def _draw_case(study: Study, panels: list[Axes], case: _Case) -> list[float]:
    """The auxiliary modality, then each variant's search region and score map."""
    truth = case.sequence.boxes[case.frame] - case.column.split.benchmark.offset
    overlaps = []
    for place, (label, variant) in enumerate(_VARIANTS.items()):
        frame, estimate = _replay(study.run_of(case.column, variant), case)
        overlaps.append(float(overlap(np.array([estimate.box]), truth[None])[0]))
        region, scores = panels[1 + 2 * place : 3 + 2 * place]
        _show(region, f"Search region {label}", _region(frame, estimate), estimate, truth)
        _show(scores, f"Score map; overlap {overlaps[-1]:.2f}", estimate.score_map, estimate, truth)
    maps = [panel.images[0] for panel in panels[2::2]]
    limits = [limit for image in maps for limit in image.get_clim()]
    for image in maps:  # one scale, so that the two compare
        image.set_clim(min(limits), max(limits))
    read = study.run_of(case.column, Variant(lam=1)).open_frames(case.sequence.name)
    dyed = _region(pad_frame(read(case.frame)), estimate)
    _show(panels[0], f"Dyed {case.column.auxiliary[0]}", dyed, estimate, truth)
    return overlaps


@traces.jit
def _step(tracker: Tracker, params: Params, state: State, frame: Frame) -> tuple[State, Estimate]:
    state, estimate = tracker.step(params, state, frame)
    return state, estimate._replace(reuse=())


def _replay(run: Run, case: _Case) -> tuple[Frame, Estimate]:
    """Result files keep no score maps, so the sequence is tracked again up to that frame."""
    tracker, params, read = (
        run.tracker.tracker,
        run.tracker.params,
        run.open_frames(case.sequence.name),
    )
    box = case.sequence.boxes[0] - run.split.benchmark.offset
    state = runner.start(tracker, params, pad_frame(read(0)), box.astype(np.float32))
    jobs = (functools.partial(read, index) for index in range(1, case.frame + 1))
    for frame in map(pad_frame, in_parallel(jobs, 4)):
        state, estimate = jax.block_until_ready(_step(tracker, params, state, frame))
    return frame, jax.device_get(estimate)


def _region(frame: Frame, estimate: Estimate) -> np.ndarray:
    pixels = jax.jit(crop.crop, static_argnums=2)(frame, estimate.window, _SIDE)
    return np.asarray(pixels).round().astype(np.uint8)


def _show(
    axes: Axes, title: str, image: np.ndarray | jax.Array, estimate: Estimate, truth: np.ndarray
) -> None:
    left, top, width, height = estimate.window.tolist()
    extent = (left, left + width, top + height, top)
    axes.imshow(np.asarray(image, None if image.ndim == 3 else float), "magma", extent=extent)
    for box, color, style in ((truth, "lime", "-"), (estimate.box, "red", "--")):
        x, y, w, h = box.tolist()
        axes.add_patch(Rectangle((x, y), w, h, fill=False, color=color, linestyle=style, lw=1.5))
    axes.set(xlim=extent[:2], ylim=extent[2:], xticks=[], yticks=[])
    axes.set_title(title, fontsize="small")
