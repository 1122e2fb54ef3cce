"""Depth as identity: what is much nearer than the target hides it, and is not part of it.

Distances are natural logarithms, so they have no unit. NaN means unknown.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import Box, Frame, crop
from protrack_jax.filters.response import ramp

LEAP = 0.15  # by which the target's distance may change in a frame
DRIFT = 0.01  # and further, for each frame that it was not seen
LEAP_WEIGHT = 12.0  # log-odds for each unit beyond that
IN_FRONT = (0.1, 0.2)  # a cell that is nearer still by so much may be an occluder's; surely is
VETO = 6.0  # mask logits
RATE = 0.7


class Distance(NamedTuple):
    known: jax.Array
    leap: jax.Array  # between two looks

    @classmethod
    def start(cls, seen: jax.Array, stride: int) -> Distance:
        return cls(seen, jnp.float32(LEAP * stride))

    def veto(self, distances: jax.Array, lost: jax.Array) -> jax.Array:
        """Logits against occluders. Farther cells are spared, as depth's edges lie off colour's."""
        return VETO * ramp(self._excess(self.known - distances, lost), *IN_FRONT)

    def doubt(self, seen: jax.Array, lost: jax.Array) -> jax.Array:
        """Log-odds against a mask at this distance."""
        return LEAP_WEIGHT * self._excess(abs(seen - self.known), lost)

    def after(self, seen: jax.Array) -> Distance:
        moved = self.known + RATE * jnp.nan_to_num(seen - self.known)
        return self._replace(known=jnp.where(jnp.isnan(moved), seen, moved))

    def _excess(self, apart: jax.Array, lost: jax.Array) -> jax.Array:
        return jax.nn.relu(jnp.nan_to_num(apart) - self.leap - DRIFT * lost)


def read(frame: Frame, window: Box, cells: int) -> jax.Array:
    """[cells, cells]. All is unknown unless the prompt has a view of depth that it trusts."""
    view = frame.prompt.views().get("depth")
    if view is None:
        return jnp.full((cells, cells), jnp.nan)
    depth = crop.crop(frame, window, cells, sensor="depth", filter="nearest")[..., 0]
    return jnp.where((depth > 0) & (view.trust > 0), jnp.log(depth), jnp.nan)


def of_mask(distances: jax.Array, logits: jax.Array) -> jax.Array:
    return jnp.nanmedian(jnp.where(logits > 0, distances, jnp.nan))
