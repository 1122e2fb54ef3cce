"""Costly work that only some frames need."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

T = TypeVar("T")


def when(asked: jax.Array, work: Callable[[], T], otherwise: T) -> T:
    """`work()` if asked, else `otherwise`. Under vmap, only the lanes that ask pay for it.

    A plain `lax.cond` would run `work` for every lane on every frame.
    """
    # Whatever `work` closes over must become an argument, so that a lane can be picked from it.
    traced = jax.make_jaxpr(jax.jit(work))()
    structure = jax.tree.structure(otherwise)

    def run(inputs: list[Any]) -> T:
        return jax.tree.unflatten(structure, jax.core.eval_jaxpr(traced.jaxpr, inputs))

    @jax.custom_batching.custom_vmap
    def one_lane(asked: jax.Array, inputs: list[Any], otherwise: T) -> T:
        return jax.lax.cond(asked, lambda: run(inputs), lambda: otherwise)

    @one_lane.def_vmap
    def all_lanes(
        lanes: int, batched: list[Any], asked: jax.Array, inputs: list[Any], otherwise: T
    ) -> tuple[T, Any]:
        asked = jnp.broadcast_to(asked, lanes)
        askers = jnp.nonzero(asked, size=lanes)[0]

        def serve(turn: jax.Array, results: T) -> T:
            lane = askers[turn]
            own = [x[lane] if split else x for x, split in zip(inputs, batched[1], strict=True)]
            return jax.tree.map(lambda old, new: old.at[lane].set(new), results, run(own))

        results = jax.tree.map(
            lambda x, split: x if split else jnp.broadcast_to(x, (lanes, *x.shape)),
            otherwise,
            batched[2],
        )
        results = jax.lax.fori_loop(0, asked.sum(), serve, results)
        return results, jax.tree.map(lambda _: True, results)

    return one_lane(asked, list(traced.consts), otherwise)


def select(chosen: jax.Array, if_true: T, if_false: T) -> T:
    """Choose between two pytrees that are already computed."""
    return jax.tree.map(lambda a, b: jnp.where(chosen, a, b), if_true, if_false)
