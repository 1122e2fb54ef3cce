"""How far the target will move before the next frame."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

FORGETTING = 0.9
STILLNESS = 0.002  # added to each squared step, so that jitter foretells nothing
MAX_MOMENTUM = 0.8


class Motion(NamedTuple):
    """The last step is repeated as far as steps have foretold each other of late."""

    step: jax.Array  # in pixels
    moments: jax.Array  # sums of step · step before, and of step before², over the target's area

    @classmethod
    def start(cls) -> "Motion":
        return cls(jnp.zeros(2), jnp.array([0, STILLNESS / (1 - FORGETTING)]))

    @property
    def next_step(self) -> jax.Array:
        return (self.moments[0] / self.moments[1]).clip(0, MAX_MOMENTUM) * self.step

    def after(self, step: jax.Array, area: jax.Array) -> "Motion":
        products = (jnp.stack([step, self.step]) * self.step).sum(axis=1) / area
        return Motion(step, FORGETTING * self.moments + products.at[1].add(STILLNESS))

    def halted(self) -> "Motion":
        return self._replace(step=jnp.zeros(2))
