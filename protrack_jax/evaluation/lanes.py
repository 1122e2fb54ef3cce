"""The device side of a batch: one tracker state a lane, sharded over this host's devices."""

import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from protrack_jax import runner, runtime
from protrack_jax.frame import Frame
from protrack_jax.tracker import Params, State, Tracker

_BY_LANE, _EVERYWHERE = PartitionSpec("lanes"), PartitionSpec()


class Lanes:
    def __init__(self, tracker: Tracker, params: Params, devices: int, per_device: int) -> None:
        self.count = devices * per_device
        self._tracker = tracker
        self._mesh = Mesh(np.array(jax.local_devices()[:devices]), ("lanes",))
        self._params = jax.device_put(params, NamedSharding(self._mesh, _EVERYWHERE))
        self._states: State = None

    def upload(self, frames: Frame) -> Frame:
        """Send each device its lanes of [lanes, steps] frames."""
        return jax.device_put(frames, NamedSharding(self._mesh, _BY_LANE))

    def start(self, lane: int, frame: Frame, box: np.ndarray) -> None:
        state = runner.start(self._tracker, self._params, frame, box.astype(np.float32))
        state = jax.device_put(state, NamedSharding(self._mesh, _EVERYWHERE))
        if self._states is None:  # so that even a lane that never gets a job has a sound state
            self._states = _spread(self._mesh, self.count, state)
        else:
            self._states = _replace(self._mesh, self._states, state, np.int32(lane))

    def advance(self, frames: Frame, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Boxes [lanes, steps, 4] and scores. `steps` is one number, or 0 for an idle lane."""
        self._states, found = _advance(
            self._tracker, self._mesh, self._params, self._states, frames, steps.astype(np.int32)
        )
        return jax.device_get(found)


class ThreadLanes(Lanes):
    """Each lane runs the very programs that `protrack track` compiles, on a thread of its own."""

    def __init__(self, tracker: Tracker, params: Params, count: int) -> None:
        self.count, self._tracker, self._params = count, tracker, params
        self._states = {}

    def upload(self, frames: Frame) -> Frame:
        return frames

    def start(self, lane: int, frame: Frame, box: np.ndarray) -> None:
        state = runner.start(self._tracker, self._params, frame, box.astype(np.float32))
        self._states[lane] = runner.pinned(state)

    def advance(self, frames: Frame, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        boxes = np.zeros((*frames.size.shape[:2], 4), np.float32)
        scores = np.zeros_like(boxes[..., 0])

        def scan(lane: int) -> None:
            own = jax.tree.map(lambda leaf: leaf[lane], frames)
            self._states[lane], (boxes[lane], scores[lane]) = runner.scan_chunk(
                self._tracker, self._params, self._states[lane], own, np.int32(steps[lane])
            )

        # With no steps at all, one lane compiles for them all.
        first, *others = np.flatnonzero(steps).tolist() or [min(self._states)]
        with ThreadPoolExecutor(self.count, "protrack-lane") as pool:
            scanning = pool.map(scan, others)
            scan(first)
            list(scanning)
        return boxes, scores


@functools.partial(jax.jit, static_argnums=(0, 1))
def _spread(mesh: Mesh, count: int, state: State) -> State:
    states = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (count, *leaf.shape)), state)
    return jax.lax.with_sharding_constraint(states, NamedSharding(mesh, _BY_LANE))


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def _replace(mesh: Mesh, states: State, state: State, lane: jax.Array) -> State:
    states = jax.tree.map(lambda leaves, leaf: leaves.at[lane].set(leaf), states, state)
    return jax.lax.with_sharding_constraint(states, NamedSharding(mesh, _BY_LANE))


@functools.partial(jax.jit, static_argnums=(0, 1), donate_argnums=3)
def _advance(
    tracker: Tracker, mesh: Mesh, params: Params, states: State, frames: Frame, steps: jax.Array
) -> Any:
    def on_one_device(params: Params, states: State, frames: Frame, steps: jax.Array) -> Any:
        # One count for all of a device's lanes, so that padding is skipped and not masked.
        def scan(state: State, own_frames: Frame) -> Any:
            with runtime.exact_products():
                return runner.scan_frames(tracker, params, state, own_frames, steps.max())

        if len(steps) > 1:
            return jax.vmap(scan)(states, frames)
        alone = scan(*jax.tree.map(lambda leaf: leaf[0], (states, frames)))
        return jax.tree.map(lambda leaf: leaf[None], alone)

    # Not automatic partitioning: each device must loop over only its own lanes' rare work.
    return jax.shard_map(
        on_one_device,
        mesh=mesh,
        in_specs=(_EVERYWHERE, _BY_LANE, _BY_LANE, _BY_LANE),
        out_specs=_BY_LANE,
        check_vma=False,
    )(params, states, frames, steps)
