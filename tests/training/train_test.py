"""`protrack train` from end to end, for a few steps of a tiny network."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from absl.testing import parameterized

from protrack_jax.training.first_weights import first_weights
from protrack_jax.weights import trained
from protrack_jax.weights.state_dict import to_state_dict
from tests.benchmarks.downloads import FolderTest, call
from tests.support import moving_spot, save_frames
from tests.trackers.stark.support import TINY_FLAGS, save_params, tiny_params

RECIPE = """
    batch_size=4 box_steps=30 score_steps=4 warmup_steps=2 backbone_rate=1e-4 dropout=0.1
    early_negatives=0
"""


def weights(folder):
    return to_state_dict(trained.read_trained(folder)[1])


def read_log(folder):
    return np.loadtxt(folder / "log.csv", delimiter=",", skiprows=1, usecols=(0, 2, 3))


class TrainTest(FolderTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.root = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        images, boxes = moving_spot(24)
        images[20:], boxes[20:] = 0, np.nan
        cls.color = save_frames(cls.root / "clips/spot/color", images)
        np.savetxt(cls.root / "clips/spot/groundtruth.txt", boxes, delimiter=",")
        cls.backbone = save_params(
            cls.root / "r18.safetensors", tiny_params()["backbone_0"]["body"]
        )
        cls.whole = cls.root / "whole"
        result = call(*cls.command(cls.whole))
        assert result.status == 0, result.err

    @classmethod
    def command(cls, out, *more, start=None):
        return [
            *("train", "--model", "stark_small", "--data", f"clips={cls.root / 'clips'}"),
            *(start or ("--backbone", cls.backbone)),
            *("--out", out, "--set", "precision=float32", *TINY_FLAGS, *RECIPE.split(), *more),
        ]

    def launch(self, words, **environment):
        command = [sys.executable, "-m", "protrack_jax", *map(str, words)]
        process = subprocess.Popen(command, env=os.environ | environment)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def test_centered_updates_keep_each_row_sum_of_the_bottleneck(self):
        first = first_weights(trained.read_trained(self.whole)[0], 0, self.backbone)
        change = weights(self.whole)["bottleneck.weight"] - first["bottleneck"]["weight"]
        self.assertLess(abs(change.mean(axis=1)).max(), 1e-3 * abs(change).mean())

    def test_the_loss_falls(self):
        log = read_log(self.whole)
        self.assertEqual(log[:, 0].tolist(), list(range(1, 35)))
        self.assertLess(log[22:30, 1].mean(), 0.85 * log[2:10, 1].mean())

    def test_each_stage_changes_only_its_own_weights(self):
        end = weights(self.whole)
        shutil.copytree(self.whole, self.tmp / "run")
        shutil.rmtree(self.tmp / "run/checkpoints/34")
        with self.assertLogs(trained.__name__) as logs:
            middle = weights(self.tmp / "run")
        self.assertIn("unfinished: these are the weights of step 30 of 34", logs.output[0])
        for key, value in end.items():
            self.assertEqual((value != middle[key]).any(), key.startswith("cls_head"), key)
        for key, value in to_state_dict({"backbone_0": tiny_params()["backbone_0"]}).items():
            learns = value.ndim == 4 and ("layer2" in key or "layer3" in key)
            self.assertEqual((value != end[key]).any(), learns, key)
        self.assertTrue(end["box_head.conv1_tl.1.running_mean"].all())

    def test_a_killed_run_resumes_to_the_same_weights(self):
        process = self.launch(self.command(self.tmp, "--save_every", 3))
        while not trained.saved_steps(self.tmp) and process.poll() is None:
            time.sleep(0.01)
        process.kill()
        process.wait()
        self.assertBetween(max(trained.saved_steps(self.tmp)), 3, 29)
        self.assertIn("32 of 34", self.succeed(*self.command(self.tmp, "--until", 32)).out)
        self.succeed(*self.command(self.tmp))
        np.testing.assert_equal(weights(self.tmp), weights(self.whole))
        np.testing.assert_equal(read_log(self.tmp), read_log(self.whole))

    def test_two_devices_take_the_same_steps_and_one_takes_over(self):
        flags = "--xla_force_host_platform_device_count=2"
        process = self.launch(self.command(self.tmp, "--until", 3), XLA_FLAGS=flags)
        self.assertEqual(process.wait(), 0)
        self.assertIn("bottleneck.weight", weights(self.tmp))
        self.succeed(*self.command(self.tmp, "--until", 4))
        np.testing.assert_allclose(read_log(self.tmp), read_log(self.whole)[:4], atol=0.02)

    def test_the_result_tracks_and_refines(self):
        words = ["track", "--color", self.color, "--box", "10,20,12,12", "--frames", 3]
        words += ["--tracker", "stark_small", "--checkpoint", self.whole, "--refine", self.whole]
        self.succeed(*words, "--out", self.tmp)
        rows = np.loadtxt(self.tmp / "boxes.csv", delimiter=",", skiprows=1)
        np.testing.assert_allclose(rows[1, 1:3] + rows[1, 3:5] / 2, [17, 26], atol=15)
        run = json.loads((self.tmp / "run.json").read_bytes())
        self.assertEqual(run["tracker"], "stark_small_refined")

    def test_fine_tuning_with_early_negatives_moves_the_score_head_too(self):
        changes = "early_negatives=0.5", "backbone_rate=0", "precision=bfloat16", "--until", 2
        self.succeed(*self.command(self.tmp, *changes, start=("--init", self.whole)))
        before, after = weights(self.whole), weights(self.tmp)
        for key in ("cls_head.layers.0.weight", "bottleneck.weight"):  # fine-tuned, not drawn anew
            self.assertBetween(abs(after[key] - before[key]).max(), 1e-5, 5e-3)

    def test_a_finished_run_is_kept(self):
        before = (self.whole / "log.csv").stat().st_mtime_ns
        self.assertIn("34 of 34", self.succeed(*self.command(self.whole)).out)
        self.fail_with("other settings .dropout was 0.1", *self.command(self.whole, "dropout=0"))
        self.assertEqual((self.whole / "log.csv").stat().st_mtime_ns, before)

    def test_a_damaged_checkpoint_is_named(self):
        shutil.copytree(self.whole, self.tmp / "run")
        shutil.rmtree(self.tmp / "run/checkpoints/34")
        shutil.rmtree(self.tmp / "run/checkpoints/30/params")
        self.fail_with("cannot read .*checkpoints/30", *self.command(self.tmp / "run"))

    @parameterized.parameters(
        (["rate=1"], "unknown setting 'rate'.*learning_rate.*search_size"),
        (["search_size=100"], "multiple of 16"),
        (["batch_size=0"], "batch_size is 0"),
        (["backbone=resnet50"], "not a checkpoint of ResNet-50"),
        (["--data", "otb"], "NAME.*one of"),
        (["--data", "cdtb"], "only a test split"),
        (["--data", "lasot"], "say where LaSOT is"),
    )
    def test_bad_input_writes_nothing(self, words, message):
        self.fail_with(message, *self.command(self.tmp / "out", *words))
        self.assertFalse((self.tmp / "out").exists())
