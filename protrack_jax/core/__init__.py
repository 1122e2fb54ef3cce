"""What trackers are written in: frames, boxes, the one crop and the interface."""

from protrack_jax.core.boxes import Box
from protrack_jax.core.frame import Blend, Frame, Trusted, View
from protrack_jax.core.tracker import (
    ABSENT_BELOW,
    CERTAIN,
    Estimate,
    Mask,
    Output,
    Params,
    State,
    Tracker,
    TrackerSpec,
)
from protrack_jax.core.wrapper import Wrapper, wrap
