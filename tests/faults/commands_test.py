"""Nothing finished is lost, nothing partial counts as finished, and a rerun gives the same."""

import json
import os
import sys
import unittest
from unittest import mock

import numpy as np
from absl.testing import parameterized

from data_builders.__main__ import main as build
from protrack_jax.benchmarks import BENCHMARKS, built
from protrack_jax.engine.resume import Carries
from protrack_jax.evaluation import plots
from protrack_jax.io.out_folder import OutFolder
from protrack_jax.io.video import Video
from protrack_jax.training.folder import TrainingFolder
from protrack_jax.training.stages import TrainState
from protrack_jax.weights import trained
from protrack_jax.weights.state_dict import to_state_dict
from tests import support
from tests.benchmarks.downloads import FolderTest, clip, write
from tests.evaluation import toy
from tests.faults.harm import full_disk, launch, peak_memory, remains_of_kills
from tests.trackers.stark.support import TINY_FLAGS, save_params, tiny_params
from tests.training.train_test import RECIPE

KILLS = int(os.environ.get("PROTRACK_KILLS", 6))


def contents(folder, pattern):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob(pattern)}


@unittest.skipUnless(sys.platform == "linux", "needs Linux's signals, limits and /proc")
class Faults(FolderTest):
    def setUp(self):
        super().setUp()
        self.enter_context(toy.registered())
        self.enter_context(mock.patch.object(plots, "rendered", return_value={}))
        self.data, self.whole, self.out = self.tmp / "data", self.tmp / "whole", self.tmp / "out"

    def kills(self, words, module="protrack_jax"):
        remains = remains_of_kills(launch(module, *words), self.whole, KILLS)
        self.assertNotEmpty(remains)
        return remains


class TrackTest(Faults):
    def setUp(self):
        super().setUp()
        support.save_frames(self.data, support.moving_spot(100)[0])

    def words(self, out, *more):
        source = ["--color", self.data, "--box", "10,20,12,12"]
        return ["track", "--tracker", "toy", *source, "--out", out, *more]

    def assert_recovers(self, out):
        expected = contents(self.whole, "boxes.csv")
        if (out / "run.json").exists() and json.loads((out / "run.json").read_bytes())["complete"]:
            self.assertEqual(contents(out, "boxes.csv"), expected)
        self.succeed(*self.words(out, "--video"))
        self.assertEqual(contents(out, "boxes.csv"), expected)
        self.assertEqual(Video(out / "video.mp4").stated_frames, 100)
        self.assertEmpty(list(out.glob(".re*")))

    def test_kills(self):
        for out in self.kills(self.words(self.whole, "--video", "--save_every", 0)):
            self.assert_recovers(out)

    def test_kills_of_a_repeat(self):
        self.succeed(*self.words(self.whole))
        finished = contents(self.whole, "boxes.csv")
        for out in self.kills(self.words(self.whole)):
            self.assertEqual(contents(out, "boxes.csv"), finished)
            self.assert_recovers(out)

    @parameterized.parameters(
        (100, "run.json"),
        (3000, "boxes.csv"),
        (8000, "video.mp4", "--video"),
    )
    def test_a_full_disk(self, room, file, *flags):
        self.succeed(*self.words(self.whole))
        with full_disk(room):
            self.fail_with(f"cannot write .*{file}.*space", *self.words(self.out, *flags))
        self.assert_recovers(self.out)

    def test_a_full_disk_while_the_state_is_saved(self):
        save = Carries._save

        def save_without_room(*arguments):
            with full_disk(10):
                save(*arguments)

        self.succeed(*self.words(self.whole))
        with mock.patch.object(Carries, "_save", save_without_room):
            self.fail_with("cannot write .*resume", *self.words(self.out, "--save_every", 0))
        self.assert_recovers(self.out)


class EvaluateTest(Faults):
    def setUp(self):
        super().setUp()
        for seed, frames in enumerate([5, 30, 8, 12, 6, 20]):
            clip(self.data, f"clip{seed}", frames, seed)

    def words(self, out):
        source = ["--benchmark", "clips", "--manual_dir", self.data]
        return ["evaluate", *source, "--tracker", "toy", "--out", out]

    def assert_recovers(self, out):
        expected = contents(self.whole, "results/*/*/boxes.csv") | contents(self.whole, "scores.*")
        left = contents(out, "results/*/*/boxes.csv") | contents(out, "scores.*")
        self.assertDictContainsSubset(left, expected)
        finished = contents(out, "progress/*.json")  # each holds its own timing
        self.succeed(*self.words(out))
        self.assertDictContainsSubset(finished, contents(out, "progress/*.json"))
        self.assertEqual({name: (out / name).read_bytes() for name in expected}, expected)

    def test_kills(self):
        for out in self.kills(self.words(self.whole)):
            self.assert_recovers(out)

    @parameterized.parameters((100, "settings.json"), (1000, "boxes.csv"), (3000, "report.json"))
    def test_a_full_disk(self, room, file):
        self.succeed(*self.words(self.whole))
        with full_disk(room):
            self.fail_with(f"cannot write .*{file}.*space", *self.words(self.out))
        self.assertFalse((self.out / "scores.json").exists())
        self.assert_recovers(self.out)


