import importlib.util
import os
import shlex
import subprocess
import sys
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
from absl.testing import parameterized

from protrack_jax import track
from protrack_jax.benchmarks.result_files import VOT, read_result
from protrack_jax.evaluation import plots
from protrack_jax.io.box_files import read_boxes
from tests import support
from tests.benchmarks.downloads import FolderTest, small_download, write
from tests.evaluation import toy

ROOT = Path(__file__).parents[2]
VOT_PYTHON = os.environ.get("PROTRACK_VOT_PYTHON")
COMMAND = [sys.executable, "-m", "tests.evaluation.toy", "protrack_jax", "trax", "--tracker=toy"]
# The toolkit's own command, without its look for a newer version on the network.
VOT_OFFLINE = "import vot.utilities.cli as cli; cli.check_updates = lambda: (0, 0); cli.main()"
STACK = "title: RGB-D\nexperiments:\n  rgbd-unsupervised: {type: unsupervised, repetitions: 1}\n"


@unittest.skipUnless(importlib.util.find_spec("trax"), "needs the trax extra")
class TraxTest(FolderTest):
    def setUp(self):
        super().setUp()
        self.data = small_download("depthtrack", self.tmp / "sequences")
        source = ["--benchmark", "depthtrack", "--manual_dir", self.data]
        with toy.registered(), mock.patch.object(plots, "rendered", return_value={}):
            self.succeed(
                "evaluate", *source, "--tracker=toy", "--lam=.3", "--out", self.tmp / "own"
            )

    def result(self, root, name):
        (path,) = root.glob(f"results/toy/rgbd-unsupervised/{name}/{name}_001.*")
        frames = len(read_boxes(self.data / name / "groundtruth.txt"))
        return np.column_stack(read_result(path, frames, VOT))[1:]

    def connect(self, *flags):
        from trax.client import Client

        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        words = [*COMMAND, "--lam=.3", *flags]
        server = self.enter_context(subprocess.Popen(words, cwd=ROOT, **pipes))
        self.addCleanup(server.kill)
        streams = server.stdin.fileno(), server.stdout.fileno()
        return server, Client(streams, log=lambda text: None)

    def test_a_client_gets_evaluates_boxes_and_then_the_cause_of_a_failure(self):
        import trax

        server, client = self.connect()

        def images(folder, number):
            names = {"color": f"color/{number:08}.jpg", "depth": f"depth/{number:08}.png"}
            return {key: trax.FileImage.create(str(folder / name)) for key, name in names.items()}

        for folder in sorted(self.data.iterdir()):
            box = trax.Rectangle.create(*read_boxes(folder / "groundtruth.txt")[0])
            client.initialize(images(folder, 1), [(box, {})], {})
            for number, row in enumerate(self.result(self.tmp / "own", folder.name), 2):
                ((region, facts),), _ = client.frame(images(folder, number), {}, [])
                np.testing.assert_allclose(
                    [*region.bounds(), float(facts["confidence"])], row, atol=5e-3
                )
        with self.assertRaisesRegex(trax.TraxException, "00000099.jpg is missing"):
            client.frame(images(folder, 99), {}, [])
        self.assertEqual(server.wait(), 1)

    @parameterized.parameters(("rgb", {}), ("rgbt", {"ir": "thermal"}))
    def test_other_channels_give_the_apis_boxes(self, channels, others):
        import trax

        spots, truth = support.moving_spot(4)
        folders = {"color": support.save_frames(self.tmp / "color", spots)}
        folders["ir"] = support.save_frames(self.tmp / "ir", 255 - spots[..., 0])
        sources = {modality: folders[channel] for channel, modality in others.items()}
        with toy.registered():
            expected = track(folders["color"], truth[0], tracker="toy", lam=0.3, **sources).boxes

        def images(number):
            paths = {channel: folders[channel] / f"{number}.png" for channel in ("color", *others)}
            return {channel: trax.FileImage.create(str(path)) for channel, path in paths.items()}

        server, client = self.connect(f"--channels={channels}")
        client.initialize(images(1), [(trax.Rectangle.create(*truth[0]), {})], {})
        found = [client.frame(images(number), {}, [])[0][0][0].bounds() for number in (2, 3, 4)]
        client.quit()
        np.testing.assert_allclose(found, expected[1:], atol=5e-3)
        self.assertEqual(server.wait(), 0)

    @unittest.skipUnless(VOT_PYTHON, "set PROTRACK_VOT_PYTHON to a Python that has vot-toolkit")
    def test_the_vot_toolkit_gets_evaluates_boxes(self):
        for name in ("seq0", "seq1"):
            channels = "channels.color=color/%08d.jpg\nchannels.depth=depth/%08d.png\n"
            write(self.data / name / "sequence", channels)
        write(self.data / "list.txt", "seq0\nseq1\n")
        write(self.tmp / "stack.yaml", STACK)
        write(self.tmp / "config.yaml", "stack: stack.yaml\nregistry: [./trackers.ini]\n")
        entry = f"[toy]\nprotocol = trax\ntimeout = 600\ncommand = {shlex.join(COMMAND)} --lam=.3\n"
        write(self.tmp / "trackers.ini", entry)
        done = subprocess.run(
            [VOT_PYTHON, "-c", VOT_OFFLINE, "evaluate", "toy"],
            cwd=self.tmp,
            env=os.environ | {"PYTHONPATH": str(ROOT)},
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        for name in ("seq0", "seq1"):
            theirs, ours = (self.result(root, name) for root in (self.tmp, self.tmp / "own"))
            np.testing.assert_allclose(theirs, ours, atol=5e-3)
        self.succeed(
            "score",
            "--benchmark=depthtrack",
            "--annotations",
            self.data,
            "--results",
            self.tmp / "results",
        )
