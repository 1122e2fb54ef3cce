"""Time STARK or TransT against a peer, and compare it with this processor's matrix products.

python speed/stark.py [--tracker NAME] --checkpoint FILE --color FOLDER --box X,Y,W,H [--peer CMD]

The peer is run with the arguments TRACKER CHECKPOINT FOLDER X,Y,W,H FRAMES. As its last word it
must print its frames a second after the first, decoding included and start-up not.
"""

import argparse
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import jax
import numpy as np
from tabulate import tabulate

from protrack_jax.frame import make_frame
from protrack_jax.models.layers import linear
from protrack_jax.prompt import make_prompt
from protrack_jax.trackers import load_tracker


def printed(*words: object) -> str:
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
    return done.stdout if done.returncode == 0 else sys.exit(done.stderr)


def our_rate(args: argparse.Namespace, precision: str) -> float:
    names = ("tracker", "checkpoint", "color", "box", "frames")
    flags = [f"--{name}={getattr(args, name)}" for name in names]
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "protrack_jax", "track", *flags, "--out", out]
        printed(*command, "--set", f"precision={precision}")
        return json.loads((Path(out) / "run.json").read_bytes())["fps"]


def peer_rate(args: argparse.Namespace) -> float:
    words = args.tracker, args.checkpoint, args.color, args.box, args.frames
    return float(printed(*shlex.split(args.peer), *words).split()[-1])


def peak_gflops(precision: str, side: int = 1536) -> float:
    matrix = jax.device_put(np.random.default_rng(0).normal(size=(side, side))).astype(precision)
    product = jax.jit(linear)
    times = timeit.repeat(lambda: product(matrix, matrix).block_until_ready(), number=1, repeat=20)
    return 2 * side**3 / min(times) / 1e9


def gflop_a_frame(args: argparse.Namespace) -> float:
    """Of `locate`, as XLA counts them."""
    loaded = load_tracker(args.tracker, args.checkpoint, precision="float32")
    frame = make_frame({"color": np.zeros((64, 64, 3), np.uint8)}, make_prompt(()))
    state = jax.eval_shape(loaded.tracker.init, loaded.params, frame, np.ones(4, np.float32))
    unrolled = jax.disable_jit()(loaded.tracker.locate)  # XLA would count a loop's body only once
    lowered = jax.jit(unrolled).lower(loaded.params, state, frame)
    return dict(lowered.cost_analysis() or {})["flops"] / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tracker", default="stark_st50")
    parser.add_argument("--checkpoint", type=Path, required=True)
    parser.add_argument("--color", type=Path, required=True)
    parser.add_argument("--box", required=True)
    parser.add_argument("--frames", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peer", metavar="COMMAND")
    args = parser.parse_args()

    rates: dict[str, list[float]] = {"peer": []} if args.peer else {}
    for _ in range(args.repeats):  # in turns, so that a busy spell slows them all
        if args.peer:
            rates["peer"].append(peer_rate(args))
        for precision in ("bfloat16", "float32"):
            rates.setdefault(precision, []).append(our_rate(args, precision))
    work, rows = gflop_a_frame(args), []
    for name, found in rates.items():
        rate, peak = statistics.median(found), peak_gflops(name.replace("peer", "float32"))
        ratio = rate / statistics.median(rates["peer"]) if args.peer else None
        spread = f"{1000 / max(found):.0f}–{1000 / min(found):.0f}"
        rows.append([name, 1000 / rate, spread, ratio, peak, 100 * work * rate / peak])
    print(f"{args.tracker}: {work:.1f} GFLOP a frame; medians of {args.repeats} runs")
    headers = ["", "ms a frame", "range", "× peer", "peak GFLOP/s", "% of peak"]
    print(tabulate(rows, headers, "github", floatfmt=("", ".1f", "", ".2f", ".0f", ".0f")))


if __name__ == "__main__":
    main()
