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
from absl.testing import absltest

from protrack_jax import resume, runner
from protrack_jax.cli.main import main
from protrack_jax.frame import make_frame
from protrack_jax.io.run_folder import RunFolder
from protrack_jax.prompt import make_prompt
from tests.support import moving_spot, temporary_folder

FRAMES = 80


class ResumeTest(absltest.TestCase):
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

        def failing(folder, boxes, scores):
            append(folder, boxes, scores)
            if folder.frames > 50:
                raise KeyboardInterrupt

        with mock.patch.object(RunFolder, "append", failing):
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

    def test_a_state_that_does_not_fit_is_refused_and_nothing_is_lost(self):
        self.interrupt()
        rows = (self.out / "boxes.csv").read_bytes()

        def refused(message, *flags):
            status, errors = self.track(*flags)
            self.assertEqual(status, 1)
            self.assertRegex(errors, f"{message}.*--overwrite")
            self.assertEqual((self.out / "boxes.csv").read_bytes(), rows)

        refused("unfinished run with other settings", "--set", "padding=2")
        with mock.patch.object(resume, "FORMAT_VERSION", 0):
            refused("another version")
        cv2.imwrite(str(self.tmp / "color/36.png"), np.zeros((64, 96, 3), np.uint8))
        refused("have changed")
        for path in self.out.glob(".resume/*/state/**/*"):
            if path.is_file():
                path.write_bytes(b"")
        refused("is damaged")
        self.assertEqual(self.track("--overwrite")[0], 0)
        self.assertIsNone(self.assert_as_if_uninterrupted())

    def test_a_short_run_saves_nothing(self):
        with mock.patch.object(resume.Carries, "_save") as save:
            self.track("--save_every", 1000)
        save.assert_not_called()

    def test_every_kind_of_state_returns_bit_for_bit(self):
        values = jnp.asarray(np.random.default_rng(0).normal(size=5))
        kinds = ("bfloat16", "complex64", "int32", "bool")
        state = {kind: values.astype(kind) for kind in kinds}
        state |= {"nested": ((), None, [values[0], values[:0]])}
        frame = make_frame({"color": np.zeros((4, 4, 3), np.uint8)}, make_prompt([]))
        scanned = [(state, runner.Tracked([frame], np.zeros((1, 4)), np.zeros(1)))] * 3
        list(resume.Carries(self.out, frame, 0).saving(scanned, 1, None))
        saved = resume.Carries(self.out, frame, 0).restore(jax.tree.map(jnp.zeros_like, state))
        self.assertEqual((saved.frames, [path.name for path in self.out.iterdir()]), (4, ["4"]))
        jax.tree.map(
            lambda a, b: np.testing.assert_array_equal(a, b, strict=True), saved.state, state
        )
