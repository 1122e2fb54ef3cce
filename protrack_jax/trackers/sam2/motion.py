"""How far the target will move before the next frame."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.filters.response import mix

FORGETTING = 0.9
STILLNESS = 0.002  # added to each squared step, so that jitter foretells nothing
MAX_MOMENTUM = 0.8
DRIFT_RATE = 0.2
COASTING_FRAMES, COASTING_SIDES = 15, 1.5  # about as far as an occluder reaches


class Motion(NamedTuple):
    """The last step is repeated as far as steps have foretold each other of late."""

    step: jax.Array  # in pixels
    moments: jax.Array  # sums of step · step before, and of step before², over the target's area
    drift: jax.Array  # the mean step of late
    next_step: jax.Array

    @classmethod
    def start(cls) -> Motion:
        still = jnp.zeros(2)
        return cls(still, jnp.array([0, STILLNESS / (1 - FORGETTING)]), still, still)

    def after(self, step: jax.Array, area: jax.Array) -> Motion:
        products = (jnp.stack([step, self.step]) * self.step).sum(axis=1) / area
        moments = FORGETTING * self.moments + products.at[1].add(STILLNESS)
        momentum = (moments[0] / moments[1]).clip(0, MAX_MOMENTUM)
        return Motion(step, moments, mix(self.drift, step, DRIFT_RATE), momentum * step)

    def unseen(self, lost: jax.Array, side: jax.Array) -> Motion:
        """A hidden target drifts on for a while, so that it is sought where it will come out."""
        within_reach = (lost + 1) * jnp.linalg.norm(self.drift) < COASTING_SIDES * side
        coasts = within_reach & (lost < COASTING_FRAMES)
        return self.halted()._replace(next_step=coasts * self.drift)

    def halted(self) -> Motion:
        return self._replace(step=jnp.zeros(2), next_step=jnp.zeros(2))
