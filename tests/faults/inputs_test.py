"""A cached result is used only if its inputs are the same, and input is never misread."""

import functools
import json
import runpy
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
from absl.testing import parameterized

import protrack_jax
from data_builders.__main__ import main as build
from protrack_jax.benchmarks.generated import Recipe
from protrack_jax.cli import tables
from protrack_jax.evaluation import plots
from protrack_jax.io.box_files import read_boxes
from protrack_jax.io.frames import check_pairing
from protrack_jax.trackers import loading
from tests import support
from tests.benchmarks.downloads import FolderTest, small_download, write
from tests.evaluation import toy

TABLES = Path(__file__).parents[2] / "tables"
IMAGES, TRUTH = support.moving_spot(12)
DRIFTER = """
from step_of_{name} import STEP

class Drifter:
    def init(self, image, box):
        self.box, self.frames = box, 0

    def update(self, image):
        self.box, self.frames = self.box + (STEP * {gain}, 0, 0, 0), self.frames + 1
        assert self.frames < {fails_at}, "out of frames"
        return self.box
"""


def table(name, **more):
    return functools.partial(tables.main, runpy.run_path(str(TABLES / name))["make"], "", 0, **more)


class Inputs(FolderTest):
    def setUp(self):
        super().setUp()
        self.enter_context(toy.registered())
        self.enter_context(mock.patch.object(plots, "rendered", return_value={}))
        self.data, self.out = self.tmp / "data", self.tmp / "out"
        self.clips = ["--benchmark=clips", "--manual_dir", self.data, "--out", self.out]

    def film(self, images=IMAGES, suffix=".bmp", name="a"):
        write(self.data / name / "groundtruth.txt", TRUTH[: len(images)])
        for modality in ("color", "depth"):
            (self.data / name / modality).mkdir(exist_ok=True)
            for number, image in enumerate(images, 1):
                path = str(self.data / name / modality / f"{number}{suffix}")
                np.save(path, image) if suffix == ".npy" else cv2.imwrite(path, image)

    def success(self):
        return json.loads((self.out / "scores.json").read_text())["success"]


class StaleTest(Inputs):
    @parameterized.parameters(".bmp", ".npy")
    def test_edited_frames_of_the_same_size(self, suffix):
        building = ["clips", "--manual_dir", self.data, "--data_dir", self.tmp / "built"]
        built = ["--benchmark=clips", *building[3:], "--out", self.tmp / "from_built"]

        def results():
            self.succeed("evaluate", *self.clips, "--tracker=toy")
            self.succeed("evaluate", *built, "--tracker=toy")
            self.succeed(*self.clips, "--tracker=toy", entry=table("table3.py"))
            names = "out/scores.json", "from_built/scores.json", "out/table3.csv"
            return [(self.tmp / name).read_text() for name in names]

        self.film(np.concatenate([IMAGES[:2], 0 * IMAGES[2:]]), suffix)
        self.succeed(*building, entry=build)
        before = results()
        self.film(IMAGES, suffix)
        self.fail_with("holds other data", *building, entry=build)
        self.succeed(*building, "--overwrite", entry=build)
        after = results()
        self.assertGreater(self.success(), 0.8)
        self.assertEqual(after[0], after[1])
        self.assertEmpty(set(before) & set(after))

    def test_overwrite_tracks_again(self):
        self.film()
        stamps = set()
        for more in ([], [], ["--overwrite"]):
            self.succeed("evaluate", *self.clips, "--tracker=toy", *more)
            stamps.add((self.out / "progress/a.json").read_text())  # which holds the timing
        self.assertLen(stamps, 2)


class OutsideTest(Inputs):
    def drifter(self, step=1, gain=1, fails_at=99):
        name = self.tmp.name
        write(self.tmp / f"code/step_of_{name}.py", f"STEP = {step}")
        code = DRIFTER.format(name=name, gain=gain, fails_at=fails_at)
        return f"{write(self.tmp / 'code/mine.py', code)}:Drifter"

    def test_an_edit_of_its_file_or_of_one_beside_it_is_noticed(self):
        self.film()
        records = []
        for edit in ({}, {}, {"gain": 3}, {"gain": 3, "step": 2}):
            self.succeed("evaluate", *self.clips, "--tracker", self.drifter(**edit))
            records.append(((self.out / "progress/a.json").read_text(), self.success()))
        self.assertEqual(records[0], records[1])
        self.assertLess(records[2][1], records[0][1])
        self.assertNotEqual(records[3][0], records[2][0])

    def test_its_exception_ends_one_sequence_with_one_message_and_keeps_the_rows(self):
        self.film()
        self.film(IMAGES[:4], name="short")
        tracker, cause = self.drifter(fails_at=6), r"Drifter raised .*out of frames.*mine.py:10"
        errors = self.fail_with(
            f"(?s)1 of 2 .*{cause}", "evaluate", *self.clips, "--tracker", tracker
        )
        self.assertNotIn("Traceback", errors.err)
        color = self.data / "a/color"
        words = ["--color", color, "--box=10,20,12,12", "--out", self.tmp / "one"]
        self.fail_with(cause, "track", *words, "--tracker", tracker)
        np.testing.assert_array_equal(read_boxes(self.tmp / "one/boxes.csv"), TRUTH[:6])
        with self.assertRaisesRegex(protrack_jax.IncompleteTrack, cause) as caught:
            protrack_jax.track(color, TRUTH[0], tracker=tracker)
        self.assertLen(caught.exception.track.boxes, 6)
        live = protrack_jax.LiveTracker(tracker)
        live.start(IMAGES[0], TRUTH[0])
        self.assertRaisesRegex(protrack_jax.InputError, cause, list, map(live.update, IMAGES))


