import importlib.util
import json
import shutil
import sys
import unittest
from unittest import mock

import cv2
import numpy as np
import tensorflow_datasets as tfds
from absl.testing import parameterized

from data_builders import builders
from data_builders.__main__ import main
from protrack_jax.benchmarks import BENCHMARKS
from protrack_jax.benchmarks.built import Built
from protrack_jax.benchmarks.generated import Recipe
from protrack_jax.benchmarks.scoring import read_sequences
from tests.benchmarks.downloads import (
    FolderTest,
    clip,
    golden,
    numbered_images,
    small_download,
    write,
)
from tests.support import needs_shared

# For each real sequence: its image folders, with their names and numbers; and the scored numbers.
_THERMAL = {"visible": "%05dv.jpg", "infrared": "%05di.jpg"}
_IMG = {"img": "%04d.jpg"}
REAL = {
    "lasher": {
        "10runone": ({"visible": "v%03d.jpg", "infrared": "i%06d.jpg"}, (900, 1203), None),
        "leftgirl'swhitebag": (_THERMAL, None, None),
    },
    "rgbt234": {"orangeman1": (_THERMAL, (1, 921), (1, 920))},
    "visevent": {
        "video_0079": (dict.fromkeys(("vis_imgs", "event_imgs"), "frame%04d.bmp"), (23, 1147), None)
    },
    "depthtrack": {"ball01_wild": ({"color": "%08d.jpg", "depth": "%08d.png"}, (1, 531), None)},
    "otb2015": {
        "David": (_IMG, (1, 770), (300, 770)),
        "Tiger1": (_IMG, (1, 354), (6, 354)),
        "Football1": (_IMG, (1, 81), (1, 74)),
        "BlurCar3": (_IMG, (3, 359), None),
        "Jogging": (_IMG, (1, 307), None),
        "Human4": (_IMG, (1, 667), None),
        "Board": ({"img": "%05d.jpg"}, None, None),
    },
    "tc128": {"David": (_IMG, (1, 770), (300, 770)), "Tiger1": (_IMG, (1, 354), None)},
}
GOLDEN_FOLDERS = {"otb2015": "otb", "depthtrack": "depthtrack_standin"}


