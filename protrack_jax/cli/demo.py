"""`protrack demo`."""

import argparse
import shlex
from pathlib import Path

from protrack_jax.cli import track
from protrack_jax.modalities import AUXILIARY

FRAMES = 90


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, default=Path("out/demo"), metavar="DIR", help="default: %(default)s"
    )
    parser.add_argument("--modality", choices=AUXILIARY, default="depth")
    parser.add_argument("--seed", type=int, default=0, help="chooses the scene (default: 0)")
    parser.add_argument("--checkpoint", metavar="FILE", help="the weights, if not from the hub")
    parser.add_argument("--overwrite", action="store_true", help="replace another run in --out")


def run(args: argparse.Namespace) -> int:
    """Save a scene as a camera would, and hand it to `protrack track`."""
    import cv2

    from protrack_jax.io.atomic import write_atomically
    from protrack_jax.synthetic import make_scene

    scene = make_scene(args.seed, args.modality, FRAMES, challenge="occlusion")
    clip = args.out / f"synthetic-{args.modality}-{args.seed}"
    for index in range(FRAMES):
        for name, image in scene.images(index).items():
            stored = image[..., ::-1] if image.ndim == 3 else image
            write_atomically(
                clip / name / f"{index:04}.png", cv2.imencode(".png", stored)[1].tobytes()
            )
    rows = [",".join(f"{value:g}" for value in box) for box in scene.boxes]
    write_atomically(clip / "groundtruth.txt", "\n".join(rows) + "\n")

    words = [f"--{name}={clip / name}" for name in ("color", args.modality)]
    words += [f"--box={rows[0]}", f"--out={args.out}", "--panels"]
    words += [f"--checkpoint={args.checkpoint}"] if args.checkpoint else []
    words += ["--overwrite"] if args.overwrite else []
    print(
        f"Tracking a synthetic scene, as you would your own:\n  protrack track {shlex.join(words)}"
    )
    parser = argparse.ArgumentParser()
    track.add_arguments(parser)
    parser.set_defaults(own_process=args.own_process)
    status = track.run(parser.parse_args(words))
    print(f"Watch {args.out / 'video.mp4'}")
    return status
