"""Wrappers around PTAV keep its schedule, and every tracker takes a correction."""

import dataclasses
import functools
import threading

import jax
import jax.numpy as jnp
import numpy as np
from absl.testing import parameterized

import protrack_jax
from protrack_jax.core import ABSENT_BELOW, View, Wrapper, boxes, wrap
from protrack_jax.engine import live, scan
from protrack_jax.prompts.adaptive import AdaptivePrompt
from protrack_jax.ptav.combinator import ptav_tracker
from protrack_jax.trackers import stark
from protrack_jax.trackers.loading import LoadedTracker
from protrack_jax.trackers.refine import Refiner
from tests.ptav import scripted
from tests.ptav.pairings_test import jumping_patch
from tests.ptav.threads_test import FIRST, SCRIPT, final_rows, held_back
from tests.trackers.stark.support import TINY, color_frame, tiny_params


@dataclasses.dataclass(frozen=True)
class Inverter(Wrapper):
    """Shows the negative of each frame, and has parameters."""

    def inner_params(self, params):
        return params["inner"]

    def init(self, params, frame, box):
        return ()

    def show(self, own, frame):
        return View(frame.prompt, {"color": 255 - frame.pixels["color"]})


@dataclasses.dataclass(frozen=True)
class Counter(Wrapper):
    """Adds a thousand for each frame that it has learned from, which a rollback must undo."""

    def init(self, params, frame, box):
        return jnp.float32(0)

    def adjust(self, params, own, frame, box, score):
        return box.at[0].add(1000 * own), ()

    def learn(self, own, frame, box, score, notes):
        return own + 1


def stacked(lag, order=1):
    return functools.reduce(
        wrap, [Inverter(), Counter()][::order], ptav_tracker(scripted.pairing(3), lag)
    )


PARAMS, NEGATIVE = {"inner": scripted.PARAMS}, (255 - np.array(SCRIPT)).tolist()
EXPECTED = scripted.algorithms_1_to_3(SCRIPT, 3, 0) + np.outer(np.arange(len(SCRIPT)), [1000, 0])


class StackingTest(parameterized.TestCase):
    @parameterized.product(lag=[0, 4], order=[1, -1])
    def test_a_recording_rolls_the_wrappers_back_too(self, lag, order):
        loaded = LoadedTracker("", None, None, stacked(lag, order), PARAMS)
        frames = np.uint8([(0, 0, 0), *NEGATIVE])[:, None, None].repeat(2, axis=2)
        found = protrack_jax.track(frames, scripted.FIRST_BOX, tracker=loaded)
        np.testing.assert_array_equal(np.column_stack(found)[1:, [0, 4]], EXPECTED)
        self.assertEqual(loaded.tracker.scheduling.lag, lag)

    @parameterized.parameters(True, False)
    def test_live_gives_the_same(self, in_turn):
        follower = live.follower(stacked(0), PARAMS, FIRST, scripted.FIRST_BOX, in_turn)
        follower.patient = True
        np.testing.assert_array_equal(final_rows(follower, NEGATIVE), EXPECTED)

    def test_a_refined_and_prompted_live_ptav_does_not_wait_for_its_verifier(self):
        config = stark.StarkConfig("float32", update_interval=0)
        model = stark.tracker.prepare(TINY, tiny_params(), config)
        refined = wrap(ptav_tracker(scripted.pairing(1)), Refiner(config))
        loaded, revised = LoadedTracker("", None, None, refined, (scripted.PARAMS, model)), []
        tracker = protrack_jax.LiveTracker(loaded, prompt="adaptive", on_revision=revised.append)
        image, gate = np.full((32, 32, 3), 2, np.uint8), threading.Event()
        tracker.start(image, (8, 8, 12, 12), thermal=image)
        with held_back(gate):
            for _ in range(4):
                tracker.update(image, thermal=image)
            self.assertEmpty(revised)
            gate.set()
            tracker.finish()
        self.assertEqual(revised[0].frame, 1)


class CorrectionTest(parameterized.TestCase):
    @parameterized.parameters("kcf", "fdsst", "ptav", "sam2")
    def test_a_tracker_that_has_lost_its_target_goes_on_from_a_correction(self, name):
        images, truth = jumping_patch(16, jump_at=99, hidden=range(3, 12))
        images[12:], truth[12:] = (
            np.roll(images[12:], (60, 110), (1, 2)),
            truth[12:] + np.array([110, 60, 0, 0]),
        )
        tracker, params = protrack_jax.load_tracker(name)[3:]
        frames = [color_frame(image) for image in images]
        follower = live.follower(tracker, params, frames[0], truth[0], in_turn=True)
        *_, (_, lost) = (follower.update(frame)[-1] for frame in frames[1:12])
        self.assertLess(lost.score, ABSENT_BELOW)
        lane, given = follower._lane, np.float32(truth[12])
        state, taken = jax.jit(tracker.correct)(params, lane.state, frames[12], given)
        np.testing.assert_array_equal(taken, given)
        lane.state = scan.copy_of(state)
        _, found = follower.update(frames[13])[-1]
        self.assertGreater(found.score, ABSENT_BELOW)
        self.assertGreater(boxes.iou(found.box, truth[13]), 0.7)

    def test_the_adaptive_prompt_leaves_colour_alone_as_it_is(self):
        self.assertIs(AdaptivePrompt().wrap(scripted.FAST, ["color"]), scripted.FAST)
