"""The paper's pairings: fDSST or KCF, with the Siamese verifier."""

import dataclasses
from pathlib import Path

from protrack_jax.core import Tracker
from protrack_jax.errors import require_range
from protrack_jax.ptav import schedules, siamese
from protrack_jax.ptav.combinator import ptav_tracker
from protrack_jax.ptav.pairing import Pairing, PtavParams
from protrack_jax.trackers.correlation import fdsst, kcf


@dataclasses.dataclass(frozen=True)
class PaperConfig(siamese.SiameseConfig):
    interval: int = 10  # V: frames between checks, while they pass
    lag: int = 3  # frames that the tracker runs ahead of a verdict

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("interval", self.interval, 1, 10**6)


def with_fdsst(config: PaperConfig) -> Tracker:
    return _pair(fdsst.fdsst_tracker(fdsst.FdsstConfig()), config)


def with_kcf(config: PaperConfig) -> Tracker:
    return _pair(kcf.kcf_tracker(kcf.KcfConfig()), config)


def load(config: PaperConfig, checkpoint: Path | None) -> PtavParams:
    return PtavParams((), siamese.load_siamese(config, checkpoint))


def _pair(fast: Tracker, config: PaperConfig) -> Tracker:
    pairing = Pairing(fast, siamese.siamese_verifier(config), schedules.periodic(config.interval))
    return ptav_tracker(pairing, config.lag)
