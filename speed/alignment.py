"""How well, and how fast, `--align auto` finds a thermal camera with a narrower view.

Each aligned thermal clip is written again under --out, with its thermal frames cut to 70–80% of
the view, resized and thinned to a third. `protrack evaluate --benchmark clips` then gives the
success on those clips, to set beside the originals'.
"""

import argparse
import shutil
import time
import timeit
import zlib
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from tabulate import tabulate

from protrack_jax.io.alignment import size_of
from protrack_jax.io.images import image_names
from protrack_jax.io.recording import Recording

SIZE = 320, 256
THINNING = 3


def write_cut(clip: Path, out: Path) -> np.ndarray:
    """Returns the view's corners, as shares of the colour frame."""
    rng = np.random.default_rng(zlib.crc32(clip.name.encode()))
    share = rng.uniform(0.7, 0.8)
    origin = rng.uniform(0.25, 0.75, 2) * (1 - share)
    shutil.copytree(clip, out, ignore=shutil.ignore_patterns("thermal"))
    (out / "thermal").mkdir()
    for name in image_names(clip / "thermal")[::THINNING]:
        image = np.asarray(cv2.imread(clip / "thermal" / name))
        view = (np.array([origin, origin + share]) * size_of(image)).astype(int)
        (left, top), (right, bottom) = view
        small = cv2.resize(image[top:bottom, left:right], SIZE, interpolation=cv2.INTER_AREA)
        cv2.imwrite(out / "thermal" / name, small)
    return _corners(*view / size_of(image))


def measure(clip: Path, view: np.ndarray) -> tuple[float, float, float]:
    """The worst corner in % of the width, and the CPU's seconds once and milliseconds a frame."""
    recording = Recording({name: clip / name for name in ("color", "thermal")})
    began = time.process_time()
    rig, once = recording.rig, time.process_time() - began
    if not (entry := rig.alignment["thermal"]):
        return np.nan, once, np.nan
    size = size_of(recording.first.images()["color"])
    found = cv2.perspectiveTransform(
        _corners((0, 0), SIZE)[None] - 0.5, np.array(entry["homography"])
    )
    error = np.linalg.norm(found + 0.5 - view * size, axis=-1).max() / size[0]
    warp, image = rig.warps.get("thermal", np.asarray), rig.examples["thermal"]
    return (
        100 * error,
        once,
        10 * timeit.timeit(lambda: warp(image), timer=time.process_time, number=100),
    )


def _corners(low: Any, high: Any) -> np.ndarray:
    return np.array([[x, y] for x in (low[0], high[0]) for y in (low[1], high[1])], float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, nargs="+", help="each with color/ and thermal/")
    parser.add_argument("--out", type=Path, default=Path("out/cut_clips"), help="a new folder")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    rows = [
        (clip.name, *measure(args.out / clip.name, write_cut(clip, args.out / clip.name)))
        for clip in args.clips
    ]
    print(tabulate(rows, ["", "corner, %", "once, s", "a frame, ms"], "github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
