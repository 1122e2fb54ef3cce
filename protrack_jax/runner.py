"""Run a tracker over a recording: a jitted scan over each chunk, while threads decode the next."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from protrack_jax import traces
from protrack_jax.canvas import Stack, layout, pad_frame, stack_frames
from protrack_jax.errors import InputError
from protrack_jax.frame import Frame, check_box, make_frame
from protrack_jax.modalities import Loader
from protrack_jax.prefetch import in_parallel, one_ahead
from protrack_jax.prompt import Prompt
from protrack_jax.tracker import Params, State, Tracker

Job = Callable[[], Frame]  # decodes one frame
CHUNK_BYTES = 16 * 2**20


class Tracked(NamedTuple):
    """Consecutive frames, and the target in each."""

    frames: list[Frame]
    boxes: np.ndarray  # [frames, 4]
    scores: np.ndarray  # [frames]


@traces.jit
def start(tracker: Tracker, params: Params, frame: Frame, box: jax.Array) -> State:
    return tracker.init(params, frame, box)


def scan_frames(
    tracker: Tracker, params: Params, state: State, frames: Frame, count: jax.Array
) -> tuple[State, tuple[jax.Array, jax.Array]]:
    """Track the first `count` stacked frames. The rest is padding, which costs nothing."""
    if tracker.scan:
        return tracker.scan(params, state, frames, count)

    def advance(state: State, frame: Frame) -> tuple[State, tuple[jax.Array, jax.Array]]:
        state, estimate = tracker.step(params, state, frame)
        return state, (estimate.box, estimate.score)

    def skip(state: State, _: Frame) -> tuple[State, tuple[jax.Array, jax.Array]]:
        return state, (jnp.zeros(4, jnp.float32), jnp.zeros((), jnp.float32))

    def step(state: State, inputs: tuple[jax.Array, Frame]) -> Any:
        return jax.lax.cond(inputs[0], advance, skip, state, inputs[1])

    return jax.lax.scan(step, state, (jnp.arange(len(frames.size)) < count, frames))


# It uses up the state, or each call would copy an online learner's memory of up to 92 MB.
scan_chunk = traces.jit(scan_frames, donate=(2,))


def begin(
    tracker: Tracker, params: Params, first: Frame, box: np.ndarray, length: int, rehearsal: int = 0
) -> State:
    """The first state, with the scan over chunks of `length` compiled and ready.

    XLA prepares each kernel on its first use; `rehearsal` throwaway frames have that done now.
    """
    inputs: Any = (tracker, params, pad_frame(first), box.astype(np.float32))
    frames = stack_frames([first] * max(min(rehearsal, length), 1), length)
    count = np.int32(min(rehearsal, length))
    device = _default_device()
    shapes = jax.tree.map(lambda leaf: leaf.update(sharding=device), start.eval_shape(*inputs))
    with ThreadPoolExecutor(1) as pool:  # one program loads and runs while the other is traced
        started = pool.submit(start, *inputs)
        scan_chunk.lower(tracker, params, shapes, frames, count).compile()
    rehearsed = pinned(started.result())
    for _ in range(max(rehearsal // length, 1)):
        rehearsed, _ = scan_chunk(tracker, params, rehearsed, frames, count)
    jax.block_until_ready(rehearsed)
    return pinned(started.result())


def pinned(state: State) -> State:
    """A copy for `scan_chunk`. It is committed to its device, or JAX would compile twice."""
    return jax.device_put(state, _default_device(), may_alias=False)


def run(
    tracker: Tracker,
    params: Params,
    recording: Iterable[Loader],
    box: Sequence[float] | np.ndarray,
    prompt: Prompt,
) -> Iterator[Tracked]:
    """Yield the first frame with the given box, once all is compiled; then chunk after chunk.

    If a frame cannot be read, every frame before it is yielded before the error is raised.
    """
    first, jobs = open_recording(recording, prompt)
    box = check_box(box, first)
    state = begin(tracker, params, first, box, chunk_length(first))
    yield Tracked([first], box[None], np.ones(1))
    for _, chunk in scan_chunks(tracker, params, state, first, jobs):
        yield chunk


def open_recording(recording: Iterable[Loader], prompt: Prompt) -> tuple[Frame, Iterator[Job]]:
    """The first frame, and a job for each of the others."""
    jobs = (functools.partial(_load, loader, prompt) for loader in recording)
    return next(jobs, _no_frames)(), jobs


def scan_chunks(
    tracker: Tracker, params: Params, state: State, first: Frame, jobs: Iterable[Job]
) -> Iterator[tuple[State, Tracked]]:
    """Each chunk with the state after it, which lasts until the next. Threads decode ahead."""
    for frames, stacked in one_ahead(_chunks(jobs, first)):
        state, found = scan_chunk(tracker, params, state, stacked, np.int32(len(frames)))
        yield state, Tracked(frames, *(np.asarray(values)[: len(frames)] for values in found))


def chunk_length(frame: Frame) -> int:
    """As many frames of this layout as fit in CHUNK_BYTES."""
    frame_bytes = sum(
        canvas * channels * dtype.itemsize for _, canvas, channels, dtype in layout(frame)
    )
    return max(1, CHUNK_BYTES // frame_bytes)


def _default_device() -> jax.sharding.Sharding:
    return jax.device_put(0).sharding


def _load(loader: Loader, prompt: Prompt) -> Frame:
    return make_frame(loader(), prompt)


def _no_frames() -> Frame:
    raise InputError("the recording has no frames")


def _chunks(jobs: Iterable[Job], like: Frame) -> Iterator[tuple[list[Frame], Frame]]:
    """Groups of frames, each beside its stacked form.

    The thread that decodes a frame also stacks it, while its pixels are still in the cache.
    """
    length = chunk_length(like)

    def place(job: Job, stack: Stack, index: int) -> tuple[Frame, Stack | None]:
        frame = job()
        return (stack.put(frame, index), stack) if layout(frame) == stack.layout else (frame, None)

    def placing() -> Iterator[Callable[[], tuple[Frame, Stack | None]]]:
        for index, job in zip(itertools.cycle(range(length)), jobs):
            if index == 0:
                stack = Stack(like, length)
            yield functools.partial(place, job, stack, index)

    def grouped(placed: list[tuple[Frame, Stack | None]]) -> Iterator[tuple[list[Frame], Frame]]:
        frames, stacks = [frame for frame, _ in placed], [stack for _, stack in placed if stack]
        if stacks and len(stacks) == len(frames):
            yield frames, stacks[0].frames
        else:  # an image's format has changed, as from grey to colour
            yield from (([frame], stack_frames([frame], chunk_length(frame))) for frame in frames)

    group = []
    try:
        for placed in in_parallel(placing(), length):
            group.append(placed)
            if len(group) == length:
                yield from grouped(group)
                group = []
    except Exception:
        yield from grouped(group)
        raise
    yield from grouped(group)
