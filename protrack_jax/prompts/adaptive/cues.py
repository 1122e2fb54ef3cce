"""How like the target each reading of an auxiliary modality is, from 0 to 1."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.prompts.adaptive import samples

DEPTH_BAND = 0.2  # of the target's depth: what lies this much nearer or farther is unlike it
FEW_EVENTS = 60.0  # the least density that counts as fully like the target
RATE = 0.2  # at which what is known of the target follows its recent frames


class Cue(NamedTuple):
    target: jax.Array  # the target's depth, or its heat over that of its surroundings
    surroundings: jax.Array  # their heat in this frame, which the camera's own gain moves
    worth: (
        jax.Array
    )  # how well `target_probability` has told the target from its surroundings of late


def start(modality: str, readings: jax.Array) -> Cue:
    """`readings` are those of `samples.around` the target, NaN where there is none."""
    cue = refresh(Cue(*jnp.zeros(3)), modality, readings)
    cue = cue._replace(target=jnp.nan_to_num(_target(cue, modality, readings)))
    return cue._replace(worth=_worth(cue, modality, readings))


def refresh(cue: Cue, modality: str, readings: jax.Array) -> Cue:
    """Take from a new frame what needs no knowledge of where exactly the target is."""
    if modality == "depth":
        return cue
    (median,) = samples.quantiles(readings[samples.OUTSIDE], 0.5)
    return cue._replace(surroundings=jnp.nan_to_num(median))


def learn(cue: Cue, modality: str, readings: jax.Array) -> Cue:
    seen = _target(cue, modality, readings)
    # A depth that jumps is more likely an occluder's than the target's.
    steady = (modality == "depth") & (abs(seen - cue.target) < DEPTH_BAND * cue.target)
    target = cue.target + jnp.where(steady, 1, RATE) * jnp.nan_to_num(seen - cue.target)
    worth = cue.worth + RATE * (_worth(cue, modality, readings) - cue.worth)
    return cue._replace(target=target, worth=worth)


def target_probability(cue: Cue, modality: str, readings: jax.Array) -> jax.Array:
    if modality == "depth":
        like = 1.5 - abs(readings - cue.target) / (DEPTH_BAND * cue.target)
    elif modality == "thermal":
        like = (readings - cue.surroundings) / cue.target
    else:
        like = (readings - cue.surroundings) / jnp.maximum(cue.target, FEW_EVENTS)
    return jnp.where(like > 0, jnp.minimum(like, 1), 0)  # not `clip`, which keeps a NaN


def _target(cue: Cue, modality: str, readings: jax.Array) -> jax.Array:
    if modality == "depth":  # the nearer part of the box, as the rest may be background
        return samples.quantiles(readings[samples.CORE], 0.35)[0]
    low, high = samples.quantiles(readings[samples.CORE], 0.25, 0.75) - cue.surroundings
    if modality == "event":
        return (low + high) / 2
    return jnp.where(high + low > 0, high, low)


def _worth(cue: Cue, modality: str, readings: jax.Array) -> jax.Array:
    """The correlation of `target_probability` with being inside the box."""
    like, inside = target_probability(cue, modality, readings), samples.INSIDE
    covariance = (like * (inside - inside.mean())).mean()
    return covariance / jnp.sqrt((like.var() + 1e-4) * inside.var())
