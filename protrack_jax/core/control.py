"""Branches that stay cheap under `vmap`, where `lax.cond` runs both sides for every lane."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun

TURNS = 4  # in which a large batch is served; a GPU does a group as fast as one lane


def if_per_lane[T](asked: jax.Array, work: Callable[[], T], otherwise: T) -> T:
    """`work()` if asked, else `otherwise`. For work that few frames need: askers take turns."""
    # Whatever `work` closes over must become an argument, so that a lane can be picked from it.
    traced = jax.make_jaxpr(jax.jit(work))()
    structure = jax.tree.structure(otherwise)

    def run(inputs: list[Any]) -> T:
        return jax.tree.unflatten(structure, jaxpr_as_fun(ClosedJaxpr(traced.jaxpr, inputs))())

    @jax.custom_batching.custom_vmap
    def one_lane(asked: jax.Array, inputs: list[Any], otherwise: T) -> T:
        return jax.lax.cond(asked, lambda: run(inputs), lambda: otherwise)

    @one_lane.def_vmap
    def all_lanes(
        lanes: int, batched: list[Any], asked: jax.Array, inputs: list[Any], otherwise: T
    ) -> tuple[T, Any]:
        asked = jnp.broadcast_to(asked, lanes)
        askers, count = jnp.nonzero(asked, size=lanes)[0], asked.sum()
        group = max(1, lanes // TURNS)
        axes = [0 if split else None for split in batched[1]]
        run_group = run if group == 1 else jax.vmap(run, (axes,), axis_size=group)

        def serve(turn: jax.Array, results: T) -> T:
            # The last group is filled with repeats, so no lane runs unless it asked.
            places = turn if group == 1 else turn * group + jnp.arange(group)
            served = askers[jnp.minimum(places, count - 1)]
            own = [x[served] if split else x for x, split in zip(inputs, batched[1], strict=True)]
            return jax.tree.map(lambda old, new: old.at[served].set(new), results, run_group(own))

        results = jax.tree.map(
            lambda x, split: x if split else jnp.broadcast_to(x, (lanes, *x.shape)),
            otherwise,
            batched[2],
        )
        results = jax.lax.fori_loop(0, (count + group - 1) // group, serve, results)
        return results, jax.tree.map(lambda _: True, results)

    return one_lane(asked, list(traced.consts), otherwise)


def if_any_lane[T](asked: jax.Array, work: Callable[[], T], otherwise: T) -> T:
    """The same for work that most frames need: all lanes do it together if any asks."""
    return select(asked, jax.lax.cond(_in_any_lane(asked), work, lambda: otherwise), otherwise)


def select[T](chosen: jax.Array, if_true: T, if_false: T) -> T:
    """Choose between two pytrees that are already computed."""
    return jax.tree.map(lambda a, b: jnp.where(chosen, a, b), if_true, if_false)


@jax.custom_batching.custom_vmap
def _in_any_lane(asked: jax.Array) -> jax.Array:
    return asked


@_in_any_lane.def_vmap
def _across_lanes(lanes: int, batched: list[bool], asked: jax.Array) -> tuple[jax.Array, bool]:
    return _in_any_lane(asked.any()), False
