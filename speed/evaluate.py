"""Time `protrack evaluate` against `protrack track`, and measure its memory, on generated clips.

python speed/evaluate.py [--tracker NAME] [--frames N] [--repeats N] [--memory]
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from protrack_jax.synthetic import make_scene

_DISTINCT_FRAMES = 60


def write_clips(root: Path, count: int, frames: int) -> Path:
    """640×480 colour + thermal JPEG clips that play one scene back and forth."""
    scene = make_scene(2, "thermal", _DISTINCT_FRAMES, size=(480, 640))
    stills = root / ".stills"
    stills.mkdir(parents=True)
    for index in range(len(scene)):
        for name, image in scene.images(index).items():
            cv2.imwrite(str(stills / f"{name}{index}.jpg"), np.atleast_3d(image)[..., ::-1])
    last = len(scene) - 1
    order = last - abs(np.arange(frames) % (2 * last) - last)
    for clip in (root / f"clip{number}" for number in range(count)):
        for name in ("color", "thermal"):
            (clip / name).mkdir(parents=True)
            for number, still in enumerate(order):
                (clip / name / f"{number:08}.jpg").hardlink_to(stills / f"{name}{still}.jpg")
        np.savetxt(clip / "groundtruth.txt", scene.boxes[order], "%.2f", ",")
    return root


def launch(module: str, *words: object) -> tuple[str, float]:
    """What a command prints, and its peak memory in MB."""
    command = [sys.executable, "-m", module, *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        assert process.stdout
        printed = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(printed)
    return printed, usage.ru_maxrss / 1024


def evaluate(tracker: str, source: tuple[str, Path], out: Path) -> tuple[float, float]:
    words = ["evaluate", "--benchmark", "clips", *source, "--tracker", tracker, "--out", out]
    printed, memory = launch("protrack_jax", *words)
    return float(re.findall(r"Tracked at ([\d.]+)", printed)[0]), memory


def build(clips: Path) -> tuple[str, Path]:
    launch(
        "data_builders", "clips", "--manual_dir", clips, "--data_dir", clips.with_suffix(".tfds")
    )
    return "--data_dir", clips.with_suffix(".tfds")


def measure_speed(args: argparse.Namespace, root: Path) -> None:
    clip = write_clips(root / "clips", 1, args.frames) / "clip0"
    sources = {
        "evaluate, folder": ("--manual_dir", clip.parent),
        "evaluate, TFDS": build(clip.parent),
    }
    box = (clip / "groundtruth.txt").read_text().split()[0]
    track = ["track", "--color", clip / "color", "--thermal", clip / "thermal", "--box", box]
    rates: dict[str, list[float]] = {name: [] for name in ("track", *sources)}
    for repeat in range(args.repeats):
        launch("protrack_jax", *track, "--tracker", args.tracker, "--out", root / "track")
        rates["track"].append(json.loads((root / "track/run.json").read_text())["fps"])
        for name, source in sources.items():
            rates[name].append(evaluate(args.tracker, source, root / f"{name}{repeat}")[0])
    for name, values in rates.items():
        ratio = statistics.median(values) / statistics.median(rates["track"])
        spread = f"{min(values):.1f} to {max(values):.1f}"
        print(f"{name:17} {statistics.median(values):7.1f} frames/s ({spread}), {ratio:.2f}× track")


def measure_memory(args: argparse.Namespace, root: Path) -> None:
    """The first run fills the compilation cache, and is not counted."""
    for run, (count, frames) in enumerate([(1, 20), (1, 1286), (1, 12_862), (20, 30), (200, 30)]):
        source = build(write_clips(root / f"clips{run}", count, frames))
        memory = evaluate(args.tracker, source, root / f"out{run}")[1]
        if run:
            print(f"{count:3} sequences of {frames:6,} frames: {memory:.0f} MB at the peak")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tracker", default="kcf")
    parser.add_argument("--frames", type=int, default=1500)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--memory", action="store_true", help="measure memory instead of speed")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        (measure_memory if args.memory else measure_speed)(args, Path(root))


if __name__ == "__main__":
    main()
