"""Time every way into the product on generated clips, each in a fresh process. Prints Markdown.

python speed/interfaces.py trackers --trackers kcf "sam2 --set precision=float32" --inputs 480p 4K
python speed/interfaces.py trackers --trackers all --weights DIR --inputs 30-frames
python speed/interfaces.py commands      # --help and score
python speed/interfaces.py builds        # a dataset's build against cp
python speed/interfaces.py memory        # at ten times the length
python speed/interfaces.py accelerator   # agreement with the CPU, one sequence, and batches
"""

import argparse
import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from inputs import INPUTS, NEED_WEIGHTS, VGA, Input, write_clips
from tabulate import tabulate

from protrack_jax.io.box_files import read_boxes
from protrack_jax.trackers.names import TRACKER_MODULES

PROTRACK = (sys.executable, "-m", "protrack_jax")
INTERFACES = ("decoding", "track", "api", "live", "evaluate")
_warmed: set[object] = set()
Rows = Iterator[list[str]]  # the header first


class Timing(NamedTuple):
    seconds: float  # from launch to exit
    megabytes: float  # at the peak
    printed: str

    @property
    def fps(self) -> float:
        """As the interface itself reports it: without start-up."""
        return float(re.findall(r"(?:Tracked|frames) at ([\d.]+)", self.printed)[-1])

    def __str__(self) -> str:
        return f"{self.fps:,.{0 if self.fps >= 20 else 1}f} ({self.seconds:.1f} s)"


