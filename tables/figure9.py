"""Figure 9: search regions and score maps, where the prompt hurt most."""

import sys

from protrack_jax.evaluation.score_maps import score_map_figure
from protrack_jax.evaluation.study import Study, main

SEED = 0


def make(study: Study) -> None:
    score_map_figure(study, "figure9", "Figure 9. Where the prompt hurt most", sign=-1)


if __name__ == "__main__":
    sys.exit(main(make, __doc__, SEED))
