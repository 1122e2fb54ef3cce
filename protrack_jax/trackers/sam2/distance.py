"""Depth as identity: what is much nearer than the target hides it, and is not part of it.

Distances are natural logarithms, so they have no unit. NaN means unknown.
"""

import jax
import jax.numpy as jnp

from protrack_jax.core import Box, Frame, crop
from protrack_jax.filters.response import ramp

LEAP = 0.15  # by which the target's distance may differ from that of the last sighting
DRIFT = 0.01  # and further, for each frame since then
LEAP_WEIGHT = 12.0  # log-odds for each unit beyond that
# A cell is in front of the target from this much nearer, and surely so from this much.
IN_FRONT, SURELY_IN_FRONT = 0.25, 0.35
VETO = 6.0  # mask logits
RATE = 0.7


def read(frame: Frame, window: Box, cells: int) -> jax.Array:
    """[cells, cells]. All is unknown unless the prompt has a view of depth that it trusts."""
    view = frame.prompt.views().get("depth")
    if view is None:
        return jnp.full((cells, cells), jnp.nan)
    depth = crop.crop(frame, window, cells, sensor="depth", filter="nearest")[..., 0]
    return jnp.where((depth > 0) & (view.trust > 0), jnp.log(depth), jnp.nan)


def of_mask(distances: jax.Array, logits: jax.Array) -> jax.Array:
    return jnp.nanmedian(jnp.where(logits > 0, distances, jnp.nan))


def veto(distances: jax.Array, known: jax.Array, lost: jax.Array) -> jax.Array:
    """Logits against occluders. Farther cells are spared, as depth's edges lie off colour's."""
    nearer = known - distances - DRIFT * lost
    return VETO * ramp(jnp.nan_to_num(nearer), IN_FRONT, SURELY_IN_FRONT)


def doubt(seen: jax.Array, known: jax.Array, lost: jax.Array) -> jax.Array:
    """Log-odds against a mask at this distance."""
    return LEAP_WEIGHT * jax.nn.relu(jnp.nan_to_num(abs(seen - known)) - LEAP - DRIFT * lost)


def learn(known: jax.Array, seen: jax.Array) -> jax.Array:
    return jnp.where(jnp.isnan(known), seen, known + RATE * jnp.nan_to_num(seen - known))