class MisreadTest(Inputs):
    @parameterized.parameters(1, 11)
    def test_folders_that_lack_different_frames(self, rows):
        self.film()
        write(self.data / "a/groundtruth.txt", TRUTH[:rows])
        (self.data / "a/color/3.bmp").unlink()
        (self.data / "a/depth/6.bmp").unlink()
        cause = "4.bmp would be paired with .*3.bmp" if rows > 1 else "3.bmp is missing"
        self.fail_with(cause, "evaluate", *self.clips, "--tracker=toy")

    @parameterized.parameters(
        ([1, 2, 4, 5], [1, 2, 3, 5], False),
        ([2, 3, 4, 5], [1, 2, 3, 4], False),
        ([0, 5, 15, 20], [0, 10, 15, 20], False),
        ([900, 901, 903, 904, 905], [1, 2, 3, 5, 6], False),
        ([1, 2, 4, 5], [1, 2, 4, 5], True),
        ([0, 1, 2, 3], [1, 2, 3, 4], True),
        ([900, 901, 902], [1, 2, 3], True),
        ([1000, 1033, 1067, 1100], [1004, 1036, 1071, 1102], True),
    )
    def test_which_numberings_pair(self, color, thermal, pairs):
        paths = {
            "color": [f"c/v{n}.jpg" for n in color],
            "thermal": [f"{n:05}i.png" for n in thermal],
        }
        if pairs:
            self.assertIsNone(check_pairing(paths))
        else:
            self.assertRaisesRegex(protrack_jax.InputError, "would be paired", check_pairing, paths)

    @support.needs_shared
    def test_empty_box_rows(self):
        case = support.SHARED / "inputs/empty_box_rows"
        found = protrack_jax.track(case / "clip.mp4", case / "boxes.csv", tracker="fdsst", start=4)
        np.testing.assert_allclose(found.boxes, read_boxes(case / "truth.txt"), atol=4)

    def test_table8_runs_only_the_default_tracker_if_that_is_named(self):
        self.film()
        entry = table("table8.py", takes="trackers")
        with mock.patch.object(loading, "make_tracker") as make:
            make.return_value = loading.LoadedTracker(
                "sam2", toy.Config(), None, toy._build(toy.Config()), ()
            )
            self.succeed(*self.clips, "--tracker=sam2", entry=entry)
        rows = (self.out / "table8.csv").read_text().splitlines()
        self.assertEqual([row.partition(",")[0] for row in rows], ["", "sam2"])

    def test_a_recall_above_one_is_the_toolkits_and_is_explained(self):
        small_download("depthtrack", self.data, [5])
        truth = read_boxes(self.data / "seq0/groundtruth.txt")
        truth[3:] = np.nan
        write(self.data / "seq0/groundtruth.txt", truth)
        write(self.tmp / "res/seq0/seq0_001.txt", truth)
        words = ["score", "--benchmark=depthtrack", "--annotations", self.data, "--json"]
        write(self.tmp / "res/seq0/seq0_001_confidence.value", np.ones(5))
        result = self.succeed(*words, "--results", self.tmp / "res")
        self.assertAlmostEqual(json.loads(result.out)["recall"], 5 / 3)
        self.assertIn("In 2 frames the target is absent", result.err)


class OneEngineTest(Inputs):
    @parameterized.parameters("fixed", "adaptive")
    def test_every_interface_gives_a_synthetic_scene_the_same_boxes(self, prompt):
        recipe = ["--sequences=1", "--frames=12", "--tracker=kcf"]
        self.succeed(
            "evaluate", "--benchmark=synthetic", *recipe, "--prompt", prompt, "--out", self.out
        )
        self.succeed(*recipe, "--out", self.tmp / "tables", entry=table("table5.py"))
        name = "thermal_000_smoke"
        sequence = Recipe(0, 1, 12).open().sequences[name]()
        scene = [moment.images() for moment in sequence.open_frames()]
        sources = {
            modality: support.save_frames(
                self.data / modality, [images[modality] for images in scene]
            )
            for modality in scene[0]
        }
        box = write(self.tmp / "box.txt", sequence.boxes[:1])
        words = [f"--{modality}={folder}" for modality, folder in sources.items()]
        self.succeed(
            "track",
            *words,
            "--box",
            box,
            "--tracker=kcf",
            "--prompt",
            prompt,
            "--out",
            self.tmp / "one",
        )
        label = "adaptive" if prompt == "adaptive" else "0.05-jet"
        [tabled] = self.tmp.glob(f"tables/runs/*thermal/kcf-{label}-*/results/kcf/{name}")
        folders = self.tmp / "one", self.out / "results/kcf" / name, tabled
        self.assertLen({(folder / "boxes.csv").read_text() for folder in folders}, 1)
        found = protrack_jax.track(box=box, tracker="kcf", prompt=prompt, **sources)
        np.testing.assert_allclose(found.boxes, read_boxes(tabled / "boxes.csv"), atol=6e-5)
