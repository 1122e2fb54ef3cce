"""What a sensor's pixels mean: their range in one image, and one number for each."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

DEPTH_CAP_MM = 5000
Array = Any  # NumPy on the decoding threads, JAX under jit


class Levels(NamedTuple):
    """What the dye must know of one whole image."""

    low: Array  # the reading that becomes level 0
    high: Array  # the reading that becomes level 255
    colored: Array  # the image is already a colour picture


def measure(modality: str, image: Array) -> Levels:
    """The levels of an H×W×C image. Depth, and anything beyond 8 bits, is stretched to 0–255."""
    xp = image.__array_namespace__()
    colored = _is_colored(modality, image)
    if image.dtype == np.uint8 and modality != "depth":
        return Levels(xp.float32(0), xp.float32(255), colored)
    ends = _float_ends(modality, image) if image.dtype.kind == "f" else (image.min(), image.max())
    low, high = map(xp.float32, ends)
    if modality == "depth":
        low, high = xp.minimum(low, DEPTH_CAP_MM), xp.minimum(high, DEPTH_CAP_MM)
    return Levels(low, high, colored)


def intensity(modality: str, pixels: Array, levels: Levels) -> jax.Array:
    """[..., C] readings as one float32 number a pixel."""
    readings = _readings(modality, jnp.asarray(pixels)).astype(jnp.float32)
    level = readings[..., pixels.shape[-1] // 2]  # of three channels, green is nearest to grey
    if modality == "event" and pixels.shape[-1] == 3:
        level = jnp.where(levels.colored, 127.5 + (readings[..., 0] - readings[..., 2]) / 2, level)
    return level


def _readings(modality: str, pixels: Array) -> Array:
    """Depth in floating point is metres, with NaN for no reading; the rest is taken as stored."""
    if modality == "depth" and np.issubdtype(pixels.dtype, np.floating):
        return pixels.__array_namespace__().nan_to_num(pixels, posinf=0, neginf=0) * 1000
    return pixels


def _float_ends(modality: str, image: Array) -> tuple[Array, Array]:
    """The least and greatest of the `_readings`, ten times as fast as by masking the others."""
    xp = image.__array_namespace__()
    with np.errstate(invalid="ignore"):
        known = image + 0 * image  # infinity becomes NaN
    low, high = xp.nanmin(known, initial=np.inf), xp.nanmax(known, initial=-np.inf)
    if modality != "depth":
        return low, high
    ends = _readings(modality, xp.stack([low, high, xp.where(xp.isnan(known).any(), np.nan, low)]))
    return ends.min(), ends.max()


def _is_colored(modality: str, image: Array) -> Array:
    """Tell a colour picture from grey stored as three channels, which codecs tint slightly."""
    xp = image.__array_namespace__()
    if image.dtype != np.uint8 or image.shape[-1] != 3:
        return xp.asarray(False)
    step = 4 if modality == "event" else max(4, len(image) // 60)
    red, green, blue = (image[::step, ::step, channel].astype(np.int16) for channel in range(3))
    chroma = xp.maximum(abs(red - green), abs(blue - green))
    if modality != "event":
        return chroma.mean() > 8
    # Events are sparse: one coloured pixel counts, and so does a white or black background.
    return (chroma.max() > 64) | (abs(green.mean() - 127) > 64)
