"""Each tracker's name, the module whose `SPECS` holds it, and a choice among them. No JAX."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from protrack_jax.trackers.loading import LoadedTracker

DEFAULT_TRACKER = "sam2"
_FAMILIES = {
    "trackers.sam2": "sam2",
    "trackers.stark": "stark_s50 stark_st50 stark_st101 stark_deit stark_small",
    "trackers.stark_rgbd": "stark_rgbd",
    "trackers.transt": "transt",
    "trackers.discriminative": "atom dimp50 prdimp50 super_dimp keeptrack",
    "trackers.correlation": "fdsst kcf",
    "ptav": "ptav ptav_fdsst ptav_kcf",
}
TRACKER_MODULES = {n: f"protrack_jax.{m}" for m, names in _FAMILIES.items() for n in names.split()}


class TrackerOptions(NamedTuple):
    name: str | None = None  # None if the user named none
    checkpoint: Path | None = None
    refine: Path | None = None
    settings: Mapping[str, str] = {}

    def load(self) -> LoadedTracker:
        from protrack_jax.trackers.loading import make_tracker

        loaded = make_tracker(self.name or DEFAULT_TRACKER, self.checkpoint, self.settings)
        if self.refine:
            from protrack_jax.trackers.refine import with_refiner

            return with_refiner(loaded, self.refine)
        return loaded
