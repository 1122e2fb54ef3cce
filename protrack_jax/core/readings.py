"""What a sensor's pixels mean: their range in one image, and one number for each."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax.io import units

DEPTH_CAP_MM = 5000  # the paper's
Array = Any  # NumPy on the decoding threads, JAX under jit


class Levels(NamedTuple):
    """What the dye must know of one whole image."""

    low: Array  # the reading that becomes level 0
    high: Array  # the reading that becomes level 255
    colored: Array  # the image is already a colour picture
    present: Array = np.True_  # the sensor has a frame for this moment
    gapped: Array = np.False_  # a pixel of zeros is no reading


def measure(modality: str, image: Array, is_published: bool = True) -> Levels:
    """The levels of an H×W×C image. Depth, and anything beyond 8 bits, is stretched to 0–255.

    Depth ends at the paper's cap, unless that would flatten most of a user's own frame.
    """
    xp = image.__array_namespace__()
    colored = _is_colored(modality, image)
    if modality != "depth":
        is_picture = image.dtype == np.uint8
        low, high = (0, 255) if is_picture else units.sound_range(image)
    elif not is_published and _is_far(image):
        low, high = units.sound_range(_readings(modality, image), zero_is_hole=True)
    else:
        low, high = (xp.minimum(end, DEPTH_CAP_MM) for end in _depth_ends(image))
    return Levels(xp.float32(low), xp.float32(high), colored)


def has_reading(pixels: Array, levels: Levels) -> jax.Array:
    """[..., 1], false outside the sensor's view, and everywhere in a frame that lacks it."""
    return (pixels[..., :1] != 0) | ~jnp.asarray(levels.gapped)


def intensity(modality: str, pixels: Array, levels: Levels) -> jax.Array:
    """[..., C] readings as one float32 number a pixel; NaN where `has_reading` is false."""
    readings = _readings(modality, jnp.asarray(pixels)).astype(jnp.float32)
    level = readings[..., pixels.shape[-1] // 2]  # of three channels, green is nearest to grey
    if modality == "event" and pixels.shape[-1] == 3:
        level = jnp.where(levels.colored, 127.5 + (readings[..., 0] - readings[..., 2]) / 2, level)
    return jnp.where(has_reading(pixels, levels)[..., 0], level, jnp.nan)


def _readings(modality: str, pixels: Array) -> Array:
    """Depth in floating point is metres, with NaN for no reading; the rest is taken as stored."""
    if modality == "depth" and np.issubdtype(pixels.dtype, np.floating):
        return pixels.__array_namespace__().nan_to_num(pixels, posinf=0, neginf=0) * 1000
    return pixels


def _is_far(depth: np.ndarray) -> bool:
    sample = _readings("depth", depth[::8, ::8])
    return bool(2 * np.count_nonzero(sample > DEPTH_CAP_MM) > np.count_nonzero(sample))


def _depth_ends(image: Array) -> tuple[Array, Array]:
    """The least and greatest of the `_readings`."""
    low, high = units.extremes(image)
    if image.dtype.kind != "f":
        return low, high
    xp = image.__array_namespace__()
    ends = _readings("depth", xp.stack([low, high, xp.where(xp.isfinite(image).all(), low, 0)]))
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
