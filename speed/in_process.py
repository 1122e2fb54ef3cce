"""Print the frames a second of one Python interface on one clip. `interfaces.py` launches this."""

import argparse
import time
from collections import deque
from pathlib import Path

import numpy as np

import protrack_jax
from protrack_jax.cli import flags
from protrack_jax.io.box_files import read_boxes
from protrack_jax.io.prefetch import decoding_pool
from protrack_jax.io.recording import Recording

_HELD = 22  # frames kept in memory for the live object: one sway, there and back


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("interface", choices=["decoding", "api", "live"])
    parser.add_argument("clip", type=Path)
    flags.add_tracker_flags(parser)
    flags.add_prompt_flags(parser)
    args = parser.parse_args()
    prompt = {"prompt": args.prompt, "lam": args.lam, "colormap": args.colormap}
    color, thermal = args.clip / "color", args.clip / "thermal"
    boxes = read_boxes(args.clip / "groundtruth.txt")
    if args.interface == "decoding":
        began = time.perf_counter()
        with decoding_pool() as pool:
            moments = Recording({"color": color, "thermal": thermal})
            deque(pool.map(lambda moment: len(moment.images()), moments), 0)
    elif args.interface == "api":
        loaded = flags.tracker_from(args).load()
        protrack_jax.track(color, boxes[0], thermal=thermal, tracker=loaded, frames=2, **prompt)
        began = time.perf_counter()
        protrack_jax.track(color, boxes[0], thermal=thermal, tracker=loaded, **prompt)
    else:
        held = [m.images() for m in Recording({"color": color, "thermal": thermal}, _HELD)]
        live = protrack_jax.LiveTracker(flags.tracker_from(args).load(), **prompt)
        live.start(held[0], boxes[0])
        began = time.perf_counter()
        for index in np.arange(1, len(boxes)) % len(held):
            live.update(held[index])
        live.finish()
    print(f"Tracked at {(len(boxes) - 1) / (time.perf_counter() - began):.1f}")


if __name__ == "__main__":
    main()
