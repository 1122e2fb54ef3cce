"""The compiled programs of one lane: the first state, and the scan over a chunk of frames."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax.core import Frame
from protrack_jax.core.tracker import Output, Params, State, Tracker, host_states
from protrack_jax.engine.canvas import chunk_length, layout, pad_frame, stack_frames
from protrack_jax.engine.programs import Program
from protrack_jax.errors import InputError

_rehearsed: set[object] = set()


@Program
def start(tracker: Tracker, params: Params, frame: Frame, box: jax.Array) -> State:
    return tracker.init(params, frame, box)


def scan_steps(
    tracker: Tracker, params: Params, state: State, frames: Frame, count: jax.Array
) -> tuple[State, Output]:
    """Track the first `count` stacked frames. The rest is padding, which costs nothing."""

    @jax.jit  # so that finding the output's shapes takes no second trace
    def advance(state: State, frame: Frame) -> tuple[State, Output]:
        state, estimate = tracker.step(params, state, frame)
        return state, estimate.output

    def step(state: State, inputs: tuple[jax.Array, Frame]) -> tuple[State, Output]:
        real, frame = inputs
        blank = jax.tree.map(jnp.zeros_like, advance.eval_shape(state, frame)[1])
        return jax.lax.cond(real, advance, lambda state, _: (state, blank), state, frame)

    return jax.lax.scan(step, state, (jnp.arange(len(frames.size)) < count, frames))


def scan_frames(tracker: Tracker, *inputs: Any) -> tuple[State, Output]:
    """`scan_steps`, in the tracker's own order of work if it has one."""
    return tracker.scheduling.scan(*inputs) if tracker.scheduling else scan_steps(tracker, *inputs)


# It uses up the state, or each call would copy an online learner's memory of up to 92 MB.
scan_chunk = Program(scan_frames, donate=(2,))


def begin(
    tracker: Tracker, params: Params, first: Frame, box: np.ndarray, length: int | None = None
) -> State:
    """The first state, with the scan over chunks of `length` compiled and ready."""
    inputs: Any = (tracker, params, pad_frame(first), box.astype(np.float32))
    length = length or chunk_length(first)
    if (program := (tracker, layout(first), length)) in _rehearsed or host_states(params):
        return start(*inputs)
    # XLA prepares each kernel on its first use. PTAV runs this far before it verifies.
    count = 10 if tracker.scheduling else 1
    frames, shapes = stack_frames([first] * min(count, length), length), start.shapes(*inputs)
    steps = np.int32(min(count, length))
    with ThreadPoolExecutor(1) as pool:  # one program compiles while the other is traced
        started = pool.submit(start, *inputs)
        scan_chunk.compile(tracker, params, shapes, frames, steps)
    throwaway = copy_of(started.result())
    for _ in range(count // steps):
        throwaway, _ = scan_chunk(tracker, params, throwaway, frames, steps)
    jax.block_until_ready(throwaway)
    _rehearsed.add(program)
    return started.result()


def copy_of(state: State) -> State:
    """On the device, for `scan_chunk` to use up."""
    return jax.device_put(state, may_alias=False)


def sound_steps(outputs: Output) -> int:
    """How many of these stacked outputs come before the first NaN."""
    spoilt = [np.isnan(x).any(axis=tuple(range(1, x.ndim))) for x in jax.tree.leaves(outputs)]
    return int(np.append(np.any(spoilt, axis=0), True).argmax())


def failure(params: Params) -> BaseException:
    """Why a tracker has given NaN."""
    failures = (state.failure for state in host_states(params) if state.failure)
    return next(failures, InputError("the tracker gave NaN; check its weights and settings"))
