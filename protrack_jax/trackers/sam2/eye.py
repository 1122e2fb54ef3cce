"""SAM 2 on one view of a frame, with that view's own memory of the target."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import Box, Frame, Params, boxes, crop
from protrack_jax.models.sam2.image_encoder import Size
from protrack_jax.models.sam2.memory_attention import MemoryIndex
from protrack_jax.models.sam2.network import Bank, Sam2
from protrack_jax.trackers.sam2 import masks
from protrack_jax.trackers.sam2.config import Sam2Config
from protrack_jax.trackers.sam2.identity import Picture

MASK_STRIDE = 4
# The first memory is the only one known to be right. Weighed up, it keeps masks from creeping.
FIRST_FRAME_WEIGHT = 8.0
SHARPNESS = 4.0  # of a remembered mask; a soft one comes back blurred


class Memories(NamedTuple):
    bank: Bank
    projected: MemoryIndex  # the bank as attention reads it, which changes only with the bank


class Look(NamedTuple):
    """What one view showed."""

    picture: Picture
    logits: jax.Array
    token: jax.Array
    presence: jax.Array
    quality: jax.Array


class Eye(NamedTuple):
    config: Sam2Config
    params: Params

    def first_look(self, frame: Frame, window: Box, box: Box) -> Look:
        features, picture = self._encode(frame, window)
        given = crop.to_crop(box, window, self.config.crop_size)
        found = self._network("segment_box", features, boxes.corners(given))
        best = masks.choose_first(found.logits, found.quality, given / MASK_STRIDE)
        logits = masks.confine(found.logits[best], given / MASK_STRIDE)
        return Look(picture, logits, found.tokens[best], found.presence, found.quality[best])

    def first_memories(self, look: Look, logits: jax.Array) -> Memories:
        mask = (_upsample(logits) > 0).astype(jnp.float32)
        memory = self._network("encode_memory", look.picture.coarse, mask, look.token, 1.0)
        return self._index(Bank.start(memory, self.config.memories))

    def look(self, frame: Frame, window: Box, expected: Box, projected: MemoryIndex) -> Look:
        """`expected` is in mask cells."""
        features, picture = self._encode(frame, window)
        found = self._network("segment_remembered", features, projected)
        best = 1 + masks.choose(found.logits[1:], found.quality[1:], expected)
        chosen = found.logits[best], found.tokens[best]
        return Look(picture, *chosen, found.presence, found.quality[best])

    def remember(self, bank: Bank, look: Look, logits: jax.Array) -> Memories:
        mask = jax.nn.sigmoid(SHARPNESS * _upsample(logits))
        memory = self._network("encode_memory", look.picture.coarse, mask, look.token, 1.0)
        return self._index(bank.add(memory))

    def _encode(self, frame: Frame, window: Box) -> tuple[Any, Picture]:
        pixels = crop.crop(frame, window, self.config.crop_size)
        features = self._network("encode_image", pixels)
        return features, Picture(features.coarse, pixels[1::2, 1::2])

    def _index(self, bank: Bank) -> Memories:
        return Memories(bank, self._network("index", bank, FIRST_FRAME_WEIGHT))

    def _network(self, stage: str, *inputs: Any) -> Any:
        return _stage(self.params, self.config.model, stage, *inputs)


@functools.partial(jax.jit, static_argnums=(1, 2))  # so that all callers share one trace
def _stage(params: Params, model: Size, stage: str, *inputs: Any) -> Any:
    return Sam2(model).apply({"params": params}, *inputs, method=stage)


def _upsample(logits: jax.Array) -> jax.Array:
    return jax.image.resize(logits, (MASK_STRIDE * len(logits),) * 2, "linear")
