import functools
import subprocess
import sys
import threading
from concurrent import futures
from pathlib import Path
from unittest import mock

import jax
import numpy as np
from absl.testing import absltest
from hypothesis import given, settings
from hypothesis import strategies as st

from protrack_jax.api.live import LiveTracker
from protrack_jax.engine import scan
from protrack_jax.engine.canvas import pad_frame
from protrack_jax.engine.live import settled_rows
from protrack_jax.ptav import threads
from protrack_jax.ptav.combinator import ptav_tracker
from protrack_jax.trackers.loading import LoadedTracker
from tests.ptav import scripted
from tests.ptav.scripted import PARAMS, PASS

FIRST = scripted.frame_of((0, 0, 0))
SCRIPT = np.random.default_rng(1).integers(0, [256, 3, 256], (30, 3)).tolist()
tracker_for = functools.cache(lambda interval: ptav_tracker(scripted.pairing(interval)))


def two_threads(interval, **options):
    tracker = tracker_for(interval)
    state = scan.start(tracker, PARAMS, pad_frame(FIRST), np.float32(scripted.FIRST_BOX))
    return threads.TwoThreads(tracker, PARAMS, state, FIRST, **options)


def final_rows(live, script):
    rows = (row.outputs for row in settled_rows(live, map(scripted.frame_of, script)))
    return [(row.box[0, 0], row.score[0]) for row in rows]


def held_back(gate):
    """Checks wait for the gate."""
    check = threads._check
    return mock.patch.object(threads, "_check", lambda *inputs: gate.wait(60) and check(*inputs))


class ThreadsTest(absltest.TestCase):
    @settings(max_examples=40, deadline=None, derandomize=True, database=None)
    @given(scripted.scripts, st.sampled_from([1, 3]), st.integers(1, 9))
    def test_patient_threads_give_the_posters_boxes(self, script, interval, history):
        live = two_threads(interval, history=history, patient=True)
        expected = scripted.algorithms_1_to_3(script, interval, 0)
        np.testing.assert_array_equal(final_rows(live, script), expected)

    def test_revisions_bring_the_live_object_to_the_same_boxes(self):
        rows, revised = {}, []

        def revise(report):
            revised.append((report.frame, threading.current_thread()))
            rows[report.frame] = report.box[0], report.score

        live = LiveTracker(
            LoadedTracker("", None, None, tracker_for(3), PARAMS), on_revision=revise
        )
        live.start(np.zeros((1, 2, 3), np.uint8), scripted.FIRST_BOX)
        for index, row in enumerate(SCRIPT, 1):
            box, score = live.update(np.array([[row, row]], np.uint8))
            rows[index] = box[0], score
            futures.wait(list(threads._running))  # a verifier that keeps up
        live.finish()
        np.testing.assert_array_equal(list(rows.values()), scripted.algorithms_1_to_3(SCRIPT, 3, 0))
        self.assertEqual({thread for _, thread in revised}, {threading.current_thread()})

    def test_a_late_correction_revises_every_frame_since(self):
        passes = [(7, PASS, 0)] * 4
        script = next(
            script
            for motion in range(3)
            if scripted.algorithms_1_to_3(script := [(motion, 1, 200), *passes], 2, 0)[0, 0] == 200
        )
        live, gate = two_threads(2), threading.Event()
        with held_back(gate):
            for number, row in enumerate(script, 1):
                self.assertEqual([r.frame for r in live.update(scripted.frame_of(row))], [number])
            self.assertEqual(live.settled, 1)
            gate.set()
            revisions = live.finish()
        # The checks that fell due meanwhile became one, on the newest frame.
        self.assertEqual([r.frame for r in revisions], [1, 2, 3, 4, 5, 5])
        expected = scripted.algorithms_1_to_3(script, 2, 0)[:, 0]
        np.testing.assert_array_equal([r.output.box[0] for r in revisions[:5]], expected)
        self.assertEqual(live.settled, 6)

    def test_a_stuck_verifier_holds_up_nothing_and_grows_nothing(self):
        live, gate = two_threads(1, history=8), threading.Event()
        self.addCleanup(gate.set)
        with held_back(gate):
            sizes = []
            for _ in range(5):
                for row in SCRIPT:
                    live.update(scripted.frame_of(row))
                sizes.append((len(jax.live_arrays()), threading.active_count()))
            self.assertLessEqual(sizes[-1], sizes[0])
            self.assertEqual(live.settled, 151 - 8)
            with self.assertRaisesRegex(TimeoutError, "frame 1 "):
                live.finish(timeout=0.01)
            gate.set()
            with self.assertWarnsRegex(RuntimeWarning, "8 frames late"):
                revisions = live.finish()
        self.assertEqual([r.frame for r in revisions], [150])

    def test_the_verifiers_error_is_raised_once_and_tracking_goes_on(self):
        live, frame = two_threads(2), scripted.frame_of((1, PASS, 0))
        with mock.patch.object(threads, "_check", side_effect=MemoryError("in the verifier")):
            live.update(frame)
            futures.wait(list(threads._running))
        with self.assertRaisesRegex(MemoryError, "in the verifier"):
            live.update(frame)
        self.assertEqual([live.update(frame)[-1].frame for _ in range(2)], [2, 3])
        self.assertEqual([r.frame for r in live.finish()], [3])

    def test_rows_before_a_failing_source_are_kept(self):
        def jobs():
            yield from map(scripted.frame_of, SCRIPT[:5])
            raise OSError("unplugged")

        rows = []
        with self.assertRaisesRegex(OSError, "unplugged"):
            rows.extend(settled_rows(two_threads(1), jobs()))
        self.assertLen(rows, 5)

    def test_a_stuck_verifier_lets_the_program_end(self):
        program = (
            "import threading; from protrack_jax.ptav import threads; "
            "threads._EXIT_TIMEOUT_S = 0.1; threads._on_thread(threading.Event().wait)"
        )
        done = subprocess.run(
            [sys.executable, "-c", program], cwd=Path(__file__).parent, timeout=120
        )
        self.assertEqual(done.returncode, 0)
