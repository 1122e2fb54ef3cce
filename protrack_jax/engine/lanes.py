"""The device's side: a tracker state for each lane, and the scan that advances them all."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from protrack_jax.core import Frame, Output, Params, State, Tracker
from protrack_jax.engine import scan
from protrack_jax.engine.programs import Program

_BY_LANE, _EVERYWHERE = PartitionSpec("lanes"), PartitionSpec()


class Lanes:
    """One lane, which runs the plain scan."""

    count = 1

    def __init__(self, tracker: Tracker, params: Params, state: State = None) -> None:
        self.tracker, self.params, self.state = tracker, params, state

    def upload(self, frames: Frame) -> Frame:
        """Prepare [lanes, steps] frames for `advance`, on another thread."""
        return jax.tree.map(lambda leaf: leaf[0], frames)

    def advance(self, frames: Frame, steps: np.ndarray) -> Output:
        """[lanes, steps] outputs, on the host. `steps` has each lane's number of frames."""
        self.state, found = scan.scan_chunk(self.tracker, self.params, self.state, frames, steps[0])
        return jax.tree.map(lambda leaf: np.asarray(leaf)[None], found)


class BatchedLanes(Lanes):
    """Lanes under `vmap`, sharded over this host's devices."""

    def __init__(self, tracker: Tracker, params: Params, devices: int, per_device: int) -> None:
        super().__init__(tracker, params)
        self.count = devices * per_device
        self._mesh = Mesh(np.array(jax.local_devices()[:devices]), ("lanes",))
        self._spread_params = jax.device_put(params, NamedSharding(self._mesh, _EVERYWHERE))

    def start(self, lane: int, state: State) -> None:
        state = jax.device_put(state, NamedSharding(self._mesh, _EVERYWHERE))
        if self.state is None:  # so that even a lane that never gets a task has a sound state
            self.state = _spread(self._mesh, self.count, state)
        else:
            self.state = _replace(self._mesh, self.state, state, np.int32(lane))

    def upload(self, frames: Frame) -> Frame:
        return jax.device_put(frames, NamedSharding(self._mesh, _BY_LANE))

    def advance(self, frames: Frame, steps: np.ndarray) -> Output:
        inputs = self._spread_params, self.state, frames, steps
        self.state, found = scan_batch(self._mesh)(self.tracker, *inputs)
        return jax.device_get(found)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _spread(mesh: Mesh, count: int, state: State) -> State:
    states = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (count, *leaf.shape)), state)
    return jax.lax.with_sharding_constraint(states, NamedSharding(mesh, _BY_LANE))


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def _replace(mesh: Mesh, states: State, state: State, lane: jax.Array) -> State:
    states = jax.tree.map(lambda leaves, leaf: leaves.at[lane].set(leaf), states, state)
    return jax.lax.with_sharding_constraint(states, NamedSharding(mesh, _BY_LANE))


@functools.cache
def scan_batch(mesh: Mesh) -> Program:
    def on_one_device(tracker: Tracker, params: Params, states: State, *inputs: Any) -> Any:
        # One count for all of a device's lanes, so that padding is skipped and not masked.
        frames, steps = inputs
        one = lambda state, own: scan.scan_frames(tracker, params, state, own, steps.max())  # noqa: E731
        if len(steps) > 1:
            return jax.vmap(one)(states, frames)
        alone = one(*jax.tree.map(lambda leaf: leaf[0], (states, frames)))
        return jax.tree.map(lambda leaf: leaf[None], alone)

    def scan_lanes(tracker: Tracker, *inputs: Any) -> Any:
        # Not automatic partitioning: each device must loop over only its own lanes' extra work.
        return jax.shard_map(
            functools.partial(on_one_device, tracker),
            mesh=mesh,
            in_specs=(_EVERYWHERE, _BY_LANE, _BY_LANE, _BY_LANE),
            out_specs=_BY_LANE,
            check_vma=False,
        )(*inputs)

    return Program(scan_lanes, donate=(2,), devices=list(mesh.devices.flat))