class BuildersTest(FolderTest):
    def words(self, name, *more):
        source = [] if name == "synthetic" else ["--manual_dir", self.tmp / "download"]
        return [name, *source, "--data_dir", self.tmp / "built", *more]

    def build(self, name, *more):
        self.succeed(*self.words(name, *more), entry=main)
        return Built.load(self.tmp / "built", BENCHMARKS[name])

    def assert_same(self, built, original):
        self.assertEqual(list(built.sequences), list(original.sequences))
        for ours, theirs in zip(read_sequences(built), read_sequences(original), strict=True):
            np.testing.assert_equal(
                vars(ours) | {"open_frames": 0}, vars(theirs) | {"open_frames": 0}
            )
            stored, source = ours.open_frames(), theirs.open_frames()
            self.assertEqual(len(stored), len(source))
            if not original.settings:  # a generated scene has no files
                self.assertEqual(stored.fingerprint(), source.fingerprint())
                self.assertEqual([m.fetch() for m in stored], [m.fetch() for m in source])
            for index in range(len(source)) if original.settings else [1]:
                np.testing.assert_equal(stored.images(index), source.images(index))

    @needs_shared
    @parameterized.parameters(*REAL)
    def test_real_annotations_under_irregular_names(self, name):
        annotations, expected = golden(GOLDEN_FOLDERS.get(name, name), "annotations"), {}
        for video, (folders, span, scored) in REAL[name].items():
            home = shutil.copytree(annotations / video, self.tmp / "download" / video)
            span = span or (1, len(next(home.glob("*.txt")).read_text().strip().splitlines()))
            for folder, pattern in folders.items():
                numbered_images(
                    home / folder, pattern, range(span[0], span[1] + 1), folder == "depth"
                )
            first, last = scored or span
            expected[video] = [
                [f"{f}/{p % n}".encode() for f, p in folders.items()]
                for n in range(first, last + 1)
            ]
        if name == "lasher":
            (self.tmp / "download/10runone/visible.txt").unlink()

        built = self.build(name).open()
        self.assert_same(built, BENCHMARKS[name].open(self.tmp / "download"))
        for sequence in read_sequences(built):
            frames, names = sequence.open_frames(), expected[sequence.name.split("-")[0]]
            self.assertEqual((len(frames), len(sequence.boxes)), (len(names), len(names)))
            for index in (0, len(names) // 2, len(names) - 1):
                for data, ending in zip(
                    frames.moment(index).fetch().values(), names[index], strict=True
                ):
                    self.assertTrue(data.endswith(ending), ending)
        if name == "otb2015":
            self.assertContainsSubset({"Jogging-1", "Jogging-2", "Human4-2"}, built.sequences)

    @parameterized.parameters("cdtb", "uav20l", "visevent")
    def test_plain_tfds_reads_frames_in_order_with_0_based_boxes(self, name):
        split = BENCHMARKS[name].open(small_download(name, self.tmp / "download"))
        source = tfds.builder_from_directory(self.build(name).folder).as_data_source("test")
        examples = iter(source)
        for sequence in read_sequences(split):
            for index, box in enumerate(sequence.boxes):
                example = next(examples)
                self.assertEqual(
                    (example["sequence"], example["frame"]), (sequence.name.encode(), index)
                )
                np.testing.assert_allclose(example["box"] + split.benchmark.offset, box, atol=1e-4)
                for modality, pixels in sequence.open_frames().images(index).items():
                    self.assertEqual(example[modality].dtype, pixels.dtype)
                    np.testing.assert_array_equal(
                        example[modality][..., 0], np.atleast_3d(pixels)[..., 0]
                    )
        self.assertIsNone(next(examples, None))
        self.assertNotIn("tensorflow", sys.modules)

    def test_clips_may_differ_in_their_modalities(self):
        clip(self.tmp / "download", "a", 3, modality="depth")
        radiometric = np.arange(30_000, 30_000 + 48 * 64, dtype=np.uint16).reshape(48, 64)
        cv2.imwrite(str(clip(self.tmp / "download", "b", 3) / "thermal/00000001.png"), radiometric)
        write(self.tmp / "download/b/groundtruth.txt", "1,2,3,4")
        built = self.build("clips")
        self.assert_same(built.open(), BENCHMARKS["clips"].open(self.tmp / "download"))
        source = tfds.builder_from_directory(built.folder).as_data_source("test")
        self.assertEqual(
            (len(source[3]["depth"]), source[3]["visible"], source[4]["visible"]), (0, True, False)
        )
        np.testing.assert_array_equal(source[3]["thermal"][0][..., 0], radiometric)

    def test_synthetic_is_stored_losslessly_and_its_splits_differ(self):
        built = self.build("synthetic", "--sequences", 1, "--frames", 3, "--seed", 5)
        self.assert_same(built.open("train"), Recipe(5, 1, 3).open("train"))
        self.assertLen({e.fingerprint for part in built.entries.values() for e in part}, 6)

    def test_the_tfds_api_builds_every_split_that_is_there(self):
        small_download("lasher", self.tmp / "download/testingset", [3])
        small_download("lasher", self.tmp / "download/trainingset", [4, 5])
        builder = tfds.builder("lasher", data_dir=self.tmp / "built", try_gcs=False)
        config = tfds.download.DownloadConfig(
            manual_dir=self.tmp / "download", try_download_gcs=False
        )
        builder.download_and_prepare(download_config=config)
        self.assertEqual(
            {n: len(s) for n, s in builder.as_data_source().items()}, {"test": 3, "train": 9}
        )

    def test_an_earlier_build_is_neither_mistaken_nor_lost(self):
        folder = clip(self.tmp / "download", "a", 3)
        metadata = self.build("clips").folder / "metadata.json"
        before = metadata.read_bytes()
        self.assertIn("built already", self.succeed(*self.words("clips"), entry=main).out)
        write(folder / "groundtruth.txt", np.loadtxt(folder / "groundtruth.txt", delimiter=",") + 1)
        self.fail_with("holds other data", *self.words("clips"), entry=main)
        broken = clip(self.tmp / "download", "b", 3)
        (broken / "color/00000002.jpg").unlink()
        self.fail_with("b/color has 2 images", *self.words("clips", "--overwrite"), entry=main)
        self.assertEqual(
            (metadata.read_bytes(), len(list(metadata.parents[1].iterdir()))), (before, 1)
        )
        clip(self.tmp / "download", "b", 3)
        self.build("clips", "--overwrite")
        self.assertLen(json.loads(metadata.read_bytes())["splits"]["test"], 2)

    def test_nothing_is_downloaded(self):
        self.fail_with("--manual_dir", "lasher", "--data_dir", self.tmp, entry=main)

    def many_shards(self, *more):
        download = small_download("lasher", self.tmp / "download", range(2, 14))
        with mock.patch.object(builders, "FRAMES_PER_SHARD", 2):
            built = self.build("lasher", *more)
        self.assertLen(list(built.folder.glob("*.array_record*")), 12)
        self.assert_same(built.open(), BENCHMARKS["lasher"].open(download))

    def test_many_shards_keep_their_order(self):
        self.many_shards()

    @unittest.skipUnless(importlib.util.find_spec("apache_beam"), "needs the beam extra")
    def test_beam_builds_the_same(self):
        self.many_shards("--beam")
