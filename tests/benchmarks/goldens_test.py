"""Published trackers' results must give the official scorers' figures."""

import json
import shutil
import subprocess
import sys

import numpy as np
from absl.testing import parameterized

from protrack_jax.benchmarks import BENCHMARKS
from protrack_jax.benchmarks.scoring import read_sequences, score
from tests.benchmarks.downloads import FolderTest, golden
from tests.support import SHARED, needs_shared


@needs_shared
class GoldensTest(FolderTest):
    @parameterized.parameters(
        ("lasher", "lasher", "APFNet"),
        ("rgbt234", "rgbt234", "JMMAC"),
        *(
            (b, "otb", t)
            for b in ("otb2013", "otb2015")
            for t in ("KCF", "DSST", "KCF_mat", "DSST_mat")
        ),
        ("tc128", "tc128", "UDT"),
        ("visevent", "visevent", "CEUTrack"),
        ("depthtrack", "depthtrack_standin", "ProTrack"),
    )
    def test_expected_scores(self, benchmark, folder, tracker):
        expected = json.loads((SHARED / "scores/expected.json").read_text())
        expected = expected.get(benchmark, expected.get(folder))[tracker.removesuffix("_mat")]
        data = ["--annotations", golden(folder, "annotations")]
        data += ["--results", golden(folder, f"results_{tracker}")]
        scores = json.loads(self.succeed("score", "--benchmark", benchmark, *data, "--json").out)
        self.assertEqual(set(scores), set(expected) - {"published", "source"})
        for metric, value in scores.items():
            self.assertAlmostEqual(value, expected[metric], delta=2e-6, msg=metric)

    def test_visevent_toolkit_copy_has_the_opposite_flags(self):
        download = BENCHMARKS["visevent"].open(golden("visevent", "annotations"))
        toolkit = BENCHMARKS["visevent"].open(golden("visevent", "toolkit_annos_320"))
        results = golden("visevent", "results_CEUTrack")
        report = score(toolkit.only(download.sequences), results)
        self.assertEqual(report.scores, score(download, results).scores)
        self.assertLen(report.attributes, 17)
        self.assertEqual(sum(len(s.boxes) for s in read_sequences(toolkit)), 157_395)

    @parameterized.parameters(
        ("lasher", "lasher", "APFNet", 19),
        ("rgbt234", "rgbt234", "JMMAC", 12),
        ("otb2015", "otb", "KCF", 11),
    )
    def test_an_attribute_scores_as_its_sequences_do(self, name, folder, tracker, count):
        paths = golden(folder, "annotations"), "test", golden(folder, "attributes")
        split, results = BENCHMARKS[name].open(*paths), golden(folder, f"results_{tracker}")
        report = score(split, results)
        blurred = [s.name for s in read_sequences(split) if "MB" in s.attributes]
        self.assertLen(report.attributes, count)
        self.assertEmpty(report.without_attributes)
        self.assertEqual(
            report.attributes["MB"], (len(blurred), score(split.only(blurred), results).scores)
        )

    def test_uav20l_absence_misses_success_and_hits_precision(self):
        root = golden("uav20l", "annotations")
        results = shutil.copytree(root / "anno/UAV20L", self.tmp / "perfect")
        split = BENCHMARKS["uav20l"].open(root)
        valid = [(s.boxes > 0).all(axis=1).mean() for s in read_sequences(split)]
        scores = score(split, results).scores
        self.assertEqual(scores["precision"], 1)
        self.assertAlmostEqual(scores["success"], np.mean(valid) * 20 / 21)

    def test_scoring_imports_neither_jax_nor_tfds(self):
        words = ["score", "--benchmark", "lasher", "--annotations", golden("lasher", "annotations")]
        words += ["--results", golden("lasher", "results_APFNet")]
        command = [sys.executable, "-X", "importtime", "-m", "protrack_jax", *words]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        self.assertIn("245 sequences\nProtocol: LasHeR", done.stdout)
        self.assertNotRegex(done.stderr, r"\| +(jax|tensorflow_datasets|cv2|matplotlib)\n")
