"""Change what a tracker sees or reports, and keep all else: its corrections, mask and schedule."""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp

from protrack_jax.core.boxes import Box
from protrack_jax.core.frame import Frame, View
from protrack_jax.core.tracker import CERTAIN, Estimate, Params, State, Tracker


class Wrapper:
    """By default, each hook changes nothing. A subclass is a frozen dataclass of its settings."""

    def inner_params(self, params: Params) -> Params:
        return params

    def init(self, params: Params, frame: Frame, box: Box) -> State:
        raise NotImplementedError

    def show(self, own: State, frame: Frame) -> View[Any]:
        """How the inner tracker is to see the frame."""
        return View(frame.prompt, {})

    def adjust(
        self, params: Params, own: State, frame: Frame, box: Box, score: Any
    ) -> tuple[Box, Any]:
        """The box to report for the inner tracker's, and notes for `learn`."""
        return box, ()

    def unadjust(self, box: Box, inner: Box, notes: Any) -> Box:
        """The box from which the inner tracker goes on: its own."""
        return inner

    def learn(self, own: State, frame: Frame, box: Box, score: Any, notes: Any) -> State:
        """From the frame as it was shown, and the box as it was reported."""
        return own


class WrappedState(NamedTuple):
    inner: State
    own: State


class Inside(NamedTuple):
    """What lies behind a wrapped tracker's estimate."""

    view: View[Any]
    inner: Estimate
    notes: Any


@functools.cache  # the same tracker again, so that its compiled programs are found
def wrap(tracker: Tracker, wrapper: Wrapper) -> Tracker:
    """The inner tracker goes on from its own boxes, as it would alone."""

    def init(params: Params, frame: Frame, box: Box) -> WrappedState:
        own = wrapper.init(params, frame, box)
        shown = frame.seen_as(wrapper.show(own, frame))
        return WrappedState(tracker.init(wrapper.inner_params(params), shown, box), own)

    def locate(params: Params, state: WrappedState, frame: Frame) -> Estimate:
        view = wrapper.show(state.own, frame)
        inner = tracker.locate(wrapper.inner_params(params), state.inner, frame.seen_as(view))
        box, notes = wrapper.adjust(params, state.own, frame.seen_as(view), inner.box, inner.score)
        return inner._replace(box=box, reuse=Inside(view, inner, notes))

    def update(params: Params, state: WrappedState, frame: Frame, found: Estimate) -> WrappedState:
        view, inner, notes = unwrap(found)
        shown = frame.seen_as(view)
        inner = inner._replace(box=wrapper.unadjust(found.box, inner.box, notes))
        return WrappedState(
            tracker.update(wrapper.inner_params(params), state.inner, shown, inner),
            wrapper.learn(state.own, shown, found.box, found.score, notes),
        )

    def correct(
        params: Params, state: WrappedState, frame: Frame, box: Box, score: Any
    ) -> tuple[WrappedState, Box]:
        shown = frame.seen_as(wrapper.show(state.own, frame))
        inner, taken = tracker.correct(wrapper.inner_params(params), state.inner, shown, box, score)
        adjusted, notes = wrapper.adjust(params, state.own, shown, taken, score)
        box = jnp.where(score >= CERTAIN, taken, adjusted)
        return WrappedState(inner, wrapper.learn(state.own, shown, box, score, notes)), box

    if tracker.scheduling:
        wrapped = tracker.scheduling.wrapped(wrapper)
    else:
        wrapped = Tracker(init, locate, update, correct)
    return wrapped.with_key(tracker.key and f"{wrapper!r} around {tracker.key}")


def unwrap(estimate: Estimate) -> Inside:
    """For whoever called `wrap`, and judges the inner tracker."""
    return estimate.reuse
