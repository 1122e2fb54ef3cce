"""`protrack track`."""

import argparse
import contextlib
import math
import signal
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from protrack_jax.cli import flags
from protrack_jax.errors import require_range
from protrack_jax.io.run_folder import SAVE_EVERY_S, RunFolder
from protrack_jax.modalities import AUXILIARY


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--color",
        required=True,
        metavar="SRC",
        help="a folder of images, a video, a camera's number, or an address such as rtsp://...",
    )
    for name in AUXILIARY:
        parser.add_argument(f"--{name}", metavar="SRC", help=f"the {name} frames")
    parser.add_argument(
        "--box", required=True, metavar="X,Y,W,H", help="the target in the first frame, in pixels"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where to write")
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
    flags.add_tracker_flags(parser)
    flags.add_prompt_flags(parser)


def run(args: argparse.Namespace) -> int:
    launched = time.perf_counter()
    from protrack_jax.io.box_files import parse_box
    from protrack_jax.io.recording import Recording
    from protrack_jax.io.stream import is_stream, public_name
    from protrack_jax.prompt import make_prompt
    from protrack_jax.tracking_job import track_into

    box = parse_box(args.box)
    require_range("--save_every", args.save_every, 0, math.inf)
    sources = {name: path for name in ("color", *AUXILIARY) if (path := getattr(args, name))}
    lam = flags.lam_from(args)
    prompt = make_prompt(sources, lam, args.colormap)
    recording = Recording(sources, args.frames)
    loaded = flags.tracker_from(args)
    settings = {
        **loaded.describe(),
        "prompt": {"kind": args.prompt, "lam": lam, "colormap": args.colormap},
        "sources": {
            name: public_name(source) if is_stream(source) else str(Path(source).resolve())
            for name, source in sources.items()
        },
        "box": box.tolist(),
        "frame_limit": args.frames,
        "live": recording.is_live,
    }
    folder = RunFolder(args.out, settings, args.overwrite, recording.is_live)
    video = args.video or args.panels
    with _on_first_interrupt(recording.stop) if recording.is_live else contextlib.nullcontext():
        fps = track_into(
            folder,
            loaded,
            recording,
            box,
            prompt,
            video=video,
            panels=args.panels,
            launched=launched,
            save_every=args.save_every,
        )
    print(f"{folder.frames} frames at {fps:.1f} a second: {folder.boxes}")
    return 0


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
