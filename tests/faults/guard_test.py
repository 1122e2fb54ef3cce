"""We replace or delete only files that we wrote, unchanged since, and never a source."""

import contextlib
import functools
import json
import os
import runpy
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import tensorflow_datasets as tfds
from absl.testing import parameterized
from hypothesis import given
from hypothesis import strategies as st

from data_builders.__main__ import main as build
from protrack_jax.cli import tables
from protrack_jax.cli.main import main
from protrack_jax.errors import InputError
from protrack_jax.evaluation import plots
from protrack_jax.io.out_folder import OutFolder
from tests import support
from tests.benchmarks.downloads import FolderTest, clip, small_download, write
from tests.evaluation import toy
from tests.io.seeded import seeded

ROOT = Path(__file__).parents[2]
TABLE = functools.partial(
    tables.main, runpy.run_path(str(ROOT / "tables/table3.py"))["make"], "", 0
)
IMAGES, _ = support.moving_spot(30)
TRACK = ["track", "--tracker=toy", "--box=10,20,12,12"]
CLIPS = ["--benchmark=clips", "--tracker=toy", "--manual_dir=data"]
SCORE = ["score", "--benchmark=clips", "--annotations=data", "--results=truth"]
# Each command's entry point, its words up to the folder, and a file that it writes there.
COMMANDS = {
    "track": (main, [*TRACK, "--color=data/a/color", "--out"], "boxes.csv"),
    "evaluate": (main, ["evaluate", *CLIPS, "--out"], "scores.json"),
    "score": (main, [*SCORE, "--out"], "report.json"),
    "table": (TABLE, [*CLIPS, "--out"], "table3.tex"),
    "demo": (main, ["demo", "--out"], None),
    "train": (main, ["train", "--model=stark_small", "--data=clips=data", "--out"], None),
    "build": (build, ["clips", "--manual_dir=data", "--data_dir"], None),
}
WITH_FILES = [name for name, (*_, file) in COMMANDS.items() if file]


def snapshot(folder):
    files = (path for path in Path(folder).rglob("*") if ".protrack" not in path.parts)
    return {path: path.read_bytes() for path in files if path.is_file()}


class Guarded(FolderTest):
    def setUp(self):
        super().setUp()
        self.enter_context(toy.registered())
        self.enter_context(mock.patch.object(plots, "rendered", return_value={}))
        self.enter_context(contextlib.chdir(self.tmp))
        for seed, name in enumerate("ab"):
            truth = clip(Path("data"), name, 6, seed, "depth") / "groundtruth.txt"
            write(Path(f"truth/{name}.txt"), truth.read_bytes())

    def refuse(self, cause, *words, entry=main):
        before = snapshot(".")
        result = self.fail_with(cause, *words, entry=entry)
        self.assertEqual(snapshot("."), before)
        return result


class EveryCommandTest(Guarded):
    @parameterized.parameters(*COMMANDS)
    def test_a_folder_takes_one_command_at_a_time(self, name):
        entry, words, _ = COMMANDS[name]
        with OutFolder(Path("out/clips" if name == "build" else "out")):
            self.refuse("another command is writing to out", *words, "out", entry=entry)

    @parameterized.parameters(*COMMANDS)
    def test_an_address_is_no_folder(self, name):
        entry, words, _ = COMMANDS[name]
        self.refuse("gs:// is not a local folder", *words, "gs://bucket/run", entry=entry)
        self.assertFalse(Path("gs:").exists())

    @parameterized.parameters(*WITH_FILES)
    def test_another_programs_file_stays_even_with_overwrite(self, name):
        entry, words, file = COMMANDS[name]
        write(Path("out", file), "mine")
        for more in ([], ["--overwrite"]):
            errors = self.fail_with("from another program", *words, "out", *more, entry=entry).err
            self.assertNotIn("--overwrite", errors)
            self.assertEqual(Path("out", file).read_text(), "mine")

    @parameterized.parameters(*WITH_FILES)
    def test_an_edited_file_stays_and_overwrite_keeps_a_copy(self, name):
        entry, words, file = COMMANDS[name]
        for _ in "12":
            self.succeed(*words, "out", entry=entry)
        self.assertEmpty(list(Path("out").rglob("*.bak*")))
        path = Path("out", file)
        written = path.read_bytes()
        write(path, edited := written.replace(b"0", b"1", 1))
        self.refuse(f"{file} has been edited", *words, "out", entry=entry)
        self.succeed(*words, "out", "--overwrite", entry=entry)
        self.assertEqual((path.read_bytes(), Path(f"{path}.bak").read_bytes()), (written, edited))

    @parameterized.parameters(
        *(f"protrack_jax {command}" for command in ("track", "evaluate", "train", "trax")),
        "tables.table7",
    )
    def test_help_in_a_narrow_encoding(self, command):
        environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
        words = [sys.executable, "-m", *command.split(), "--help"]
        done = subprocess.run(words, cwd=ROOT, env=environment, capture_output=True)
        self.assertEqual((done.returncode, done.stdout[:6]), (0, b"usage:"), done.stderr)

    def test_repeated_results_are_refused(self):
        self.refuse("--results is given twice", *SCORE, "--results=other")