def launch(*words: object, **environment: str) -> Timing:
    began = time.perf_counter()
    with subprocess.Popen(
        list(map(str, words)),
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        assert process.stdout
        printed = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(printed)
    return Timing(time.perf_counter() - began, usage.ru_maxrss / 1024, printed)


def command(interface: str, tracker: str, clips: Path, out: Path) -> list[object]:
    flags, clip = ["--tracker", *shlex.split(tracker)], clips / "clip0"
    if interface == "track":
        sources = ["--color", clip / "color", "--thermal", clip / "thermal"]
        return [
            *PROTRACK,
            interface,
            *sources,
            "--box",
            clip / "groundtruth.txt",
            *flags,
            "--out",
            out,
        ]
    if interface == "evaluate":
        return [
            *PROTRACK,
            interface,
            "--benchmark=clips",
            "--manual_dir",
            clips,
            *flags,
            "--out",
            out,
        ]
    if interface == "build":
        folders = ["--manual_dir", clips, "--data_dir", out]
        return [sys.executable, "-m", "data_builders", "clips", *folders]
    return [sys.executable, Path(__file__).with_name("in_process.py"), interface, clip, *flags]


def through(interface: str, tracker: str, clips: Path, *more: object) -> Timing:
    with tempfile.TemporaryDirectory(dir=clips.parent) as out:
        return launch(*command(interface, tracker, clips, Path(out)), *more)


def warm_up(args: argparse.Namespace, interfaces: list[str], tracker: str, shape: Input) -> None:
    """Fill the caches of weights and compiled programs."""
    short = write_clips(args.root, shape._replace(frames=2, clips=len(shape.sizes)))
    canvases = tuple(max(size, VGA) for size in shape.sizes)
    for interface in () if args.warm else interfaces:
        if (key := (interface, tracker, canvases)) not in _warmed:
            through(interface, tracker, short)
        _warmed.add(key)


def trackers(args: argparse.Namespace) -> Rows:
    yield ["Tracker", "Input", *args.interfaces]
    for tracker in args.trackers:
        for name in args.inputs:
            shape = INPUTS[name]._replace(frames=min(INPUTS[name].frames, args.frames))
            interfaces = [i for i in args.interfaces if shape.clips == 1 or i == "evaluate"]
            warm_up(args, interfaces, tracker, shape)
            clips = write_clips(args.root, shape)
            cells = {interface: str(through(interface, tracker, clips)) for interface in interfaces}
            yield [
                tracker.partition(" --checkpoint")[0],
                name,
                *(cells.get(interface, "") for interface in args.interfaces),
            ]


def commands(args: argparse.Namespace) -> Rows:
    def median(*words: object) -> str:
        return f"{statistics.median(launch(*words).seconds for _ in range(5)):.2f} s"

    yield ["Command", "Launch to exit"]
    for words in (["--help"], ["track", "--help"], ["evaluate", "--help"]):
        yield [f"`protrack {' '.join(words)}`", median(*PROTRACK, *words)]
    clips = write_clips(args.root, Input((VGA,), 1000, clips=30))
    with tempfile.TemporaryDirectory(dir=args.root) as results:
        for clip in clips.glob("clip*"):
            Path(results, f"{clip.name}.txt").hardlink_to(clip / "groundtruth.txt")
        paths = ["--annotations", clips, "--results", results]
        yield [
            "`protrack score`, 30,000 frames",
            median(*PROTRACK, "score", "--benchmark=clips", *paths),
        ]


def builds(args: argparse.Namespace) -> Rows:
    """And then the first tracker's `evaluate` on the dataset."""

    def on_disk(words: Sequence[object], target: Path) -> float:
        shutil.rmtree(target, ignore_errors=True)
        return launch(*words).seconds + launch("sync").seconds

    yield ["Input", "MB", "`cp -r`", "Build", "× the speed of `cp`", "`evaluate` on it"]
    for name in args.inputs:
        clips = write_clips(args.root, INPUTS[name])
        megabytes = sum(path.stat().st_size for path in clips.glob("clip*/*/*")) / 1e6
        with tempfile.TemporaryDirectory(dir=args.root) as out:
            data = Path(out, "data")
            writers = ["cp", "-r", clips, data], command("build", "", clips, data)
            # The best turn, as pages that a virtual machine has not touched cost thrice the rest.
            turns = [[on_disk(words, data) for words in writers] for _ in range(7)]
            copying, building = np.min(turns, axis=0)
            flags = ["--data_dir", data, "--out", Path(out, "scores"), "--tracker"]
            evaluate = [*PROTRACK, "evaluate", "--benchmark=clips", *flags]
            reading = launch(*evaluate, *shlex.split(args.trackers[0]))
        times = f"{copying:.2f} s", f"{building:.2f} s", f"{copying / building:.2f}"
        yield [name, f"{megabytes:,.0f}", *times, str(reading)]


def memory(args: argparse.Namespace) -> Rows:
    yield ["Interface", "Input", "Peak", "At ten times that", "Change"]
    one, many = Input((VGA,), args.frames // 10), Input((VGA,), 20, clips=20)
    warm_up(args, ["track", "api", "evaluate"], args.trackers[0], one)
    cases = [
        (interface, f"{one.frames:,} frames", one, one._replace(frames=10 * one.frames))
        for interface in ("track", "api", "evaluate", "build")
    ]
    for interface, label, *shapes in [
        *cases,
        ("evaluate", "20 clips", many, many._replace(clips=200)),
    ]:
        short, long = (
            through(interface, args.trackers[0], write_clips(args.root, s)).megabytes
            for s in shapes
        )
        yield [interface, label, f"{short:.0f} MB", f"{long:.0f} MB", f"{long / short - 1:+.0%}"]


def accelerator(args: argparse.Namespace) -> Rows:
    """JAX's default device against its CPU, and against a peer that writes `fps` in run.json."""
    batches = [f"Batch of {size}" for size in args.batch_sizes]
    yield ["Tracker", "Device", "Largest difference from the CPU", "One sequence", *batches]
    shape = Input((VGA,), min(args.frames, 500))
    one = write_clips(args.root, shape)
    peer = None
    if args.peer:
        with tempfile.TemporaryDirectory(dir=args.root) as out:
            launch(*args.peer, one / "clip0", "--out", out)
            peer = json.loads(Path(out, "run.json").read_bytes())["fps"]
        yield ["The peer", "", "", f"{peer:.1f}", *[""] * len(batches)]
    for tracker in args.trackers:
        with tempfile.TemporaryDirectory(dir=args.root) as out:
            cpu, device = Path(out, "cpu"), Path(out, "device")
            launch(*command("track", tracker, one, cpu), JAX_PLATFORMS="cpu")
            alone = launch(*command("track", tracker, one, device))
            gap = np.abs(read_boxes(cpu / "boxes.csv") - read_boxes(device / "boxes.csv")).max()
            name = json.loads((device / "run.json").read_bytes())["device"]
        rates = []
        for size in args.batch_sizes:
            clips = write_clips(args.root, shape._replace(clips=2 * size))
            rates.append(
                [through("evaluate", tracker, clips, "--batch_size", size) for _ in "12"][1]
            )
        cells = [f"{t}, {t.fps / peer:.1f}× the peer" if peer else str(t) for t in [alone, *rates]]
        yield [tracker, name, f"{gap:.3f} px", *cells]


def main() -> None:
    tables = {table.__name__: table for table in (trackers, commands, builds, memory, accelerator)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("table", choices=tables)
    parser.add_argument("--trackers", nargs="+", default=["kcf"], help="each with its own flags")
    parser.add_argument("--weights", type=Path, help="a folder of checkpoints, for those in need")
    parser.add_argument("--peer", type=shlex.split, help="called as PEER CLIP --out DIR")
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=list(INPUTS))
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    parser.add_argument("--frames", type=int, default=10_000, help="at most, in each clip")
    parser.add_argument("--batch_sizes", nargs="+", type=int, default=[8, 32, 128])
    parser.add_argument("--root", type=Path, help="keep the generated clips here")
    parser.add_argument("--warm", action="store_true", help="the caches are filled already")
    args = parser.parse_args()
    args.trackers = [
        shlex.join([name, f"--checkpoint={args.weights}"]) if name in NEED_WEIGHTS else name
        for name in (TRACKER_MODULES if args.trackers == ["all"] else args.trackers)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        args.root = args.root or Path(scratch)
        rows = []
        for row in tables[args.table](args):
            print(*row, sep="  ", file=sys.stderr)
            rows.append(row)
    print(tabulate(rows, "firstrow", "github", disable_numparse=True))


if __name__ == "__main__":
    main()
