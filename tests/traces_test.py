import os
import subprocess
import sys
import unittest
from unittest import mock

import jax
import numpy as np
from absl.testing import absltest, parameterized

import protrack_jax
from protrack_jax import runner, runtime, traces
from protrack_jax.adaptive import adaptive
from protrack_jax.canvas import pad_frame
from protrack_jax.frame import make_frame
from protrack_jax.io.box_files import read_boxes
from protrack_jax.models.stark.network import parameter_shapes
from protrack_jax.prompt import make_prompt
from protrack_jax.trackers.correlation.kcf import KcfConfig, kcf_tracker
from tests import support
from tests.trackers.stark.support import TINY

IMAGES, TRUTH = support.moving_spot(12)
FRAME = pad_frame(make_frame({"color": IMAGES[0]}, make_prompt([])))


class TracesTest(parameterized.TestCase):
    def setUp(self):
        super().setUp()
        self.folder = support.temporary_folder(self)
        self.enter_context(mock.patch.object(traces, "_kept", None))
        traces.keep(self.folder)

    def launch(self, tracker, frame=FRAME):
        """Whether the tracker had to be traced. A newly built one is new to `jit`."""
        with mock.patch.object(jax.export, "export", wraps=jax.export.export) as export:
            runner.start.eval_shape(tracker, (), frame, np.float32(TRUTH[0]))
        return export.called

    def test_the_same_tracker_is_traced_once(self):
        self.assertEqual([self.launch(kcf_tracker(KcfConfig())) for _ in "123"], [1, 0, 0])

    def test_anything_else_is_traced_anew(self):
        self.launch(kcf_tracker(KcfConfig()))
        self.assertTrue(self.launch(kcf_tracker(KcfConfig(learning_rate=0.5))))
        self.assertTrue(self.launch(adaptive(kcf_tracker(KcfConfig()))))
        images = {"color": IMAGES[0], "thermal": IMAGES[0]}
        prompted = pad_frame(make_frame(images, make_prompt(images)))
        self.assertTrue(self.launch(kcf_tracker(KcfConfig()), prompted))
        with mock.patch.object(traces, "_sources", lambda: "edited"):
            traces.keep(self.folder)
            self.assertTrue(self.launch(kcf_tracker(KcfConfig())))

    @parameterized.parameters(0, 10, 1000)
    def test_a_damaged_trace_is_replaced(self, size):
        self.launch(kcf_tracker(KcfConfig()))
        [stored] = self.folder.iterdir()
        os.truncate(stored, size)
        self.assertEqual([self.launch(kcf_tracker(KcfConfig())) for _ in "12"], [1, 0])

    def test_nothing_is_kept_of_other_peoples_code_or_of_sources_edited_since_launch(self):
        self.launch(kcf_tracker(KcfConfig())._replace(init=support.SPOT_TRACKER.init))
        with mock.patch.object(traces, "_sources", lambda: "edited"):
            self.launch(kcf_tracker(KcfConfig()))
        self.assertEmpty(list(self.folder.iterdir()))

    def test_shapes(self):
        found, expected = traces.shapes(parameter_shapes, TINY), parameter_shapes(TINY)
        self.assertEqual(*(jax.tree.map(lambda x: x.shape, tree) for tree in (found, expected)))


@unittest.skipUnless(sys.platform == "linux", "moves the cache by XDG_CACHE_HOME")
class LaunchTest(absltest.TestCase):
    def test_cold_warm_and_torn_caches_give_the_apis_boxes(self):
        home = support.temporary_folder(self)
        color = support.save_frames(home / "color", IMAGES)
        expected = protrack_jax.track(color, TRUTH[0], tracker="kcf").boxes
        environment = os.environ | {"XDG_CACHE_HOME": str(home), "JAX_LOG_COMPILES": "1"}
        environment.pop("JAX_COMPILATION_CACHE_DIR", None)

        def launch():
            words = ["track", "--tracker=kcf", f"--color={color}", "--box=10,20,12,12"]
            command = [sys.executable, "-m", "protrack_jax", *words, f"--out={home / 'out'}"]
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertNotIn("Error reading", done.stderr)
            self.assertEqual(done.stderr.count("Compiling jit(scan_frames)"), 1)
            np.testing.assert_allclose(read_boxes(home / "out/boxes.csv"), expected, atol=1e-4)
            return {path: path.stat().st_mtime_ns for path in cache.glob("traces/*")}

        cache = home / "protrack-jax" / runtime.cache_folder().name
        stored = launch()
        self.assertLen(stored, 2)
        self.assertEqual(launch(), stored)
        [entry] = cache.glob("jit_start-*")
        os.truncate(entry, 4096)
        launch()
        self.assertGreater(entry.stat().st_size, 4096)


if __name__ == "__main__":
    absltest.main()
