"""Fourier transforms of small squares, as matrix products.

`jnp.fft` can hang a CPU: XLA's kernel waits for the thread pool in which it runs, so as many large
transforms at once as there are cores wait for each other for ever.
"""

import jax
import jax.numpy as jnp
import numpy as np


def forward(squares: jax.Array) -> jax.Array:
    """`rfft2`."""
    cells = squares.shape[-1]
    waves = np.fft.fft(np.eye(cells))
    return _along_rows(waves, *jnp.split(squares @ _parts(waves[:, : cells // 2 + 1]), 2, axis=-1))


def inverse(spectra: jax.Array) -> jax.Array:
    """`irfft2`."""
    cells, kept = spectra.shape[-2:]
    rows = _along_rows(np.fft.ifft(np.eye(cells)), spectra.real, spectra.imag)
    waves = np.fft.irfft(np.vstack([np.eye(kept), 1j * np.eye(kept)]), cells).astype(np.float32)
    return jnp.concatenate([rows.real, rows.imag], axis=-1) @ waves


def _along_rows(waves: np.ndarray, real: jax.Array, imaginary: jax.Array) -> jax.Array:
    """`waves @ (real + 1j * imaginary)` as one real product, which XLA does far faster."""
    matrix = np.vstack([_parts(waves), _parts(1j * waves)])
    product = jnp.concatenate([real, imaginary], axis=-2).swapaxes(-1, -2) @ matrix
    return jax.lax.complex(*jnp.split(product, 2, axis=-1)).swapaxes(-1, -2)


def _parts(waves: np.ndarray) -> np.ndarray:
    return np.hstack([waves.real, waves.imag]).astype(np.float32)
