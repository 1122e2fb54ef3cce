"""PTAV's poster: accuracy and speed by benchmark, with precision and success plots."""

import sys

from protrack_jax.evaluation import poster
from protrack_jax.evaluation.study import Study, main

SEED = 0
TRACKERS = ("ptav", "ptav_fdsst", "fdsst", "kcf")
POSTER: poster.Quoted = {  # DP, OS, fps
    "PTAV": {
        "otb2013": (89.4, 82.7, 27),
        "otb2015": (84.9, 77.6, 25),
        "tc128": (None, None, 21),
        "uav20l": (None, None, 25),
    },
    "fDSST": {"otb2013": (None, None, 54), "otb2015": (None, None, 51)},
    "KCF": {"otb2013": (None, None, 245), "otb2015": (None, None, 243)},
    "SINT": {"otb2013": (None, None, 3), "otb2015": (None, None, 2)},
}


def make(study: Study) -> None:
    from protrack_jax.evaluation import plots

    columns = study.columns(*poster.BENCHMARKS)
    trackers = {name: poster.tracker(study, name) for name in TRACKERS}
    table, reports = poster.accuracy_and_speed(study, "PTAV", columns, trackers, POSTER)
    for index, column in enumerate(columns):
        figure = plots.curve_plots({name: row[index] for name, row in reports.items()})
        plots.save(figure, study.out / f"ptav_benchmarks_{column.split.benchmark.name}")
    study.publish("ptav_benchmarks", table)


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED))
