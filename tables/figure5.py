"""Figure 5: precision and success plots on LasHeR."""

import sys

from protrack_jax.evaluation.comparison import add_compare_flag, curves_figure
from protrack_jax.evaluation.study import Study, main

SEED = 0
PAPER = {"ProTrack": (0.509, 0.419), "STARK": (0.492, 0.405)}  # precision, success


def make(study: Study) -> None:
    curves_figure(study, "figure5", "Figure 5. RGB-T tracking", "lasher", PAPER)


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED, add_arguments=add_compare_flag))
