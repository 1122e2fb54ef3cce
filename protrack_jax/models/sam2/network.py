"""The whole of SAM 2.1, as the stages that a video needs."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn

from protrack_jax.models.layers import MASKED, Dense, normalize_pixels, sine_positions
from protrack_jax.models.sam2.common import MEMORY_WIDTH, STRIDE, WIDTH, FeedForward
from protrack_jax.models.sam2.image_encoder import LAYOUTS, ImageEncoder, Size
from protrack_jax.models.sam2.mask_decoder import MaskDecoder, Masks
from protrack_jax.models.sam2.memory_attention import MemoryAttention, MemoryIndex
from protrack_jax.models.sam2.memory_encoder import MemoryEncoder
from protrack_jax.models.sam2.prompt_encoder import (
    CORNERS,
    NO_POINT,
    FourierPositions,
    PromptEncoder,
)

MAX_MEMORIES = 7
POINTERS = 16
# In the checkpoint, but read only when a mask is given as the answer, or never.
UNUSED_KEYS = ("mask_downsample.weight", "mask_downsample.bias", "no_memory_positional_encoding")


class Features(NamedTuple):
    fine: jax.Array  # stride 4
    middle: jax.Array  # stride 8
    coarse: jax.Array  # stride 16


class Memory(NamedTuple):
    """One frame as it is remembered."""

    features: jax.Array  # [tokens, MEMORY_WIDTH]
    pointer: jax.Array  # [WIDTH]


class Bank(NamedTuple):
    """Slot 0 holds the prompted frame for good; the latest frames follow, newest first."""

    features: jax.Array  # [memories, tokens, MEMORY_WIDTH]
    pointers: jax.Array  # [POINTERS, WIDTH]
    added: jax.Array  # frames so far

    @classmethod
    def start(cls, first: Memory, memories: int) -> Bank:
        features = jnp.broadcast_to(first.features, (memories, *first.features.shape))
        return cls(features, jnp.broadcast_to(first.pointer, (POINTERS, WIDTH)), jnp.int32(1))

    def add(self, memory: Memory) -> Bank:
        features, pointers = (
            jnp.concatenate([slots[:1], new[None], slots[1:-1]])
            for slots, new in zip((self.features, self.pointers), memory, strict=True)
        )
        return Bank(features, pointers, self.added + 1)


class Sam2(nn.Module):
    """Works on one square image whose side is a multiple of 32. Use vmap for a batch."""

    size: Size = "tiny"

    def setup(self) -> None:
        self.vision_encoder = ImageEncoder(LAYOUTS[self.size])
        self.prompt_encoder = PromptEncoder()
        self.shared_image_embedding = FourierPositions()
        self.mask_decoder = MaskDecoder()
        self.memory_encoder = MemoryEncoder()
        self.memory_attention = MemoryAttention()
        self.object_pointer_proj = FeedForward(WIDTH, WIDTH, depth=3)
        self.temporal_positional_encoding_projection_layer = Dense(WIDTH, MEMORY_WIDTH)
        zeros = nn.initializers.zeros
        self.no_memory = self.param("no_memory_embedding", zeros, (1, 1, WIDTH))
        self.no_object = self.param("no_object_pointer", zeros, (1, WIDTH))
        self.occluded = self.param(
            "occlusion_spatial_embedding_parameter", zeros, (1, MEMORY_WIDTH)
        )
        self.age_codes = self.param(
            "memory_temporal_positional_encoding", zeros, (MAX_MEMORIES, 1, 1, MEMORY_WIDTH)
        )

    def __call__(self, pixels: jax.Array) -> Masks:
        """Touch every parameter, for `init`."""
        features = self.encode_image(pixels)
        masks = self.segment_box(features, jnp.zeros(4), features.fine[..., 0])
        memory = self.encode_memory(
            features.coarse, pixels[..., 0], masks.tokens[0], masks.presence
        )
        return self.segment_remembered(features, self.index(Bank.start(memory, MAX_MEMORIES)))

    def encode_image(self, pixels: jax.Array) -> Features:
        """From RGB between 0 and 255."""
        narrowers = (self.mask_decoder.conv_s0, self.mask_decoder.conv_s1)
        return Features(*self.vision_encoder(normalize_pixels(pixels), narrowers))

    def segment_box(
        self, features: Features, corners: jax.Array, mask: jax.Array | None = None
    ) -> Masks:
        """Segment what lies in a box, in image pixels, perhaps hinted by stride-4 mask logits."""
        points = (corners.reshape(2, 2) + 0.5) / (STRIDE * len(features.coarse))
        prompt = self.prompt_encoder(points, jnp.array(CORNERS), mask)
        return self._decode(features, features.coarse + self.no_memory, *prompt)

    def segment_remembered(self, features: Features, index: MemoryIndex) -> Masks:
        """Segment the object that the memories show."""
        prompt = self.prompt_encoder(jnp.zeros((1, 2)), jnp.array([NO_POINT]), None)
        return self._decode(features, self.memory_attention(features.coarse, index), *prompt)

    def encode_memory(
        self, coarse: jax.Array, mask: jax.Array, token: jax.Array, presence: jax.Array
    ) -> Memory:
        """Remember a frame by its mask, as probabilities at the image's resolution."""
        present = presence > 0
        features = self.memory_encoder(coarse, mask * present) + ~present * self.occluded
        pointer = jnp.where(present, self.object_pointer_proj(token), self.no_object[0])
        return Memory(features.astype(jnp.bfloat16), pointer)  # as the official code stores it

    def index(self, bank: Bank, first_weight: float = 1.0) -> MemoryIndex:
        """Give each memory its place in space and time, and project it for every layer.

        Attention counts the first memory `first_weight` times.
        """
        memories, tokens, _ = bank.features.shape
        grid = round(tokens**0.5)
        features = bank.features.astype(jnp.float32)
        places = sine_positions(np.ones((grid, grid)), MEMORY_WIDTH).reshape(tokens, -1)
        placed = features + places + self.age_codes[np.arange(memories) - 1, 0]

        ages = jnp.arange(POINTERS).at[0].set(bank.added) / (POINTERS - 1)
        angles = ages[:, None] / 10000 ** (np.arange(WIDTH // 2) // 2 / (WIDTH // 4))
        age_codes = self.temporal_positional_encoding_projection_layer(
            jnp.hstack([jnp.sin(angles), jnp.cos(angles)])
        )
        pieces = WIDTH // MEMORY_WIDTH  # a pointer enters as this many narrow tokens
        pointers = bank.pointers.reshape(-1, MEMORY_WIDTH)

        keys = self.memory_attention.keys(placed, pointers + age_codes.repeat(pieces, axis=0))
        values = jnp.concatenate([features.reshape(-1, MEMORY_WIDTH), pointers])
        slots = np.hstack([np.arange(memories).repeat(tokens), np.arange(POINTERS).repeat(pieces)])
        bias = jnp.where(slots < bank.added, 0, MASKED).astype(jnp.float32)
        bias = bias.at[:tokens].add(jnp.log(first_weight))
        return MemoryIndex(keys, values.astype(keys[0].dtype), bias)

    def _decode(
        self, features: Features, coarse: jax.Array, tokens: jax.Array, dense: jax.Array
    ) -> Masks:
        centers = (np.arange(len(coarse)) + 0.5) / len(coarse)
        codes = self.shared_image_embedding(np.dstack(np.meshgrid(centers, centers)).reshape(-1, 2))
        return self.mask_decoder(tokens, features.fine, features.middle, coarse + dense, codes)
