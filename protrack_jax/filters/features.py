"""What the filters see: Felzenszwalb's 31 gradient histograms (FHOG) on 4-pixel cells."""

import functools
from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax.core import Frame
from protrack_jax.core.boxes import Box, around, center
from protrack_jax.core.crop import crop

CELL = 4
ORIENTATIONS = 9
CLIP = 0.2
RIM = CELL // 2 + 1  # pixels around the cells: half a cell votes in them, and needs a gradient
_TAPS = 1 - abs(np.arange(2 * CELL, dtype=np.float32) - CELL + 0.5) / CELL  # bilinear votes


def sample(frame: Frame, window: Box, pixels: int) -> jax.Array:
    """The window as [3, side, side] in [0, 1]: `pixels` on a side, and a rim around them.

    Every window becomes a square, so that one compiled program serves every target.
    """
    with_rim = around(center(window), window[2:] * (1 + 2 * RIM / pixels))
    return jnp.moveaxis(crop(frame, with_rim, pixels + 2 * RIM, fill=None), -1, 0) / 255


def add_up(parts: Iterable[jax.Array]) -> jax.Array:
    """A sum as a chain of additions, which XLA fuses with its neighbours."""
    return functools.reduce(jnp.add, parts)


def cell_means(patch: jax.Array) -> jax.Array:
    """[..., rows, columns]: the mean of each cell of a sample."""
    inner = patch[..., RIM:-RIM, RIM:-RIM]
    rows = add_up(inner[..., offset::CELL, :] for offset in range(CELL))
    return add_up(rows[..., offset::CELL] for offset in range(CELL)) / CELL**2


def fhog(patch: jax.Array) -> jax.Array:
    """A sample, [colours, ..., height, width], to [31, ..., rows, columns]."""
    signed = _histograms(*_strongest_gradient(patch))
    unsigned = signed[:ORIENTATIONS] + signed[ORIENTATIONS:]
    norms = _block_norms(add_up(part**2 for part in unsigned))

    def normalised(histograms: jax.Array) -> jax.Array:
        return add_up(jnp.minimum(histograms * norm, CLIP) for norm in norms) / 2

    texture = sum(jnp.minimum(part * norms, CLIP) for part in signed)
    return jnp.concatenate(
        [normalised(signed), normalised(unsigned), texture / np.sqrt(2 * ORIENTATIONS)]
    )


def fhog_with_tints(patch: jax.Array) -> jax.Array:
    """FHOG, then brightness and two opponent colours."""
    red, green, blue = cell_means(patch)
    tints = [(red + green + blue) / 3 - 0.5, 3 * (red - green), 3 * blue - 1.5 * (red + green)]
    return jnp.concatenate([fhog(patch), jnp.stack(tints)])


def _strongest_gradient(patch: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each pixel's magnitude and nearest of 18 directions, in the colour where it is largest."""
    across = patch[..., 1:-1, 2:] - patch[..., 1:-1, :-2]
    down = patch[..., 2:, 1:-1] - patch[..., :-2, 1:-1]
    x, y = across[0], down[0]
    for other_x, other_y in zip(across[1:], down[1:], strict=True):
        stronger = other_x**2 + other_y**2 > x**2 + y**2
        x, y = jnp.where(stronger, other_x, x), jnp.where(stronger, other_y, y)
    # Counting the boundaries passed in the upper half plane is far cheaper than an arctangent.
    boundaries = (np.arange(ORIENTATIONS) + 0.5) * np.pi / ORIENTATIONS
    passed = sum(jnp.int32(x < abs(y) / np.tan(b)) for b in boundaries)
    direction = jnp.where(y < 0, 2 * ORIENTATIONS - passed, passed)
    # XLA stores the result of a remainder. After a cheaper wrap it would find the direction anew
    # for each of the 144 votes that compare it, which doubles a frame's time.
    return jnp.sqrt(x**2 + y**2), jax.lax.rem(direction, 2 * ORIENTATIONS)


def _histograms(magnitude: jax.Array, direction: jax.Array) -> jax.Array:
    """Each pixel votes for its direction in the four nearest cells."""
    height, width = (side - CELL for side in magnitude.shape[-2:])
    bins = np.arange(2 * ORIENTATIONS).reshape(-1, *[1] * magnitude.ndim)
    # Rows are pooled as the votes are cast, so that 18 full-size planes never exist.
    rows = add_up(
        jnp.where(
            direction[..., tap : tap + height : CELL, :] == bins,
            weight * magnitude[..., tap : tap + height : CELL, :],
            0,
        )
        for tap, weight in enumerate(_TAPS)
    )
    distance = np.arange(width + CELL)[:, None] - (np.arange(0, width, CELL) + CELL - 0.5)
    return rows @ np.maximum(1 - abs(distance) / CELL, 0).astype(np.float32)


def _block_norms(energy: jax.Array) -> jax.Array:
    """The inverse norms of the four 2×2 blocks that each cell belongs to."""
    padded = jnp.pad(energy, [(0, 0)] * (energy.ndim - 2) + [(1, 1), (1, 1)], mode="edge")
    blocks = jax.lax.rsqrt(sum(_corners(padded)) + 1e-4)
    return jnp.stack(_corners(blocks))


def _corners(grid: jax.Array) -> list[jax.Array]:
    return [grid[..., :-1, :-1], grid[..., :-1, 1:], grid[..., 1:, :-1], grid[..., 1:, 1:]]
