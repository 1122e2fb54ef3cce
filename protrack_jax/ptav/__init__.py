"""Parallel tracking and verifying (Fan and Ling, ICCV 2017)."""

from protrack_jax.core import TrackerSpec
from protrack_jax.ptav import paper_pairings, sam2_pairing

_PAPER = paper_pairings.PaperConfig()
SPECS = {
    "ptav": TrackerSpec(sam2_pairing.PtavConfig(), sam2_pairing.build, sam2_pairing.load),
    "ptav_fdsst": TrackerSpec(_PAPER, paper_pairings.with_fdsst, paper_pairings.load),
    "ptav_kcf": TrackerSpec(_PAPER, paper_pairings.with_kcf, paper_pairings.load),
}
