"""What a tracker is: pure functions over a state of fixed shapes."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import jax

from protrack_jax.core.boxes import Box
from protrack_jax.core.frame import Frame

Params = Any  # frozen weights
State = Any  # everything that the next frame needs

ABSENT_BELOW = 0.25  # every tracker scales its score so that less than this means "not in view"
CERTAIN = 1.0  # the score of a box that the user gave
# The release since which the same settings give the same boxes. Stored runs resume only under it.
BOXES_VERSION = "0.2.0"


class Mask(NamedTuple):
    window: Box
    logits: jax.Array  # [rows, columns] over the window; the target is where they are positive


class Output(NamedTuple):
    """All that leaves a step. The engine carries it whole, and only the writers look inside."""

    box: Any
    score: Any
    mask: Mask | None = None


class Estimate(NamedTuple):
    box: Box
    score: jax.Array  # in [0, 1]: the confidence that the box is the target
    window: Box  # the region that was searched
    score_map: jax.Array  # [rows, columns] over the window; higher is more like the target
    reuse: Any = ()  # work that the same tracker's `update` need not repeat; private to it
    mask: Mask | None = None
    match: Any = None  # how well this frame alone fits, where the score also has a memory

    @property
    def output(self) -> Output:
        return Output(self.box, self.score, self.mask)


class Scheduling(Protocol):
    """Other orders in which to do a tracker's work, as PTAV's slow checks allow."""

    def scan(self, params: Params, state: State, frames: Frame, count: jax.Array) -> Any:
        """As `engine.scan.scan_steps`."""

    def follower(self, tracker: Tracker, params: Params, state: State, first: Frame) -> Any:
        """An `engine.live.Follower`."""

    def wrapped(self, wrapper: Any) -> Tracker:
        """The tracker inside a `wrapper.Wrapper`, with this scheduling kept."""


@dataclasses.dataclass(frozen=True, eq=False)
class Tracker:
    init: Callable[[Params, Frame, Box], State]
    locate: Callable[[Params, State, Frame], Estimate]
    update: Callable[[Params, State, Frame, Estimate], State]  # go on from `locate`'s estimate
    on_correction: Callable[[Params, State, Frame, Box, Any], tuple[State, Box]] | None = None
    scheduling: Scheduling | None = None
    # Names its stored programs. A copy with other functions has none, so it cannot run stale ones.
    key: str | None = dataclasses.field(default=None, init=False)

    def step(self, params: Params, state: State, frame: Frame) -> tuple[State, Estimate]:
        estimate = self.locate(params, state, frame)
        return self.update(params, state, frame, estimate), estimate

    def correct(
        self, params: Params, state: State, frame: Frame, box: Box, score: Any = CERTAIN
    ) -> tuple[State, Box]:
        """In this frame the target is at `box`, whatever the tracker thought, absent included.

        Returns the state to go on from and the box that it took: below `CERTAIN`, it may fit the
        box to what it sees. Without `on_correction`, it is a step with the answer replaced.
        """
        if self.on_correction:
            return self.on_correction(params, state, frame, box, score)
        told = self.locate(params, state, frame)._replace(box=box, score=score)
        return self.update(params, state, frame, told), box

    def with_key(self, key: str | None) -> Tracker:
        """`key` must decide the functions, given this package's source."""
        keyed = dataclasses.replace(self)
        object.__setattr__(keyed, "key", key)
        return keyed


def search_from(
    params: Params, state: State, frame: Frame, box: Box, score: Any
) -> tuple[State, Box]:
    """An `on_correction` that teaches nothing, for a state that searches around its `box`."""
    return state._replace(box=box), box


class HostState:
    """Stands among the parameters of a tracker whose state lies outside JAX.

    Such a tracker runs in one lane and is never saved. When it fails, its score is NaN.
    """

    code = ""  # a fingerprint of what it runs
    failure: BaseException | None = None


def host_states(params: Params) -> list[HostState]:
    leaves = jax.tree.leaves(params, is_leaf=lambda node: isinstance(node, HostState))
    return [leaf for leaf in leaves if isinstance(leaf, HostState)]


class TrackerSpec(NamedTuple):
    """How to make the tracker behind a name."""

    config: Any  # a frozen dataclass holding the defaults; `--set` replaces its fields
    build: Callable[[Any], Tracker]
    load: Callable[[Any, Path | None], Params]  # from the configuration and `--checkpoint`
