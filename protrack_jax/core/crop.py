"""The one crop, and the mapping of boxes into and out of it."""

from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from protrack_jax.core.boxes import Box
from protrack_jax.core.frame import Frame
from protrack_jax.core.readings import intensity

Size = int | tuple[int, int]  # a square's side, or width and height
Filter = Literal["linear", "opencv", "pytorch", "nearest"]
_ONE = 2048  # OpenCV's fixed-point weights have 11 bits


class _Tap(NamedTuple):
    """One of the two source pixels that each output pixel mixes along an axis."""

    pixel: jax.Array
    weight: jax.Array


def crop(
    frame: Frame,
    window: Box,
    size: Size,
    *,
    sensor: str | None = None,
    fill: ArrayLike | tuple[float, float, float] | None = 0,
    filter: Filter = "linear",
    limit: jax.Array | None = None,
    step: jax.Array | int = 1,
) -> jax.Array:
    """Resample a window of the prompted frame to float32 [height, width, 3], from 0 to 255.

    Args:
        sensor: read only this one, without the prompt: RGB for "color", and else one channel of
            `readings.intensity`.
        fill: the value outside the frame, or None to repeat its border.
        filter: "linear" is bilinear, without anti-aliasing. "opencv" and "pytorch" are too, but
            take whole-pixel edges, and equal `cv2.resize` of the 8-bit patch bit for bit, or
            `interpolate` of it. "nearest" invents no value between a surface and a hole.
        limit: the width and height beyond which pixels count as outside; the frame's by default.
        step: for "pytorch", the patch is cut from a frame thinned to every step-th row and column.
    """
    limit = frame.size if limit is None else limit
    columns, rows = _taps(window, size, filter, step)

    def nearest_inside(pixel: jax.Array, end: jax.Array) -> jax.Array:
        if filter == "pytorch":  # the thinned frame has its own border
            pixel = pixel.clip(pixel % step, end - 1 - (end - 1 - pixel) % step)
        return pixel.clip(0, end - 1)

    def read(column: _Tap, row: _Tap) -> jax.Array:
        x, y = nearest_inside(column.pixel, limit[0]), nearest_inside(row.pixel, limit[1])
        offsets = y[:, None] * frame.size[0] + x
        raw = {
            name: jnp.asarray(pixels).at[offsets].get(mode="promise_in_bounds")
            for name, pixels in frame.pixels.items()
        }
        if sensor is None:
            values = frame.prompt.blend(raw, frame.levels)
        elif sensor == "color":
            values = raw[sensor]
        else:
            values = intensity(sensor, raw[sensor], frame.levels[sensor])[..., None]
        if fill is not None:
            inside = (y == row.pixel)[:, None] & (x == column.pixel)
            values = jnp.where(inside[..., None], values, jnp.asarray(fill, jnp.float32))
        return values.astype(column.weight.dtype) * column.weight[:, None]

    if filter == "nearest":
        return read(columns[0], rows[0])
    lines = [(read(columns[0], row) + read(columns[1], row), row.weight) for row in rows]
    if filter != "opencv":
        top, bottom = (line * weight[:, None, None] for line, weight in lines)
        return top + bottom
    top, bottom = (((line >> 4) * weight[:, None, None]) >> 16 for line, weight in lines)
    return ((top + bottom + 2) >> 2).astype(jnp.float32)


def padding_mask(window: Box, size: Size, limit: jax.Array, filter: Filter = "linear") -> jax.Array:
    """[height, width], true where the crop mixes in anything from beyond `limit`."""

    def outside(taps: tuple[_Tap, _Tap], end: jax.Array) -> jax.Array:
        first, second = (((tap.pixel < 0) | (tap.pixel >= end)) & (tap.weight > 0) for tap in taps)
        return first | second

    columns, rows = _taps(window, size, filter)
    return outside(rows, limit[1])[:, None] | outside(columns, limit[0])


def to_frame(box: Box, window: Box, size: Size) -> Box:
    """From the crop's pixels to the frame's."""
    scale = window[2:] / jnp.asarray(size)
    return jnp.concatenate([window[:2] + box[..., :2] * scale, box[..., 2:] * scale], axis=-1)


def to_crop(box: Box, window: Box, size: Size) -> Box:
    """From the frame's pixels to the crop's."""
    scale = jnp.asarray(size) / window[2:]
    return jnp.concatenate([(box[..., :2] - window[:2]) * scale, box[..., 2:] * scale], axis=-1)


def _taps(
    window: Box, size: Size, filter: Filter, step: jax.Array | int = 1
) -> list[tuple[_Tap, _Tap]]:
    counts = (size, size) if isinstance(size, int) else size
    if filter == "pytorch":
        return [_pytorch_taps(window[i], window[i + 2], counts[i], step) for i in (0, 1)]
    make = {"linear": _linear_taps, "opencv": _opencv_taps, "nearest": _nearest_taps}[filter]
    return [make(window[axis], window[axis + 2], counts[axis], axis) for axis in (0, 1)]


def _linear_taps(start: jax.Array, extent: jax.Array, count: int, _: int) -> tuple[_Tap, _Tap]:
    position = start + (jnp.arange(count) + 0.5) * (extent / count) - 0.5
    # Fusion may evaluate `position` twice with different rounding, and pair a pixel with the
    # weight of its neighbour; the barrier makes both come from one value.
    position = jax.lax.optimization_barrier(position)
    index, fraction = jnp.floor(position).astype(jnp.int32), position - jnp.floor(position)
    return _Tap(index, 1 - fraction), _Tap(index + 1, fraction)


def _nearest_taps(start: jax.Array, extent: jax.Array, count: int, _: int) -> tuple[_Tap, _Tap]:
    position = start + (np.arange(count, dtype=np.float32) + 0.5) / count * extent
    tap = _Tap(jnp.floor(position).astype(jnp.int32), jnp.ones(count))
    return tap, tap


def _pytorch_taps(
    start: jax.Array, extent: jax.Array, count: int, step: jax.Array | int
) -> tuple[_Tap, _Tap]:
    start, kept = start.astype(jnp.int32), extent.astype(jnp.int32) // step
    near, far = (
        _Tap(start + step * tap.pixel.clip(0, kept - 1), tap.weight)
        for tap in _linear_taps(jnp.zeros(()), kept, count, 0)
    )
    return near, far


def _opencv_taps(start: jax.Array, extent: jax.Array, count: int, axis: int) -> tuple[_Tap, _Tap]:
    start, extent = start.astype(jnp.int32), extent.astype(jnp.int32)
    # OpenCV rounds a float64 position to float32. Exact integers give the same without float64:
    # the quotient is exact, and the remainder's error is far below the sum's last bit.
    index, remainder = jnp.divmod((2 * jnp.arange(count) + 1) * extent - count, 2 * count)
    exact_fractions = jnp.asarray([step / (2 * count) for step in range(2 * count)], jnp.float32)
    position = jax.lax.optimization_barrier(index + exact_fractions[remainder])
    fraction = position - index
    if axis == 0:  # OpenCV drops the outer tap at the ends of a row, but repeats the end rows
        fraction = jnp.where((index < 0) | (index >= extent - 1), index < 0, fraction)
    near, far = (jnp.round(part * _ONE).astype(jnp.int32) for part in (1 - fraction, fraction))
    return (
        _Tap(start + index.clip(0, extent - 1), near),
        _Tap(start + (index + 1).clip(0, extent - 1), far),
    )
