"""Frames in the fixed shapes that a compiled tracker takes."""

import functools
import math
import weakref
from collections import deque
from collections.abc import Sequence

import jax
import numpy as np

from protrack_jax import errors
from protrack_jax.core import Frame

# Pixel counts. Rows lie end to end on a canvas, so one size serves every aspect ratio.
CANVASES = (640 * 480, 1280 * 720, 2048 * 1088, 4096 * 2176, errors.MAX_PIXELS)
CHUNK_BYTES = 16 * 2**20
_ALIGNMENT = 64  # XLA uses a host array in place only if it starts at a multiple of this

Layout = tuple[tuple[str, int, int, np.dtype], ...]  # each modality's name, canvas, channels, type


def layout(frame: Frame) -> Layout:
    """Frames with equal layouts can be stacked, and share a compiled program."""
    return tuple(
        (name, _canvas_for(len(pixels)), pixels.shape[1], pixels.dtype)
        for name, pixels in sorted(frame.pixels.items())
    )


def chunk_length(frame: Frame) -> int:
    """As many frames of this layout as fit in CHUNK_BYTES."""
    sizes = (canvas * channels * dtype.itemsize for _, canvas, channels, dtype in layout(frame))
    return max(1, CHUNK_BYTES // sum(sizes))


class Stack:
    """A grid of canvases for frames with the layout of `like`. Threads may fill it at once."""

    def __init__(self, like: Frame, *shape: int) -> None:
        self.layout = layout(like)
        canvases = {
            name: _aligned((*shape, canvas, channels), dtype)
            for name, canvas, channels, dtype in self.layout
        }
        leaves, structure = jax.tree.flatten(like._replace(pixels={}))
        self._rest = [np.full((*shape, *np.shape(leaf)), leaf) for leaf in leaves]
        self.frames: Frame = jax.tree.unflatten(structure, self._rest)._replace(pixels=canvases)

    def put(self, frame: Frame, *place: int) -> Frame:
        """Returns the frame as a view of its canvas, so that its own pixels can be let go."""
        views = {}
        for name, pixels in frame.pixels.items():
            views[name] = self.frames.pixels[name][place][: len(pixels)]
            views[name][:] = pixels
        for grid, leaf in zip(self._rest, jax.tree.leaves(frame._replace(pixels={})), strict=True):
            grid[place] = leaf
        return frame._replace(pixels=views)


def stack_frames(frames: Sequence[Frame], length: int | None = None) -> Frame:
    """Put frames of one layout on canvases along a new first axis, padded to `length`."""
    stack = Stack(frames[0], length or len(frames))
    for index, frame in enumerate(frames):
        stack.put(frame, index)
    return stack.frames


def pad_frame(frame: Frame, least: int = 0) -> Frame:
    """Put one frame on its canvas, or on one of `least` pixels if that is larger."""
    rows = max(least, len(frame.pixels["color"]))
    like = {name: np.broadcast_to(p[:1], (rows, p.shape[1])) for name, p in frame.pixels.items()}
    stack = Stack(frame._replace(pixels=like) if least else frame)
    stack.put(frame)
    return stack.frames


def _canvas_for(pixel_count: int) -> int:
    return next(canvas for canvas in CANVASES if pixel_count <= canvas)


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Memory that earlier frames have let go of. Fresh pages cost three times the copy into them.

    So a canvas may hold anything beyond its frame's pixels.
    """
    size = math.prod(shape) * dtype.itemsize
    spares = _spares(size)
    try:
        raw = spares.pop()
    except IndexError:
        raw = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -raw.ctypes.data % _ALIGNMENT
    lent = np.frombuffer(raw.data[start : start + size], dtype)  # every view keeps this one alive
    weakref.finalize(lent, spares.append, raw)
    return lent.reshape(shape)


@functools.lru_cache(maxsize=8)
def _spares(size: int) -> deque[np.ndarray]:
    return deque(maxlen=12)
