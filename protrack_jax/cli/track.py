"""`protrack track`."""

import argparse
import contextlib
import math
import re
import signal
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from protrack_jax.cli import flags
from protrack_jax.errors import InputError, require_range
from protrack_jax.io.run_folder import BOXES, SAVE_EVERY_S, RunFolder
from protrack_jax.modalities import AUXILIARY


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--color",
        required=True,
        metavar="SRC",
        help="a folder of images, a video or other file, a camera's number, or an address such "
        "as rtsp://...",
    )
    for name in AUXILIARY:
        parser.add_argument(f"--{name}", metavar="SRC", help=f"the {name} frames")
    parser.add_argument(
        "--box",
        metavar="X,Y,W,H",
        help="the target in the first frame, in pixels, or a file of boxes (default: draw it)",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where to write")
    parser.add_argument(
        "--start", type=int, default=0, metavar="N", help="the first frame, counted from 0"
    )
    parser.add_argument("--frames", type=int, metavar="N", help="stop after this many frames")
    parser.add_argument("--video", action="store_true", help="also write video.mp4")
    parser.add_argument(
        "--panels", action="store_true", help="write video.mp4 with every modality, side by side"
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace the run in --out, and do not resume it"
    )
    parser.add_argument(
        "--save_every",
        type=float,
        default=SAVE_EVERY_S,
        metavar="SECONDS",
        help="how often to save the state that a rerun resumes from (default: %(default)g)",
    )
    events = parser.add_argument_group("raw events, from text, NumPy or AEDAT 4")
    clock = events.add_mutually_exclusive_group()
    clock.add_argument(
        "--times", type=Path, metavar="FILE", help="each frame's time, in their unit"
    )
    clock.add_argument("--fps", type=float, metavar="N", help="or the frame rate")
    events.add_argument(
        "--event_size", metavar="WxH", help="the sensor's pixels (default: the colour frame's)"
    )
    flags.add_tracker_flags(parser)
    flags.add_prompt_flags(parser)


def run(args: argparse.Namespace) -> int:
    launched = time.perf_counter()
    from protrack_jax.io.box_files import first_box
    from protrack_jax.io.recording import Recording
    from protrack_jax.io.stream import is_stream, public_name
    from protrack_jax.tracking_job import track_into
    from protrack_jax.weights.digest import weights_digest

    box = None if args.box is None else first_box(args.box, args.start)
    require_range("--save_every", args.save_every, 0, math.inf)
    sources = {name: path for name in ("color", *AUXILIARY) if (path := getattr(args, name))}
    if "color" not in sources:
        raise InputError("--color is empty; give a folder of images or a video file")
    choice = flags.prompt_from(args)
    prompt = choice.prompt(sources)
    size = _event_size(args.event_size) if args.event_size else None
    recording = Recording(
        sources, args.frames, start=args.start, times=args.times, fps=args.fps, event_size=size
    )
    if box is None:
        box = _drawn(recording.first_color)
        launched = time.perf_counter()
    loaded = flags.tracker_from(args)
    events = {"times": args.times and str(args.times.resolve()), "fps": args.fps, "size": size}
    settings = {
        **loaded.describe(),
        "weights": weights_digest(loaded),
        "prompt": choice.describe(),
        "sources": {
            name: public_name(source) if is_stream(source) else str(Path(source).resolve())
            for name, source in sources.items()
        },
        "box": box.tolist(),
        # None for the defaults, as in folders that were written without these keys.
        "start": args.start or None,
        "events": events if any(events.values()) else None,
        "frame_limit": args.frames,
        "live": recording.is_live,
    }
    folder = RunFolder(args.out, settings, args.overwrite, recording.is_live)
    video = args.video or args.panels
    with _on_first_interrupt(recording.stop) if recording.is_live else contextlib.nullcontext():
        fps = track_into(
            folder,
            loaded._replace(tracker=choice.adapt(loaded.tracker, sources)),
            recording,
            box,
            prompt,
            video=video,
            panels=args.panels,
            launched=launched,
            save_every=args.save_every,
        )
    print(f"{folder.frames} frames at {fps:.1f} a second: {args.out / BOXES}")
    return 0


def _event_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*[x×,]\s*(\d{1,9})\s*", text.lower())):
        raise InputError(f"--event_size is {text!r}; give the width and height, as in 346x260")
    return int(match[1]), int(match[2])


def _drawn(image: np.ndarray) -> np.ndarray:
    from protrack_jax.frame import as_rgb
    from protrack_jax.io.drawn_box import draw_box

    box = draw_box(as_rgb(image))
    print(f"To repeat or resume this run, add --box {','.join(f'{value:g}' for value in box)}")
    return box


@contextlib.contextmanager
def _on_first_interrupt(stop: Callable[[], None]) -> Iterator[None]:
    """Ctrl-C is how a camera's recording ends. A second one interrupts as usual."""

    def handle(*_: object) -> None:
        signal.signal(signal.SIGINT, usual)
        stop()

    usual = signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
