"""How fast this host decodes and stacks a batch for an accelerator, with no tracker. Markdown.

Tiny frames cost almost nothing but Python's own work, which more cores do not speed up.
"""

import argparse
import gc
import tempfile
import time
from collections import deque
from pathlib import Path

from inputs import VGA, Input, write_clips
from tabulate import tabulate

from protrack_jax.benchmarks.clips import CLIPS
from protrack_jax.engine.feeding import feed
from protrack_jax.engine.run import MAX_DEFAULT_BATCH
from protrack_jax.evaluation.runs import Run
from protrack_jax.trackers.loading import load_tracker


def frames_a_second(root: Path, size: tuple[int, int], lanes: int) -> float:
    shape = Input((size,), 200, clips=2 * lanes)
    run = Run(CLIPS.open(write_clips(root, shape)), load_tracker("kcf"))
    tasks = [run.task(name)[1] for name in run.split.sequences]
    gc.freeze()  # the commands collect rarely too
    began = time.perf_counter()
    deque(feed(tasks, lanes), 0)
    return shape.clips * shape.frames / (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch_size", type=int, default=MAX_DEFAULT_BATCH)
    lanes = parser.parse_args().batch_size
    with tempfile.TemporaryDirectory() as root:
        rows = [
            [f"{size[0]}×{size[1]}", frames_a_second(Path(root), size, lanes)]
            for size in (VGA, (32, 24))
        ]
    print(tabulate(rows, ["Frames", "A second"], "github", floatfmt=",.0f"))


if __name__ == "__main__":
    main()
