"""An outside tracker behind the three functions. Each prompted frame goes to the host and back."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import io_callback

from protrack_jax.core import Box, Estimate, Frame, Tracker
from protrack_jax.trackers.outside.session import Session


class Bookmark(NamedTuple):
    """Where the session should be. The true state lies in its object."""

    target: jax.Array
    frames: jax.Array


def _init(session: Session, frame: Frame, box: Box) -> Bookmark:
    def start(pixels: jax.Array, size: jax.Array, box: Box) -> np.int32:
        return np.int32(session.start(_image(pixels, size), np.array(box)))

    target = io_callback(start, jnp.int32(0), frame.prompted(), frame.size, box)
    return Bookmark(target, jnp.int32(1))


def _locate(session: Session, state: Bookmark, frame: Frame) -> Estimate:
    def advance(state: Bookmark, pixels: jax.Array, size: jax.Array) -> tuple[object, ...]:
        box, score = session.advance(int(state.target), int(state.frames), _image(pixels, size))
        return box, np.float32(score), np.int32(int(state.frames) + 1)

    # The count comes back from the host, so that the next call has to wait for this one.
    like = jnp.zeros(4, jnp.float32), jnp.float32(0), jnp.int32(0)
    box, score, frames = io_callback(advance, like, state, frame.prompted(), frame.size)
    window = frame.whole.astype(jnp.float32)
    return Estimate(box, score, window, score.reshape(1, 1), frames)


def _update(session: Session, state: Bookmark, frame: Frame, estimate: Estimate) -> Bookmark:
    return state._replace(frames=estimate.reuse)


def _image(pixels: jax.Array, size: jax.Array) -> np.ndarray:
    width, height = np.asarray(size)
    return np.asarray(pixels)[: width * height].reshape(height, width, 3).copy()


def _restart(
    session: Session, state: Bookmark, frame: Frame, box: Box, score: jax.Array
) -> tuple[Bookmark, Box]:
    return _init(session, frame, box), box


OUTSIDE = Tracker(_init, _locate, _update, _restart)
