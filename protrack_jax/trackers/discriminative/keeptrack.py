"""KeepTrack: a SuperDiMP that follows the distractors too, so as not to take one for the target."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import ABSENT_BELOW, Box, Estimate, Frame, Tracker, control
from protrack_jax.models.discriminative.classifier import STRIDE
from protrack_jax.models.discriminative.matcher import WIDTH, Matcher, Peaks
from protrack_jax.trackers.discriminative import candidates, patches
from protrack_jax.trackers.discriminative.candidates import Candidates
from protrack_jax.trackers.discriminative.config import PRDIMP, KeepTrackConfig
from protrack_jax.trackers.discriminative.peaks import Choice
from protrack_jax.trackers.discriminative.tracker import BaseState, BaseTracker, EncodedCrop, Model

_EARLY_FRAMES = 8  # until then, the highest peak is taken for the original target
_CERTAIN_FROM = 0.5  # less certain samples do not count
_REMEMBERED_SIDES, _AVERAGED_SIDES = 60, (2, 30)


class KeepTrackState(NamedTuple):
    base: BaseState
    candidates: Candidates  # the last frame's
    sides: jax.Array  # of the last searches that found the target, newest first; 0 for none
    missed: jax.Array  # frames since then


@dataclasses.dataclass(frozen=True)
class KeepTrack:
    config: KeepTrackConfig

    @property
    def _base(self) -> BaseTracker:
        return BaseTracker(PRDIMP, self.config)

    def init(self, model: Model, frame: Frame, box: Box) -> KeepTrackState:
        count = min(self.config.max_candidates, (self.config.crop_size // STRIDE + 1) ** 2)
        zeros = jnp.zeros(count)
        none = Peaks(jnp.zeros((count, WIDTH)), jnp.zeros((count, 2)), zeros, zeros > 0)
        return KeepTrackState(
            self._base.init(model, frame, box),
            candidates.begin(none, jnp.bool(False)),
            jnp.zeros(_REMEMBERED_SIDES),
            jnp.int32(0),
        )

    def locate(self, model: Model, state: KeepTrackState, frame: Frame) -> Estimate:
        seen = self._base.look(model, state.base, frame, self._search_side(state))
        before, (cells, now) = state.candidates, self._peaks(model.matching, seen, frame)
        continued = before.peaks.real.any() & now.real.any()
        likelihood = control.if_any_lane(
            continued & ~candidates.is_obvious(before.peaks, now),
            lambda: model.matching.assign(before.peaks, now),
            jnp.eye(len(cells)),
        )
        followed = candidates.follow(before, now, likelihood)
        found = followed.is_target.any()
        current, choice = control.select(
            continued,
            (followed, Choice(cells[followed.is_target.argmax()], found, found, jnp.bool(False))),
            (
                candidates.begin(now, state.base.frame_number < _EARLY_FRAMES),
                self._base.choose(model, state.base, seen),
            ),
        )
        estimate = self._base.settle(model, state.base, frame, seen, choice)

        peak = estimate.reuse.peak
        on_original = (current.is_target & current.is_original).any()
        certainty = jnp.where(on_original, jnp.maximum(peak, jnp.sqrt(abs(peak))), peak)
        evidence = estimate.reuse._replace(
            certainty=certainty * (certainty >= _CERTAIN_FROM),
            may_hurry=peak >= _CERTAIN_FROM,
            candidates=current,
        )
        # Matching may hold on to a peak that would count as absent by its height alone.
        present = jnp.clip(certainty, ABSENT_BELOW, 1)
        absent = jnp.minimum(estimate.score, 0.999 * ABSENT_BELOW)
        return estimate._replace(score=jnp.where(choice.found, present, absent), reuse=evidence)

    def update(
        self, model: Model, state: KeepTrackState, frame: Frame, estimate: Estimate
    ) -> KeepTrackState:
        found = estimate.reuse.choice.found
        sides = jnp.roll(state.sides, 1).at[0].set(self._search_side(state))
        return KeepTrackState(
            self._base.update(model, state.base, frame, estimate),
            estimate.reuse.candidates,
            jnp.where(found, sides, state.sides),
            jnp.where(found, 0, state.missed + 1),
        )

    def correct(
        self, model: Model, state: KeepTrackState, frame: Frame, box: Box, score: jax.Array
    ) -> tuple[KeepTrackState, Box]:
        """The peak that it took for the target may have been a distractor, so all are dropped."""
        none = jax.tree.map(jnp.zeros_like, state.candidates)
        return KeepTrackState(state.base._replace(box=box), none, state.sides, jnp.int32(0)), box

    def _search_side(self, state: KeepTrackState) -> jax.Array:
        plain = patches.search_side(state.base.box, self.config.search_factor)
        lost = (state.missed > 0) & (state.sides[0] > 0)
        return jnp.where(lost, side_when_lost(state.sides, state.missed), plain)

    def _peaks(self, matcher: Matcher, seen: EncodedCrop, frame: Frame) -> tuple[jax.Array, Peaks]:
        above, count = self.config.candidate_above, self.config.max_candidates
        cells, heights = candidates.local_peaks(seen.scores, above, count)
        points = seen.window[:2] + (seen.window[2:] - 1) * cells / (len(seen.scores) - 1)
        # The matcher was trained on y less half the width, and x less half the height.
        places = (points[:, ::-1] - frame.size / 2) / (0.7 * frame.size.max())
        descriptors = matcher.describe(seen.backbone[1], cells)
        return cells, Peaks(descriptors, places, jnp.maximum(heights, 0), jnp.isfinite(heights))


def side_when_lost(sides: jax.Array, missed: jax.Array) -> jax.Array:
    """A box shrinks as its target gets hidden, so a lost one is sought at its earlier sizes."""
    larger = sides >= sides[0]
    return sides.mean(where=larger & (larger.cumsum() <= jnp.clip(missed, *_AVERAGED_SIDES)))


def build(config: KeepTrackConfig) -> Tracker:
    parts = KeepTrack(config)
    return Tracker(parts.init, parts.locate, parts.update, parts.correct)
