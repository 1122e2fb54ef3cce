"""The default tracker, whole, with the real weights."""

import json

import cv2
import jax
import numpy as np
from absl.testing import absltest, parameterized

import protrack_jax
from protrack_jax.cli.main import main
from protrack_jax.core import boxes
from protrack_jax.core.frame import make_frame
from protrack_jax.engine import scan
from protrack_jax.engine.canvas import stack_frames
from protrack_jax.io.video import Video
from protrack_jax.prompts.paper import make_blend
from protrack_jax.synthetic import make_scene
from tests import support

BACKGROUND = cv2.resize(
    np.random.default_rng(0).integers(70, 130, (9, 12, 3), np.uint8), (480, 360)
)
RADIUS = 22


def scene(middle):
    image = BACKGROUND.copy()
    if middle:
        cv2.circle(image, middle, RADIUS, (230, 50, 30), -1)
        cv2.circle(image, (middle[0] + 5, middle[1] - 6), 8, (250, 230, 40), -1)
    return image


def box_at(middle):
    return np.array([middle[0] - RADIUS, middle[1] - RADIUS, 2 * RADIUS, 2 * RADIUS], float)


class TrackingTest(parameterized.TestCase):
    def test_a_target_that_vanishes_is_found_again_across_the_frame(self):
        path = [(60 + 4 * step, 70) for step in range(6)] + [None] * 8 + [(410, 300)] * 30
        result = protrack_jax.track([scene(middle) for middle in path], box_at(path[0]))
        self.assertTrue(result.present[:6].all())
        self.assertFalse(result.present[6:14].any())
        self.assertTrue(result.present[-5:].all())
        for index in np.flatnonzero(result.present):
            self.assertGreater(boxes.iou(result.boxes[index], box_at(path[index])), 0.7)

    def test_frames_without_the_target_leave_memory_untouched(self):
        loaded = protrack_jax.load_tracker()
        first, empty = (make_frame({"color": scene(m)}, make_blend([])) for m in ((60, 70), None))
        length = scan.chunk_length(first)
        before = scan.begin(loaded.tracker, loaded.params, first, box_at((60, 70)), length)
        frames = stack_frames([empty] * 10, length)
        spent = scan.copy_of(before)
        after, _ = scan.scan_chunk(loaded.tracker, loaded.params, spent, frames, np.int32(10))
        self.assertTrue(
            spent.inner.views.memories.bank.features.is_deleted()
        )  # updated in place, not copied
        jax.tree.map(np.testing.assert_array_equal, before.own, after.own)
        before, after = before.inner, after.inner
        self.assertEqual(after.search.lost, 10)
        known = ((*state.views[:2], state.target._replace(box=None)) for state in (before, after))
        jax.tree.map(np.testing.assert_array_equal, *known)

    @parameterized.parameters(
        ([100, 100, 1, 1],), ([0, 0, 480, 360],), ([-30, -30, 32, 32],), ([0, 70, 480, 2],)
    )
    def test_extreme_boxes_give_finite_results(self, box):
        result = protrack_jax.track([scene((60, 70))] * 4, box)
        self.assertTrue(np.isfinite(result.boxes).all() and (result.boxes[:, 2:] > 0).all())
        self.assertTrue(((result.scores >= 0) & (result.scores <= 1)).all())

    def test_demo(self):
        out = support.temporary_folder(self)
        self.assertEqual(main(["demo", "--out", str(out)]), 0)
        rows = np.loadtxt(out / "boxes.csv", delimiter=",", skiprows=1)
        truth = np.loadtxt(out / "synthetic-depth-0/groundtruth.txt", delimiter=",")
        self.assertGreater(np.nanmean(boxes.iou(rows[:, 1:5], truth)), 0.6)
        self.assertLen(list(Video(out / "video.mp4").reads()), len(truth))
        self.assertTrue(json.loads((out / "run.json").read_text())["complete"])

    def test_after_a_cut_to_another_scene_the_target_is_absent(self):
        other = cv2.resize(make_scene(0, "depth").images(0)["color"], (480, 360))
        result = protrack_jax.track([scene((60, 70))] * 6 + [other] * 14, box_at((60, 70)))
        np.testing.assert_array_equal(result.present, np.arange(20) < 6)

    def test_a_target_that_only_far_depth_shows_is_tracked_by_default(self):
        rng, path = np.random.default_rng(0), [(60 + 5 * step, 70) for step in range(16)]
        wall = np.full((360, 480), 14_000, np.uint16)
        depth = [cv2.circle(wall.copy(), middle, RADIUS, 8_000, -1) for middle in path]
        color = rng.integers(0, 6, (len(path), 360, 480, 3), np.uint8)
        result = protrack_jax.track(color, box_at(path[0]), depth=depth)
        self.assertGreater(boxes.iou(result.boxes, np.array(list(map(box_at, path)))).min(), 0.7)

    # The paper's prompt loses the walker in the smoke, and an occluder can be taken for the man.
    @parameterized.parameters(
        ("smokeA_walker", "thermal", 101, 0.7),
        ("bag1_man", "depth", 66, 0.65),
        ("dove", "event", 40, 0.65),
    )
    @support.needs_shared
    def test_real_clips(self, name, modality, frames, overlap):
        clip = support.SHARED / "clips" / name
        truth = np.loadtxt(clip / "groundtruth.txt", delimiter=",")[:frames]
        sources = {modality: clip / modality}
        result = protrack_jax.track(clip / "color", truth[0], frames=frames, **sources)
        labelled = ~np.isnan(truth[:, 0])
        self.assertGreater(boxes.iou(result.boxes, truth)[labelled].mean(), overlap)
        self.assertGreater(result.present[labelled].mean(), 0.85)


if __name__ == "__main__":
    absltest.main()
