"""The samples that the filter learns from. Newer ones weigh more; the first frame's never leave."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import control

_FIRST_FRAME_SHARE = 0.25  # of all weight, at least


class Memory(NamedTuple):
    samples: jax.Array  # [slots, rows, columns, channels]
    centers: jax.Array  # [slots, 2]: the target's x and y, in cells
    recency: jax.Array  # [slots], which sum to 1; 0 for an empty slot
    certainty: jax.Array  # [slots], that the sample shows the target
    first_count: jax.Array  # how many slots the first frame fills
    newest: jax.Array  # the slot written last

    @property
    def weights(self) -> jax.Array:
        return self.recency * self.certainty

    def distances(self, cells: int) -> jax.Array:
        """[slots, cells, cells], from each cell of a score map to the target."""
        x, y = (jnp.arange(cells) - self.centers[:, axis, None] for axis in (0, 1))
        return jnp.sqrt(x[:, None] ** 2 + y[:, :, None] ** 2)


def first_memory(samples: jax.Array, centers: jax.Array) -> Memory:
    count = len(samples)
    ones = jnp.ones(count)
    return Memory(samples, centers, ones / count, ones, jnp.int32(count), jnp.int32(0))


def with_room(memory: Memory, slots: int) -> Memory:
    def pad(x: jax.Array) -> jax.Array:
        return jnp.pad(x, [(0, slots - len(x))] + [(0, 0)] * (x.ndim - 1)) if x.ndim else x

    return jax.tree.map(pad, memory)


def remember(
    memory: Memory,
    wanted: jax.Array,
    sample: jax.Array,
    center: jax.Array,
    rate: jax.Array,
    certainty: jax.Array,
) -> Memory:
    """If `wanted`, put the sample in an empty slot, or else in place of the lightest."""
    slots = len(memory.recency)
    is_first = jnp.arange(slots) < memory.first_count
    worth = jnp.where(memory.recency > 0, memory.weights, -1)
    slot = jnp.argmin(jnp.where(is_first, jnp.inf, worth))

    # Each sample outweighs the one before by 1 / (1 − rate), unless it takes that one's place.
    latest = memory.recency[memory.newest] / jnp.where(slot == memory.newest, 1, 1 - rate)
    latest = jnp.where(memory.newest < memory.first_count, rate * (1 - rate), latest)
    recency = memory.recency.at[slot].set(latest)
    recency /= recency.sum()
    later_share = jnp.where(is_first, 0, recency).sum()
    floored = jnp.where(
        is_first,
        _FIRST_FRAME_SHARE / memory.first_count,
        recency / (_FIRST_FRAME_SHARE + later_share),
    )
    recency = jnp.where(1 - later_share < _FIRST_FRAME_SHARE, floored, recency)

    recency, newest = control.select(wanted, (recency, slot), (memory.recency, memory.newest))
    slot = jnp.where(wanted, slot, slots)  # a write beyond the end is dropped, and copies nothing
    return Memory(
        memory.samples.at[slot].set(sample, mode="drop"),
        memory.centers.at[slot].set(center, mode="drop"),
        recency,
        memory.certainty.at[slot].set(certainty, mode="drop"),
        memory.first_count,
        newest,
    )
