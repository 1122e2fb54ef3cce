import functools
import itertools

import jax
import numpy as np
from absl.testing import absltest
from hypothesis import given, settings
from hypothesis import strategies as st

from protrack_jax.core import Tracker
from protrack_jax.engine.canvas import stack_frames
from protrack_jax.engine.scan import begin, scan_chunk, scan_frames
from protrack_jax.errors import InputError
from protrack_jax.ptav.combinator import ptav_tracker
from tests.ptav import scripted
from tests.ptav.scripted import CORRECT, FAIL, PARAMS, PASS

LENGTH = 7
seeded = functools.partial(settings, deadline=None, derandomize=True, database=None)


@functools.cache
def tracker_for(interval, lag):
    return ptav_tracker(scripted.pairing(interval), lag)


def start(tracker):
    return begin(tracker, PARAMS, scripted.frame_of((0, 0, 0)), scripted.FIRST_BOX, LENGTH)


def scan(tracker, script, cuts=(LENGTH,)):
    state, frames, rows = start(tracker), map(scripted.frame_of, script), []
    for count in itertools.cycle(cuts):
        if not (chunk := list(itertools.islice(frames, count))):
            return np.concatenate(rows)
        state, (boxes, scores, _) = scan_chunk(
            tracker, PARAMS, state, stack_frames(chunk, LENGTH), np.int32(len(chunk))
        )
        rows.append(np.column_stack([boxes[:, 0], scores])[: len(chunk)])


class RollbackTest(absltest.TestCase):
    @seeded(max_examples=100)
    @given(
        scripted.scripts,
        st.sampled_from([1, 2, 3, 10]),
        st.sampled_from([0, 1, 2, 5, 9]),
        st.lists(st.integers(1, LENGTH), min_size=1, max_size=5),
    )
    def test_equals_the_posters_algorithms(self, script, interval, lag, cuts):
        np.testing.assert_array_equal(
            scan(tracker_for(interval, lag), script, cuts),
            scripted.algorithms_1_to_3(script, interval, lag),
        )

    @seeded(max_examples=20)
    @given(scripted.scripts, scripted.scripts)
    def test_no_box_depends_on_a_later_frame(self, script, future):
        tracker = tracker_for(2, 5)
        longer = scan(tracker, script + future)
        np.testing.assert_array_equal(longer[: len(script)], scan(tracker, script))

    def test_the_interval_drops_after_a_failure_and_recovers_to_the_last_frame(self):
        script = [(0, PASS, 0)] * 29
        place = int(scripted.algorithms_1_to_3(script, 10, 0)[8, 0])
        motion = next(m for m in range(3) if scripted.judge(0, place + m, FAIL) != PASS)
        script[8] = motion, FAIL, 0
        checked = np.flatnonzero(scan(tracker_for(10, 5), script)[:, 1] != scripted.TRACKER_SCORE)
        self.assertEqual(list(checked + 2), [10, 11, 20, 30])  # counting frames from 1

    def test_a_correction_replays_the_frames_tracked_since(self):
        tracked = []

        def locate(params, model, frame):
            jax.debug.callback(tracked.append, frame.pixels["color"][0, 0], ordered=True)
            return scripted.FAST.locate(params, model, frame)

        def check(params, checks, frame, estimate):
            checks, verdict = scripted.VERIFIER.check(params, checks, frame, estimate)
            wrong = frame.pixels["color"][0, 1] == CORRECT
            return checks, verdict._replace(passed=~wrong, corrects=wrong)

        pairing = scripted.pairing(3)._replace(
            fast=Tracker(scripted.FAST.init, locate, scripted.FAST.update),
            verifier=scripted.VERIFIER._replace(check=check),
        )
        scan(ptav_tracker(pairing, 2), [(k, CORRECT * (k == 2), 0) for k in range(1, 7)])
        # The rehearsal sees frame 0, and the correction looks at frame 2 again.
        self.assertEqual([int(k) for k in tracked if k], [1, 2, 3, 4, 2, 3, 4, 5, 6])

    def test_lanes_roll_back_independently(self):
        scripts = np.random.default_rng(0).integers(0, [256, 3, 256], (3, LENGTH, 3)).tolist()
        lanes = [stack_frames(list(map(scripted.frame_of, script))) for script in scripts]
        for lag in (0, 2):
            tracker = tracker_for(2, lag)
            one_lane = functools.partial(scan_frames, tracker, PARAMS, start(tracker))
            _, (boxes, scores, _) = jax.vmap(one_lane, (0, None))(
                jax.tree.map(lambda *leaves: np.stack(leaves), *lanes), LENGTH
            )
            expected = [scripted.algorithms_1_to_3(script, 2, lag) for script in scripts]
            np.testing.assert_array_equal(np.stack([boxes[..., 0], scores], -1), expected)

    def test_the_ring_is_bounded(self):
        with self.assertRaisesRegex(InputError, "lag is 65"):
            tracker_for(10, 65)
