"""The adaptive prompt beside fixed ones and its own ablations, in mean success.

Each folder is a group of clips in the layout of the `clips` benchmark; see prompt_clips.py.
Frames are prompted whole, so one compiled tracker serves all. `protrack track` rounds slightly
otherwise, which can decide a lost target.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
from matplotlib.figure import Figure
from scipy.stats import bootstrap
from tabulate import tabulate
from tqdm import tqdm

import protrack_jax
from protrack_jax.benchmarks.clips import CLIPS
from protrack_jax.benchmarks.sequence import Result, Sequence
from protrack_jax.core.frame import Frame, make_frame
from protrack_jax.engine.canvas import pad_frame
from protrack_jax.prompts.adaptive import paint
from protrack_jax.prompts.paper import make_blend

PAPER = "λ=0.05"
VARIANTS: dict[str, float | paint.Settings] = {
    **{f"λ={lam:g}": lam for lam in (0, 0.05, 0.1, 0.2, 0.5)},
    "adaptive": paint.Settings(),
    "no lift": paint.Settings(max_gain=1),
    "no dye": paint.Settings(clear_lam=0, blind_lam=0),
    "λ ignores colour": paint.Settings(blind_lam=paint.Settings().clear_lam),
}
_start, _choose, _learn = jax.jit(paint.start), jax.jit(paint.choose), jax.jit(paint.learn)
_blend = jax.jit(Frame.prompted)


def read(clip: Sequence, lam: float) -> Iterator[Frame]:
    frames = clip.open_frames()
    prompt = make_blend(frames.modalities, lam)
    return (pad_frame(make_frame(frames.images(i), prompt)) for i in range(len(frames)))


def follow(
    live: protrack_jax.LiveTracker, clip: Sequence, variant: float | paint.Settings
) -> dict[str, object]:
    """The clip's success, and each frame's λ and gain."""
    adapts = isinstance(variant, paint.Settings)
    boxes, scores, lams, gains = [clip.boxes[0]], [1.0], [], []
    for index, frame in enumerate(
        read(clip, 0 if isinstance(variant, paint.Settings) else variant)
    ):
        if adapts:
            if not index:
                memory = _start(variant, frame, np.float32(boxes[0]))
            frame = frame.seen_as(_choose(memory, frame))
            lams.append(float(sum(frame.prompt.weights.values())))
            gains.append(float(frame.prompt.exposure.gain))
        width, height = frame.size.tolist()
        picture = np.asarray(_blend(frame))[: width * height].reshape(height, width, 3)
        if not index:
            live.start(picture, boxes[0])
            continue
        box, score = live.update(picture)
        boxes.append(box)
        scores.append(score)
        if adapts:
            memory = _learn(memory, frame, np.float32(box), np.float32(score))
    curves = CLIPS.protocol.curves([clip], [Result(np.array(boxes), np.array(scores))])
    return {"success": CLIPS.protocol.summarize(curves)["success"], "lam": lams, "gain": gains}


def with_interval(differences: np.ndarray) -> str:
    if not differences.any():
        return ""
    low, high = bootstrap([differences], np.mean, method="percentile", rng=0).confidence_interval
    return f"{differences.mean():+.3f} [{low:+.3f}, {high:+.3f}]"


def plot(runs: dict[str, dict], path: Path) -> None:
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    upper, lower = figure.subplots(2, sharex=True)
    for name, run in runs.items():
        upper.plot(run["lam"], label=name)
        lower.plot(run["gain"])
    upper.set(ylabel="λ", ylim=(0, 1))
    lower.set(ylabel="gain of the lift", xlabel="frame")
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", type=Path, nargs="+")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--plot", nargs="+", default=[], metavar="GROUP/CLIP", help="λ over time")
    parser.add_argument("--out", type=Path, default=Path("out/prompt"), help="runs here are reused")
    args = parser.parse_args()

    clips = {
        f"{group.name}/{name}": clip
        for group in args.groups
        for name, reader in CLIPS.open(group).sequences.items()
        if (clip := reader()).scored and len(clip.open_frames().modalities) > 1
    }
    live, runs = protrack_jax.LiveTracker(), {}
    args.out.mkdir(parents=True, exist_ok=True)
    for label in args.variants:
        path = args.out / f"{label}.json"
        done = runs[label] = json.loads(path.read_text()) if path.exists() else {}
        for name in tqdm([name for name in clips if name not in done], label, disable=None):
            done[name] = follow(live, clips[name], VARIANTS[label])
            path.write_text(json.dumps(done))

    groups = np.array([name.partition("/")[0] for name in clips])
    success = {label: np.array([run[n]["success"] for n in clips]) for label, run in runs.items()}
    names, reference = list(dict.fromkeys(groups)), PAPER if PAPER in runs else args.variants[0]
    rows = [
        [
            label,
            *(values[groups == name].mean() for name in names),
            values.mean(),
            with_interval(values - success[reference]),
        ]
        for label, values in success.items()
    ]
    header = [f"{name} ({sum(groups == name)})" for name in names]
    print(tabulate(rows, ["", *header, "all", f"minus {reference}"], "github", floatfmt=".3f"))
    if args.plot:
        plot({name: runs["adaptive"][name] for name in args.plot}, args.out / "lambda.png")


if __name__ == "__main__":
    main()
