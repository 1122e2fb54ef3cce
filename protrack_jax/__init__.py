"""Follow one object through colour + depth, thermal or event video.

Images are RGB. Boxes are x, y, w, h in pixels, 0-based, with the origin at the top left.
"""

import importlib
from typing import TYPE_CHECKING, Any

from protrack_jax.errors import InputError

if TYPE_CHECKING:
    from protrack_jax.api.live import LiveTracker, Report
    from protrack_jax.api.recording import IncompleteTrack, Track, track
    from protrack_jax.prompts.paper import apply_prompt
    from protrack_jax.trackers.loading import load_tracker
    from protrack_jax.trackers.outside import adapt_tracker
    from protrack_jax.trackers.refine import with_refiner

_HOMES = {
    **dict.fromkeys(["LiveTracker", "Report"], "api.live"),
    **dict.fromkeys(["IncompleteTrack", "Track", "track"], "api.recording"),
    "apply_prompt": "prompts.paper",
    "load_tracker": "trackers.loading",
    "adapt_tracker": "trackers.outside",
    "with_refiner": "trackers.refine",
}
__all__ = ["InputError", "LiveTracker", "Report", "IncompleteTrack", "Track", "track"]  # noqa: RUF022
__all__ += ["adapt_tracker", "apply_prompt", "load_tracker", "with_refiner"]


def __getattr__(name: str) -> Any:
    # Importing JAX takes most of a second, which scoring and --help should not pay.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
