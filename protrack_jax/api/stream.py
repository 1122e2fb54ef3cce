"""Tracking a camera or a stream, as fast as its frames come."""

import collections
import itertools
from collections.abc import Iterator

import numpy as np

from protrack_jax.core import Blend, Frame, Params, Tracker
from protrack_jax.core.frame import make_frame
from protrack_jax.core.tracker import host_states
from protrack_jax.engine import live
from protrack_jax.engine.canvas import CANVASES, pad_frame
from protrack_jax.engine.feeding import decode
from protrack_jax.engine.run import Tracked
from protrack_jax.io.frames import Moment
from protrack_jax.io.recording import Recording
from protrack_jax.io.rig import Rig

# A stream's size is not known until it is read, so one program serves all up to 1080p.
LIVE_CANVAS = CANVASES[2]


def rehearse(tracker: Tracker, params: Params, recording: Recording, blend: Blend) -> None:
    """Compile before the source is opened, for each kind of pixel that it may send."""
    if host_states(params):  # an outside tracker's own code would be run on a blank
        return
    picture, readings = np.zeros((64, 64, 3), np.uint8), np.zeros((64, 64), np.uint16)
    sensors, box = recording.sensors, np.array([16.0, 16, 32, 32])
    both: list[np.ndarray] = [picture, readings]
    kinds = (both if name in ("depth", "thermal") else both[:1] for name in sensors)
    rig = Rig(sensors[0], depth_scale=recording.setup.depth_scale)
    for images in itertools.product(*kinds):
        frame = make_frame(dict(zip(sensors, images, strict=True)), blend, rig)
        live.follower(tracker, params, pad_frame(frame, LIVE_CANVAS), box).finish()


def follow(
    tracker: Tracker, params: Params, first: Frame, box: np.ndarray, moments: Iterator[Moment]
) -> Iterator[Tracked]:
    """The frames after the first, one by one, each with its number."""
    numbers: collections.deque[int] = collections.deque()

    def frames() -> Iterator[Frame]:
        for moment in moments:
            numbers.append(moment.number)
            yield pad_frame(decode(moment, first), LIVE_CANVAS)

    follower = live.follower(tracker, params, pad_frame(first, LIVE_CANVAS), box)
    return (row._replace(number=numbers.popleft()) for row in live.settled_rows(follower, frames()))
