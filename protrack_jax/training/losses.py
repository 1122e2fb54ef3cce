"""The two stages' losses, each a sample's, beside a figure that is easier to read."""

import jax
import jax.numpy as jnp
import optax

from protrack_jax.core import boxes

GIOU_WEIGHT, L1_WEIGHT = 2, 5


def box_loss(corners: jax.Array, target: jax.Array) -> tuple[jax.Array, jax.Array]:
    """GIoU + L1 on [..., 4] corners, and the overlap. An inverted box has only its L1 term."""
    upright = (corners[..., 2:] > corners[..., :2]).all(axis=-1)
    # Replaced before the division, as a masked NaN would still reach the gradient.
    safe = jnp.where(upright[..., None], corners, jnp.array([0.0, 0.0, 1.0, 1.0]))
    found, wanted = boxes.from_corners(safe), boxes.from_corners(target)
    shared = boxes.area(boxes.intersection(found, wanted))
    union = boxes.area(found) + boxes.area(wanted) - shared
    hull = (jnp.maximum(safe, target)[..., 2:] - jnp.minimum(safe, target)[..., :2]).prod(axis=-1)
    overlap = shared / (union + 1e-12)
    giou = overlap - (hull - union) / (hull + 1e-12)
    loss = GIOU_WEIGHT * upright * (1 - giou) + L1_WEIGHT * abs(corners - target).mean(axis=-1)
    return loss, upright * overlap


def score_loss(logit: jax.Array, present: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Binary cross-entropy, and whether the verdict is right."""
    return optax.sigmoid_binary_cross_entropy(logit, present), (logit > 0) == present
