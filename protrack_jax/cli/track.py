"""`protrack track`."""

import argparse
import time
from pathlib import Path

from protrack_jax.cli import flags
from protrack_jax.modalities import AUXILIARY


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--color", type=Path, required=True, metavar="SRC", help="a folder of images or a video"
    )
    for name in AUXILIARY:
        parser.add_argument(f"--{name}", type=Path, metavar="SRC", help=f"the {name} frames")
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
        "--overwrite", action="store_true", help="replace a finished run that had other settings"
    )
    flags.add_tracker_flags(parser)
    flags.add_prompt_flags(parser)


def run(args: argparse.Namespace) -> int:
    launched = time.perf_counter()
    from protrack_jax.io.box_files import parse_box
    from protrack_jax.io.recording import Recording
    from protrack_jax.io.run_folder import RunFolder
    from protrack_jax.prompt import make_prompt
    from protrack_jax.tracking_job import track_into

    box = parse_box(args.box)
    sources = {name: path for name in ("color", *AUXILIARY) if (path := getattr(args, name))}
    lam = flags.lam_from(args)
    prompt = make_prompt(sources, lam, args.colormap)
    recording = Recording(sources, args.frames)
    loaded = flags.tracker_from(args)
    settings = {
        **loaded.describe(),
        "prompt": {"kind": args.prompt, "lam": lam, "colormap": args.colormap},
        "sources": {name: str(path.resolve()) for name, path in sources.items()},
        "box": box.tolist(),
        "frame_limit": args.frames,
    }
    folder = RunFolder(args.out, settings, args.overwrite)
    video = args.video or args.panels
    fps = track_into(
        folder, loaded, recording, box, prompt, video=video, panels=args.panels, launched=launched
    )
    print(f"{folder.frames} frames at {fps:.1f} a second: {folder.boxes}")
    return 0
