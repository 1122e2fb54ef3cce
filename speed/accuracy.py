"""Accuracy on real clips, from several starts, with intervals over recordings.

One lost target decides a clip, so judge a change by its paired difference from an earlier label.
Each folder holds clips in the layout of the `clips` benchmark. In a clip with a `sparse.txt`, a row
without a box is unlabelled, not absent. A label's tracks are reused: give each change a new one.
"""

import argparse
import ast
import concurrent.futures
import importlib
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from scipy.stats import bootstrap
from tabulate import tabulate
from tqdm import tqdm

import protrack_jax
from protrack_jax.benchmarks.clips import CLIPS
from protrack_jax.benchmarks.sequence import Result, Sequence
from protrack_jax.core import ABSENT_BELOW, boxes
from protrack_jax.trackers.loading import LoadedTracker

JITTER = 0.05  # of the first box's size, on odd starts
DELAY = 10  # frames by which each pair of starts begins later
WRONG_BELOW = 0.1  # overlap
TROUBLE_FROM, CUT_FRAMES, FROZEN_FRAMES = 15, 30, 90
TROUBLES = {
    "cut": "another clip's frames follow; every frame reported present there is fooled",
    "noise": "the second sensor gives noise",
    "constant": "it gives one value",
    "frozen": "it repeats one picture for 3 s",
    "missing": "it is left out",
}


