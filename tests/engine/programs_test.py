import dataclasses
import os
import subprocess
import sys
import time
import types
from unittest import mock

import jax
import numpy as np
from absl.testing import parameterized

import protrack_jax
from protrack_jax.core.frame import make_frame
from protrack_jax.engine import device, programs
from protrack_jax.engine.canvas import pad_frame
from protrack_jax.io.box_files import read_boxes
from protrack_jax.models.stark.network import parameter_shapes
from protrack_jax.prompts.adaptive import AdaptivePrompt
from protrack_jax.prompts.paper import make_blend
from tests import support
from tests.trackers.stark.support import TINY

IMAGES, TRUTH = support.moving_spot(12)
FRAME = pad_frame(make_frame({"color": IMAGES[0]}, make_blend([])))
KEYED = support.SPOT_TRACKER.with_key("spot")


class ProgramsTest(parameterized.TestCase):
    def setUp(self):
        super().setUp()
        self.folder = support.temporary_folder(self)
        self.enter_context(mock.patch.object(programs, "cache_folder", lambda: self.folder))

    def launch(self, tracker, box=TRUTH[0]):
        """Whether a new process would have to trace the tracker."""
        traced = []

        def doubled(tracker, box):
            traced.append(tracker)
            return 2 * box

        np.testing.assert_array_equal(programs.Program(doubled)(tracker, np.float32(box)), 2 * box)
        return bool(traced)

    def test_the_same_tracker_is_traced_once(self):
        self.assertEqual([self.launch(KEYED) for _ in "123"], [1, 0, 0])

    def test_anything_else_is_traced_anew(self):
        self.launch(KEYED)
        self.assertTrue(self.launch(KEYED, TRUTH))
        self.assertTrue(self.launch(AdaptivePrompt().wrap(KEYED, ["color", "depth"])))
        with jax.numpy_rank_promotion("warn"):
            self.assertTrue(self.launch(KEYED))
        with mock.patch.object(programs, "_SOURCE", "edited"):
            self.assertTrue(self.launch(KEYED))

    def test_each_setting_is_in_the_key(self):
        keys = {protrack_jax.load_tracker("kcf", padding=p).tracker.key for p in (1, 2, "2")}
        self.assertLen(keys, 2)

    @parameterized.parameters(0, 10, 1000)
    def test_a_damaged_program_is_replaced(self, size):
        self.launch(KEYED)
        [stored] = self.folder.iterdir()
        os.truncate(stored, size)
        self.assertEqual([self.launch(KEYED) for _ in "12"], [1, 0])

    def test_nothing_is_kept_of_other_peoples_code_or_of_sources_edited_since_launch(self):
        self.launch(dataclasses.replace(KEYED, init=None))
        with support.spot_by_name():
            self.launch(protrack_jax.load_tracker("spot").tracker)
        with mock.patch.object(programs, "_source", lambda: "edited"):
            self.launch(KEYED)
        self.assertEmpty(list(self.folder.iterdir()))

    def test_the_programs_used_longest_ago_go_and_nothing_else(self):
        first, second, third = (KEYED.with_key(key) for key in "abc")
        self.launch(first)
        [stored] = self.folder.iterdir()
        (self.folder / "mine").write_bytes(bytes(10**6))
        with mock.patch.object(programs, "MAX_BYTES", 2.5 * stored.stat().st_size):
            for tracker in (second, first, third):
                time.sleep(0.02)  # files' times are coarse
                self.launch(tracker)
            self.assertEqual([self.launch(t) for t in (first, third, second)], [0, 0, 1])
        self.assertLen(list(self.folder.iterdir()), 3)

    def test_shapes(self):
        for _ in "12":
            self.assertEqual(programs.shapes(parameter_shapes, TINY), parameter_shapes(TINY))
        self.assertLen(list(self.folder.iterdir()), 1)

    def test_the_host_programs_cache_is_left_alone(self):
        before = dict(jax.config.values)
        protrack_jax.track(IMAGES, TRUTH[0], tracker=protrack_jax.load_tracker("kcf"))
        self.assertEqual(jax.config.values, before)
        self.assertIsNone(before["jax_compilation_cache_dir"])

    def test_the_command_runs_the_apis_programs_also_beside_jaxs_own_cache(self):
        color = support.save_frames(self.folder / "color", IMAGES)
        environment = os.environ | {
            "JAX_COMPILATION_CACHE_DIR": str(self.folder),
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }
        expected = protrack_jax.track(color, TRUTH[0], tracker="fdsst").boxes  # it calls LAPACK
        ours = self.folder / "protrack-jax"

        def launch(*words):
            done = subprocess.run([sys.executable, *words], env=environment, capture_output=True)
            self.assertEqual(done.returncode, 0, done.stderr)
            return {path: path.stat().st_ino for path in ours.iterdir()}

        call = f"import protrack_jax as p; p.track('{color}', (10, 20, 12, 12), tracker='fdsst')"
        for path in launch("-c", call):  # so that the next are made from JAX's cache
            path.unlink()
        stored = launch("-c", call)
        words = ["track", "--tracker=fdsst", f"--color={color}", "--box=10,20,12,12"]
        self.assertEqual(launch("-m", "protrack_jax", *words, f"--out={self.folder}/out"), stored)
        np.testing.assert_allclose(read_boxes(self.folder / "out/boxes.csv"), expected, atol=1e-4)


class PrecisionTest(parameterized.TestCase):
    @parameterized.parameters(
        *((capability, "bfloat16") for capability in ("8.0", "9.0", "12.0", "gfx942", "gfx90a")),
        *((capability, "float32") for capability in ("7.5", "6.1", "gfx906", "gfx1030", "new")),
    )
    def test_of_a_gpu(self, capability, expected):
        gpu = types.SimpleNamespace(platform="gpu", compute_capability=capability)
        with mock.patch.object(jax, "local_devices", lambda: [gpu]):
            self.assertEqual(device.resolve_precision("auto"), expected)
