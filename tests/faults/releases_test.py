"""What a release has stored opens whole. The release's own code, from git, writes it here."""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import unittest
from pathlib import Path

import numpy as np

from data_builders.__main__ import main as build
from tests import support
from tests.benchmarks.downloads import FolderTest, clip, write
from tests.faults.guard_test import ROOT, TABLE, snapshot

VERSION, COMMIT = "0.2.0", "cc49666"


class ReleaseTest(FolderTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True)
        if archive.returncode:
            raise unittest.SkipTest(f"this checkout's history lacks {COMMIT}")
        cls.release = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
            tar.extractall(cls.release, filter="data")
        metadata = f"Name: protrack-jax\nVersion: {VERSION}\n"
        write(cls.release / f"protrack_jax-{VERSION}.dist-info/METADATA", metadata)

    def setUp(self):
        super().setUp()
        self.data, self.out = self.tmp / "data", self.tmp / "out"

    def released(self, *words, status=0):
        done = subprocess.run(
            [sys.executable, "-m", *map(str, words)],
            cwd=self.release,
            env=os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false"},
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, status, done.stderr)

    def track(self, out=None):
        source = ["--color", self.data, "--box=10,20,12,12"]
        return ["track", "--tracker=kcf", *source, "--out", out or self.out]

    def test_a_finished_run_repeats_and_its_corrections_stay(self):
        support.save_frames(self.data, support.moving_spot(12)[0])
        self.released("protrack_jax", *self.track(), "--video")
        before, rows = snapshot(self.out), (self.out / "boxes.csv").read_text()
        corrected = write(self.out / "boxes.csv", rows.replace("\n5,1", "\n5,2")).read_text()
        self.fail_with("finished run with other rows", *self.track())
        self.assertEqual((self.out / "boxes.csv").read_text(), corrected)
        write(self.out / "boxes.csv", rows)
        self.succeed(*self.track())
        after = snapshot(self.out)
        changed = {p.name for p in before | after if after.get(p) != before.get(p)}
        self.assertEqual(changed - {"boxes.csv"}, {"run.json"})
        texts = rows, (self.out / "boxes.csv").read_text()  # the last digit may round otherwise
        np.testing.assert_allclose(
            *(np.loadtxt(io.StringIO(text), delimiter=",", skiprows=1) for text in texts), atol=1e-3
        )

    def test_an_unfinished_run_resumes_from_its_saved_state(self):
        images = support.moving_spot(60)[0]
        write(support.save_frames(self.data, images) / "50.png", "")
        self.released("protrack_jax", *self.track(), "--save_every=0", status=1)
        rows = (self.out / "boxes.csv").read_bytes()
        self.fail_with("50.png is damaged", *self.track())
        self.assertEqual((self.out / "boxes.csv").read_bytes(), rows)
        support.save_frames(self.data, images)
        self.succeed(*self.track())
        self.succeed(*self.track(self.tmp / "whole"))
        self.assertGreater(json.loads((self.out / "run.json").read_text())["resumed_at"], 30)
        np.testing.assert_allclose(
            *(
                np.loadtxt(f / "boxes.csv", delimiter=",", skiprows=1)
                for f in (self.out, self.tmp / "whole")
            ),
            atol=1e-3,
        )

    def test_a_dataset_and_the_results_and_tables_made_from_it(self):
        clip(self.data, "a", 6, modality="depth")
        building = ["clips", "--manual_dir", self.data, "--data_dir", self.tmp / "built"]
        flags = ["--benchmark=clips", *building[3:], "--tracker=kcf", "--out"]
        self.released("data_builders", *building)
        self.released("protrack_jax", "evaluate", *flags, self.out)
        self.released("tables.table3", *flags, self.tmp / "tables")
        tex = write(self.tmp / "tables/table3.tex", "my caption")
        kept = [self.out / "scores.json", self.tmp / "tables/table3.csv", *self.out.rglob("*.csv")]
        before = [path.read_bytes() for path in kept]

        self.assertIn("built already", self.succeed(*building, entry=build).out)
        self.succeed("evaluate", *flags, self.out)
        self.succeed(*flags, self.tmp / "tables", entry=TABLE)
        self.assertEqual([path.read_bytes() for path in kept], before)
        self.assertEqual(Path(f"{tex}.bak").read_text(), "my caption")
        clip(self.data, "a", 6, seed=2, modality="depth")
        self.fail_with("holds other data", *building, entry=build)
