"""Lift a dark or washed-out colour frame, and judge how much of the target it still shows."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.adaptive import samples
from protrack_jax.boxes import Box
from protrack_jax.frame import Frame

FRAME_RANGE, LOCAL_RANGE = 180.0, 70.0  # in grey levels; a picture that spans both is left alone
MAX_GAIN = 16.0
MAX_NOISE = 16.0  # in grey levels, after the gain
CLEAR = 3.0  # the ratio of detail to noise from which colour needs no help


class Exposure(NamedTuple):
    gain: jax.Array
    pivot: jax.Array  # the grey level that stays where it is

    def lift(self, color: jax.Array) -> jax.Array:
        return (self.pivot + self.gain * (color.astype(jnp.float32) - self.pivot)).clip(0, 255)


def meter(frame: Frame, box: Box, max_gain: jax.Array) -> tuple[Exposure, jax.Array]:
    """The exposure, and how blind colour is around the box, from 0 to 1."""
    whole = jnp.concatenate([jnp.zeros(2), frame.size])
    everywhere, beside = (
        samples.across(frame, "color", whole.at[0].set(step)).astype(jnp.float32) for step in (0, 2)
    )
    noise = 0.9 * jnp.minimum(abs(everywhere - beside), 8).mean()
    local = samples.around(frame, "color", box).astype(jnp.float32)

    low, high = samples.quantiles(local.max(axis=1), 0.01, 0.99)
    darkest, brightest = samples.quantiles(everywhere.max(axis=1), 0.01, 0.99)
    wanted = jnp.maximum(
        FRAME_RANGE / (jnp.maximum(high, brightest) - jnp.minimum(low, darkest) + 1),
        LOCAL_RANGE / (high - low + 1),
    )
    gain = jnp.maximum(jnp.minimum(wanted, jnp.minimum(MAX_NOISE / (noise + 1e-3), max_gain)), 1)
    # The room below and above the local range shrinks in proportion, so neither end clips first.
    exposure = Exposure(gain, 255 * low / jnp.maximum(low + 255 - high, 1))

    detail = jnp.sqrt(jnp.maximum(local[samples.NEAR].var(axis=0).mean() - noise**2, 0))
    return exposure, (1 - gain * detail / (gain * noise + 4) / CLEAR).clip(0, 1)
