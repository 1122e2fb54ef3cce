"""PTAV's poster: the verification interval V."""

import sys

from protrack_jax.evaluation import poster
from protrack_jax.evaluation.study import Study, main

SEED = 0
INTERVALS = (5, 10, 15)
POSTER: poster.Quoted = {  # DP, OS, fps
    "V=5": {"otb2013": (89.7, None, 23)},
    "V=10": {"otb2013": (89.4, 82.7, 27)},
    "V=15": {"otb2013": (87.9, None, 29)},
}


def make(study: Study) -> None:
    columns = study.columns("otb2013")
    trackers = {f"V={v}": poster.tracker(study, "ptav_fdsst", f"interval={v}") for v in INTERVALS}
    title = "The verification interval of ptav_fdsst"
    table, _ = poster.accuracy_and_speed(study, title, columns, trackers, POSTER)
    study.publish("ptav_interval", table)


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED))
