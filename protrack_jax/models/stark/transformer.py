"""DETR's post-norm transformer, with one object query."""

import jax
import jax.numpy as jnp
from flax import linen as nn

from protrack_jax.models.detr import Attention
from protrack_jax.models.layers import MASKED, Dense, LayerNorm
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

    def attention(self, name: str) -> Attention:
        return Attention(self.design.width, self.design.heads, self.dropout, name=name)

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
        placed = x + positions
        x = self.add(x, self.attention("self_attn")(placed, placed, x, bias), "norm1")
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
        x = self.add(x, self.attention("self_attn").alone(x), "norm1")
        attend = self.attention("multihead_attn")
        x = self.add(x, attend.from_one(x + query, keys, values, bias), "norm2")
        return self.add(x, self.feed_forward(x), "norm3")
