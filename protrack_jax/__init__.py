"""Follow one object through colour + depth, thermal or event video.

Images are RGB. Boxes are x, y, w, h in pixels, 0-based, with the origin at the top left.
"""

import importlib
from typing import TYPE_CHECKING, Any

from protrack_jax.errors import InputError

if TYPE_CHECKING:
    from protrack_jax.api import IncompleteTrack, Track, track
    from protrack_jax.following import Report
    from protrack_jax.live import LiveTracker
    from protrack_jax.prompt import apply_prompt
    from protrack_jax.trackers import load_tracker
    from protrack_jax.trackers.outside import adapt_tracker
    from protrack_jax.trackers.refine import with_refiner

__all__ = [
    "IncompleteTrack",
    "InputError",
    "LiveTracker",
    "Report",
    "Track",
    "adapt_tracker",
    "apply_prompt",
    "load_tracker",
    "track",
    "with_refiner",
]

_HOMES = {
    "IncompleteTrack": "api",
    "LiveTracker": "live",
    "Report": "following",
    "Track": "api",
    "adapt_tracker": "trackers.outside",
    "apply_prompt": "prompt",
    "load_tracker": "trackers",
    "track": "api",
    "with_refiner": "trackers.refine",
}


def __getattr__(name: str) -> Any:
    # Importing JAX takes most of a second, which scoring and --help should not pay.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
