"""SAM's own prompts, points, boxes and masks, as tokens. Unrelated to ProTrack's prompt."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn

from protrack_jax.models.convolution import Convolution
from protrack_jax.models.layers import Dense, LayerNorm, einsum, gelu
from protrack_jax.models.sam2.common import WIDTH, Embedding

NO_POINT, CORNERS = -1, (2, 3)  # labels; 0 and 1 are clicks beside and on the object


class FourierPositions(nn.Module):
    @nn.compact
    def __call__(self, points: jax.Array | np.ndarray) -> jax.Array:
        """Encode [count, 2] x, y, given as fractions of the image."""
        frequencies = self.param("positional_embedding", nn.initializers.zeros, (2, WIDTH // 2))
        angles = 2 * np.pi * einsum("pa,ac->pc", 2 * points - 1, frequencies)
        return jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], axis=-1)


class MaskEmbedding(nn.Module):
    @nn.compact
    def __call__(self, logits: jax.Array) -> jax.Array:
        x = logits[..., None]
        for index, width in ((1, 4), (2, 16)):
            x = Convolution(width, kernel=2, stride=2, bias=True, name=f"conv{index}")(x)
            x = gelu(LayerNorm(1e-6, name=f"layer_norm{index}")(x))
        return Dense(16, WIDTH, pointwise=True, name="conv3")(x)


class PromptEncoder(nn.Module):
    def setup(self) -> None:
        self.shared_embedding = FourierPositions()
        self.point_embed = Embedding(4)
        self.not_a_point_embed = Embedding(1)
        self.no_mask_embed = Embedding(1)
        self.mask_embed = MaskEmbedding()

    def __call__(
        self, points: jax.Array, labels: jax.Array, mask: jax.Array | None
    ) -> tuple[jax.Array, jax.Array]:
        """A token for each point and one for padding, and what to add to the image's tokens."""
        nothing = self.not_a_point_embed()
        tokens = self.shared_embedding(points) + self.point_embed()[labels]
        tokens = jnp.where(labels[:, None] == NO_POINT, nothing, tokens)
        dense = self.no_mask_embed() if mask is None else self.mask_embed(mask)
        return jnp.concatenate([tokens, nothing]), dense
