import contextlib
import dataclasses
import functools
import threading
import weakref
from unittest import mock

import jax.numpy as jnp
import numpy as np
from absl.testing import parameterized

from protrack_jax.core import Mask
from protrack_jax.engine import lanes, run, scan
from protrack_jax.engine.canvas import chunk_length, layout
from protrack_jax.engine.feeding import Task, open_recording
from protrack_jax.errors import InputError
from protrack_jax.prompts.paper import make_blend
from protrack_jax.synthetic import make_scene
from tests import support
from tests.evaluation import toy

TRACKER = toy.SPECS["toy"].build(toy.Config())


class Case:
    def __init__(self, seed, frames, spoil=lambda index, images: images):
        self.scene = make_scene(seed, "thermal", frames, size=(48 + 8 * (seed % 2), 64))
        self.blend, self.spoil = make_blend(["thermal"], 0.1 * (seed % 3)), spoil
        self.first = open_recording(support.moments([self.scene.images(0)]), self.blend)[0]
        self.job = Task(self.scene.boxes[0], self.open, frames, layout(self.first))

    def images(self, index):
        return self.spoil(index, self.scene.images(index))

    def open(self):
        loaders = (functools.partial(self.images, index) for index in range(len(self.scene)))
        return open_recording(support.moments(loaders), self.blend)

    def alone(self):
        return np.vstack([rows(chunk) for chunk in run.track_one(TRACKER, (), self.job)])


def rows(chunk):
    return np.column_stack(chunk.outputs[:2])


def track(cases, batch_size, tracker=TRACKER):
    """Each task's rows, or its error."""
    pieces, outcomes = {}, {}
    for task, event in run.track_many(tracker, (), [case.job for case in cases], batch_size):
        if isinstance(event, run.Tracked):
            pieces[task] = [*([] if event.is_first else pieces[task]), rows(event)]
        else:
            assert task not in outcomes
            outcomes[task] = event or np.vstack(pieces[task])
    return outcomes


class BatchTest(parameterized.TestCase):
    def assert_as_alone(self, case, tracked):
        np.testing.assert_allclose(tracked, case.alone(), atol=2e-3)

    @parameterized.parameters(None, 1, 3)
    def test_equals_each_sequence_alone(self, batch_size):
        lengths = [1, 2, *np.random.default_rng(batch_size or 0).integers(2, 35, 6)]
        cases = [Case(seed, int(frames)) for seed, frames in enumerate(lengths)]
        outcomes = track(cases, batch_size)
        for case in cases:
            self.assert_as_alone(case, outcomes[case.job])

    def test_a_cpus_cores_each_take_a_sequence_and_change_no_bit(self):
        cases = [Case(seed, 12 + seed) for seed in range(4)]
        meeting, scan_chunk = threading.Barrier(3, timeout=60), scan.scan_chunk

        def scan_together(*arguments):
            if threading.current_thread().name.startswith("protrack-lane") and not meeting.broken:
                with contextlib.suppress(threading.BrokenBarrierError):
                    met.append(meeting.wait())
                    meeting.abort()
            return scan_chunk(*arguments)

        met, _ = [], cases[0].alone()  # which compiles
        with (
            mock.patch("os.cpu_count", return_value=3),
            mock.patch.object(scan, "scan_chunk", scan_together),
        ):
            outcomes = track(cases, None)
        self.assertNotEmpty(met)
        for case in cases:
            np.testing.assert_array_equal(outcomes[case.job][1:], case.alone()[1:])

    def test_a_lane_is_refilled_at_once(self):
        cases = [Case(seed, frames) for seed, frames in enumerate([31, 31, 11, 11, 6, 6])]
        spy = mock.patch.object(
            lanes.BatchedLanes, "advance", autospec=True, side_effect=lanes.BatchedLanes.advance
        )
        with spy as advance:
            track(cases, 3)
        self.assertEqual(sum(call.args[2].max() for call in advance.call_args_list), 30)

    @parameterized.product(batch_size=(None, 1, 3), bad_frame=(0, 17))
    def test_a_bad_frame_ends_only_its_own_job(self, batch_size, bad_frame):
        def spoil(index, images):
            if index == bad_frame:
                raise InputError("damaged")
            return images

        bad, *good = Case(0, 30, spoil), Case(1, 25), Case(2, 22), Case(3, 9)
        outcomes = track([bad, *good], batch_size)
        self.assertEqual(str(outcomes[bad.job]), "damaged")
        for case in good:
            self.assert_as_alone(case, outcomes[case.job])

    @parameterized.parameters(1, 2)
    def test_a_sequence_may_change_its_image_format(self, batch_size):
        def spoil(index, images):
            return images | {"thermal": np.dstack([images["thermal"]] * (3 if index > 4 else 1))}

        changing = Case(1, 8, spoil)
        outcomes = track([changing, other := Case(3, 12)], batch_size)
        np.testing.assert_allclose(outcomes[changing.job], Case(1, 8).alone(), atol=2e-3)
        self.assert_as_alone(other, outcomes[other.job])

    @parameterized.parameters(1, 2)
    def test_a_mask_leaves_with_its_box_and_nan_ends_only_its_own_task(self, batch_size):
        def locate(params, state, frame):
            found = TRACKER.locate(params, state, frame)
            spoilt = jnp.where((frame.size[1] == 48) & (state[2] == 3), jnp.nan, 1)
            return found._replace(mask=Mask(found.window, spoilt * found.score_map))

        tracker, bad, good = dataclasses.replace(TRACKER, locate=locate), Case(0, 30), Case(1, 25)
        events = list(run.track_many(tracker, (), [bad.job, good.job], batch_size))
        *chunks, error = (event for task, event in events if task is bad.job)
        self.assertEqual((sum(len(c.frames) for c in chunks), "NaN" in str(error)), (4, True))
        _, *chunks, end = (event for task, event in events if task is good.job)
        logits = np.concatenate([chunk.outputs.mask.logits for chunk in chunks])
        np.testing.assert_allclose(logits.max(axis=(1, 2)), good.alone()[1:, 4], atol=2e-3)
        self.assertIsNone(end)

    def test_a_sequence_may_not_change_its_size(self):
        def spoil(index, images):
            return images | {"color": images["color"][: 40 if index == 4 else None]}

        changing = Case(0, 8, spoil)
        self.assertIn("frame 4 is 64×40", str(track([changing], 1)[changing.job]))

    def test_frames_in_memory_are_bounded(self):
        alive, most = weakref.WeakValueDictionary(), 0

        def count(index, images):
            nonlocal most
            alive[id(images["color"])] = images["color"]
            most = max(most, len(alive))
            return images

        track([Case(0, 400, count), *(Case(seed, 10, count) for seed in range(20))], 1)
        self.assertBetween(most, 1, 5 * chunk_length(Case(0, 1).first))
