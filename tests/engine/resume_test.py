import contextlib
import io
import json
import signal
import subprocess
import sys
import time
from unittest import mock

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from absl.testing import parameterized

from protrack_jax.cli.main import main
from protrack_jax.core.frame import make_frame
from protrack_jax.engine import resume
from protrack_jax.engine.run import Tracked
from protrack_jax.io.run_folder import RunFolder
from protrack_jax.prompts.paper import make_blend
from tests.support import hear_ctrl_c, moments, moving_spot, temporary_folder

FRAMES = 80


class ResumeTest(parameterized.TestCase):
    def setUp(self):
        self.tmp = temporary_folder(self)
        (self.tmp / "color").mkdir()
        noise = np.random.default_rng(0).integers(0, 60, (FRAMES, 64, 96, 3), np.uint8)
        for index, image in enumerate(np.maximum(moving_spot(FRAMES)[0], noise)):
            cv2.imwrite(str(self.tmp / f"color/{index}.png"), image)
        self.out = self.tmp / "out"

    def words(self, *flags, out="out"):
        source = ["--color", self.tmp / "color", "--box", "10,20,12,12", "--out", self.tmp / out]
        return list(map(str, ["track", "--tracker", "kcf", *source, *flags]))

    def track(self, *flags, out="out"):
        with contextlib.redirect_stderr(io.StringIO()) as errors:
            return main(self.words(*flags, out=out)), errors.getvalue()

    def interrupt(self):
        """Leaves a state saved after 37 frames, and rows beyond it, the last one torn."""
        append = RunFolder.append

        def failing(folder, boxes, scores, number):
            append(folder, boxes, scores, number)
            if folder.frames > 50:
                raise KeyboardInterrupt

        with (
            mock.patch.object(RunFolder, "append", failing),
            mock.patch.object(RunFolder, "end"),  # as in a kill
        ):
            self.assertEqual(self.track("--save_every", 0)[0], 130)
        with (self.out / "boxes.csv").open("a") as file:
            file.write("55,1.")

    def assert_as_if_uninterrupted(self):
        self.track(out="whole")
        self.assertEqual(*((self.tmp / out / "boxes.csv").read_text() for out in ("out", "whole")))
        summary = json.loads((self.out / "run.json").read_text())
        self.assertEqual((summary["complete"], summary["frames"]), (True, FRAMES))
        self.assertEmpty(list(self.out.glob(".resume*")))
        return summary.get("resumed_at")

    def test_a_killed_run_continues_to_the_same_boxes(self):
        command = [sys.executable, "-m", "protrack_jax", *self.words("--save_every", 0)]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and not list(self.out.glob(".resume/*[0-9]")):
                time.sleep(0.002)
            process.kill()
        self.assertEqual(process.returncode, -signal.SIGKILL)
        self.assertEqual(self.track()[0], 0)
        self.assertGreater(self.assert_as_if_uninterrupted(), 1)

    def test_later_rows_are_dropped_and_the_video_is_whole(self):
        self.interrupt()
        self.assertEqual(self.track("--video")[0], 0)
        self.assertEqual(self.assert_as_if_uninterrupted(), 37)
        video = cv2.VideoCapture(str(self.out / "video.mp4"))
        self.assertEqual(video.get(cv2.CAP_PROP_FRAME_COUNT), FRAMES)

    @parameterized.parameters(0, 20, 36)
    def test_a_state_whose_frames_have_changed_is_refused_and_nothing_is_lost(self, number):
        self.interrupt()
        rows = (self.out / "boxes.csv").read_bytes()

        def refused(message, *flags):
            status, errors = self.track(*flags)
            self.assertEqual(status, 1)
            self.assertRegex(errors, f"{message}.*--overwrite")
            self.assertEqual((self.out / "boxes.csv").read_bytes(), rows)

        refused("unfinished run with other settings", "--set", "padding=2")
        cv2.imwrite(str(self.tmp / f"color/{number}.png"), np.zeros((64, 96, 3), np.uint8))
        refused("have changed" if number else "first_frame")
        self.assertEqual(self.track("--overwrite")[0], 0)
        self.assertIsNone(self.assert_as_if_uninterrupted())

    @parameterized.parameters("whole", "damaged", "of another version")
    def test_an_unfinished_run_keeps_its_rows_until_the_rerun_has_passed_them(self, state):
        self.interrupt()
        rows = (self.out / "boxes.csv").read_bytes()
        for path in self.out.glob(".resume/*/state/**/*") if state == "damaged" else ():
            if path.is_file():
                path.write_bytes(b"")
        if state == "of another version":
            self.enterContext(mock.patch.object(resume, "BOXES_VERSION", "other"))
        frame = self.tmp / "color/45.png"
        whole = frame.read_bytes()
        frame.write_bytes(b"")
        self.assertEqual((self.track()[0], (self.out / "boxes.csv").read_bytes()), (1, rows))
        frame.write_bytes(whole)
        self.assertEqual(self.track()[0], 0)
        self.assertEqual(self.assert_as_if_uninterrupted(), 37 if state == "whole" else None)

    def test_ctrl_c_during_a_save_lets_it_end(self):
        hear_ctrl_c(self)
        save = resume.Carries._save

        def interrupted(*arguments):
            signal.raise_signal(signal.SIGINT)
            save(*arguments)

        with mock.patch.object(resume.Carries, "_save", interrupted):
            status, errors = self.track("--save_every", 0)
        self.assertEqual((status, errors.splitlines()[-1]), (130, "protrack: interrupted"))
        self.track()
        self.assertEqual(self.assert_as_if_uninterrupted(), 19)

    def test_a_short_run_saves_nothing(self):
        with mock.patch.object(resume.Carries, "_save") as save:
            self.track("--save_every", 1000)
        save.assert_not_called()

    def test_every_kind_of_state_returns_bit_for_bit(self):
        values = jnp.asarray(np.random.default_rng(0).normal(size=5))
        kinds = ("bfloat16", "complex64", "int32", "bool")
        state = {kind: values.astype(kind) for kind in kinds}
        state |= {"nested": ((), None, [values[0], values[:0]])}
        frame = make_frame({"color": np.zeros((4, 4, 3), np.uint8)}, make_blend([]))
        carries = resume.Carries(self.out, frame, 0)
        for moment in carries.watching(moments([frame.pixels] * 3)):
            moment.fetch()
        list(carries.saving([Tracked([frame], None, state=state)] * 3, None))
        saved = resume.Carries(self.out, frame, 0).restore(jax.tree.map(jnp.zeros_like, state))
        self.assertEqual((saved.frames, [path.name for path in self.out.iterdir()]), (4, ["4"]))
        jax.tree.map(
            lambda a, b: np.testing.assert_array_equal(a, b, strict=True), saved.state, state
        )
