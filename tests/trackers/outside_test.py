"""Outside trackers, in got10k's style and in OpenCV's."""

import json

import numpy as np
from absl.testing import parameterized

import protrack_jax
from protrack_jax.errors import InputError
from tests.benchmarks.downloads import FolderTest
from tests.support import moving_spot

BOX = (10.4, 20, 12, 12)
DRIFTER_FILE = """
class Drifter:
    def init(self, image, box):
        self.box = box

    def update(self, image):
        self.box = self.box + (1, 0, 0, 0)
        return self.box
"""


class Recorder:
    """Keeps what it is given since its last `init`, and gives these answers in turn."""

    def __init__(self, *answers):
        self.answers = answers

    def init(self, image, box):
        self.images, self.box = [image], box

    def update(self, image):
        self.images.append(image)
        return self.answers[len(self.images) - 2]


class OutsideTest(FolderTest):
    @parameterized.parameters("got10k", "opencv")
    def test_it_sees_each_prompted_frame_once_in_its_own_style(self, style):
        rng = np.random.default_rng(0)
        color = rng.integers(0, 256, (4, 40, 60, 3), np.uint8)
        depth = rng.integers(500, 4000, (4, 40, 60), np.uint16)
        recorder = Recorder(BOX, BOX, BOX)
        tracker = protrack_jax.adapt_tracker(recorder, style=style)
        protrack_jax.track(color, BOX, depth=depth, tracker=tracker, lam=0.25)
        wanted = np.array(
            [protrack_jax.apply_prompt(color[i], depth=depth[i], lam=0.25) for i in range(4)]
        )
        if style == "opencv":
            np.testing.assert_array_equal(recorder.images, wanted[..., ::-1])
            self.assertEqual(recorder.box, (10, 20, 12, 12))
        else:
            np.testing.assert_array_equal(
                [image.convert("RGB") for image in recorder.images], wanted
            )
            np.testing.assert_allclose(recorder.box, BOX)

    def test_every_kind_of_answer_live(self):
        a, b = [1, 2, 3, 4], [5, 6, 7, 8]
        answers = [a, (0.4, b), (False, (0, 0, 0, 0)), (True, a), None, [np.nan] * 4]
        live = protrack_jax.LiveTracker(protrack_jax.adapt_tracker(lambda: Recorder(*answers)))
        images, _ = moving_spot(7)
        live.start(images[0], BOX)
        boxes, scores = zip(*map(live.update, images[1:]), strict=True)
        np.testing.assert_array_equal(boxes, [a, b, b, a, a, a])
        np.testing.assert_allclose(scores, [1, 0.4, 0, 1, 0, 0], atol=1e-6)

    def test_a_second_target_is_never_mistaken_for_the_first(self):
        session, image = protrack_jax.adapt_tracker(Recorder(BOX)).params, moving_spot(1)[0][0]
        first, _ = (session.start(image, np.array(BOX)) for _ in range(2))
        self.assertTrue(np.isnan(session.advance(first, 1, image)[1]))
        self.assertIn("one target at a time", str(session.failure))

    def test_a_class_in_a_file_is_evaluated_by_name(self):
        (self.tmp / "mine.py").write_text(DRIFTER_FILE)
        data = "--benchmark", "synthetic", "--sequences", 1, "--frames", 4, "--batch_size", 3
        self.succeed(
            "evaluate", *data, "--tracker", f"{self.tmp}/mine.py:Drifter", "--out", self.tmp
        )
        self.assertEqual(json.loads((self.tmp / "settings.json").read_text())["tracker"], "Drifter")
        files = self.tmp.glob("results/Drifter/*/boxes.csv")
        lefts = [np.loadtxt(file, delimiter=",", skiprows=1)[:, 1] for file in files]
        np.testing.assert_allclose(np.diff(lefts), np.ones((3, 3)), atol=1e-3)

    @parameterized.parameters(
        ("nowhere:Tracker", "cannot import nowhere:Tracker.*No module named"),
        ("json:Tracker", "cannot import json:Tracker.*no attribute"),
        ("json:JSONDecoder", r"JSONDecoder raised .*on a trial frame.*needs init\(image, box\)"),
    )
    def test_what_is_no_tracker_is_refused(self, reference, message):
        self.assertRaisesRegex(InputError, message, protrack_jax.load_tracker, reference)

    def test_an_answer_that_is_no_box_is_refused(self):
        with self.assertRaisesRegex(InputError, r"Recorder's update returned \(1, 2, 3\)"):
            protrack_jax.adapt_tracker(Recorder((1, 2, 3)))
