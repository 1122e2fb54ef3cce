"""PTAV's poster: fDSST against KCF as the fast tracker."""

import sys

from protrack_jax.evaluation import poster
from protrack_jax.evaluation.study import Study, main

SEED = 0
POSTER: poster.Quoted = {  # DP, OS, fps
    "PTAV with fDSST": {"otb2013": (89.4, 82.7, 27), "otb2015": (84.9, 77.6, 25)},
    "PTAV with KCF": {"otb2013": (80.4, 66.3, None), "otb2015": (73.5, 57.9, 21)},
}


def make(study: Study) -> None:
    columns = study.columns("otb2013", "otb2015")
    trackers = {name: poster.tracker(study, name) for name in ("ptav_fdsst", "ptav_kcf")}
    table, _ = poster.accuracy_and_speed(study, "fDSST against KCF", columns, trackers, POSTER)
    study.publish("ptav_filters", table)


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED))