class BuildTest(Faults):
    def setUp(self):
        super().setUp()
        for seed in range(3):
            clip(self.data, f"clip{seed}", 10, seed)

    def words(self, out, *more):
        return ["clips", "--manual_dir", self.data, "--data_dir", out, *more]

    def dataset(self, out):
        return contents(out, "clips/1.0.0/[cm]*")  # the records and the index

    def test_kills(self):
        for out in self.kills(self.words(self.whole), "data_builders"):
            if built.is_built(out, BENCHMARKS["clips"]):
                self.assertEqual(self.dataset(out), self.dataset(self.whole))
            self.succeed(*self.words(out), entry=build)
            self.assertEqual(self.dataset(out), self.dataset(self.whole))

    @parameterized.parameters(500, 20_000)
    def test_a_full_disk_leaves_the_earlier_build_and_no_litter(self, room):
        self.succeed(*self.words(self.out), entry=build)
        before = self.dataset(self.out)
        with full_disk(room):
            words = self.words(self.out, "--overwrite")
            self.fail_with("cannot write .*space", *words, entry=build)
        self.assertEqual(self.dataset(self.out), before)
        self.assertLen(list(self.out.glob("clips/*")), 1)


class TrainTest(Faults):
    def words(self, out):
        recipe = ["precision=float32", *TINY_FLAGS, *RECIPE.split()]
        source = ["--data", f"clips={self.data}", "--backbone", self.tmp / "r18.safetensors"]
        steps = ["--until", 3, "--save_every", 1]
        return ["train", "--model", "stark_small", *source, *steps, "--out", out, "--set", *recipe]

    def test_a_full_disk_keeps_the_last_checkpoint(self):
        state = TrainState({"w": np.random.default_rng(0).random(10_000)}, {"count": np.ones(1)})
        with OutFolder(self.out) as out, TrainingFolder(out, {}) as folder:
            folder.save(1, state)
            with full_disk(5000), self.assertRaisesRegex(OSError, "checkpoints/2.*free space"):
                folder.save(2, state)
        with OutFolder(self.out) as out, TrainingFolder(out, {}) as folder:
            self.assertEqual(folder.step, 1)
            np.testing.assert_equal(folder.restore("params", state.params), state.params)
            folder.save(2, state)

    @unittest.skipUnless("PROTRACK_KILLS" in os.environ, "slow; set PROTRACK_KILLS to a number")
    def test_kills_and_a_full_disk(self):
        images, boxes = support.moving_spot(24)
        support.save_frames(self.data / "spot/color", images)
        write(self.data / "spot/groundtruth.txt", boxes)
        save_params(self.tmp / "r18.safetensors", tiny_params()["backbone_0"]["body"])
        remains = [
            out for out in self.kills(self.words(self.whole)) if 3 not in trained.saved_steps(out)
        ]
        with full_disk(50_000):
            self.fail_with("cannot write .*checkpoints.*space", *self.words(remains[0]))
        for out in remains[: max(KILLS // 6, 1)]:  # each traces the network again
            self.succeed(*self.words(out))
            weights = (to_state_dict(trained.read_trained(run)[1]) for run in (out, self.whole))
            np.testing.assert_equal(*weights)
            self.assertEqual(contents(out, "log.csv"), contents(self.whole, "log.csv"))


class MemoryTest(Faults):
    @parameterized.parameters("track", "evaluate", "data_builders")
    def test_ten_times_the_length(self, command):
        """A leak of one frame's pixels a frame would add over 300 MB."""
        noise = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)
        still = support.save_frames(self.tmp, [noise], "{}.bmp") / "1.bmp"
        peaks = []
        for frames in (150, 1500):
            home = write(self.tmp / f"{frames}/a/groundtruth.txt", "10,20,12,12").parent
            (home / "color").mkdir()
            for number in range(frames):
                (home / f"color/{number}.bmp").hardlink_to(still)
            out, box = self.tmp / f"out{frames}", home / "groundtruth.txt"
            tracking = ["protrack_jax", command, "--tracker=toy", "--out", out]
            words = {
                "track": [*tracking, "--color", home / "color", "--box", box, "--video"],
                "evaluate": [*tracking, "--benchmark=clips", "--manual_dir", home.parent],
                "data_builders": [command, "clips", "--manual_dir", home.parent, "--data_dir", out],
            }
            peaks.append(peak_memory(launch(*words[command])))
        self.assertBetween(peaks[1], 1, 1.15 * peaks[0])
