"""`protrack demo`."""

import argparse
import shlex
import time
from pathlib import Path

from protrack_jax.cli.flags import flag
from protrack_jax.io.frames import AUXILIARY
from protrack_jax.io.out_folder import OutFolder
from protrack_jax.trackers.names import TrackerOptions

FRAMES = 90


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flag(parser, "--out DIR", "where to write", Path("out/demo"))
    flag(parser, "--modality", "the second sensor", "depth", choices=AUXILIARY)
    flag(parser, "--seed N", "chooses the scene", 0)
    flag(parser, "--checkpoint FILE", "the weights, if not from the hub")
    flag(parser, "--overwrite", "replace another run in --out")


def run(args: argparse.Namespace) -> int:
    """Save a scene as a camera would, and track it as `protrack track` would."""
    launched = time.perf_counter()
    from protrack_jax.api.folder import Saving, track_into
    from protrack_jax.io.images import encode_png
    from protrack_jax.io.recording import Recording
    from protrack_jax.prompts.choice import choose_prompt
    from protrack_jax.synthetic import make_scene

    scene = make_scene(args.seed, args.modality, FRAMES, challenge="occlusion")
    clip = f"synthetic-{args.modality}-{args.seed}"
    rows = [",".join(f"{value:g}" for value in box) for box in scene.boxes]
    with OutFolder(args.out, args.overwrite) as out:
        out.write(f"{clip}/groundtruth.txt", "\n".join(rows) + "\n")
        for index in range(FRAMES):
            for name, image in scene.images(index).items():
                out.write(f"{clip}/{name}/{index:04}.png", encode_png(image))

    sources = {name: args.out / clip / name for name in ("color", args.modality)}
    words = [f"--{name}={folder}" for name, folder in sources.items()]
    words += [f"--box={rows[0]}", f"--out={args.out}", "--panels"]
    words += [f"--checkpoint={args.checkpoint}"] if args.checkpoint else []
    words += ["--overwrite"] if args.overwrite else []
    print("Tracking a synthetic scene, as you would your own:\n  protrack track", shlex.join(words))
    loaded = TrackerOptions(checkpoint=args.checkpoint).load()
    saving = Saving(out, launched, video=True, panels=True)
    prompt = choose_prompt(loaded.name)
    print(track_into(saving, Recording(sources), scene.boxes[0], loaded, prompt))
    print(f"Watch {args.out / 'video.mp4'}")
    return 0
