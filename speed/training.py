"""Measure what a training run learned, on synthetic test sequences that it never saw.

python speed/training.py RUN_FOLDER [--sequences N] [--frames N] [--seed N]
"""

import argparse
from pathlib import Path

import jax
import numpy as np
from scipy.stats import mannwhitneyu
from tabulate import tabulate

import protrack_jax
from protrack_jax.benchmarks import protocols
from protrack_jax.benchmarks.generated import Recipe
from protrack_jax.benchmarks.sequence import Result, Sequence
from protrack_jax.trackers.loading import LoadedTracker
from protrack_jax.trackers.stark.tracker import prepare
from protrack_jax.training.first_weights import first_weights
from protrack_jax.weights.trained import read_summary


def track(trackers: list[LoadedTracker], sequence: Sequence) -> list[Result]:
    """Each tracker's result, and that of a box that never moves."""
    frames = sequence.open_frames()
    images = [frames.images(index) for index in range(len(frames))]
    sources = {name: [frame[name] for frame in images] for name in frames.modalities}
    tracks = [protrack_jax.track(box=sequence.boxes[0], tracker=t, **sources) for t in trackers]  # type: ignore[arg-type]
    still = Result(np.tile(sequence.boxes[0], (len(images), 1)), np.ones(len(images)))
    return [*(Result(*found) for found in tracks), still]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--sequences", type=int, default=12, help="of each modality")
    parser.add_argument("--frames", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    summary = read_summary(args.run)
    trained = protrack_jax.load_tracker(summary["model"], args.run)
    design = trained.params.design
    first = prepare(design, first_weights(design, summary["seed"]), trained.config)
    trackers = [trained, trained._replace(params=jax.device_put(first))]
    split = Recipe(args.seed, args.sequences, args.frames).open("test")
    sequences = [read() for read in split.sequences.values()]
    present = np.concatenate([sequence.visible[1:] for sequence in sequences])

    rows, tracked = [], zip(*(track(trackers, sequence) for sequence in sequences), strict=True)
    for name, results in zip(("trained", "untrained", "never moves"), tracked, strict=True):
        scored = protocols.CLIPS.summarize(protocols.CLIPS.curves(sequences, list(results)))
        scores = np.concatenate([np.asarray(result.scores)[1:] for result in results])
        seen, unseen = scores[present], scores[~present]
        area = mannwhitneyu(seen, unseen).statistic / (len(seen) * len(unseen))
        rows.append(
            [name, scored["success"], scored["precision"], seen.mean(), unseen.mean(), area]
        )
    print(
        f"Synthetic: {len(sequences)} sequences; absent in {sum(~present)} of {len(present)} frames"
    )
    headers = ["", "success", "precision", "score, present", "score, absent", "ROC area"]
    print(tabulate(rows, headers, "github", floatfmt=".3f"))


if __name__ == "__main__":
    main()
