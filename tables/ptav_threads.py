"""The PTAV paper: one thread against two."""

import sys
import time
from typing import Any

from protrack_jax.cli.tables import main
from protrack_jax.engine import live
from protrack_jax.engine.feeding import decode
from protrack_jax.evaluation.runs import Run
from protrack_jax.io.prefetch import one_ahead
from protrack_jax.paper import ptav_tables
from protrack_jax.paper.context import TableContext, Variant

SEED = 0
THREADS = {"One thread": 1, "Two threads": 2}
QUOTED: ptav_tables.Quoted = {  # fps
    "One thread": {"otb2013": [16], "otb2015": [14], "tc128": [11], "uav20l": [15]},
    "Two threads": {"otb2013": [27], "otb2015": [25], "tc128": [21], "uav20l": [25]},
}
NOTE = "Both make every check. XLA may spread one thread's work over several cores."


def frames_a_second(run: Run, threads: int) -> float:
    """Frame by frame, with every check made: in turn on one thread, or side by side on two."""

    frames, seconds = 0, 0.0
    for name in run.split.sequences:
        ptav, task = run.task(name)
        first, moments = task.open()
        follower: Any = live.follower(ptav, run.tracker.params, first, task.box, threads == 1)
        follower.patient = True
        started = time.perf_counter()
        decoded = one_ahead(decode(moment, first) for moment in moments)
        frames += sum(1 for _ in live.settled_rows(follower, decoded))
        seconds += time.perf_counter() - started
    return frames / seconds


def make(context: TableContext) -> None:
    columns = context.columns(*ptav_tables.BENCHMARKS)
    variant = Variant(tracker=ptav_tables.tracker(context, "ptav_fdsst"))
    runs = [context.run_of(column, variant) for column in columns]
    rows = {
        label: [f"{frames_a_second(run, threads):.1f}" for run in runs]
        for label, threads in THREADS.items()
    }
    title = "ptav_fdsst on one thread and on two"
    context.publish(
        "ptav_threads", ptav_tables.table(context, title, columns, ["fps"], rows, QUOTED, NOTE)
    )


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED))