class TrackTest(Guarded):
    def test_the_recording_in_the_output_folder_is_never_touched(self):
        Path("clip").mkdir()
        recording = support.save_video(Path("clip/video.mp4"), IMAGES, "mp4v").read_bytes()
        words = [*TRACK, "--color=clip/video.mp4", "--out=clip"]
        for more in ([], ["--overwrite"]):
            self.succeed(*words, *more)
            errors = self.refuse("video.mp4 is an input", *words, *more, "--video").err
            self.assertNotIn("--overwrite", errors)
        self.assertEqual(Path("clip/video.mp4").read_bytes(), recording)

    def test_our_own_files_become_sources_too(self):
        self.succeed(*TRACK, "--color=data/a/color", "--out=out", "--video")
        video = Path("out/video.mp4").read_bytes()
        self.succeed(*TRACK, "--color=out/video.mp4", "--out=out", "--overwrite")
        self.assertEqual(Path("out/video.mp4").read_bytes(), video)
        words = ["--color=data/a/color", "--box=out/boxes.csv", "--start=2", "--overwrite"]
        self.refuse("boxes.csv is an input", *TRACK[:2], *words, "--out=out")

    @parameterized.parameters([[]], [["--video"]])
    def test_the_users_video_outlives_every_rerun(self, first):
        words = [*TRACK, "--color=data/a/color", "--out=out"]
        self.succeed(*words, *first)
        write(Path("out/video.mp4"), "mine")
        self.succeed(*words)
        self.succeed(*words, "--overwrite", "--frames=3")
        self.refuse("video.mp4 (is from|has been)", *words, "--frames=3", "--video")
        self.assertEqual(Path("out/video.mp4").read_text(), "mine")

    @parameterized.named_parameters(
        ("another", np.roll(IMAGES, 3, axis=1)),
        ("the_same_start", np.concatenate([IMAGES[:20], IMAGES[:10:-1]])[:30]),
        ("shorter", IMAGES[:25]),
        ("longer", support.moving_spot(35)[0]),
    )
    def test_a_finished_run_outlives_another_recording(self, images):
        words = [*TRACK, "--color=clip.avi", "--out=out"]
        support.save_video(Path("clip.avi"), IMAGES)
        self.succeed(*words)
        support.save_video(Path("clip.avi"), images)
        self.refuse("holds a finished run.*--overwrite", *words)

    def test_an_unfinished_run_of_other_frames_is_kept_as_a_copy(self):
        words = [*TRACK, "--color=frames", "--out=out"]
        write(support.save_frames(Path("frames"), IMAGES) / "25.png", "")
        self.fail_with("25.png is damaged", *words)
        rows = Path("out/boxes.csv").read_bytes()
        support.save_frames(Path("frames"), np.concatenate([IMAGES[:10], IMAGES[:20][::-1]]))
        self.succeed(*words)
        self.assertEqual(Path("out/boxes.csv.bak").read_bytes(), rows)
        self.assertLen(Path("out/boxes.csv").read_text().splitlines(), 31)

    def test_two_processes_leave_one_runs_rows(self):
        support.save_frames(Path("frames"), support.moving_spot(600)[0])
        command = [sys.executable, "-m", "tests.evaluation.toy", "protrack_jax", *TRACK]
        command += [f"--color={self.tmp}/frames", f"--out={self.tmp}/out"]
        both = [subprocess.Popen(command, cwd=ROOT, stderr=subprocess.DEVNULL) for _ in "12"]
        self.assertIn(0, [process.wait() for process in both])
        numbers = np.loadtxt("out/boxes.csv", delimiter=",", skiprows=1)[:, 0]
        np.testing.assert_array_equal(numbers, range(600))


