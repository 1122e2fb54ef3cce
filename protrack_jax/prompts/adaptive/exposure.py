"""Lift a dark or washed-out colour frame, and judge how much of the target it still shows."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import Box, Frame
from protrack_jax.prompts.adaptive import samples

FRAME_RANGE, LOCAL_RANGE = 180.0, 70.0  # in grey levels; what a lift aims for
MAX_GAIN = 16.0
MAX_NOISE = 22.0  # in grey levels, after the gain
CLEAR = 15.0  # the detail, in grey levels, from which colour without noise needs no help


class Exposure(NamedTuple):
    gain: jax.Array
    offset: jax.Array

    def lift(self, color: jax.Array) -> jax.Array:
        return (self.gain * color.astype(jnp.float32) + self.offset).clip(0, 255)


def meter(
    frame: Frame, box: Box, max_gain: float, brightness: jax.Array | None = None
) -> tuple[Exposure, jax.Array]:
    """The exposure, and how blind colour is around the box, from 0 to 1.

    A lift brings the surroundings to the `brightness` that they had, as the tracker knows them so.
    """
    whole = jnp.concatenate([jnp.zeros(2), frame.size])
    everywhere, beside = (samples.across(frame, "color", whole.at[0].set(step)) for step in (0, 2))
    noise = 0.9 * jnp.minimum(abs(everywhere - beside), 8).mean()
    local = samples.around(frame, "color", box)

    low, high = samples.quantiles(local.mean(axis=1), 0.01, 0.99)
    darkest, brightest = samples.quantiles(everywhere.mean(axis=1), 0.01, 0.99)
    wanted = jnp.maximum(
        FRAME_RANGE / (jnp.maximum(high, brightest) - jnp.minimum(low, darkest) + 1),
        LOCAL_RANGE / (high - low + 1),
    )
    wanted = jnp.minimum(wanted, 2 * wanted - 3)  # a picture that is merely dull is left alone
    gain = jnp.maximum(jnp.minimum(wanted, jnp.minimum(MAX_NOISE / (noise + 1e-3), max_gain)), 1)
    # The room below and above the local range shrinks in proportion, so neither end clips first.
    offset = (1 - gain) * 255 * low / jnp.maximum(low + 255 - high, 1)
    if brightness is not None:
        familiar = brightness - gain * local[samples.OUTSIDE].mean()
        offset += jnp.minimum(gain - 1, 1) * (familiar - offset)

    detail = jnp.sqrt(jnp.maximum(local[samples.NEAR].var(axis=0).mean() - noise**2, 0))
    blindness = (1 - gain * detail / (CLEAR + gain * noise / 2)).clip(0, 1)
    return Exposure(gain, offset), blindness
