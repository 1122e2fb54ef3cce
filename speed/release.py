"""The speed of `protrack track` beside another release's, clip by clip in one run.

Each runs at its default settings, with every sensor of the clip. Speeds include decoding.
"""

import argparse
from pathlib import Path

from sam2 import protrack_command, run
from tabulate import tabulate

from protrack_jax.io.frames import AUXILIARY


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, nargs="+", help="folders of color/ and groundtruth.txt")
    parser.add_argument("--release", type=Path, required=True, help="a checkout of it")
    parser.add_argument("--tracker", default="sam2")
    parser.add_argument("--frames", type=int, default=120, help="of each clip")
    args = parser.parse_args()

    rows = []
    for clip in map(Path.absolute, args.clips):
        sensors = [f"--{name}={clip / name}" for name in AUXILIARY if (clip / name).is_dir()]
        command = protrack_command(clip, f"--tracker={args.tracker}", *sensors)
        # `python -m` takes the package from the folder that it starts in.
        theirs = ["env", f"--chdir={args.release}", *command]
        before, now = (run(words, args.frames)[0]["fps"] for words in (theirs, command))
        rows.append((clip.name, before, now, now / before))
    print(tabulate(rows, ["", "That release", "This", "Ratio"], "github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
