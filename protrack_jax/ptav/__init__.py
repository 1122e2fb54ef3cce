"""Parallel tracking and verifying (Fan and Ling, ICCV 2017)."""

from protrack_jax.ptav import ours, paper
from protrack_jax.tracker import TrackerSpec

SPECS = {
    "ptav": TrackerSpec(ours.PtavConfig(), ours.build, ours.load),
    "ptav_fdsst": TrackerSpec(paper.PaperConfig(), paper.with_fdsst, paper.load),
    "ptav_kcf": TrackerSpec(paper.PaperConfig(), paper.with_kcf, paper.load),
}
