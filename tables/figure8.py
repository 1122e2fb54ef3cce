"""Figure 8: search regions and score maps, where the prompt helped most."""

import sys

from protrack_jax.evaluation.score_maps import score_map_figure
from protrack_jax.evaluation.study import Study, main

SEED = 0


def make(study: Study) -> None:
    score_map_figure(study, "figure8", "Figure 8. Where the prompt helped most", sign=1)


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED))
