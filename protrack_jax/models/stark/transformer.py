"""DETR's post-norm transformer, with one object query."""

import jax
import jax.numpy as jnp
from flax import linen as nn

from protrack_jax.models.layers import MASKED, Dense, LayerNorm, attention, einsum, linear
from protrack_jax.models.stark.design import Design


class Transformer(nn.Module):
    """`features` and `positions` are [..., tokens, width]; `padding` is [..., tokens]."""

    design: Design
    dropout: float = 0

    @nn.compact
    def __call__(
        self, features: jax.Array, positions: jax.Array, padding: jax.Array, query: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """The encoded tokens, and the decoder's one token."""
        bias = jnp.where(padding, MASKED, 0.0)[..., None, :]
        memory = _Encoder(self.design, self.dropout, name="encoder")(features, positions, bias)
        decoder = _Decoder(self.design, self.dropout, name="decoder")
        return memory, decoder(query, memory + positions, memory, bias)


class _Part(nn.Module):
    design: Design
    dropout: float

    def drop(self, x: jax.Array) -> jax.Array:
        return nn.Dropout(self.dropout, deterministic=False)(x) if self.dropout else x

    def add(self, x: jax.Array, branch: jax.Array, norm: str) -> jax.Array:
        return LayerNorm(name=norm)(x + self.drop(branch))

    def feed_forward(self, x: jax.Array) -> jax.Array:
        width, hidden = self.design.width, self.design.feedforward
        x = self.drop(nn.relu(Dense(width, hidden, name="linear1")(x)))
        return Dense(hidden, width, name="linear2")(x)


class _Encoder(_Part):
    @nn.compact
    def __call__(self, x: jax.Array, positions: jax.Array, bias: jax.Array) -> jax.Array:
        for index in range(self.design.encoder_layers):
            x = _EncoderLayer(self.design, self.dropout, name=f"layers_{index}")(x, positions, bias)
        return x


class _EncoderLayer(_Part):
    @nn.compact
    def __call__(self, x: jax.Array, positions: jax.Array, bias: jax.Array) -> jax.Array:
        attend = _Attention(self.design, self.dropout, name="self_attn")
        x = self.add(x, attend.among(x + positions, x, bias), "norm1")
        return self.add(x, self.feed_forward(x), "norm2")


class _Decoder(_Part):
    @nn.compact
    def __call__(
        self, query: jax.Array, keys: jax.Array, values: jax.Array, bias: jax.Array
    ) -> jax.Array:
        x = jnp.zeros_like(values[..., 0, :])
        for index in range(self.design.decoder_layers):
            layer = _DecoderLayer(self.design, self.dropout, name=f"layers_{index}")
            x = layer(x, query, keys, values, bias)
        return LayerNorm(name="norm")(x)


class _DecoderLayer(_Part):
    @nn.compact
    def __call__(
        self, x: jax.Array, query: jax.Array, keys: jax.Array, values: jax.Array, bias: jax.Array
    ) -> jax.Array:
        x = self.add(x, _Attention(self.design, self.dropout, name="self_attn").alone(x), "norm1")
        attend = _Attention(self.design, self.dropout, name="multihead_attn")
        x = self.add(x, attend.from_one(x + query, keys, values, bias), "norm2")
        return self.add(x, self.feed_forward(x), "norm3")


class _Attention(_Part):
    """`torch.nn.MultiheadAttention`, in the cheapest exact form for each of its three uses."""

    def setup(self) -> None:
        width = self.design.width
        weight = self.param("in_proj_weight", nn.initializers.xavier_uniform(), (3 * width, width))
        bias = self.param("in_proj_bias", nn.initializers.zeros, (3 * width,))
        self.weights, self.biases = weight.reshape(3, width, width), bias.reshape(3, width)
        self.out_proj = Dense(width, width)
        self.drop_weights = nn.Dropout(self.dropout, deterministic=not self.dropout)

    def among(self, placed: jax.Array, values: jax.Array, bias: jax.Array) -> jax.Array:
        """Every token attends to every token."""
        inputs = (placed, placed, values)
        query, key, value = (self._project(part, x) for part, x in enumerate(inputs))
        heads, dtype, bias = self.design.heads, self.weights.dtype, bias[..., None, :]
        drop = self.drop_weights if self.dropout else None
        return self.out_proj(attention(query, key, value, heads, dtype, bias, drop=drop))

    def alone(self, x: jax.Array) -> jax.Array:
        """One token attends to itself: its weight is 1, whatever its query and key."""
        weights = self.drop_weights(jnp.ones((*x.shape[:-1], self.design.heads, 1)))
        return self.out_proj((self._split(self._project(2, x)) * weights).reshape(x.shape))

    def from_one(
        self, x: jax.Array, keys: jax.Array, values: jax.Array, bias: jax.Array
    ) -> jax.Array:
        """One token attends to many. It goes through their projections, so that they need not."""
        heads, width, dtype = self.design.heads, self.design.width, self.weights.dtype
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
        return x.reshape(*x.shape[:-1], self.design.heads, -1)
