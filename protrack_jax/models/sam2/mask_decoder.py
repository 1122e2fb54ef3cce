"""The two-way transformer that turns image features and prompt tokens into masks."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import linen as nn

from protrack_jax.models import layers
from protrack_jax.models.layers import Dense, LayerNorm, einsum, gelu, linear, traced_once
from protrack_jax.models.sam2.common import WIDTH, Embedding, FeedForward

MASKS = 4  # one for an unambiguous prompt, then three alternatives


class Masks(NamedTuple):
    logits: jax.Array  # [MASKS, rows, columns] at stride 4
    quality: jax.Array  # [MASKS], each mask's predicted IoU
    tokens: jax.Array  # [MASKS, WIDTH], from which the object pointer is made
    presence: jax.Array  # the logit that the object is in view


class Attention(nn.Module):
    width: int = WIDTH // 2

    @nn.compact
    def __call__(self, query: jax.Array, key: jax.Array, value: jax.Array) -> jax.Array:
        query = Dense(WIDTH, self.width, name="q_proj")(query)
        key = Dense(WIDTH, self.width, name="k_proj")(key)
        value = Dense(WIDTH, self.width, name="v_proj")(value)
        mixed = layers.attention(query, key, value, heads=8, dtype=jnp.float32)
        return Dense(self.width, WIDTH, name="o_proj")(mixed)


class TwoWayBlock(nn.Module):
    first: bool

    @nn.compact
    def __call__(
        self, tokens: jax.Array, image: jax.Array, token_codes: jax.Array, image_codes: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        self_attention = Attention(WIDTH, name="self_attn")
        if self.first:
            tokens = self_attention(tokens, tokens, tokens)
        else:
            tokens += self_attention(tokens + token_codes, tokens + token_codes, tokens)
        tokens = LayerNorm(name="layer_norm1")(tokens)
        placed = image + image_codes
        tokens += Attention(name="cross_attn_token_to_image")(tokens + token_codes, placed, image)
        tokens = LayerNorm(name="layer_norm2")(tokens)
        tokens += FeedForward(2048, WIDTH, name="mlp")(tokens)
        tokens = LayerNorm(name="layer_norm3")(tokens)
        image += Attention(name="cross_attn_image_to_token")(placed, tokens + token_codes, tokens)
        return tokens, LayerNorm(name="layer_norm4")(image)


class TwoWayTransformer(nn.Module):
    @nn.compact
    def __call__(
        self, prompt: jax.Array, image: jax.Array, image_codes: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        tokens = prompt
        for index in range(2):
            block = TwoWayBlock(first=index == 0, name=f"layers_{index}")
            tokens, image = block(tokens, image, prompt, image_codes)
        final = Attention(name="final_attn_token_to_image")
        tokens += final(tokens + prompt, image + image_codes, image)
        return LayerNorm(name="layer_norm_final_attn")(tokens), image


class Upscale(nn.Module):
    """A 2×2 transposed convolution of stride 2, which is one matrix product."""

    outputs: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        rows, columns, inputs = x.shape
        weight = self.param("weight", nn.initializers.zeros, (inputs, self.outputs, 2, 2))
        bias = self.param("bias", nn.initializers.zeros, (self.outputs,))
        x = linear(x, weight.transpose(2, 3, 1, 0).reshape(-1, inputs))
        x = x.reshape(rows, columns, 2, -1).swapaxes(1, 2)
        return x.reshape(2 * rows, 2 * columns, self.outputs) + bias


class MaskDecoder(nn.Module):
    def setup(self) -> None:
        self.obj_score_token = Embedding(1)
        self.iou_token = Embedding(1)
        self.mask_tokens = Embedding(MASKS)
        self.transformer = TwoWayTransformer()
        self.conv_s0 = Dense(WIDTH, 32, pointwise=True)
        self.conv_s1 = Dense(WIDTH, 64, pointwise=True)
        self.upscale_conv1 = Upscale(64)
        self.upscale_layer_norm = LayerNorm(1e-6)
        self.upscale_conv2 = Upscale(32)
        self.output_hypernetworks_mlps = [FeedForward(WIDTH, 32, depth=3) for _ in range(MASKS)]
        self.iou_prediction_head = FeedForward(WIDTH, MASKS, depth=3)
        self.pred_obj_score_head = FeedForward(WIDTH, 1, depth=3)

    def __call__(
        self,
        prompt: jax.Array,
        fine: jax.Array,
        middle: jax.Array,
        coarse: jax.Array,
        image_codes: jax.Array,
    ) -> Masks:
        tokens = jnp.concatenate(
            [self.obj_score_token(), self.iou_token(), self.mask_tokens(), prompt]
        )
        tokens, image = self.transformer(tokens, coarse.reshape(-1, WIDTH), image_codes)
        image = self.upscale_conv1(image.reshape(coarse.shape)) + middle
        image = gelu(self.upscale_conv2(gelu(self.upscale_layer_norm(image))) + fine)
        mask_tokens = tokens[2 : 2 + MASKS]
        filters = jnp.stack(
            list(map(traced_once, self.output_hypernetworks_mlps, mask_tokens, strict=True))
        )
        return Masks(
            logits=einsum("mc,yxc->myx", filters, image),
            quality=jax.nn.sigmoid(self.iou_prediction_head(tokens[1])),
            tokens=mask_tokens,
            presence=self.pred_obj_score_head(tokens[0])[0],
        )
