"""The paper's pairings: fDSST or KCF, with the Siamese verifier."""

import dataclasses
from pathlib import Path

from protrack_jax import boxes
from protrack_jax.errors import require_range
from protrack_jax.frame import Frame
from protrack_jax.ptav import schedules, siamese
from protrack_jax.ptav.combinator import ptav_tracker
from protrack_jax.ptav.pairing import Checkpoint, Pairing, PtavParams, Verdict
from protrack_jax.tracker import Estimate, Tracker
from protrack_jax.trackers.correlation import fdsst, kcf


@dataclasses.dataclass(frozen=True)
class PaperConfig(siamese.SiameseConfig):
    interval: int = 10  # V: frames between checks, while they pass
    lag: int = 3  # frames that the tracker runs ahead of a verdict

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("interval", self.interval, 1, 10**6)


def with_fdsst(config: PaperConfig) -> Tracker:
    pairing = _pair(fdsst.fdsst_tracker(fdsst.FdsstConfig()), config)
    return ptav_tracker(pairing._replace(correct=_search_scale_there), config.lag)


def with_kcf(config: PaperConfig) -> Tracker:
    return ptav_tracker(_pair(kcf.kcf_tracker(kcf.KcfConfig()), config), config.lag)


def load(config: PaperConfig, checkpoint: Path | None) -> PtavParams:
    return PtavParams((), siamese.load_siamese(config, checkpoint))


def _pair(fast: Tracker, config: PaperConfig) -> Pairing:
    return Pairing(fast, siamese.siamese_verifier(config), schedules.periodic(config.interval))


def _search_scale_there(checkpoint: Checkpoint, frame: Frame, verdict: Verdict) -> Estimate:
    box = fdsst.fit_at(checkpoint.before, frame, boxes.center(verdict.box))
    return checkpoint.estimate._replace(box=box, score=verdict.score)
