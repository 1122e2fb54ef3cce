"""Correlation filters: fast, and without weights."""

from pathlib import Path

from protrack_jax.core import Params, TrackerSpec
from protrack_jax.errors import InputError
from protrack_jax.trackers.correlation.fdsst import FdsstConfig, fdsst_tracker
from protrack_jax.trackers.correlation.kcf import KcfConfig, kcf_tracker


def _no_weights(config: object, checkpoint: Path | None) -> Params:
    if checkpoint:
        raise InputError(f"a correlation filter has no weights to take from {checkpoint}; drop it")
    return ()


SPECS = {
    "fdsst": TrackerSpec(FdsstConfig(), fdsst_tracker, _no_weights),
    "kcf": TrackerSpec(KcfConfig(), kcf_tracker, _no_weights),
}