class Trial(NamedTuple):
    folder: Path
    clip: Sequence
    start: int  # 0 is the clip's own first box
    other: Sequence  # to cut to

    @property
    def name(self) -> str:
        return f"{self.clip.name}~{self.start}"

    @property
    def first_frame(self) -> int:
        shown = np.flatnonzero(self.clip.visible)
        return shown[min(int(np.searchsorted(shown, self.start // 2 * DELAY)), len(shown) // 2)]


def pictures(trial: Trial, name: str, trouble: str | None, count: int) -> Iterator[np.ndarray]:
    own, other, rng = trial.clip.open_frames(), trial.other.open_frames(), np.random.default_rng(0)
    for step in range(count):
        stuck = trouble == "frozen" and 0 <= step - TROUBLE_FROM < FROZEN_FRAMES and name != "color"
        image = own.images(trial.first_frame + (TROUBLE_FROM if stuck else step))[name]
        if trouble == "cut" and step >= TROUBLE_FROM:
            image = cv2.resize(other.images(step)[name], image.shape[1::-1])
        elif trouble in ("noise", "constant") and name != "color":
            low, high = (500, 5000) if name == "depth" else (0, 256)
            low, high = (low, high) if trouble == "noise" else (high // 2, high // 2 + 1)
            image = rng.integers(low, high, image.shape[:2]).astype(image.dtype)
        yield image


def follow(trial: Trial, tracker: LoadedTracker, args: argparse.Namespace) -> np.ndarray:
    """Each frame's box and score."""
    box = trial.clip.boxes[trial.first_frame]
    if trial.start % 2:
        rng = np.random.default_rng([zlib.crc32(trial.clip.name.encode()), trial.start])
        box = box + rng.uniform(-JITTER, JITTER, 4) * np.tile(box[2:], 2)
    limit = TROUBLE_FROM + CUT_FRAMES if args.trouble == "cut" else args.frames
    count = len(trial.clip.boxes[trial.first_frame :][:limit])
    names = trial.clip.open_frames().modalities[: 1 if args.trouble in ("cut", "missing") else None]
    given: dict[str, Any] = {name: pictures(trial, name, args.trouble, count) for name in names}
    given |= {"prompt": args.prompt} if args.prompt else {}
    return np.column_stack(protrack_jax.track(box=box, tracker=tracker, **given))


def measure(trial: Trial, rows: np.ndarray, trouble: str | None) -> tuple[float, float]:
    """Success, and the share of frames reported present on something else."""
    truth = trial.clip.boxes[trial.first_frame :][: len(rows)]
    if trouble == "cut":
        return np.nan, (rows[TROUBLE_FROM:, 4] >= ABSENT_BELOW).mean()
    if (trial.folder / trial.clip.name / "sparse.txt").exists():
        labelled = np.flatnonzero(~np.isnan(truth[:, 0]))[1:]
        truth, rows = truth[labelled], rows[labelled]
    scored = Sequence(trial.name, truth, trial.clip.open_frames)
    curves = CLIPS.protocol.curves([scored], [Result(rows[:, :4])])
    wrong = np.nan_to_num(boxes.iou(*map(jnp.asarray, (rows[:, :4], truth)))) < WRONG_BELOW
    return CLIPS.protocol.summarize(curves)["success"], (
        wrong & (rows[:, 4] >= ABSENT_BELOW)
    ).mean()


def with_interval(values: np.ndarray, recordings: np.ndarray, sign: str = "") -> str:
    """The mean, and its 95% interval when whole recordings are drawn again."""
    members = np.unique(recordings)[:, None] == recordings
    if len(members) < 2 or not np.ptp(values) > 0:
        return f"{values.mean():{sign}.3f}"
    low, high = bootstrap(
        (members @ values, members.sum(axis=1)),
        lambda totals, counts, axis: totals.sum(axis) / counts.sum(axis),
        paired=True,
        method="percentile",
        rng=0,
    ).confidence_interval
    return f"{values.mean():{sign}.3f} [{low:{sign}.3f}, {high:{sign}.3f}]"


def report(trials: list[Trial], args: argparse.Namespace) -> None:
    def scores(label: str) -> np.ndarray:
        """[clips, measures], as means over the starts."""
        each = [
            measure(t, np.load(args.out / label / f"{t.name}.npy"), args.trouble) for t in trials
        ]
        return np.reshape(each, (-1, len(args.starts), 2)).mean(axis=1)

    clips = [trial.clip for trial in trials[:: len(args.starts)]]
    columns = {"success": (now := scores(args.label))[:, 0], "fooled": now[:, 1]}
    if args.against:
        columns |= dict(zip(("Δ success", "Δ fooled"), (now - scores(args.against)).T, strict=True))
    sensors = np.array(["+".join(clip.open_frames().modalities[1:]) for clip in clips])
    names = [clip.name for clip in clips]
    recordings = np.array([next(filter(n.startswith, args.together), n) for n in names])
    groups = {"colour": sensors == "", "multi-modal": sensors != ""}
    groups |= {kind: sensors == kind for kind in np.unique(sensors) if kind}
    rows = list(zip(names, *(values.round(3) for values in columns.values()), strict=True))
    for group, held in groups.items():
        if held.any():
            cells = (
                with_interval(v[held], recordings[held], "+" * ("Δ" in k))
                for k, v in columns.items()
            )
            rows.append((f"{group} ({held.sum()})", *cells))
    print(tabulate(rows, ["", *columns], "github"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folders", type=Path, nargs="+")
    add("--label", required=True)
    add("--against", metavar="LABEL", help="also give the differences from these tracks")
    add("--only", nargs="+", default=[""], metavar="PREFIX", help="of the clips' names")
    add("--together", nargs="+", default=[], metavar="PREFIX", help="clips of one recording")
    add("--starts", nargs="+", type=int, default=[0, 1, 2], help="other boxes, and later frames")
    add("--frames", type=int, help="of each clip, at most")
    add("--tracker", default="sam2")
    add("--set", nargs="+", default=[], metavar="KEY=VALUE")
    add("--prompt")
    add("--trouble", choices=TROUBLES, help="; ".join(map(": ".join, TROUBLES.items())))
    add("--patch", nargs="+", default=[], metavar="MODULE.CONSTANT=VALUE", help="for an ablation")
    add("--out", type=Path, default=Path("out/accuracy"))
    args = parser.parse_args()

    for patch in args.patch:
        jax.config.update("jax_enable_compilation_cache", False)  # its keys do not see a patch
        path, value = patch.split("=")
        module, constant = f"protrack_jax.{path}".rsplit(".", 1)
        getattr(importlib.import_module(module), constant)  # a misspelt one must not pass
        setattr(importlib.import_module(module), constant, ast.literal_eval(value))
    found = [(f, read()) for f in args.folders for read in CLIPS.open(f).sequences.values()]
    found = [
        (f, clip) for f, clip in found if clip.scored and clip.name.startswith(tuple(args.only))
    ]
    trials = [
        Trial(folder, clip, start, found[(place + len(found) // 2) % len(found)][1])
        for place, (folder, clip) in enumerate(found)
        for start in args.starts
    ]
    (out := args.out / args.label).mkdir(parents=True, exist_ok=True)
    if due := [trial for trial in trials if not (out / f"{trial.name}.npy").exists()]:
        tracker = protrack_jax.load_tracker(args.tracker, **dict(s.split("=") for s in args.set))
        due.sort(key=lambda trial: -len(trial.clip.boxes))
        with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
            done = pool.map(lambda t: np.save(out / f"{t.name}.npy", follow(t, tracker, args)), due)
            list(tqdm(done, args.label, len(due), disable=None))
    report(trials, args)


if __name__ == "__main__":
    main()
