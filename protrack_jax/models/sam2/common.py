"""Sizes and layers that SAM 2's parts share."""

from collections.abc import Callable

import jax
from flax import linen as nn

from protrack_jax.models.layers import Dense

WIDTH = 256
MEMORY_WIDTH = 64
STRIDE = 16  # image pixels a token


class FeedForward(nn.Module):
    hidden: int
    outputs: int
    depth: int = 2
    activation: Callable[[jax.Array], jax.Array] = jax.nn.relu

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x = self.activation(Dense(x.shape[-1], self.hidden, name="proj_in")(x))
        for index in range(self.depth - 2):
            x = self.activation(Dense(self.hidden, self.hidden, name=f"layers_{index}")(x))
        return Dense(self.hidden, self.outputs, name="proj_out")(x)


class Embedding(nn.Module):
    count: int

    @nn.compact
    def __call__(self) -> jax.Array:
        return self.param("weight", nn.initializers.zeros, (self.count, WIDTH)).astype("float32")
