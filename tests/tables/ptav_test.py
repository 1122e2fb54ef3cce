import csv
import functools
import runpy
from pathlib import Path
from unittest import mock

import jax.numpy as jnp

from protrack_jax import ptav
from protrack_jax.cli.tables import main
from protrack_jax.core import Tracker, TrackerSpec
from protrack_jax.ptav.combinator import ptav_tracker
from protrack_jax.ptav.pairing import Pairing, PtavParams, Verdict, Verifier
from protrack_jax.ptav.paper_pairings import PaperConfig
from protrack_jax.ptav.schedules import periodic
from protrack_jax.trackers.loading import _build
from tests.benchmarks.downloads import FolderTest, small_download
from tests.support import SPOT_TRACKER

TABLES = Path(__file__).parents[2] / "tables"


def _toy_pairing(config):
    """Every check puts the box back where it began, so the interval shows in the scores."""
    yes = jnp.bool(True)
    verifier = Verifier(
        lambda params, frame, box: box,
        lambda params, first, frame, found: (first, Verdict(yes, yes, first, found.score)),
    )
    return ptav_tracker(Pairing(SPOT_TRACKER, verifier, periodic(config.interval)), config.lag)


class PtavTablesTest(FolderTest):
    def setUp(self):
        super().setUp()
        toy = TrackerSpec(PaperConfig(), _toy_pairing, lambda *_: PtavParams((), ()))
        self.enter_context(mock.patch.dict(ptav.SPECS, dict.fromkeys(ptav.SPECS, toy)))
        # The toys must not be stored under the real trackers' names.
        self.enter_context(mock.patch.object(Tracker, "with_key", lambda tracker, key: tracker))
        _build.cache_clear()
        self.addCleanup(_build.cache_clear)

    def make(self, name, *flags):
        script = runpy.run_path(str(TABLES / f"{name}.py"))
        entry = functools.partial(main, script["make"], "", script["SEED"])
        printed = self.succeed("--out", self.tmp / "out", *flags, entry=entry).out
        with (self.tmp / f"out/{name}.csv").open(encoding="utf-8") as file:
            return printed, {row.pop(""): list(row.values()) for row in csv.DictReader(file)}

    def test_synthetic_tables_say_so_and_quote_nothing(self):
        tables = {}
        for name in ("benchmarks", "interval", "filters", "threads"):
            printed, tables[name] = self.make(f"ptav_{name}", "--sequences", 1, "--frames", 16)
            self.assertIn("synthetic", printed)
            self.assertNotRegex(printed, "quoted|OTB")
        self.assertEqual(tables["interval"]["V=10"], tables["benchmarks"]["ptav_fdsst"])
        self.assertNotEqual(tables["interval"]["V=5"][:2], tables["interval"]["V=15"][:2])
        self.assertEqual(list(tables["threads"]), ["One thread", "Two threads"])
        self.assertTrue((self.tmp / "out/ptav_benchmarks_synthetic.png").exists())

    def test_the_posters_figures_stand_apart_under_its_benchmark(self):
        download = small_download("otb2015", self.tmp / "otb")
        _, rows = self.make("ptav_filters", "--benchmark", "otb2015", "--manual_dir", download)
        self.assertEqual(rows["PTAV with KCF (quoted)"], ["73.5", "57.9", "21"])
        self.assertLen(rows, 4)
