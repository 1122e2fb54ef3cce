"""The speed of `protrack track` with `sam2` beside PyTorch's SAM 2, clip by clip in one run.

The peer runner is called as `PEER {sam2_crop,sam2_stock} CLIP --out DIR --frames N [--bf16]`, and
writes run.json as `protrack track` does. Speeds include decoding, and are harmonic means.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import harmonic_mean, median

from tabulate import tabulate
from tqdm import tqdm

STOCK_FRAMES = 9  # enough to fill its memory; each takes seconds


def run(command: list[str], frames: int) -> tuple[dict[str, float], float]:
    """The run.json of a fresh process, and the seconds that the process lived."""
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        done = subprocess.run([*command, f"--frames={frames}", f"--out={out}"], capture_output=True)
        if done.returncode:
            raise SystemExit(done.stderr.decode())
        return json.loads(Path(out, "run.json").read_text()), time.perf_counter() - started


def protrack_command(clip: Path, *flags: str) -> list[str]:
    box = (clip / "groundtruth.txt").read_text().splitlines()[0]
    track = [sys.executable, "-m", "protrack_jax", "track"]
    return [*track, f"--color={clip / 'color'}", f"--box={box}", *flags]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, nargs="+", help="folders of color/ and groundtruth.txt")
    parser.add_argument("--peer", required=True, type=shlex.split, help="the peer runner's command")
    parser.add_argument("--frames", type=int, default=120, help="of each clip")
    args = parser.parse_args()

    rates, startups = defaultdict(list), []
    for clip in tqdm(args.clips, "clips"):
        run(protrack_command(clip), 2)  # fills the caches
        startups.append(run(protrack_command(clip), 2)[1])
        sketch = [*args.peer, "sam2_crop", str(clip)]
        for label, command in {
            "sam2, default": protrack_command(clip),
            "sam2_crop, bfloat16": [*sketch, "--bf16"],
            "sam2, float32": protrack_command(clip, "--set=precision=float32"),
            "sam2_crop, float32": sketch,
        }.items():
            rates[label].append(run(command, args.frames)[0]["fps"])
    stock = [*args.peer, "sam2_stock", str(args.clips[0])]
    rates["sam2_stock, float32"].append(run(stock, STOCK_FRAMES)[0]["fps"])

    fps = {label: harmonic_mean(values) for label, values in rates.items()}
    rows = [(k, v, fps["sam2, default"] / v, fps["sam2, float32"] / v) for k, v in fps.items()]
    print(tabulate(rows, ["", "fps", "default's ratio", "float32's"], "github", floatfmt=".2f"))
    print(f"A two-frame run with warm caches, launch to exit: {median(startups):.1f} s")


if __name__ == "__main__":
    main()
