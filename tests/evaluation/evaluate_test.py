import json
import os
import shutil
import socket
import subprocess
import sys
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
import scipy.io
from absl.testing import parameterized

from data_builders.__main__ import main as build
from protrack_jax.evaluation import plots
from protrack_jax.io.box_files import read_boxes
from tests.benchmarks.downloads import FolderTest, clip, small_download, write
from tests.evaluation import toy

ROOT = Path(__file__).parents[2]
VOT_PYTHON = os.environ.get("PROTRACK_VOT_PYTHON")


class EvaluateTest(FolderTest):
    tracker = "toy"

    def setUp(self):
        super().setUp()
        self.enter_context(toy.registered())
        self.enter_context(
            mock.patch.object(plots, "rendered", return_value={})
        )  # slow, and tested with the figures
        self.data, self.out = self.tmp / "data", self.tmp / "out"

    def words(self, benchmark="clips", *more, out=None):
        source = [] if "--data_dir" in more else ["--manual_dir", self.data]
        return [
            "evaluate",
            "--benchmark",
            benchmark,
            *source,
            "--tracker",
            self.tracker,
            "--out",
            out or self.out,
            *more,
        ]

    def clips(self, *lengths):
        for seed, frames in enumerate(lengths):
            clip(self.data, f"clip{seed}", frames, seed)

    def scores(self, out=None):
        return json.loads(((out or self.out) / "scores.json").read_text())

    def results(self):
        return {
            p.parent.name: p.stat().st_mtime_ns for p in self.out.glob("results/toy/*/boxes.csv")
        }

    def launch(self, *more, **environment):
        words = map(str, self.words("clips", *more))
        process = subprocess.Popen(
            [sys.executable, "-m", "tests.evaluation.toy", "protrack_jax", *words],
            cwd=ROOT,
            env=os.environ | {"JAX_PLATFORMS": "cpu"} | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def assert_as_a_plain_run(self):
        plain = self.tmp / "plain"
        self.succeed(*self.words(out=plain))
        for path in plain.glob("results/*/*/boxes.csv"):
            np.testing.assert_allclose(
                read_boxes(self.out / path.relative_to(plain)), read_boxes(path), atol=2e-3
            )
        np.testing.assert_allclose(
            *(list(self.scores(o).values()) for o in (None, plain)), atol=1e-3
        )

    @parameterized.parameters(
        ("depthtrack", "toy/rgbd-unsupervised/seq0/seq0_001_confidence.value"),
        ("lasher", "toy_tracking_result/seq0.txt"),
        ("rgbt234", "toy/toy_seq0.txt"),
        ("visevent", "toy_tracking_result/seq1.txt"),
        ("tc128", "toy/seq0_toy.mat"),
    )
    def test_folder_dataset_and_score_agree(self, benchmark, official_file):
        small_download(benchmark, self.data)
        self.succeed(*self.words(benchmark))
        self.assertTrue((self.out / "results" / official_file).is_file())
        self.assertGreater(self.scores()["precision"], 0.3)
        paths = ["--annotations", self.data, "--results", self.out / "results", "--json"]
        self.assertEqual(
            json.loads(self.succeed("score", "--benchmark", benchmark, *paths).out), self.scores()
        )
        self.succeed(
            benchmark, "--manual_dir", self.data, "--data_dir", self.tmp / "built", entry=build
        )
        self.succeed(
            *self.words(benchmark, "--data_dir", self.tmp / "built", out=self.tmp / "tfds")
        )
        self.assertEqual(self.scores(self.tmp / "tfds"), self.scores())

    def test_equals_track_in_the_annotations_own_origin(self):
        small_download("otb2015", self.data, [12])
        self.succeed(*self.words("otb2015"))
        box = ",".join(
            map(str, read_boxes(self.data / "seq0/groundtruth_rect.txt")[0] - [1, 1, 0, 0])
        )
        self.succeed(
            "track",
            "--color",
            self.data / "seq0/img",
            "--box",
            box,
            "--tracker",
            "toy",
            "--out",
            self.tmp / "one",
        )
        expected = np.add(read_boxes(self.tmp / "one/boxes.csv"), [1, 1, 0, 0])
        np.testing.assert_allclose(
            read_boxes(self.out / "results/toy/seq0.txt"), expected, atol=1e-3
        )
        (cell,) = scipy.io.loadmat(self.out / "results/toy/seq0_toy.mat")["results"].ravel()
        np.testing.assert_allclose(cell["res"].item(), expected, atol=1e-3)

    def test_a_first_box_alone_is_tracked_but_not_scored(self):
        self.clips(6, 7)
        write(self.data / "clip1/groundtruth.txt", "20,20,9,9\n")
        printed = self.succeed(*self.words()).out
        self.assertRegex(printed, "(?s)1 sequence\n.*Not scored.*clip1")
        self.assertLen(read_boxes(self.out / "results/toy/clip1/boxes.csv"), 7)

    def test_bad_sequences_fail_the_run_and_cost_no_other(self):
        self.clips(30, 8, 9, 10)
        frame = self.data / "clip0/color/00000020.jpg"
        whole = frame.read_bytes()
        write(frame, whole[: len(whole) // 2])
        write(self.data / "clip1/groundtruth.txt", "1,2,3\n")
        self.fail_with("(?s)2 of 4 .*00000020.jpg.*clip1/groundtruth.txt", *self.words())
        self.assertFalse((self.out / "scores.json").exists())
        kept = self.results()
        self.assertCountEqual(kept, ["clip2", "clip3"])
        self.clips(30, 8)
        self.succeed(*self.words())
        self.assertDictContainsSubset(kept, self.results())
        self.assertFalse((self.out / "scores.partial.json").exists())

    def test_only_whole_results_of_the_same_data_are_reused(self):
        self.clips(6, 7, 8)
        self.succeed(*self.words())
        before = self.results()
        write(self.out / "results/toy/clip0/boxes.csv", "frame,x,y,w,h,score\n")
        clip(self.data, "clip1", 7, seed=40)
        self.succeed(*self.words())
        self.assertEqual(
            [n for n, stamp in self.results().items() if before[n] == stamp], ["clip2"]
        )
        self.assert_as_a_plain_run()

    @parameterized.parameters(
        ("prompt", "--lam", "0.3"), ("prompt", "--colormap", "red"), ("config", "--set", "search=3")
    )
    def test_other_settings_neither_reuse_nor_overwrite(self, cause, *flags):
        self.clips(9)
        self.succeed(*self.words())
        before = self.scores()
        self.fail_with(rf"other settings \({cause}\)", *self.words("clips", *flags))
        self.assertEqual(self.scores(), before)
        self.succeed(*self.words("clips", *flags, "--overwrite"))
        self.assertNotEqual(self.scores(), before)

    def test_other_weights_under_the_same_name_are_other_settings(self):
        self.clips(4)
        words = self.words("clips", "--checkpoint", write(self.tmp / "weights", "1"))
        self.succeed(*words)
        write(self.tmp / "weights", "2")
        self.fail_with(r"other settings \(weights\)", *words)

    def test_another_programs_files_are_not_overwritten(self):
        self.clips(4)
        write(self.out / "scores.json", "mine")
        self.fail_with("scores.json is from another program", *self.words())
        self.assertEqual((self.out / "scores.json").read_text(), "mine")

    def test_a_name_cannot_lead_outside_out(self):
        small_download("lasher", self.data, [4])
        shutil.copytree(self.data / "seq0", self.tmp / "escape")
        write(self.data / "testingsetList.txt", "seq0\n../escape\n../../../escape\n")
        before = set(self.tmp.rglob("*"))
        self.fail_with("2 of 3 sequences failed", *self.words("lasher"))
        self.assertTrue(all(p.is_relative_to(self.out) for p in set(self.tmp.rglob("*")) - before))

    def test_odd_names_stay_text(self):
        names = ["=1+1", 'a b\'s "$x$" 50%', "瓣.v2", "-rf", "007"]
        for name in [*names, "long" * 60]:
            clip(self.data, name, 3)
        self.fail_with("1 of 6 sequences failed", *self.words())
        self.succeed(*self.words("clips", *(f"--only={name}" for name in names)))
        report = json.loads((self.out / "report.json").read_bytes())
        self.assertCountEqual(report["by_sequence"], names)

    @parameterized.parameters("toy", "kcf")  # only the package's own trackers run stored programs
    def test_four_devices_of_one_lane_give_one_devices_results(self, tracker):
        self.tracker = tracker
        self.clips(20, 9, 17, 5, 12, 8)
        process = self.launch(XLA_FLAGS="--xla_force_host_platform_device_count=4")
        self.assertIn("6 sequences", process.communicate(timeout=200)[0])
        self.assert_as_a_plain_run()

    @parameterized.parameters("toy", "kcf")
    def test_two_hosts_of_two_devices_give_one_devices_results(self, tracker):
        self.tracker = tracker
        self.clips(30, 9, 17, 5, 22, 12, 8, 25, 14, 6, 11)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        flags = ["--coordinator", address, "--num_processes", 2, "--batch_size", 2]
        devices = {"XLA_FLAGS": "--xla_force_host_platform_device_count=2"}
        hosts = [self.launch(*flags, "--process_id", index, **devices) for index in (0, 1)]
        printed = [host.communicate(timeout=200)[0] for host in hosts]
        self.assertEqual([host.returncode for host in hosts], [0, 0], printed)
        self.assertEqual(["11 sequences" in text for text in printed], [True, False])
        self.assert_as_a_plain_run()

    @unittest.skipUnless(VOT_PYTHON, "set PROTRACK_VOT_PYTHON to a Python that has vot-toolkit")
    def test_vot_toolkit_reads_our_results_and_agrees(self):
        self.data, self.out = self.tmp / "sequences", self.tmp
        small_download("depthtrack", self.data, [70, 60])
        for folder in self.data.iterdir():
            boxes = read_boxes(folder / "groundtruth.txt")
            boxes[20:27] = np.nan
            write(folder / "groundtruth.txt", boxes)
            write(
                folder / "sequence",
                "channels.color=color/%08d.jpg\nchannels.depth=depth/%08d.png\n",
            )
        write(self.data / "list.txt", "seq0\nseq1\n")
        self.succeed(*self.words("depthtrack"))
        script = Path(__file__).with_name("vot_oracle.py")
        oracle = subprocess.run(
            [VOT_PYTHON, script, self.tmp, "toy"], capture_output=True, text=True
        )
        self.assertEqual(oracle.returncode, 0, oracle.stderr)
        np.testing.assert_allclose(
            list(self.scores().values()), json.loads(oracle.stdout.splitlines()[-1]), atol=1e-9
        )
