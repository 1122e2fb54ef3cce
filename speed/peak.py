"""How close each network runs to this device's matrix products. Prints Markdown.

python speed/peak.py --weights DIR [--trackers NAME ...]
"""

import argparse
import sys
import tempfile
import time
import timeit
from pathlib import Path
from unittest import mock

import jax
import numpy as np
from inputs import INPUTS, NEED_WEIGHTS, write_clips
from tabulate import tabulate

from protrack_jax.core import control
from protrack_jax.core.frame import make_frame
from protrack_jax.engine.feeding import Task, open_recording
from protrack_jax.engine.run import track_one
from protrack_jax.io.box_files import read_boxes
from protrack_jax.io.recording import Recording
from protrack_jax.models.layers import linear
from protrack_jax.prompts.paper import make_blend
from protrack_jax.trackers.loading import LoadedTracker, load_tracker

PRECISIONS = ("bfloat16", "float32")


def peak_gflops(precision: str, side: int = 1536) -> float:
    matrix = jax.device_put(np.random.default_rng(0).normal(size=(side, side))).astype(precision)
    product = jax.jit(linear)
    times = timeit.repeat(lambda: product(matrix, matrix).block_until_ready(), number=1, repeat=20)
    return 2 * side**3 / min(times) / 1e9


def gflop_a_frame(loaded: LoadedTracker) -> float:
    """Of `locate`, as XLA counts them, and without the work that few frames need."""
    frame = make_frame({"color": np.zeros((64, 64, 3), np.uint8)}, make_blend(()))
    state = jax.eval_shape(loaded.tracker.init, loaded.params, frame, np.ones(4, np.float32))
    unrolled = jax.disable_jit()(loaded.tracker.locate)  # XLA would count a loop's body only once
    with mock.patch.object(control, "if_per_lane", lambda asked, work, otherwise: otherwise):
        lowered = jax.jit(unrolled).lower(loaded.params, state, frame)
    return dict(lowered.cost_analysis() or {})["flops"] / 1e9


def seconds_a_frame(loaded: LoadedTracker, clip: Path) -> float:
    """In the fastest whole chunk, as the peak is the fastest product."""
    recording = Recording({name: clip / name for name in ("color", "thermal")}, 28)
    box = read_boxes(clip / "groundtruth.txt")[0]
    task = Task(box, lambda: open_recording(recording, make_blend(["thermal"])))
    chunks = track_one(loaded.tracker, loaded.params, task)
    times, counts = np.transpose([(time.perf_counter(), len(chunk.frames)) for chunk in chunks])
    return (np.diff(times) / counts[1:]).min()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--trackers", nargs="+", default=["sam2", *NEED_WEIGHTS])
    parser.add_argument("--weights", type=Path, help="a folder of checkpoints")
    args = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as root:
        clip = write_clips(Path(root), INPUTS["30-frames"]) / "clip0"
        for name in args.trackers:
            checkpoint = args.weights if name in NEED_WEIGHTS else None
            loaded = {p: load_tracker(name, checkpoint, precision=p) for p in PRECISIONS}
            seconds = {p: (seconds_a_frame(loaded[p], clip), peak_gflops(p)) for p in PRECISIONS}
            work = gflop_a_frame(loaded["float32"])
            rows.append([f"`{name}`", f"{work:.1f}"])
            for taken, peak in seconds.values():
                rows[-1] += [f"{1000 * taken:.0f}", f"{work / taken / peak:.0%} of {peak:.0f}"]
            print(*rows[-1], sep="  ", file=sys.stderr)
            jax.clear_caches()
    headers = [f"{precision}, {what}" for precision in PRECISIONS for what in ("ms", "share")]
    print(tabulate(rows, ["Tracker", "GFLOP a frame", *headers], "github", disable_numparse=True))


if __name__ == "__main__":
    main()
