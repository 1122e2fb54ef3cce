import tracemalloc

import numpy as np
from absl.testing import absltest, parameterized

import protrack_jax
from protrack_jax import IncompleteTrack, InputError, LiveTracker
from protrack_jax.engine import canvas, scan
from tests import support


class ApiTest(parameterized.TestCase):
    def setUp(self):
        super().setUp()
        self.enterContext(support.spot_by_name())
        self.images, self.truth = support.moving_spot(45)  # several chunks, the last one short

    def track(self, color, box=None, **more):
        return protrack_jax.track(
            color, self.truth[0] if box is None else box, tracker="spot", **more
        )

    def test_arrays_folder_video_and_live_agree(self):
        folder = support.temporary_folder(self)
        expected = self.track(self.images)
        np.testing.assert_allclose(expected.boxes, self.truth, atol=0.2)
        for source in (
            iter(self.images),
            support.save_frames(folder / "frames", self.images),
            support.save_video(folder / "clip.avi", self.images),
        ):
            np.testing.assert_array_equal(self.track(source).boxes, expected.boxes)
        live = LiveTracker("spot")
        live.start(self.images[0], self.truth[0])
        seen = [live.update(image).box for image in self.images[1:]]
        np.testing.assert_allclose(seen, expected.boxes[1:], atol=1e-4)

    def test_a_modality_at_another_resolution_is_resized(self):
        thermal = self.images[..., 0].repeat(2, axis=1).repeat(2, axis=2)
        result = self.track(0 * self.images, thermal=thermal, lam=1, colormap="gray")
        np.testing.assert_allclose(result.boxes, self.truth, atol=0.2)

    def test_other_sizes_and_prompts_reuse_the_compiled_scan(self):
        self.track(self.images, thermal=self.images[..., 0])
        compiled = len(scan.scan_chunk._compiled)
        taller, _ = support.moving_spot(3, width=80, height=200)
        self.track(taller, thermal=taller[..., 0], lam=0.3, colormap="red")
        self.assertEqual(len(scan.scan_chunk._compiled), compiled)

    def test_a_camera_that_reuses_its_buffer(self):
        def camera():
            buffer = np.empty_like(self.images[0])
            for image in self.images:
                buffer[:] = image
                yield buffer

        np.testing.assert_allclose(self.track(camera()).boxes, self.truth, atol=0.2)

    def test_boxes_before_a_failure_are_kept(self):
        with self.assertRaisesRegex(IncompleteTrack, "unequal.*thermal has 30") as caught:
            self.track(self.images, thermal=iter(self.images[:30]), lam=0)
        np.testing.assert_allclose(caught.exception.track.boxes, self.truth[:30], atol=0.2)

    @parameterized.parameters(
        ([5, 5, 0, 10], "empty"),
        ([5, 5, 10, -3], "empty"),
        ([np.nan, 5, 10, 10], "empty"),
        ([96, 5, 10, 10], "outside the 96×64"),
        ([-20, 5, 20, 10], "outside"),
        ([5, 5, 10], "four numbers"),
        ([5, 5, 1e20, 1e20], "times as large as the frame"),
        ([-1e20, 5, 2e20, 10], "times as large as the frame"),
    )
    def test_bad_box(self, box, cause):
        with self.assertRaisesRegex(InputError, cause):
            self.track(self.images, box)

    def test_a_refused_live_frame_changes_nothing(self):
        live = LiveTracker("spot", lam=0)
        with self.assertRaisesRegex(InputError, "start"):
            live.update(self.images[0])
        live.start(self.images[0], self.truth[0], thermal=self.images[0])
        with self.assertRaisesRegex(InputError, "give the first frame every modality"):
            live.update(self.images[1], depth=self.images[1])
        with self.assertRaisesRegex(InputError, "another type of number"):
            live.update(self.images[1], thermal=np.uint16(self.images[1]))
        with self.assertRaisesRegex(InputError, "is 96×32, and the first frame 96×64"):
            live.update(self.images[1, :32], thermal=self.images[1])
        seen = live.update({"color": self.images[1], "thermal": self.images[1]})
        np.testing.assert_allclose(seen.box, self.truth[1], atol=0.2)

    @parameterized.parameters("depth", "thermal", "event")
    def test_a_sensor_alone(self, sensor):
        spot = self.images[..., 0]
        images = {"depth": np.where(spot, 900, 8000), "thermal": spot + 29_000.0, "event": spot}
        found = protrack_jax.track(box=self.truth[0], tracker="spot", **{sensor: images[sensor]})
        np.testing.assert_allclose(found.boxes, self.truth, atol=0.2)
        live = LiveTracker("spot")
        live.start({sensor: images[sensor][0]}, self.truth[0])
        np.testing.assert_allclose(live.update({sensor: images[sensor][1]}).box, found.boxes[1])

    @parameterized.parameters({"lam": 1, "colormap": "gray"}, {"prompt": "adaptive"})
    def test_a_sensor_that_comes_and_goes_compiles_nothing(self, **prompt):
        thermal = [image if 5 <= n < 30 else None for n, image in enumerate(self.images)]
        color = self.images * np.array([not 20 <= n < 30 for n in range(45)])[:, None, None, None]
        found = self.track(color, thermal=thermal, **prompt)
        np.testing.assert_allclose(found.boxes, self.truth, atol=0.5)
        live = LiveTracker("spot", **prompt)
        live.start(self.images[0], self.truth[0], thermal=self.images[0])
        compiled = len(scan.scan_chunk._compiled)
        seen = [live.update(self.images[1]), live.update(self.images[2], thermal=None)]
        seen += [live.update(self.images[3], thermal=self.images[3, ..., 0])]
        np.testing.assert_allclose([s.box for s in seen], self.truth[1:4], atol=0.5)
        self.assertEqual(len(scan.scan_chunk._compiled), compiled)

    def test_memory_does_not_grow_with_length(self):
        def peak(frames):
            tracemalloc.start()
            self.track(np.zeros((480, 640, 3), np.uint8) for _ in range(frames))
            used = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            return used

        self.assertLess(peak(1000), 8 * canvas.CHUNK_BYTES)  # the frames hold 55 chunks' worth


if __name__ == "__main__":
    absltest.main()
