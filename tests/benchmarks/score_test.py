import json

import numpy as np
from absl.testing import parameterized

from tests.benchmarks.downloads import FolderTest, write

BOX, MISS = "5,6,20,20\n", "90,90,5,5\n"


class ScoreTest(FolderTest):
    def words(self, benchmark):
        paths = ["--annotations", self.tmp / "data", "--results", self.tmp / "results"]
        return ["score", "--benchmark", benchmark, *paths]

    def scores(self, benchmark, *more):
        return json.loads(self.succeed(*self.words(benchmark), "--json", *more).out)

    def one_pass(self, rows_of_b):
        for name in "ab":
            write(self.tmp / f"data/{name}/init.txt", BOX * 4)
            write(self.tmp / f"data/{name}/groundtruth_rect.txt", BOX * 4)
        write(self.tmp / "results/a.txt", BOX * 4)
        if rows_of_b is not None:
            write(self.tmp / "results/b.txt", rows_of_b)

    @parameterized.parameters(
        (None, "is missing"), (BOX * 3, "has 3 rows, not 4"), ("", "has 0 rows")
    )
    def test_an_incomplete_result_is_an_error(self, rows, cause):
        self.one_pass(rows)
        self.assertEmpty(self.fail_with(f"b.txt {cause}", *self.words("lasher")).out)
        self.assertIn(
            "1 sequence, not the official 245",
            self.succeed(*self.words("lasher"), "--only", "a").out,
        )

    def test_long_results_are_cut_only_where_the_official_scorer_cuts_them(self):
        self.one_pass(BOX * 4 + MISS)
        self.assertEqual(self.scores("lasher")["precision"], 1)
        self.fail_with("b.txt has 5 rows", *self.words("otb2015"))
        self.one_pass(BOX * 4 + ",,,\n" * 2)
        self.assertEqual(self.scores("otb2015")["precision"], 1)

    def test_two_trackers_are_not_mixed(self):
        write(self.tmp / "data/a/init.txt", BOX * 2)
        for tracker in ("One", "Two"):
            write(self.tmp / f"results/{tracker}_a.txt", BOX * 2)
        self.fail_with(r"both .*One_\*.txt and .*Two_\*.txt", *self.words("lasher"))

    def test_otb_takes_other_toolkits_names(self):
        for file in (
            "Jogging/groundtruth_rect.1",
            "Jogging/groundtruth_rect.2",
            "Human4/groundtruth_rect.2",
        ):
            write(self.tmp / f"data/{file}.txt", BOX * 2)
        write(self.tmp / "data/Human4/groundtruth_rect.1.txt", "")
        for name, row in (("Jogging.1", BOX), ("jogging.2", MISS), ("Human4", BOX)):
            write(self.tmp / f"results/{name}.txt", row * 2)
        self.assertAlmostEqual(self.scores("otb2015")["precision"], 5 / 6)

    def test_rgbt234_rounds_corners_and_takes_the_better_annotation(self):
        write(self.tmp / "data/a/visible.txt", BOX + MISS)
        write(self.tmp / "data/a/infrared.txt", MISS + BOX)
        write(self.tmp / "results/T_a.txt", "4.5 5.5 24.5 5.5 24.5 25.5 4.5 25.5\n" * 2)
        self.assertEqual(self.scores("rgbt234"), {"success": 20 / 21, "precision": 1})

    def test_long_term_scores_need_confidences(self):
        write(self.tmp / "data/a/groundtruth.txt", BOX * 3 + "nan,nan,nan,nan\n")
        write(self.tmp / "data/a/dark-scene.tag", [0, 0, 1])
        write(self.tmp / "data/a/out-of-frame.tag", [0, 0, 0, 1])
        stem = self.tmp / "results/T/rgbd-unsupervised/a/a_001"
        write(stem.with_suffix(".txt"), "1\n" + BOX + MISS + BOX)
        self.fail_with("a_001_confidence.value is missing", *self.words("depthtrack"))
        confidence = write(stem.with_name("a_001_confidence.value"), "\n0.9\n")
        self.fail_with("a_001_confidence.value has 2 rows, not 4", *self.words("depthtrack"))

        write(confidence, "\n0.9\n0.2\n0.1\n")
        scores = self.scores("depthtrack", "--out", self.tmp / "out")
        np.testing.assert_allclose(list(scores.values()), [1, 1 / 3, 0.5])
        report = json.loads((self.tmp / "out/report.json").read_text())
        self.assertEqual(list(report["attributes"]), ["dark-scene"])
        self.assertEqual(report["attributes"]["dark-scene"]["scores"]["f_score"], 0)
        self.assertTrue((self.tmp / "out/curves.png").exists())
