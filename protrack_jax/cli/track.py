"""`protrack track`."""

import argparse
import math
import re
import time

import numpy as np

from protrack_jax.cli import flags
from protrack_jax.cli.flags import flag
from protrack_jax.errors import InputError, require_range
from protrack_jax.io.frames import AUXILIARY, SENSORS
from protrack_jax.io.out_folder import OutFolder
from protrack_jax.io.run_folder import SAVE_EVERY_S
from protrack_jax.trackers.names import DEFAULT_TRACKER


def add_arguments(parser: argparse.ArgumentParser) -> None:
    sensors = parser.add_argument_group("sensors: any of the four; boxes are in the first's pixels")
    kinds = (
        "a folder or list of images, a video, a bag, FILE#TOPIC, a camera's number or rtsp://..."
    )
    flag(sensors, "--color SRC", kinds)
    for name in AUXILIARY:
        flag(sensors, f"--{name} SRC", f"the {name} frames")
    aligning = "by the files' calibration, or else auto where the sizes differ"
    flag(sensors, "--align auto|none|FILE", f"how to lay them on the first (default: {aligning})")
    flag(sensors, "--intrinsics FX,FY,CX,CY", "the first camera's, for another's calibration")
    scales = "as the file states, else 1000 for whole numbers and 1 for floats"
    flag(sensors, "--depth_scale N", f"readings a metre (default: {scales})", type=float)
    flag(parser, "--box X,Y,W,H", "the first box, in pixels, or a file of boxes (default: draw it)")
    flag(parser, "--out DIR", "where to write", required=True)
    flag(parser, "--start N", "the first frame, counted from 0", 0)
    flag(parser, "--frames N", "stop after this many frames")
    flag(parser, "--video", "also write video.mp4")
    flag(parser, "--panels", "write video.mp4 with every modality, side by side")
    flag(parser, "--overwrite", "replace the run in --out, and do not resume it")
    flag(parser, "--save_every SECONDS", "how often to save a state to resume from", SAVE_EVERY_S)
    events = parser.add_argument_group("raw events, from text, NumPy, HDF5, AEDAT 4, RAW or DAT")
    clock = events.add_mutually_exclusive_group()
    flag(clock, "--times FILE", "each frame's time, in their unit")
    flag(clock, "--fps N", "or the frame rate", type=float)
    flag(events, "--event_size WxH", "the sensor's pixels (default: found, or the first's)")
    meaning = "of their times (default: by the recording's length)"
    flag(events, "--event_unit", meaning, choices=("s", "ms", "us", "ns"))
    flags.add_tracker_flags(parser)
    flags.add_prompt_flags(parser)


def run(args: argparse.Namespace) -> int:
    launched = time.perf_counter()
    from protrack_jax.api.folder import Saving, track_into
    from protrack_jax.io.box_files import first_box
    from protrack_jax.io.recording import Recording
    from protrack_jax.io.sources import split_name
    from protrack_jax.prompts.choice import choose_prompt

    box = _drawn if args.box is None else first_box(args.box, args.start)
    require_range("--save_every", args.save_every, 0, math.inf)
    sources = {name: path for name in SENSORS if (path := getattr(args, name))}
    if args.color == "":  # an unset variable must not make another sensor the reference
        raise InputError("--color is empty; give a folder of images or a video file")
    inputs = [split_name(source)[0] for source in sources.values()]
    out = OutFolder(args.out, args.overwrite, [*inputs, args.box, args.times, args.align])
    prompt = choose_prompt(args.tracker or DEFAULT_TRACKER, *flags.prompt_from(args))
    recording = Recording(
        sources,
        args.frames,
        start=args.start,
        align=args.align,
        intrinsics=args.intrinsics and re.split(r"[,\s]+", args.intrinsics.strip()),
        depth_scale=args.depth_scale,
        times=args.times,
        fps=args.fps,
        event_size=_event_size(args.event_size) if args.event_size else None,
        event_unit=args.event_unit,
    )
    loaded = flags.tracker_from(args).load()
    saving = Saving(out, launched, args.video or args.panels, args.panels, args.save_every)
    print(track_into(saving, recording, box, loaded, prompt))
    return 0


def _event_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*[x×,]\s*(\d{1,9})\s*", text.lower())):
        raise InputError(f"--event_size is {text!r}; give the width and height, as in 346x260")
    return int(match[1]), int(match[2])


def _drawn(image: np.ndarray) -> np.ndarray:
    from protrack_jax.io.drawn_box import draw_box

    box = draw_box(image)
    print(f"To repeat or resume this run, add --box {','.join(f'{value:g}' for value in box)}")
    return box
