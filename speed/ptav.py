"""Accuracy and speed of the fast trackers beside OpenCV's, clip by clip in one run, and their plot.

The peer runner is called as `PEER {csrt,kcf} CLIP --out DIR`, and writes boxes.csv and run.json
as `protrack track` does. Speeds include decoding, and are harmonic means over the colour clips.
"""

import argparse
import contextlib
import io
import json
import shlex
import subprocess
import time
from pathlib import Path
from statistics import harmonic_mean

import numpy as np
from matplotlib.figure import Figure
from tabulate import tabulate
from tqdm import tqdm

from protrack_jax.api.live import LiveTracker
from protrack_jax.benchmarks.clips import CLIPS
from protrack_jax.benchmarks.description import Split
from protrack_jax.benchmarks.scoring import read_sequences, score
from protrack_jax.cli.main import main as protrack
from protrack_jax.ptav import SPECS

PEERS = {"OpenCV CSRT": "csrt", "OpenCV KCF": "kcf"}
BUILT_IN = ["kcf", "fdsst", "ptav_kcf", "ptav_fdsst", "ptav", "sam2"]
CURVE = [f"ptav interval={interval}" for interval in (2, 8, 14, 30)]
CAMERA_FPS = 30


def track(label: str, clip: Path, box: np.ndarray, out: Path, peer: str) -> None:
    if label in PEERS:
        subprocess.run([*shlex.split(peer), PEERS[label], clip, "--out", out], check=True)
        return
    name, *settings = label.split()
    words = ["track", f"--tracker={name}", *(f"--set={setting}" for setting in settings)]
    words += [f"--color={clip / 'color'}", f"--box={','.join(map(str, box))}", f"--out={out}"]
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()) as log,
    ):
        if protrack([*words, "--overwrite"]):
            raise SystemExit(log.getvalue())


def summary(split: Split, folder: Path) -> tuple[float, float, float]:
    """Success, long-term F and frames a second."""
    scores = score(split, folder).scores
    runs = [json.loads((folder / name / "run.json").read_text()) for name in split.sequences]
    return scores["success"], scores["f_score"], harmonic_mean(run["fps"] for run in runs)


def plot(results: dict[str, tuple[float, float, float]], clips: int, path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    default = SPECS["ptav"].config.interval
    line = sorted(
        (float(label.partition("=")[2] or default), fps, success)
        for label, (success, _, fps) in results.items()
        if label.split()[0] == "ptav"
    )
    axes.plot([p[1] for p in line], [p[2] for p in line], "o-", label="ptav, by interval")
    marks = [(f"{v:g}" + " (default)" * (v == default), fps, s, "C0") for v, fps, s in line]
    for label, (success, _, fps) in results.items():
        if label.split()[0] != "ptav":
            color = "C3" if label in PEERS else "0.3"
            axes.plot(fps, success, "s" if label in PEERS else "o", color=color)
            marks.append((label, fps, success, color))
    for text, fps, success, color in marks:
        axes.annotate(text, (fps, success), (4, 5), textcoords="offset points", color=color)
    axes.set(xscale="log", xlabel="Frames a second, decoding included", ylabel="Success")
    axes.set_title(f"Accuracy against speed on {clips} colour clips")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.12)
    axes.grid(alpha=0.3, which="both")
    axes.legend(loc="lower left")
    figure.savefig(path, dpi=110)


def live_delays(split: Split) -> np.ndarray:
    """Milliseconds in each `update` of `ptav`, fed at a camera's pace."""
    live, delays = LiveTracker("ptav"), []
    for sequence in tqdm(read_sequences(split), "live"):
        frames = sequence.open_frames()
        live.start(frames.images(0), sequence.boxes[0])
        started = time.perf_counter()
        for index in range(1, len(frames)):
            images = frames.images(index)
            time.sleep(max(0, started + index / CAMERA_FPS - time.perf_counter()))
            asked = time.perf_counter()
            live.update(images)
            delays.append(time.perf_counter() - asked)
        live.finish()
    return 1000 * np.array(delays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="a folder of <clip>/color and groundtruth.txt")
    parser.add_argument("--peer", help="the command that runs OpenCV's trackers")
    parser.add_argument("--out", type=Path, default=Path("out/ptav"))
    parser.add_argument("--only", nargs="+", metavar="CLIP")
    parser.add_argument(
        "--trackers", nargs="*", default=BUILT_IN + CURVE, metavar="'NAME [KEY=VALUE]'"
    )
    parser.add_argument("--live", action="store_true", help="time the live object instead")
    args = parser.parse_args()

    split = CLIPS.open(args.clips)
    usable = (s for s in read_sequences(split) if s.scored)
    color_only = [s.name for s in usable if len(s.open_frames().modalities) == 1]
    split = split.only(args.only or color_only)
    if args.live:
        median, high, worst = np.percentile(live_delays(split), [50, 99, 100])
        print(f"update: median {median:.1f} ms, 99th percentile {high:.1f}, longest {worst:.1f}")
        return
    labels = [*(PEERS if args.peer else ()), *args.trackers]
    for sequence in tqdm(read_sequences(split), "clips"):
        for label in labels:
            out = args.out / label / sequence.name
            track(label, args.clips / sequence.name, sequence.boxes[0], out, args.peer)
    results = {label: summary(split, args.out / label) for label in labels}
    peers = [peer for peer in PEERS if peer in results]
    rows = [[k, *row, *(row[2] / results[p][2] for p in peers)] for k, row in results.items()]
    header = ["", "success", "F", "fps", *(f"× {peer}" for peer in peers)]
    print(tabulate(rows, header, "github", floatfmt=("", ".3f", ".3f", ".0f", ".2f", ".2f")))
    plot(results, len(split.sequences), args.out / "curve.png")


if __name__ == "__main__":
    main()