class EvaluateTest(Guarded):
    WORDS = ("evaluate", *CLIPS, "--out=out")

    def test_a_subset_leaves_the_whole_benchmarks_scores(self):
        self.succeed(*self.WORDS)
        before = Path("out/scores.json").read_bytes(), Path("out/report.json").read_bytes()
        for more in ([], ["--overwrite"]):
            self.assertIn("1 sequence\n", self.succeed(*self.WORDS, "--only=a", *more).out)
            after = Path("out/scores.json").read_bytes(), Path("out/report.json").read_bytes()
            self.assertEqual(after, before)

    def test_a_corrected_result_is_not_reverted(self):
        self.succeed(*self.WORDS)
        path = Path("out/results/toy/a/boxes.csv")
        write(path, corrected := path.read_text().replace(",1.0000\n", ",0.9000\n", 1))
        self.fail_with("boxes.csv has been edited", *self.WORDS)
        self.assertEqual(path.read_text(), corrected)
        self.succeed(*self.WORDS, "--overwrite")
        self.assertEqual(Path(f"{path}.bak").read_text(), corrected)


class BuildTest(Guarded):
    def test_a_second_split_joins_the_first_and_overwrite_spares_the_rest(self):
        small_download("lasher", Path("lasher/testingset"), [3])
        small_download("lasher", Path("lasher/trainingset"), [4, 5])
        words, home = ["lasher", "--manual_dir=lasher", "--data_dir=out"], Path("out/lasher/1.0.0")
        self.succeed(*words, "--splits=test", entry=build)
        write(home / "notes/mine.txt", "mine")
        for more in ([], ["--overwrite"]):
            self.succeed(*words, "--splits=train", *more, entry=build)
            sources = tfds.builder_from_directory(home).as_data_source()
            self.assertEqual({n: len(list(s)) for n, s in sources.items()}, {"test": 3, "train": 9})
            self.assertCountEqual(
                json.loads((home / "metadata.json").read_text())["splits"], sources
            )
            self.assertEqual((home / "notes/mine.txt").read_text(), "mine")
        self.assertIn("built already", self.succeed(*words, entry=build).out)

    def test_splits_of_two_recipes_do_not_mix(self):
        words = ["synthetic", "--data_dir=out", "--sequences=1", "--frames=2"]
        self.succeed(*words, "--splits=test", entry=build)
        self.refuse("holds test made with", *words, "--splits=train", "--seed=1", entry=build)

    def test_another_programs_dataset_stays(self):
        write(Path("out/clips/1.0.0/dataset_info.json"), "{}")
        self.refuse("another program", *COMMANDS["build"][1], "out", "--overwrite", entry=build)


class OutFolderTest(FolderTest):
    @seeded
    @given(st.lists(st.sampled_from(["write", "remove", "edit", "unseal"]), max_size=8))
    def test_nothing_that_a_user_wrote_is_ever_lost(self, actions):
        folder, edits = support.temporary_folder(self), set()
        for number, action in enumerate(actions):
            with OutFolder(folder, overwrite=True) as out, contextlib.suppress(InputError):
                if action == "edit":
                    edits -= {path.read_bytes() for path in folder.glob("file")}
                    edits.add(write(folder / "file", f"theirs {number}").read_bytes())
                elif action == "write":
                    out.write("file", f"ours {number}")
                else:
                    getattr(out, action)("file")
            self.assertContainsSubset(edits, snapshot(folder).values())
