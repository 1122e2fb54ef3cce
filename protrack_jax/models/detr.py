"""The layers that STARK and TransT both take from DETR (Carion et al., 2020)."""

import jax
import jax.numpy as jnp
from flax import linen as nn

from protrack_jax.models.layers import Dense, attention, einsum, linear, parameter

# With more query and key pairs, all heads' logits outgrow a CPU's cache, so the heads take turns.
_CACHED_PAIRS = 2**19


class Attention(nn.Module):
    """`torch.nn.MultiheadAttention`, in the cheapest exact form for each of its three uses."""

    width: int
    heads: int
    dropout: float = 0

    def setup(self) -> None:
        width = self.width
        weight = parameter(
            self, "in_proj_weight", nn.initializers.xavier_uniform(), (3 * width, width)
        )
        bias = parameter(self, "in_proj_bias", nn.initializers.zeros, (3 * width,))
        self.weights, self.biases = weight.reshape(3, width, width), bias.reshape(3, width)
        self.out_proj = Dense(width, width)
        self.drop_weights = nn.Dropout(self.dropout, deterministic=not self.dropout)

    def __call__(
        self, queries: jax.Array, keys: jax.Array, values: jax.Array, bias: jax.Array | None = None
    ) -> jax.Array:
        """Many tokens attend to many."""
        inputs = (queries, keys, values)
        query, key, value = (self._project(part, x) for part, x in enumerate(inputs))
        heads, dtype = self.heads, self.weights.dtype
        bias = None if bias is None else bias[..., None, :]
        drop = self.drop_weights if self.dropout else None
        is_large = query.shape[-2] * key.shape[-2] > _CACHED_PAIRS
        if is_large and bias is None and drop is None and jax.default_backend() == "cpu":
            by_head = [
                jnp.moveaxis(self._split(x.astype(dtype)), -2, 0) for x in (query, key, value)
            ]
            mixed = jax.lax.map(lambda one: attention(one[0], one[1], one[2], 1, dtype), by_head)
            return self.out_proj(jnp.moveaxis(mixed, 0, -2).reshape(query.shape))
        return self.out_proj(attention(query, key, value, heads, dtype, bias, drop=drop))

    def alone(self, x: jax.Array) -> jax.Array:
        """One token attends to itself: its weight is 1, whatever its query and key."""
        weights = self.drop_weights(jnp.ones((*x.shape[:-1], self.heads, 1)))
        return self.out_proj((self._split(self._project(2, x)) * weights).reshape(x.shape))

    def from_one(
        self, x: jax.Array, keys: jax.Array, values: jax.Array, bias: jax.Array
    ) -> jax.Array:
        """One token attends to many. It goes through their projections, so that they need not."""
        heads, width, dtype = self.heads, self.width, self.weights.dtype
        _, key_weight, value_weight = self.weights.reshape(3, heads, -1, width)
        query = self._split(self._project(0, x)) * (width // heads) ** -0.5
        probe = einsum("...hc,hci->...hi", query, key_weight, dtype)
        # The keys' own bias shifts a head's logits all alike, which the softmax ignores.
        logits = einsum("...hi,...ti->...ht", probe, keys, dtype) + bias
        weights = self.drop_weights(nn.softmax(logits))
        pooled = einsum("...ht,...ti->...hi", weights, values, dtype)
        mixed = einsum("...hi,hci->...hc", pooled, value_weight, dtype)
        mixed += weights.sum(axis=-1, keepdims=True) * self._split(self.biases[2])
        return self.out_proj(mixed.reshape(x.shape))

    def _project(self, part: int, x: jax.Array) -> jax.Array:
        return linear(x, self.weights[part]) + self.biases[part]

    def _split(self, x: jax.Array) -> jax.Array:
        return x.reshape(*x.shape[:-1], self.heads, -1)


class Perceptron(nn.Module):
    """Three layers, the hidden ones as wide as the input."""

    outputs: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        width = x.shape[-1]
        for index in range(2):
            x = nn.relu(Dense(width, width, name=f"layers_{index}")(x))
        return Dense(width, self.outputs, name="layers_2")(x)
