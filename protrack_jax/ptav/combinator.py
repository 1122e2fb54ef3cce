"""PTAV as a tracker like any other."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax

from protrack_jax.core import Box, Estimate, Frame, Params, State, Tracker, control
from protrack_jax.core.wrapper import Wrapper, unwrap, wrap
from protrack_jax.engine.scan import scan_steps
from protrack_jax.errors import require_range
from protrack_jax.ptav.pairing import Checkpoint, Pairing, PtavState, Verifier, review
from protrack_jax.ptav.rollback import scan_with_rollback
from protrack_jax.ptav.threads import TwoThreads

MAX_LAG = 64


def ptav_tracker(pairing: Pairing, lag: int = 0) -> Tracker:
    """Its parameters are `PtavParams`. In a scan, each verdict comes `lag` frames late."""
    require_range("lag", lag, 0, MAX_LAG)
    fast, verifier, schedule = pairing

    def given(part: str, *functions: Callable[..., Any]) -> list[Any]:
        return [lambda params, *rest, f=f: f(getattr(params, part), *rest) for f in functions]

    fast = Tracker(*given("fast", fast.init, fast.locate, fast.update, fast.correct))
    return Ptav(Pairing(fast, Verifier(*given("verifier", *verifier)), schedule), lag).tracker()


@dataclasses.dataclass(frozen=True)
class Ptav:
    """The tracker's functions, which verify in turn, and its `Scheduling`, which need not."""

    pairing: Pairing  # whose halves both take the whole parameters
    lag: int

    def tracker(self) -> Tracker:
        return Tracker(self.init, self.locate, self.update, self.correct, self)

    def init(self, params: Params, frame: Frame, box: Box) -> PtavState:
        fast, verifier, schedule = self.pairing
        states = fast.init(params, frame, box), verifier.init(params, frame, box)
        return PtavState(*states, schedule.start())

    def locate(self, params: Params, state: PtavState, frame: Frame) -> Estimate:
        own = self.pairing.fast.locate(params, state.fast, frame)
        reviewed = review(self.pairing, params, state, Checkpoint(state.fast, own), frame)
        return own._replace(**reviewed.output._asdict(), reuse=(own, reviewed))

    def update(self, params: Params, state: PtavState, frame: Frame, found: Estimate) -> PtavState:
        own, reviewed = found.reuse
        fast = control.if_any_lane(
            ~reviewed.corrected,
            lambda: self.pairing.fast.update(params, state.fast, frame, own),
            reviewed.fast,
        )
        return PtavState(fast, reviewed.verifier, reviewed.plan)

    def correct(
        self, params: Params, state: PtavState, frame: Frame, box: Box, score: jax.Array
    ) -> tuple[PtavState, Box]:
        fast, box = self.pairing.fast.correct(params, state.fast, frame, box, score)
        return state._replace(fast=fast), box

    def scan(self, params: Params, state: PtavState, frames: Frame, count: jax.Array) -> Any:
        if self.lag:
            return scan_with_rollback(self.pairing, self.lag, params, state, frames, count)
        return scan_steps(self.tracker(), params, state, frames, count)

    def follower(self, tracker: Tracker, params: Params, state: State, first: Frame) -> TwoThreads:
        return TwoThreads(tracker, params, state, first)

    def wrapped(self, wrapper: Wrapper) -> Tracker:
        """The wrapper joins the fast half, and is rolled back with it. The verifier and the
        schedule go on seeing what is inside."""
        fast, verifier, schedule = self.pairing

        def init(params: Params, frame: Frame, box: Box) -> State:
            shown = frame.seen_as(wrapper.show(wrapper.init(params, frame, box), frame))
            return verifier.init(wrapper.inner_params(params), shown, box)

        def check(params: Params, state: State, frame: Frame, found: Estimate) -> Any:
            view, inner, _ = unwrap(found)
            return verifier.check(wrapper.inner_params(params), state, frame.seen_as(view), inner)

        inside = schedule._replace(watch=lambda plan, at: schedule.watch(plan, unwrap(at).inner))
        pairing = Pairing(wrap(fast, wrapper), Verifier(init, check), inside)
        return dataclasses.replace(self, pairing=pairing).tracker()
