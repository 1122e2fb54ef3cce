"""Which frames are paired. Each frame's pixels are its number, so the answer can be read off."""

import numpy as np
from absl.testing import parameterized

from protrack_jax import InputError
from protrack_jax.io.recording import Recording
from tests import support
from tests.benchmarks.downloads import FolderTest, write

EPOCH = 1_700_000_000


def numbered(count):
    return [np.full((16, 16, 3), number, np.uint8) for number in range(count)]


def partners(color, thermal, **options):
    moments = Recording({"color": color, "thermal": thermal}, **options)
    found = [m.images()["thermal"].max() if "thermal" in m.names else None for m in moments]
    moments.warn_of_gaps()
    return found


def nearest(times, others, within=np.inf):
    gaps = abs(np.subtract.outer(times, others))
    return [row.argmin() if row.min() <= within else None for row in gaps]


class PairingTest(FolderTest):
    def video(self, name, times, rate):
        frames = dict(zip(times, numbered(len(times)), strict=True))
        return support.encode_video(self.tmp / f"{name}.mkv", {name: frames}, rate=rate)

    def folder(self, name, stems):
        for stem, image in zip(stems, numbered(len(stems)), strict=True):
            support.save_frames(self.tmp / name, [image], f"{stem}.png")
        return self.tmp / name

    @parameterized.parameters((30, 8.7), (9, 50), (25, 25))
    def test_two_rates(self, one, other):
        times, others = np.arange(0, 1, 1 / one).round(3), np.arange(0, 1.1, 1 / other).round(3)
        sources = self.video("a", times, one), self.video("b", others, other)
        found = partners(*sources)
        np.testing.assert_allclose(
            abs(others[found] - times), abs(others[nearest(times, others)] - times), atol=0.0021
        )
        self.assertEqual(partners(*sources, start=4, frames=3), found[4:7])

    def test_a_variable_rate(self):
        times, others = [0, 0.03, 0.06, 0.41, 0.52, 0.53, 0.9], np.arange(25) / 25
        found = partners(self.video("a", times, 30), self.video("b", others, 25))
        self.assertEqual(found, nearest(times, others))

    def test_a_sensor_that_starts_late_pauses_and_ends_early(self):
        times, others = np.arange(40) / 20, np.r_[10:18, 25:31] / 20 + 0.01
        with self.assertLogs() as logs:
            found = partners(self.video("a", times, 20), self.video("b", others, 20))
        self.assertEqual(found, nearest(times, others, 0.055))
        self.assertIn("24 of 40 frames were tracked without thermal", logs.output[0])

    @parameterized.named_parameters(
        ("seconds", lambda t: f"{EPOCH + t:.6f}"),
        ("from_zero", lambda t: f"frame_{t:.3f}"),
        ("milliseconds", lambda t: f"_Depth_{(EPOCH + t) * 1e3:.4f}"),
        ("nanoseconds", lambda t: f"{(EPOCH + t) * 1e9:.0f}"),
        ("ros", lambda t: f"{EPOCH + t:.9f}".replace(".", "_")),
    )
    def test_times_as_names(self, stem):
        times, others = np.arange(12) / 30, np.arange(12) / 21 - 0.05
        folders = (
            self.folder("a", [*map(stem, times + 1)]),
            self.folder("b", [*map(stem, others + 1)]),
        )
        self.assertEqual(partners(*folders), nearest(times, others))

    @parameterized.parameters("{t:.4f} {name}\n", '{t:.4f} "{name}"\r\n')
    def test_lists_of_images(self, row):
        clocks = {"rgb": np.arange(9) / 30, "heat": np.arange(4) / 11}
        for kind, times in clocks.items():
            self.folder(kind, range(len(times)))
            rows = [row.format(t=EPOCH + t, name=f"{kind}/{n}.png") for n, t in enumerate(times)]
            write(self.tmp / f"{kind}.txt", "# images\n# timestamp filename\n" + "".join(rows))
        found = partners(self.tmp / "rgb.txt", self.tmp / "heat.txt")
        self.assertEqual(found, nearest(*clocks.values()))

    def test_a_counter_after_a_dot_is_no_time(self):
        self.assertIsNone(Recording({"color": self.folder("a", ["cam1.001", "cam1.002"])}).fps)

    def test_every_third_number(self):
        found = partners(self.folder("a", range(1, 13)), self.folder("b", range(1, 13, 3)))
        self.assertEqual(found, nearest(range(1, 13), range(1, 13, 3)))

    def test_a_given_rate_times_a_folder_beside_a_video(self):
        sources = self.folder("a", range(19)), self.video("b", np.arange(8) / 8, 8)
        self.assertEqual(partners(*sources, fps=20), nearest(np.arange(19) / 20, np.arange(8) / 8))
        self.assertRaisesRegex(InputError, "no times", partners, *sources)

    @parameterized.parameters(None, 5)
    def test_unequal_counts_without_times_are_refused_with_no_wrong_advice(self, frames):
        with self.assertRaisesRegex(InputError, "no times.*has 30.*has 9") as caught:
            partners(self.folder("a", range(30)), self.folder("b", range(9)), frames=frames)
        self.assertNotIn("--frames", str(caught.exception))

    def test_two_clocks_pair_only_equal_counts(self):
        color = self.folder("a", EPOCH + np.arange(5) / 4)
        self.assertEqual(partners(color, self.folder("b", np.arange(5) / 4)), [*range(5)])
        with self.assertRaisesRegex(InputError, "put them on one clock"):
            partners(color, self.folder("c", np.arange(4) / 4))
