"""Figure 7: precision and success plots on VisEvent."""

import sys

from protrack_jax.evaluation.comparison import add_compare_flag, curves_figure
from protrack_jax.evaluation.study import Study, main

SEED = 0
PAPER = {"ProTrack": (0.617, 0.474), "STARK": (0.610, 0.466)}  # precision, success


def make(study: Study) -> None:
    curves_figure(study, "figure7", "Figure 7. RGB-E tracking", "visevent", PAPER)


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED, add_arguments=add_compare_flag))
