"""PTAV as a tracker like any other."""

import functools

from protrack_jax.errors import require_range
from protrack_jax.ptav.pairing import Pairing
from protrack_jax.ptav.rollback import scan_with_rollback
from protrack_jax.ptav.threads import TwoThreads
from protrack_jax.tracker import Tracker

MAX_LAG = 64


def ptav_tracker(pairing: Pairing, lag: int = 0) -> Tracker:
    """Its parameters are `PtavParams`. In a scan, each verdict comes `lag` frames late."""
    require_range("lag", lag, 0, MAX_LAG)
    return Tracker(
        pairing.init,
        pairing.locate,
        pairing.update,
        scan=functools.partial(scan_with_rollback, pairing, lag) if lag else None,
        live=functools.partial(TwoThreads, pairing),
    )
