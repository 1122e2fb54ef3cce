"""Time a tracker against its official code.

python speed/official.py --tracker NAME --checkpoint FILE --color DIR --box X,Y,W,H --peer COMMAND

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
from pathlib import Path

from tabulate import tabulate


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
    parser.add_argument("--peer", required=True, metavar="COMMAND")
    args = parser.parse_args()

    rates: dict[str, list[float]] = {"peer": [], "bfloat16": [], "float32": []}
    for _ in range(args.repeats):  # in turns, so that a busy spell slows them all
        for name, found in rates.items():
            found.append(peer_rate(args) if name == "peer" else our_rate(args, name))
    rows = []
    for name, found in rates.items():
        rate, spread = statistics.median(found), f"{1000 / max(found):.0f}–{1000 / min(found):.0f}"
        rows.append([name, 1000 / rate, spread, rate / statistics.median(rates["peer"])])
    print(f"{args.tracker}: medians of {args.repeats} runs")
    print(tabulate(rows, ["", "ms a frame", "range", "× peer"], "github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
