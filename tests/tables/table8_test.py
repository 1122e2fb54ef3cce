import csv
import functools
import json
import runpy
from pathlib import Path

from protrack_jax.cli.tables import main
from tests.benchmarks.downloads import FolderTest, small_download
from tests.evaluation import toy

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "tables" / "table8.py"))
TABLE8 = functools.partial(main, SCRIPT["make"], "", 0, takes="trackers")


class Table8Test(FolderTest):
    def setUp(self):
        super().setUp()
        self.enter_context(toy.registered())
        download = small_download("depthtrack", self.tmp / "depthtrack")
        self.data = "--benchmark", "depthtrack", "--manual_dir", download
        self.flags = *self.data, "--out", self.tmp / "out", "--trackers", "toy"

    def test_rows_are_measured_or_say_what_they_need(self):
        (self.tmp / "super_dimp_simple.pth.tar").touch()
        others = "transt", "keeptrack", "--checkpoint", self.tmp, "--set", "search=3"
        printed = self.succeed(*self.flags, *others, entry=TABLE8).out
        self.assertRegex(printed, "transt was not run. It needs transt.pth, from https://")
        self.assertRegex(printed, "keeptrack was not run. It needs keep_track.pth.tar, from")
        with (self.tmp / "out/table8.csv").open(encoding="utf-8") as file:
            rows = {label: cells for label, *cells in csv.reader(file)}
        self.assertEqual(rows["transt"], ["not run", "not run", "", "0.4890", "0.5040"])
        for lam, cell in zip((0, 0.05), rows["toy"], strict=False):
            out = self.tmp / str(lam)
            choices = "--tracker", "toy", "--set", "search=3", "--lam", lam
            self.succeed("evaluate", *self.data, *choices, "--out", out)
            self.assertEqual(
                cell, f"{json.loads((out / 'scores.json').read_text())['f_score']:.4f}"
            )

    def test_an_unfit_checkpoint_is_an_error_and_not_a_gap(self):
        (self.tmp / "transt.pth").write_text("no tensors")
        flags = *self.flags[:-1], "transt", "--checkpoint", self.tmp
        self.fail_with("cannot read .*transt.pth", *flags, entry=TABLE8)

    def test_flags_that_would_do_nothing_are_refused(self):
        self.fail_with("has the setting 'speed'", *self.flags, "--set", "speed=2", entry=TABLE8)
        missing = "--checkpoint", self.tmp / "nowhere"
        self.fail_with("nowhere is not a folder", *self.flags, *missing, entry=TABLE8)
