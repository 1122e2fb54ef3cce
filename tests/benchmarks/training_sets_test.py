"""The four training layouts, from the download through the builder to a training batch."""

import json
import shutil

import cv2
import numpy as np
from absl.testing import parameterized

from data_builders.__main__ import main as build
from protrack_jax.benchmarks import BENCHMARKS
from protrack_jax.benchmarks.built import Built
from protrack_jax.errors import InputError
from protrack_jax.training.samples import Sampler
from protrack_jax.training.settings import Settings
from tests.benchmarks.downloads import FolderTest
from tests.trackers.stark.support import TINY

FRAMES = 22
BOXES = np.array([[10 + index, 12, 16, 14] for index in range(FRAMES)])


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def images(folder, pattern, numbers):
    """Each is as bright as ten times its position."""
    folder.mkdir(parents=True, exist_ok=True)
    for index, number in enumerate(numbers):
        cv2.imwrite(
            str(folder / pattern.format(number)), np.full((48, 64, 3), 10 * index, np.uint8)
        )


def annotation(path):
    write(path, "".join(",".join(map(str, box)) + "\n" for box in BOXES))


def flags(at, separator, on="1", off="0"):
    return separator.join(on if index == at else off for index in range(FRAMES))


def got10k(root):
    for split in ("train", "val", "test"):
        folder = root / "full_data" / split / f"GOT-10k_{split.title()}_000001"
        images(folder, "{:08}.jpg", range(1, FRAMES + 1))
        annotation(folder / "groundtruth.txt")
        write(folder / "absence.label", flags(3, "\n"))
        write(folder / "cover.label", flags(5, "\n", on="0", off="8"))
        write(folder.parent / "list.txt", folder.name)


def lasot(root):
    for name in ("cat-1", "cat-2"):
        folder = root / "cat" / name
        images(folder / "img", "{:08}.jpg", range(1, FRAMES + 1))
        annotation(folder / "groundtruth.txt")
        write(folder / "full_occlusion.txt", flags(3, ","))
        write(folder / "out_of_view.txt", flags(5, ","))
    write(root / "testing_set.txt", "cat-1\ndog-1\n")


def trackingnet(root):
    for chunk, name in (("TRAIN_0", "-3TIfnTSM6c_2"), ("TRAIN_11", "a1"), ("TEST", "b2")):
        images(root / chunk / "frames" / name, "{}.jpg", range(FRAMES))
        annotation(root / chunk / "anno" / f"{name}.txt")


def coco(root):
    images(root / "images" / "train2017", "{:012}.jpg", (9, 25, 30))
    objects = [(9, BOXES[0], 0), (9, BOXES[9], 0), (9, BOXES[1], 1), (25, [1, 1, 0, 5], 0)]
    listed = {
        "images": [{"id": number, "file_name": f"{number:012}.jpg"} for number in (9, 25, 30)],
        "annotations": [
            {"image_id": image, "bbox": list(map(int, box)), "iscrowd": crowd, "segmentation": []}
            for image, box, crowd in objects
        ],
    }
    write(root / "annotations" / "instances_train2017.json", json.dumps(listed))


class TrainingSetsTest(FolderTest):
    @parameterized.parameters(
        (got10k, {"train": ["GOT-10k_Train_000001"], "val": ["GOT-10k_Val_000001"]}, [3, 5]),
        (lasot, {"train": ["cat-2"], "test": ["cat-1"]}, [3, 5]),
        (trackingnet, {"train": ["-3TIfnTSM6c_2", "a1"]}, []),
        (coco, {"train": ["000000000009"]}, []),
    )
    def test_built_and_downloaded_data_agree(self, layout, names, absent):
        dataset, download = BENCHMARKS[layout.__name__], self.tmp / "download"
        layout(download)
        self.succeed(dataset.name, "--manual_dir", download, "--data_dir", self.tmp, entry=build)
        built = Built.load(self.tmp, dataset)
        self.assertEqual({s: list(built.open(s).sequences) for s in built.entries}, names)

        samples = []
        for split in (built.open("train"), dataset.open(download, "train")):
            sequence = split.sequences[names["train"][0]]()
            frames = sequence.open_frames()
            np.testing.assert_array_equal(sequence.boxes, BOXES[: 1 if layout is coco else None])
            self.assertEqual(np.flatnonzero(~sequence.visible).tolist(), absent)
            brightness = [frames.images(i)["color"].mean() / 10 for i in range(len(frames))]
            np.testing.assert_allclose(brightness, range(len(sequence.boxes)), atol=0.2)
            if layout is coco:
                np.testing.assert_array_equal(sequence.objects, BOXES[[0, 9]])
            samples.append(Sampler([split], TINY, Settings()).draw(np.random.default_rng(0), 0))
        np.testing.assert_equal(*samples)

    def test_the_folder_of_one_split_or_chunk_may_be_named(self):
        got10k(self.tmp), trackingnet(self.tmp)
        self.assertLen(
            BENCHMARKS["got10k"].open(self.tmp / "full_data/train", "train").sequences, 1
        )
        with self.assertRaisesRegex(InputError, "no train/"):
            BENCHMARKS["got10k"].open(self.tmp / "full_data/val", "train")
        self.assertLen(BENCHMARKS["trackingnet"].open(self.tmp / "TRAIN_0", "train").sequences, 1)

    @parameterized.parameters(
        (lasot, "testing_set.txt", "neither training_set.txt nor testing_set.txt"),
        (lasot, "cat/cat-2/out_of_view.txt", "out_of_view.txt is missing"),
        (trackingnet, "TRAIN_0/frames", "unpack each zips/"),
        (trackingnet, "TRAIN_11/frames/a1/7.jpg", "lacks image 7"),
        (got10k, "full_data/train/GOT-10k_Train_000001/00000002.jpg", "21 images for 22"),
        (coco, "images", "no folder train2017"),
        (coco, "images/train2017/000000000009.jpg", "000000000009.jpg is missing"),
    )
    def test_what_is_missing_is_named(self, layout, missing, message):
        layout(self.tmp)
        path = self.tmp / missing
        shutil.rmtree(path) if path.is_dir() else path.unlink()
        words = [layout.__name__, "--manual_dir", self.tmp, "--data_dir", self.tmp / "built"]
        self.fail_with(message, *words, entry=build)

    def test_a_coco_file_that_is_cut_short_is_named(self):
        coco(self.tmp)
        path = self.tmp / "annotations" / "instances_train2017.json"
        path.write_bytes(path.read_bytes()[:-9])
        with self.assertRaisesRegex(InputError, "instances_train2017.json is not COCO's"):
            BENCHMARKS["coco"].open(self.tmp, "train")

    def test_an_empty_list_does_not_turn_the_test_split_into_training_data(self):
        write(self.tmp / "cat/cat-1/groundtruth.txt", "1,2,3,4")
        write(self.tmp / "testing_set.txt", "")
        with self.assertRaisesRegex(InputError, "testing_set.txt names no sequence"):
            BENCHMARKS["lasot"].open(self.tmp, "train")
