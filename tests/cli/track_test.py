import contextlib
import io
import json
import subprocess
import sys
from unittest import mock

import numpy as np
from absl.testing import absltest, parameterized
from matplotlib import pyplot as plt
from matplotlib.backend_bases import KeyEvent, MouseEvent
from matplotlib.backends.backend_agg import FigureCanvasAgg

from protrack_jax.cli.main import main
from protrack_jax.io.video import Video
from tests import support
from tests.benchmarks.downloads import call
from tests.evaluation import toy


class TrackTest(parameterized.TestCase):
    def setUp(self):
        super().setUp()
        self.enterContext(support.spot_by_name())
        self.root = support.temporary_folder(self)
        self.enterContext(contextlib.chdir(self.root))
        self.images, self.truth = support.moving_spot(30)
        support.save_frames(self.root / "color", self.images)
        support.save_frames(self.root / "depth", self.images[..., 0].astype(np.uint16))

    def track(self, flags=""):
        usual = {"--color": "color", "--box": "10,20,12,12", "--out": "out", "--tracker": "spot"}
        usual = [f"{flag}={value}" for flag, value in usual.items() if flag not in flags.split()]
        with contextlib.redirect_stderr(io.StringIO()) as errors:
            status = main(["track", *usual, *flags.split()])
        return status, errors.getvalue()

    def rows(self):
        return np.loadtxt("out/boxes.csv", delimiter=",", skiprows=1, ndmin=2)

    def summary(self):
        return json.loads((self.root / "out/run.json").read_text())

    def test_writes_boxes_and_summary(self):
        self.assertEqual(self.track("--depth depth --frames 25 --set gain=2")[0], 0)
        lines = (self.root / "out/boxes.csv").read_text().splitlines()
        self.assertEqual(
            lines[:2], ["frame,x,y,w,h,score", "0,10.0000,20.0000,12.0000,12.0000,1.0000"]
        )
        np.testing.assert_array_equal(self.rows()[:, 0], range(25))
        np.testing.assert_allclose(self.rows()[:, 1:5], self.truth[:25], atol=0.2)
        wanted = {"tracker": "spot", "frames": 25, "complete": True, "config": {"gain": 2.0}}
        self.assertEqual({key: self.summary()[key] for key in wanted}, wanted)
        self.assertContainsSubset({"fps", "startup_s", "versions", "device"}, self.summary())

    def test_the_video_hides_the_box_while_the_target_is_absent(self):
        self.images[10:13] = 0
        support.save_frames(self.root / "color", self.images)
        self.track("--video")
        frames = np.array(
            [read.fetch() for read in Video(self.root / "out/video.mp4").reads()], int
        )
        green = (frames[..., 1] - frames[..., 0] > 100).any(axis=(1, 2))
        np.testing.assert_array_equal(green, [not 10 <= index < 13 for index in range(30)])

    @parameterized.parameters(("unlink", "is missing"), ("empty", "is damaged"))
    def test_boxes_before_a_bad_frame_are_kept_and_marked(self, harm, cause):
        frame = self.root / "depth/23.png"
        frame.unlink() if harm == "unlink" else frame.write_bytes(b"")
        status, errors = self.track("--depth depth")
        self.assertEqual(status, 1)
        self.assertRegex(errors.splitlines()[-1], f"depth/23.png {cause}")
        np.testing.assert_allclose(self.rows()[:, 1:5], self.truth[:22], atol=0.2)
        self.assertEqual((self.summary()["complete"], self.summary()["frames"]), (False, 22))
        self.assertIn(cause, self.summary()["error"])

    @parameterized.parameters(
        ("--color nowhere", "nowhere.*does not exist"),
        ("--color .", "holds no images"),
        ("--color notes.txt", "notes.txt.*raw events.*--times"),
        ("--color notes.mp4", "notes.mp4 is damaged, cut short or not a video"),
        ("--depth notes.txt", "notes.txt.*holds no frames"),
        ("--box notes.txt", "notes.txt has no box"),
        ("--box nowhere.txt", "neither four numbers nor a file"),
        ("--start 30", "no frames from 30 on"),
        ("--start -1", "start is -1"),
        ("--times notes.txt", "for a file of raw events"),
        ("--event notes.txt --fps 0", "fps is 0"),
        ("--event notes.txt --fps 9", "holds no events"),
        ("--event notes.txt --fps 9 --event_size big", "346x260"),
        ("--event notes.txt --fps 9 --event_size 99999x99999", "over the limit"),
        (
            "--depth depth",
            r"unequal.*\(color\) has 30.*\(depth\) has 29; name each file by its time",
        ),
        ("--depth_scale 5000", "is for a depth source"),
        ("--depth color --depth_scale 0.001", "readings a metre"),
        ("--depth color --align notes.txt", "notes.txt is not JSON"),
        ("--depth color --align nowhere.json", "nowhere.json: No such file"),
        ("--intrinsics 500,500,320", "no 4 finite numbers"),
        ("--box 5,5,0,0", "is empty"),
        ("--box -50,5,10,10", "outside the 96×64 frame"),
        ("--box 5,5,1e20,1e20", "times as large as the frame"),
        ("--box 5,5,9,9 --box 6,6,9,9", "--box is given twice"),
        ("--depth depth --depth color", "--depth is given twice"),
        ("--lam 1.2", r"\[0, 1\]"),
        ("--lam -0.1", r"\[0, 1\]"),
        ("--lam much", "give a number"),
        ("--frames 0", "1 or more"),
        ("--tracker best", "unknown tracker.*sam2"),
        ("--set speed=11", "unknown setting.*gain"),
        ("--set gain=high", "type float"),
        ("--tracker sam2 --set precision=half", "bfloat16, float32"),
        ("--tracker sam2 --checkpoint notes.txt", "notes.txt"),
    )
    def test_bad_input_gets_one_message_and_writes_nothing(self, flags, cause):
        (self.root / "depth/30.png").unlink()
        (self.root / "notes.txt").write_text("not a video")
        (self.root / "notes.mp4").write_text("not a video")
        status, errors = self.track(flags)
        self.assertEqual((status, len(errors.splitlines())), (1, 1))
        self.assertRegex(errors, cause)
        self.assertFalse((self.root / "out").exists())

    def test_no_network_for_the_first_download(self):
        with mock.patch.multiple(
            "huggingface_hub.constants", HF_HUB_OFFLINE=True, HF_HUB_CACHE=str(self.root / "hub")
        ):
            status, errors = self.track("--tracker sam2")
        self.assertEqual((status, len(errors.splitlines())), (1, 1))
        self.assertRegex(errors, "cannot download.*network.*--checkpoint")

    def test_a_finished_run_is_replaced_only_on_request(self):
        self.track()
        self.assertRegex(self.track("--frames 5")[1], "other settings.*--overwrite")
        self.assertLen(self.rows(), 30)
        self.track("--frames 5 --overwrite")
        self.assertLen(self.rows(), 5)

    def test_a_later_first_frame_with_its_box_from_a_file(self):
        np.savetxt("truth.txt", self.truth)
        support.save_video(self.root / "color.mkv", self.images)
        flags = "--color color.mkv --depth depth --box truth.txt --start 17 --frames 9"
        self.assertEqual(self.track(flags)[0], 0)
        np.testing.assert_array_equal(self.rows()[:, 0], range(17, 26))
        np.testing.assert_allclose(self.rows()[:, 1:5], self.truth[17:26], atol=0.2)

    def draw(self, *keys):
        """Track without --box, while a user drags a box and presses `keys`."""

        def show(block):
            canvas, to_screen = plt.gcf().canvas, plt.gca().transData.transform
            canvas.draw()
            for name, x, y in (
                ("button_press", 22, 32),
                ("motion_notify", 10, 20),
                ("button_release", 10, 20),
            ):
                event = MouseEvent(f"{name}_event", canvas, *to_screen((x, y)), button=1)
                canvas.callbacks.process(event.name, event)
            for key in keys:
                canvas.callbacks.process(
                    "key_press_event", KeyEvent("key_press_event", canvas, key)
                )

        with mock.patch.object(plt, "show", show):
            return call("track", "--color", "color", "--out", "out", "--tracker", "spot")

    def test_a_box_drawn_with_the_mouse(self):
        plt.switch_backend("agg")
        self.assertRegex(self.draw("enter").err, "no display.*--box")
        with mock.patch.object(FigureCanvasAgg, "required_interactive_framework", "headless"):
            self.assertIn("no box was drawn", self.draw().err)
            self.assertIn("--box 10,20,12,12", self.draw("enter").out)
        np.testing.assert_allclose(self.rows()[:, 1:5], self.truth, atol=0.2)

    def test_the_rows_of_a_failed_run_outlive_other_settings(self):
        (self.root / "color/23.png").write_bytes(b"")
        self.track()
        for flags in ("--set gain=2", "--frames 5"):
            self.assertRegex(self.track(flags)[1], "unfinished run with other settings")
        self.assertEqual(self.track("--frames 22")[0], 0)
        self.assertLen(self.rows(), 22)

    def test_a_repeat_that_fails_costs_the_finished_run_nothing(self):
        def files():
            return {path.name: path.read_bytes() for path in self.root.glob("out/[!.]*")}

        self.track("--video")
        before, frame = files(), self.root / "color/23.png"
        frame.write_bytes(b"")
        self.assertEqual((self.track()[0], files()), (1, before))
        support.save_frames(self.root / "color", self.images)
        self.assertEqual((self.track()[0], files()["video.mp4"]), (0, before["video.mp4"]))
        support.save_frames(self.root / "color", np.roll(self.images, 3, axis=1))
        before = files()
        self.assertEqual((self.track()[0], files()), (1, before))
        self.track("--overwrite")
        self.assertCountEqual(files(), ["boxes.csv", "run.json"])
        self.assertNotEqual(files()["boxes.csv"], before["boxes.csv"])

    def test_other_weights_at_the_same_path_are_other_settings(self):
        self.enterContext(toy.registered())
        for weights, status in (("1", 0), ("1", 0), ("2", 1)):
            (self.root / "weights").write_text(weights)
            self.assertEqual(self.track("--tracker toy --checkpoint weights")[0], status)

    def test_a_folder_without_the_newer_keys_is_the_same_run(self):
        self.track()
        older = {k: v for k, v in self.summary().items() if k not in ("weights", "start", "events")}
        (self.root / "out/run.json").write_text(json.dumps(older))
        self.assertEqual(self.track()[0], 0)

    def test_help_imports_no_jax_and_tracking_no_tfds_or_torch(self):
        code = (
            "import sys, protrack_jax.cli.main, protrack_jax.cli.track, protrack_jax.cli.demo\n"
            "assert 'jax' not in sys.modules\n"
            "import protrack_jax.api.folder, protrack_jax.trackers.sam2\n"
            "assert not {'tensorflow_datasets', 'torch', 'orbax.checkpoint'} & set(sys.modules)"
        )
        self.assertEqual(subprocess.run([sys.executable, "-c", code]).returncode, 0)


if __name__ == "__main__":
    absltest.main()
