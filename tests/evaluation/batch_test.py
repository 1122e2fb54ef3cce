import contextlib
import functools
import threading
import weakref
from unittest import mock

import numpy as np
from absl.testing import parameterized

from protrack_jax import runner
from protrack_jax.canvas import layout
from protrack_jax.errors import InputError
from protrack_jax.evaluation import batch, lanes
from protrack_jax.evaluation.feeding import Job
from protrack_jax.frame import make_frame
from protrack_jax.prompt import make_prompt
from protrack_jax.synthetic import make_scene
from tests.evaluation import toy

TRACKER = toy.SPECS["toy"].build(toy.Config())


class Case:
    def __init__(self, seed, frames, spoil=lambda index, images: images):
        self.scene = make_scene(seed, "thermal", frames, size=(48 + 8 * (seed % 2), 64))
        self.prompt, self.spoil = make_prompt(["thermal"], 0.1 * (seed % 3)), spoil
        first_layout = layout(make_frame(self.scene.images(0), self.prompt))
        self.job = Job(frames, self.scene.boxes[0], first_layout, lambda: self.frame)

    def images(self, index):
        return self.spoil(index, self.scene.images(index))

    def frame(self, index):
        return make_frame(self.images(index), self.prompt)

    def alone(self):
        loaders = (functools.partial(self.images, index) for index in range(len(self.scene)))
        chunks = runner.run(TRACKER, (), loaders, self.job.box, self.prompt)
        return np.vstack([np.column_stack([chunk.boxes, chunk.scores]) for chunk in chunks])


def track(cases, batch_size):
    return dict(batch.track_jobs(TRACKER, (), [case.job for case in cases], batch_size))


class BatchTest(parameterized.TestCase):
    def assert_as_alone(self, case, tracked):
        np.testing.assert_allclose(np.column_stack(tracked[:2]), case.alone(), atol=2e-3)

    @parameterized.parameters(None, 1, 3)
    def test_equals_each_sequence_alone(self, batch_size):
        lengths = [1, 2, *np.random.default_rng(batch_size or 0).integers(2, 35, 6)]
        cases = [Case(seed, int(frames)) for seed, frames in enumerate(lengths)]
        outcomes = track(cases, batch_size)
        for case in cases:
            self.assert_as_alone(case, outcomes[case.job])

    def test_a_cpus_cores_each_take_a_sequence_and_change_no_bit(self):
        cases = [Case(seed, 12 + seed) for seed in range(4)]
        meeting, scan = threading.Barrier(3, timeout=60), runner.scan_chunk

        def scan_together(*arguments):
            if arguments[-1] and not meeting.broken:
                with contextlib.suppress(threading.BrokenBarrierError):
                    met.append(meeting.wait())
                    meeting.abort()
            return scan(*arguments)

        met = []
        with (
            mock.patch("os.cpu_count", return_value=3),
            mock.patch.object(runner, "scan_chunk", scan_together),
        ):
            outcomes = track(cases, None)
        self.assertNotEmpty(met)
        for case in cases:
            np.testing.assert_array_equal(
                np.column_stack(outcomes[case.job][:2])[1:], case.alone()[1:]
            )

    def test_a_lane_is_refilled_at_once(self):
        cases = [Case(seed, frames) for seed, frames in enumerate([31, 31, 11, 11, 6, 6])]
        spy = mock.patch.object(
            lanes.Lanes, "advance", autospec=True, side_effect=lanes.Lanes.advance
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

    def test_a_sequence_may_change_its_image_format(self):
        def spoil(index, images):
            return images | {"thermal": np.dstack([images["thermal"]] * (3 if index > 4 else 1))}

        changing = Case(1, 8, spoil)
        self.assert_as_alone(changing, track([changing], 1)[changing.job])

    def test_a_sequence_may_not_change_its_size(self):
        def spoil(index, images):
            return images | {"color": images["color"][: 40 if index == 4 else None]}

        changing = Case(0, 8, spoil)
        self.assertIn("image 5 is 64×40", str(track([changing], 1)[changing.job]))

    def test_frames_in_memory_are_bounded(self):
        alive, most = weakref.WeakValueDictionary(), 0

        def count(index, images):
            nonlocal most
            alive[id(images["color"])] = images["color"]
            most = max(most, len(alive))
            return images

        track([Case(0, 400, count), *(Case(seed, 10, count) for seed in range(20))], 1)
        self.assertBetween(most, 1, 5 * runner.chunk_length(Case(0, 1).frame(0)))
