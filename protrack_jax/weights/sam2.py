"""The weights of SAM 2.1, under transformers' names or Meta's."""

import re
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax.engine import programs
from protrack_jax.errors import InputError
from protrack_jax.models.sam2.image_encoder import LAYOUTS, Size
from protrack_jax.models.sam2.network import UNUSED_KEYS, Sam2
from protrack_jax.weights import hub
from protrack_jax.weights.state_dict import (
    StateDict,
    check_finite,
    check_keys,
    read_state_dict,
    to_params,
)

REPO = "facebook/sam2.1-hiera-{}"
REVISIONS: dict[Size, str] = {
    "tiny": "de431c4043854a71d8101e17995dfe596bf101a5",
    "small": "ee5bba1d82bb8749febdf90f45e84b687142ba03",
    "base-plus": "b7320756a13354e7530a63935656d35b2f91a290",
    "large": "665f8e2ad61cf5f53d65644ff27c8ee525124610",
}
# From Meta's names to transformers', applied in turn. Meta numbers the layers of a sequence.
_RENAMES: dict[str, Any] = {
    r"^sam_": "",
    r"^image_encoder\.trunk": "vision_encoder.backbone",
    r"^image_encoder(\.neck\.convs\.\d)\.conv": r"vision_encoder\1",
    r"patch_embed\.proj": "patch_embed.projection",
    r"^memory_encoder\.out_proj": "memory_encoder.projection",
    r"\.out_proj": ".o_proj",
    r"\.norm": ".layer_norm",
    r"pix_feat_proj": "feature_projection",
    r"\.fuser": ".memory_fuser",
    r"dwconv": "depthwise_conv",
    r"pwconv": "pointwise_conv",
    r"gamma": "scale",
    r"downsampler\.encoder\.12": "downsampler.final_conv",
    r"downsampler\.encoder\.(\d+)": lambda found: (
        f"downsampler.layers.{int(found[1]) // 3}.{'layer_norm' if int(found[1]) % 3 else 'conv'}"
    ),
    r"mask_downscaling\.(\d)": lambda found: (
        f"mask_embed.{'layer_norm' if int(found[1]) % 3 else 'conv'}{int(found[1]) // 3 + 1}"
    ),
    r"output_upscaling\.0": "upscale_conv1",
    r"output_upscaling\.1": "upscale_layer_norm",
    r"output_upscaling\.3": "upscale_conv2",
    r"^obj_ptr_proj": "object_pointer_proj",
    r"(mlp|mlps\.\d|head|pointer_proj)\.layers\.0": r"\1.proj_in",
    r"(mlp)\.layers\.1": r"\1.proj_out",
    r"(mlps\.\d|head|pointer_proj)\.layers\.1": r"\1.layers.0",
    r"(mlps\.\d|head|pointer_proj)\.layers\.2": r"\1.proj_out",
    r"pe_layer\..*": "shared_embedding.positional_embedding",
    r"^obj_ptr_tpos_proj": "temporal_positional_encoding_projection_layer",
    r"^maskmem_tpos_enc": "memory_temporal_positional_encoding",
    r"^no_mem_embed": "no_memory_embedding",
    r"^no_mem_pos_enc": "no_memory_positional_encoding",
    r"^no_obj_embed_spatial": "occlusion_spatial_embedding_parameter",
    r"^no_obj_ptr": "no_object_pointer",
}


def parameter_shapes(size: Size) -> dict[str, Any]:
    return jax.eval_shape(Sam2(size).init, jax.random.key(0), jnp.zeros((256, 256, 3)))["params"]


def load_sam2(checkpoint: Path | None, precision: str, size: Size = "tiny") -> dict[str, Any]:
    """The pinned weights from the hub, or a file of the same model."""
    repo = REPO.format(size)
    state_dict = read_state_dict(checkpoint or hub.download(repo, REVISIONS[size]))
    if checkpoint:
        if "maskmem_tpos_enc" in state_dict:
            state_dict = from_meta(state_dict)
        _check_model(state_dict, checkpoint, size)
        expected = programs.shapes(parameter_shapes, size)
        check_keys(state_dict, expected, checkpoint, repo, UNUSED_KEYS)
        check_finite(state_dict, checkpoint)
    return to_params(state_dict, precision)


def from_meta(state_dict: StateDict) -> StateDict:
    renamed = {}
    for key, value in state_dict.items():
        for pattern, replacement in _RENAMES.items():
            key = re.sub(pattern, replacement, key)
        renamed[key] = value
    # transformers stacks the kinds of point, and holds the position code twice.
    if points := sorted(key for key in renamed if "point_embeddings" in key):
        renamed["prompt_encoder.point_embed.weight"] = np.vstack([renamed.pop(k) for k in points])
    if (code := renamed.get("prompt_encoder.shared_embedding.positional_embedding")) is not None:
        renamed["shared_image_embedding.positional_embedding"] = code
    return renamed


def _check_model(state_dict: StateDict, path: Path, size: Size) -> None:
    """Name the remedy for a file of another size or generation."""
    if "no_object_pointer" not in state_dict:
        return  # it is no SAM 2 at all
    if "occlusion_spatial_embedding_parameter" not in state_dict:
        raise InputError(f"{path} is SAM 2.0; give the SAM 2.1 checkpoint, named sam2.1_hiera_*")
    blocks = sum(key.endswith("attn.qkv.weight") for key in state_dict)
    for other, layout in LAYOUTS.items():
        if other != size and blocks == sum(layout.depths):
            raise InputError(f"{path} is SAM 2.1 {other}, not {size}; add --set model={other}")
