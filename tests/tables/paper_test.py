import csv
import functools
import json
import runpy
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import scipy.stats

from data_builders.__main__ import main as build
from protrack_jax.benchmarks.generated import Recipe
from protrack_jax.benchmarks.scoring import Scorecard
from protrack_jax.cli.tables import main
from protrack_jax.evaluation import runs
from protrack_jax.paper import comparison
from tests.benchmarks.downloads import FolderTest, clip, small_download
from tests.evaluation import toy

TABLES = Path(__file__).parents[2] / "tables"
SMALL = ("--sequences", 2, "--frames", 8)


class PaperTest(FolderTest):
    def setUp(self):
        super().setUp()
        self.enter_context(toy.registered())

    def make(self, name, *flags, out="out"):
        script = runpy.run_path(str(TABLES / f"{name}.py"))
        extra = {"takes": "compare"} if "curves_figure" in script else {}
        entry = functools.partial(main, script["make"], "", script["SEED"], **extra)
        return self.succeed("--tracker", "toy", "--out", self.tmp / out, *flags, entry=entry).out

    def table(self, name, out="out"):
        with (self.tmp / out / f"{name}.csv").open(encoding="utf-8") as file:
            return {row.pop(""): row for row in csv.DictReader(file)}

    def built(self, name, download):
        self.succeed(name, "--manual_dir", download, "--data_dir", self.tmp / "built", entry=build)
        return "--data_dir", self.tmp / "built"

    def test_one_command_makes_everything_on_synthetic_and_shares_its_runs(self):
        with mock.patch.object(runs, "_save", wraps=runs._save) as save:
            printed = self.make("all", *SMALL)
        self.assertEqual(save.call_count, 9 * 6)  # six weights, two further colour maps, adaptive
        self.assertNotRegex(printed, "quoted|LasHeR|DepthTrack|VisEvent|CDTB|RGBT234")
        for name in runpy.run_path(str(TABLES / "all.py"))["SCRIPTS"]:
            kinds = {path.suffix for path in (self.tmp / "out").glob(f"{name}.*")}
            pictures = {".png", ".pdf"} if "figure" in name else set()
            self.assertEqual(kinds, {".csv", ".md", ".tex", ".json"} | pictures)
            facts = json.loads((self.tmp / f"out/{name}.json").read_text())
            self.assertIn("synthetic", facts["title"])
            self.assertEqual((facts["seed"], "jax" in facts["versions"]), (0, True))
        self.assertEqual(self.table("table5")["Visible"], self.table("table7")["λ=0"])
        self.assertEqual(self.table("table1")["synthetic"]["frames"], "48")

    def test_the_seed_alone_decides_the_table(self):
        for out, seed in (("a", 0), ("b", 0), ("a", 1)):
            self.make("table5", *SMALL, "--seed", seed, out=out)
            if out == "b":
                self.assertEqual(self.table("table5", "a"), self.table("table5", "b"))
        self.assertNotEqual(self.table("table5", "a"), self.table("table5", "b"))

    def test_a_built_benchmark_has_the_papers_figures_beside_what_evaluate_measures(self):
        data = self.built("lasher", small_download("lasher", self.tmp / "lasher"))
        self.assertIn("2 sequences, not the official 245", self.make("table7", *data))
        self.succeed(
            "evaluate",
            "--benchmark",
            "lasher",
            *data,
            "--tracker",
            "toy",
            "--lam",
            0.2,
            "--out",
            self.tmp / "e",
        )
        scores = json.loads((self.tmp / "e/scores.json").read_text())
        row = self.table("table7")["λ=0.2"]
        self.assertEqual(row["LasHeR success"], f"{scores['success']:.4f}")
        self.assertEqual(row["LasHeR success, paper (quoted)"], "0.4390")

        rival = shutil.copytree(self.tmp / "e/results", self.tmp / "rival")
        self.make("figure5", *data, "--compare", f"$_rival^$={rival}")
        self.assertEqual(
            self.table("figure5")["$_rival^$"]["LasHeR success"], row["LasHeR success"]
        )
        self.make("table1", *data)
        counted = self.table("table1")["LasHeR"]
        self.assertEqual(
            [counted[k] for k in ("videos", "frames", "resolution")], ["2", "23", "64×48"]
        )

    def test_long_term_tables_quote_the_papers_rivals(self):
        self.make("table4", *self.built("depthtrack", small_download("depthtrack", self.tmp / "d")))
        rival = self.table("table4")["DeT"]
        self.assertEqual(
            (rival["DepthTrack F-score"], rival["DepthTrack F-score, paper (quoted)"]),
            ("", "0.5320"),
        )

    def test_clips_give_a_column_for_each_modality_that_they_have(self):
        clip(self.tmp / "clips", "warm", 6)
        self.make("table6", *self.built("clips", self.tmp / "clips"))
        self.assertEqual(
            list(self.table("table6")["RED"]), ["clips thermal precision", "clips thermal success"]
        )

    def test_the_interval_is_scipys_paired_bootstrap(self):
        rng = np.random.default_rng(0)
        base = rng.random(40)
        better = base + rng.normal(0.05, 0.02, 40)
        ours, theirs = (
            Scorecard(Recipe().open(), list(range(40)), {"f_score": values[:, None]}, {}, [], [])
            for values in (better, base)
        )
        expected = scipy.stats.bootstrap([better - base], np.mean, method="percentile", rng=rng)
        found = comparison.bootstrap(ours, theirs, seed=0)["f_score"]
        np.testing.assert_allclose(
            found, [(better - base).mean(), *expected.confidence_interval], atol=6e-4
        )
