"""The weights of SAM 2.1 Hiera-tiny."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

from protrack_jax.engine import programs
from protrack_jax.models.sam2.network import UNUSED_KEYS, Sam2
from protrack_jax.weights import hub
from protrack_jax.weights.state_dict import check_finite, check_keys, read_state_dict, to_params

REPO = "facebook/sam2.1-hiera-tiny"
REVISION = "de431c4043854a71d8101e17995dfe596bf101a5"


def parameter_shapes() -> dict[str, Any]:
    return jax.eval_shape(Sam2().init, jax.random.key(0), jnp.zeros((256, 256, 3)))["params"]


def load_sam2(checkpoint: Path | None, precision: str) -> dict[str, Any]:
    """The pinned weights from the hub, or a file with the same keys."""
    state_dict = read_state_dict(checkpoint or hub.download(REPO, REVISION))
    if checkpoint:
        check_keys(state_dict, programs.shapes(parameter_shapes), checkpoint, REPO, UNUSED_KEYS)
        check_finite(state_dict, checkpoint)
    return to_params(state_dict, precision)
