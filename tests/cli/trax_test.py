import importlib.util
import os
import shlex
import subprocess
import sys
import unittest
from pathlib import Path
from unittest import mock

import numpy as np

from protrack_jax.benchmarks.result_files import VOT, read_result
from protrack_jax.evaluation import plots
from protrack_jax.io.box_files import read_boxes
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
        with toy.registered(), mock.patch.object(plots, "save"):
            self.succeed(
                "evaluate", *source, "--tracker=toy", "--lam=.3", "--out", self.tmp / "own"
            )

    def result(self, root, name):
        (path,) = root.glob(f"results/toy/rgbd-unsupervised/{name}/{name}_001.*")
        frames = len(read_boxes(self.data / name / "groundtruth.txt"))
        return np.column_stack(read_result(path, frames, VOT))[1:]

    def test_a_client_gets_evaluates_boxes_and_then_the_cause_of_a_failure(self):
        import trax
        from trax.client import Client

        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        server = self.enter_context(subprocess.Popen([*COMMAND, "--lam=.3"], cwd=ROOT, **pipes))
        self.addCleanup(server.kill)
        client = Client((server.stdin.fileno(), server.stdout.fileno()), log=lambda text: None)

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
