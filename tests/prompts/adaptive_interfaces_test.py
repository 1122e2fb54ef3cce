"""The adaptive prompt through each interface."""

import json

import jax.numpy as jnp
import numpy as np
from absl.testing import absltest

import protrack_jax
from protrack_jax.core import boxes
from protrack_jax.ptav.combinator import ptav_tracker
from protrack_jax.ptav.pairing import Pairing, PtavParams, Verdict, Verifier
from protrack_jax.ptav.schedules import periodic
from protrack_jax.trackers.loading import LoadedTracker
from tests import support
from tests.benchmarks.downloads import call

COLOR, BOXES = support.moving_spot(24)
THERMAL = COLOR[..., 0].copy()
COLOR[6:] = 0  # the lights go out


class WrapperTest(absltest.TestCase):
    def setUp(self):
        self.enterContext(support.spot_by_name())

    def track(self, frames=None, **options):
        return protrack_jax.track(
            COLOR, BOXES[0], thermal=THERMAL, tracker="spot", frames=frames, **options
        )

    def test_it_sees_in_the_dark_where_the_fixed_prompt_does_not(self):
        self.assertFalse(self.track().present[6:].any())
        adapted = self.track(prompt="adaptive")
        self.assertTrue(adapted.present.all())
        self.assertGreater(boxes.iou(adapted.boxes, BOXES).min(), 0.8)

    def test_later_frames_change_no_earlier_box(self):
        whole, part = (self.track(frames, prompt="adaptive") for frames in (None, 9))
        np.testing.assert_array_equal(whole.boxes[:9], part.boxes)

    def test_live_gives_the_same_boxes_also_on_a_trackers_own_threads(self):
        passes = Verifier(
            lambda *_: (),
            lambda params, state, frame, found: ((), Verdict(*jnp.array([1, 0], bool), *found[:2])),
        )
        paired = ptav_tracker(Pairing(support.SPOT_TRACKER, passes, periodic(4)))
        for tracker in ("spot", LoadedTracker("paired", None, None, paired, PtavParams((), ()))):
            live = protrack_jax.LiveTracker(tracker, prompt="adaptive")
            live.start(COLOR[0], BOXES[0], thermal=THERMAL[0])
            found = [live.update(COLOR[i], thermal=THERMAL[i]).box for i in range(1, len(COLOR))]
            live.finish()
            np.testing.assert_allclose(found, self.track(prompt="adaptive").boxes[1:], atol=1e-3)

    def test_the_commands_agree_and_leave_a_clip_of_colour_alone_as_it_is(self):
        root = support.temporary_folder(self)
        for name, color in (("a", COLOR), ("b", COLOR), ("dim", COLOR // 20)):
            support.save_frames(root / "clips" / name / "color", color)
            np.savetxt(root / "clips" / name / "groundtruth.txt", BOXES, delimiter=",")
            if name != "dim":
                support.save_frames(root / "clips" / name / "thermal", THERMAL)
        flags = ("--tracker=spot", "--prompt=adaptive")
        sources = [f"--{name}={root / 'clips/a' / name}" for name in ("color", "thermal")]
        for words in (
            ("track", *sources, "--box=10,20,12,12", f"--out={root / 'one'}", "--panels"),
            (
                "evaluate",
                "--benchmark=clips",
                f"--manual_dir={root / 'clips'}",
                f"--out={root / 'all'}",
                "--batch_size=2",
            ),
        ):
            result = call(*words, *flags)
            self.assertEqual(result.status, 0, result.err)

        def rows(pattern):
            return np.loadtxt(next(root.glob(pattern)), delimiter=",", skiprows=1)

        # A batch rounds otherwise. In the dark, this tracker's score is λ itself, which shows it.
        batched, alone = rows("all/results/**/b/*.csv"), rows("one/*.csv")
        np.testing.assert_allclose(batched[:, :5], alone[:, :5], atol=5e-3)
        np.testing.assert_allclose(batched[:, 5], alone[:, 5], atol=0.05)
        self.assertLess(rows("all/results/**/dim/*.csv")[1:, 5].max(), 0.1)
        summary = json.loads((root / "one/run.json").read_text())
        self.assertEqual(summary["prompt"], {"kind": "adaptive", "method": 2})

    def test_the_fixed_prompts_settings_are_refused(self):
        for options in ({"lam": 0.1}, {"colormap": "red"}):
            with self.assertRaisesRegex(protrack_jax.InputError, "chooses its own λ"):
                self.track(prompt="adaptive", **options)
        with self.assertRaisesRegex(protrack_jax.InputError, "unknown prompt"):
            self.track(prompt="best")


if __name__ == "__main__":
    absltest.main()
