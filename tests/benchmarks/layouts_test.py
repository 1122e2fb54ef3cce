import numpy as np
from absl.testing import parameterized

from protrack_jax.benchmarks import BENCHMARKS
from protrack_jax.benchmarks.scoring import read_sequences, score
from protrack_jax.errors import InputError
from tests.benchmarks.downloads import FolderTest, numbered_images, write

BOX = "5,6,7,8\n"


class LayoutsTest(FolderTest):
    def names(self, benchmark, split="test", root=None, **options):
        return list(BENCHMARKS[benchmark].open(root or self.tmp, split, **options).sequences)

    def read(self, benchmark):
        return {s.name: s for s in read_sequences(BENCHMARKS[benchmark].open(self.tmp))}

    @parameterized.parameters(
        ("testingset", "trainingset"),
        ("TestingSet/testingset", "TrainingSet/trainingset"),
        ("LasHeR/test_subset", "LasHeR/train_subset"),
    )
    def test_splits_are_found_by_their_folders(self, test, train):
        write(self.tmp / test / "whitetrain/init.txt", BOX)
        write(self.tmp / train / "contest/init.txt", BOX)
        self.assertEqual(self.names("lasher"), ["whitetrain"])
        self.assertEqual(self.names("lasher", "train"), ["contest"])
        self.assertEqual(self.names("lasher", root=self.tmp / test), ["whitetrain"])
        with self.assertRaisesRegex(InputError, "no test sequences"):
            self.names("lasher", root=self.tmp / train)

    def test_splits_in_one_folder_are_told_apart_by_their_lists(self):
        for name, split in (("a", "test"), ("b", "train")):
            write(self.tmp / name / "init.txt", BOX)
            write(self.tmp / f"{split}ingsetList.txt", f"\ufeff{name.upper()}\r\n\r\n")
        self.assertEqual(self.names("lasher"), ["a"])
        self.assertEqual(self.names("lasher", "train", unnamed_split="test"), ["b"])

    @parameterized.parameters("gone", "../outside", "..")
    def test_a_listed_sequence_must_be_in_the_download(self, name):
        write(self.tmp / "outside/init.txt", BOX)
        write(self.tmp / "data/here/init.txt", BOX)
        write(self.tmp / "data/testingsetList.txt", f"here\n{name}\n")
        with self.assertRaisesRegex(InputError, f"{name} is in the split's list"):
            read_sequences(BENCHMARKS["lasher"].open(self.tmp / "data"))

    def test_lasher_images_pair_by_number_whatever_their_names(self):
        write(self.tmp / "s/INIT.TXT", BOX * 4)
        color = numbered_images(self.tmp / "s/visible", "v%03d.jpg", (998, 999, 1000))
        color += numbered_images(self.tmp / "s/visible", "%06dv.jpg", [1001])
        thermal = numbered_images(self.tmp / "s/infrared", "i%d.JPG", range(8, 12))
        write(self.tmp / "s/visible/._v998.jpg", "")
        self.assertEqual(
            [tuple(moment.names.values()) for moment in self.read("lasher")["s"].open_frames()],
            list(zip(color, thermal, strict=True)),
        )
        (self.tmp / "s/infrared/i9.JPG").unlink()
        with self.assertRaisesRegex(InputError, "infrared has 3 images for 4 annotation rows"):
            self.read("lasher")["s"].open_frames()

    def test_visevent_starts_where_the_target_is_first_present(self):
        write(self.tmp / "test/s/groundtruth.txt", "0,0,0,0\n" * 2 + BOX + "0,0,0,0\n" + BOX)
        write(self.tmp / "test/s/absent_label.txt", [0, 0, 1, 0, 1])
        color = numbered_images(self.tmp / "test/s/vis_imgs", "frame%04d.bmp", range(17, 22))
        numbered_images(self.tmp / "test/s/event_imgs", "frame%04d.bmp", range(17, 22))
        self.assertEqual(
            [m.names["color"] for m in self.read("visevent")["s"].open_frames()], color[2:]
        )
        for rows in (BOX * 3, "1,1,1,1\n" * 2 + BOX * 3):  # from there, or padded in front
            results = write(self.tmp / "results/s.txt", rows).parent
            report = score(BENCHMARKS["visevent"].open(self.tmp), results)
            self.assertAlmostEqual(report.scores["success_rate_50"], 2 / 3)

    def test_depthtrack_needs_no_list_and_has_three_ways_to_write_absence(self):
        write(self.tmp / "cup_320/groundtruth.txt", BOX + "5,6,-1,-1\n5,6,0,0\nnan,nan,nan,nan\n")
        write(self.tmp / "cup_320/out-of-frame.tag", "0\n1\n")
        sequence = self.read("depthtrack")["cup_320"]
        np.testing.assert_array_equal(np.isnan(sequence.boxes).all(axis=1), [0, 1, 1, 1])
        np.testing.assert_array_equal(sequence.tags["out-of-frame"], [0, 1, 0, 0])
        self.assertEqual(sequence.size, (640, 320))
        numbered_images(self.tmp / "cup_320/color", "%08d.jpg", [1])
        self.assertEqual(self.read("depthtrack")["cup_320"].size, (8, 8))

    def test_depthtrack_trusts_its_folder_over_a_stale_list(self):
        write(self.tmp / "lock_wild/groundtruth.txt", BOX)
        write(self.tmp / "list.txt", "lock02_indoor\n")
        with self.assertLogs(level="WARNING") as logs:
            self.assertEqual(self.names("depthtrack"), ["lock_wild"])
        self.assertIn("lock02_indoor", logs.output[0])

    def test_a_gap_among_spare_images_is_named(self):
        write(self.tmp / "Diving/groundtruth_rect.txt", BOX * 3)
        numbered_images(self.tmp / "Diving/img", "%04d.jpg", (1, 3, 4, 5))
        with self.assertRaisesRegex(InputError, "lacks image 2"):
            self.read("otb2015")["Diving"].open_frames()

    def test_one_clip_is_a_folder_of_clips_too(self):
        write(self.tmp / "mine/groundtruth.txt", BOX)
        self.assertEqual(self.names("clips", root=self.tmp / "mine"), ["mine"])

    @parameterized.parameters(*(name for name in BENCHMARKS if name != "synthetic"))
    def test_a_wrong_folder_is_named(self, benchmark):
        with self.assertRaisesRegex(InputError, self.tmp.name):
            self.names(benchmark, split=next(iter(BENCHMARKS[benchmark].splits)))
