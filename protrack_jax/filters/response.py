"""The window and label that a filter learns from, and the peak of its response."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax.core import Frame
from protrack_jax.core.boxes import Box, around
from protrack_jax.filters import fourier

_STEPS = 8  # the peak is found to an eighth of a cell


def hann(cells: int) -> np.ndarray:
    taper = np.hanning(cells + 2)[1:-1].astype(np.float32)
    return np.outer(taper, taper)


def label_spectrum(cells: int, sigma: float) -> np.ndarray:
    """Of a Gaussian at the window's centre, so that a response is a map of the window."""
    bell = np.exp(-0.5 * ((np.arange(cells) - (cells - 1) / 2) / sigma) ** 2)
    return np.fft.rfft2(np.outer(bell, bell)).astype(np.complex64)


def spectrum(channels: jax.Array) -> jax.Array:
    """Of square feature maps, faded towards their edges."""
    return fourier.forward(channels * hann(channels.shape[-1]))


def faded(channels: jax.Array, share: jax.Array) -> jax.Array:
    """Features that fade beyond a central box, lest a filter follow the background.

    `share` is the box's size over the window's.
    """
    cells = channels.shape[-1]
    distance = (np.arange(cells) + 0.5 - cells / 2) / (share[:, None] * cells / 2 + 1)
    across, down = jnp.exp(-0.5 * distance**2)
    return channels * down[:, None] * across


def power(spectrum: jax.Array) -> jax.Array:
    return spectrum.real**2 + spectrum.imag**2


def total(channels: jax.Array) -> jax.Array:
    return channels.sum(axis=0)


def mix[T](old: T, new: T, rate: float | jax.Array) -> T:
    """One step of a running mean."""
    return jax.tree.map(lambda a, b: a + rate * (b - a), old, new)


def over(steps: int, rate: float | jax.Array) -> float | jax.Array:
    """The rate at which one step of a running mean does as much as `steps` of them."""
    return 1 - (1 - rate) ** steps


def interpolation(count: int, positions: np.ndarray) -> np.ndarray:
    """[positions, count]: weights that equal zero-padding the spectrum of `count` samples."""
    waves = np.fft.fftfreq(count) * (positions[:, None] - np.arange(count))[..., None]
    return np.cos(2 * np.pi * waves).mean(axis=-1).astype(np.float32)


def peak(response: jax.Array, window: Box) -> tuple[jax.Array, jax.Array]:
    """Where in the frame a square response is highest, between cells too, and its height."""
    cells = len(response)
    coarse = jnp.stack(jnp.divmod(response.argmax(), cells))
    near = coarse[:, None] * _STEPS + np.arange(-_STEPS, _STEPS + 1)
    rows, columns = jnp.asarray(_fine_weights(cells))[near + _STEPS]
    fine = rows @ response @ columns.T
    row, column = jnp.divmod(fine.argmax(), len(fine))
    place = (jnp.stack([near[1, column], near[0, row]]) / _STEPS + 0.5) / cells
    # A blank window answers nowhere, and the box must not run off to its corner.
    place = jnp.where(fine.max() > 1e-3, place, 0.5)
    return window[:2] + place * window[2:], fine.max()


def in_view(middle: jax.Array, size: jax.Array, frame: Frame) -> Box:
    """The box of this size whose centre is nearest to `middle` within the frame."""
    return around(middle.clip(0, frame.size), size)


@functools.cache
def _fine_weights(cells: int) -> np.ndarray:
    return interpolation(cells, np.arange(-_STEPS, cells * _STEPS + 1) / _STEPS)


def ramp(value: jax.Array, start: float, end: float) -> jax.Array:
    """0 up to `start`, 1 from `end` on, and straight between."""
    return jnp.clip((value - start) / (end - start), 0, 1)
