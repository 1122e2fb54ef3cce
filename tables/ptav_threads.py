"""PTAV's poster: one thread against two."""

import sys

from protrack_jax.evaluation import poster
from protrack_jax.evaluation.study import Study, Variant, main

SEED = 0
THREADS = {"One thread": 1, "Two threads": 2}
POSTER: poster.Quoted = {  # fps
    "One thread": {"otb2013": [16], "otb2015": [14], "tc128": [11], "uav20l": [15]},
    "Two threads": {"otb2013": [27], "otb2015": [25], "tc128": [21], "uav20l": [25]},
}
NOTE = "Both make every check. XLA may spread one thread's work over several cores."


def make(study: Study) -> None:
    columns = study.columns(*poster.BENCHMARKS)
    variant = Variant(tracker=poster.tracker(study, "ptav_fdsst"))
    runs = [study.run_of(column, variant) for column in columns]
    rows = {
        label: [f"{poster.frames_a_second(run, threads):.1f}" for run in runs]
        for label, threads in THREADS.items()
    }
    title = "ptav_fdsst on one thread and on two"
    study.publish("ptav_threads", poster.table(study, title, columns, ["fps"], rows, POSTER, NOTE))


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED))
