"""Figure 6: precision and success plots on RGBT234."""

import sys

from protrack_jax.evaluation.comparison import add_compare_flag, curves_figure
from protrack_jax.evaluation.study import Study, main

SEED = 0
PAPER = {"ProTrack": (0.786, 0.587)}  # precision, success


def make(study: Study) -> None:
    curves_figure(study, "figure6", "Figure 6. RGB-T tracking", "rgbt234", PAPER)


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED, add_arguments=add_compare_flag))
