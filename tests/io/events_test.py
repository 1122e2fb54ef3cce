import contextlib
import importlib.util
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
from absl.testing import parameterized
from hypothesis import given
from hypothesis import strategies as st

from protrack_jax import InputError
from protrack_jax.io import event_files, rows
from protrack_jax.io.box_files import read_boxes
from protrack_jax.io.recording import Recording
from tests import support
from tests.benchmarks.downloads import FolderTest, write
from tests.io.seeded import seeded

needs_aedat = unittest.skipUnless(importlib.util.find_spec("aedat"), "needs the aedat extra")
REAL = support.SHARED / "clips/raw_events"
DAVIS = Path(__file__).with_name("spot.aedat4")  # these frames and events, by dv-processing

COLOR, TRUTH = support.moving_spot(6)
TIMES = 0.04 * np.arange(6)
_CHANGE = np.sign(np.diff(COLOR[..., 0].astype(int), axis=0, prepend=COLOR[:1, ..., 0]))
PICTURES = np.array([127, 255, 0], np.uint8)[_CHANGE]
EVENTS = np.array(
    [[TIMES[n] - 0.02, x, y, _CHANGE[n, y, x] > 0] for n, y, x in np.argwhere(_CHANGE)]
)
SIGNED = EVENTS * [1, 1, 1, 2] - [0, 0, 0, 1]


def text(events, row="{0:.6f} {1:.0f} {2:.0f} {3:.0f}\n"):
    return "".join(row.format(*event) for event in events)


def pictures(events, color=COLOR, **options):
    return [m.images()["event"] for m in Recording({"color": color, "event": events}, **options)]


class EventsTest(FolderTest):
    def saved(self, content, name="events.txt"):
        return write(self.tmp / name, content)

    @parameterized.named_parameters(
        ("spaces", text(EVENTS)),
        ("signed_polarity", text(SIGNED)),
        ("csv", "\ufefft,x,y,p\r\n" + text(EVENTS, "{0},{1},{2},{3}\r\n")),
        (
            "named_columns",
            "# x, y, polarity, timestamp [s]\n" + text(SIGNED, "{1}, {2}, {3}, {0}\n"),
        ),
        ("decimal_commas", "My events\n\n" + text(EVENTS, "{0};{1};{2};{3}\n").replace(".", ",")),
    )
    def test_text(self, content):
        np.testing.assert_array_equal(pictures(self.saved(content), times=TIMES), PICTURES)

    def test_numpy(self):
        t, x, y, p = EVENTS.T
        fields = np.rec.fromarrays(
            [x, y, t, p], [("x", "u2"), ("y", "u2"), ("t", "f8"), ("p", "?")]
        )
        np.save(self.tmp / "plain.npy", SIGNED)
        np.save(self.tmp / "fields.npy", fields)
        np.savez(self.tmp / "one.npz", events=fields)
        np.savez_compressed(self.tmp / "four.npz", x=x, y=y, ts=t, polarity=p, other=[1])
        for path in self.tmp.iterdir():
            with mock.patch.object(event_files, "_BLOCK", 7):
                np.testing.assert_array_equal(pictures(path, times=TIMES), PICTURES)

    @parameterized.parameters(
        "{t}\n", "{t:.9f} images/frame_{n:08}.png\n", "{n},{t},{n}.png\n", "{t:.3f}\r\n\r\n"
    )
    def test_files_of_frame_times(self, row):
        header = "frame,timestamp [s],file\n" if row.startswith("{n}") else ""
        content = header + "".join(row.format(n=n, t=t) for n, t in enumerate(TIMES))
        np.testing.assert_allclose(event_files.read_times(self.saved(content)), TIMES)

    @parameterized.parameters(
        't\n0\n0.04\n""\n0.12\n0.16\n0.2\n',
        "0\n0.04\n\n0.12\n0.16\n0.2\n",
        "frame,t\n0,0\n1,0.04\n2,\n3,0.12\n4,0.16\n5,0.2\n",
        "0 a.png\n0.04 b.png\n c.png\n0.12 d.png\n0.16 e.png\n0.2 f.png\n",
    )
    def test_an_empty_time_shifts_no_frame(self, content):
        with self.assertRaisesRegex(InputError, "times.csv: frame 2 has no time"):
            pictures(self.saved(text(EVENTS)), times=self.saved(content, "times.csv"))

    @parameterized.parameters((1, 0), (1e6, 0), (1e6, 1.6e15), (1e9, 1.6e18))
    def test_a_frame_rate_counts_from_the_first_event(self, per_second, epoch):
        events = np.column_stack([(EVENTS[:, 0] * per_second).round(6) + epoch, EVENTS[:, 1:]])
        found = pictures(self.saved(text(events)), COLOR[:4], fps=25)
        np.testing.assert_array_equal(found, PICTURES[1:5])

    def test_a_videos_own_rate_serves(self):
        video = support.save_video(self.tmp / "color.mkv", COLOR[:5])
        events = self.saved(text(EVENTS * [2.5, 1, 1, 1]))
        np.testing.assert_array_equal(pictures(events, video), PICTURES[1:])

    def test_a_sensor_of_another_size(self):
        found = pictures(self.saved(text(EVENTS)), times=TIMES, event_size=(48, 32), start=2)
        np.testing.assert_array_equal(found, PICTURES[2:, :32, :48])

    @parameterized.parameters(
        (text(EVENTS), None, "--times FILE .* or --fps"),
        ("t x y p\n", TIMES, "holds no events"),
        (text(EVENTS) + "0.19 3", TIMES, "line 121"),
        (text(EVENTS) + "0.19 nan 3 1", TIMES, "event 121 .*finite"),
        (text(EVENTS) + "0.19 96 3 1", TIMES, "event 121 .*outside 96×64.*--event_size"),
        (text(EVENTS) + "0.01 5 3 1", TIMES, "event 121 .*sort"),
        (text(EVENTS[:, [1, 2, 3, 0]], "{} {} {} {}\n"), TIMES * 1e6, "order the columns"),
        (text(EVENTS[:72]), TIMES, "ended before frame 4.*--frames 4"),
        (text(EVENTS), TIMES * 1e6, "ended before frame 2.*unit"),
        (text(EVENTS * [1e6, 1, 1, 1]), TIMES, "whole times.*unit"),
        (text(EVENTS + np.eye(4)[0]), TIMES, "begins at 1.02, after frame 1"),
        (text(EVENTS), TIMES[:5], "unequal.*has 6.*frame times, has 5"),
        (text(EVENTS), TIMES[::-1], "frame 1 .*later time"),
    )
    def test_names_the_cause(self, content, times, cause):
        with self.assertRaisesRegex(InputError, cause):
            pictures(self.saved(content), times=times)

    @parameterized.parameters(
        (EVENTS.T, "N×4"), (np.zeros(3, [("a", "i4")]), "t, x, y, p"), (np.array([{}]), "no plain")
    )
    def test_names_the_fault_of_an_array(self, array, cause):
        np.save(self.tmp / "events.npy", array)
        with self.assertRaisesRegex(InputError, f"events.npy.*{cause}"):
            pictures(self.tmp / "events.npy", times=TIMES)

    @seeded
    @given(
        st.lists(st.tuples(st.integers(0, 50), *[st.integers(0, 1)] * 3), max_size=30),
        st.integers(1, 9),
    )
    def test_equals_counting_one_by_one(self, events, block):
        events, times = sorted([(5, 0, 0, 1), *events, (45, 1, 1, 0)]), [5, 10, 25, 30, 31, 45]
        sums = np.zeros((6, 2, 2), int)
        for t, x, y, polarity in events:
            if 0 < t <= 45:
                sums[sum(t > time for time in times), y, x] += 2 * polarity - 1
        with mock.patch.object(rows, "_BLOCK_LINES", block):
            found = pictures(self.saved(text(events)), times=times, event_size=(2, 2))
        np.testing.assert_array_equal(found, np.select([sums > 0, sums < 0], [255, 0], 127))

    @seeded
    @given(st.lists(st.lists(st.sampled_from([*"01t,#", "-1", ".5", "1e9", "nan"]), max_size=5)))
    def test_any_text_is_read_or_refused(self, lines):
        path = self.saved("\n".join(map(" ".join, lines)))
        for options in ({"fps": 2}, {"times": TIMES}, {"times": path}):
            with contextlib.suppress(InputError):
                self.assertLen(pictures(path, **options), 6)

    @needs_aedat
    def test_a_davis_recording_brings_its_frames_and_their_times(self):
        np.testing.assert_array_equal(pictures(DAVIS), PICTURES)
        words = ["--color", DAVIS, "--event", DAVIS, "--box", "10,20,12,12", "--out", self.tmp]
        with support.spot_by_name():
            self.succeed("track", "--tracker", "spot", *words)
        np.testing.assert_allclose(read_boxes(self.tmp / "boxes.csv"), TRUTH, atol=0.2)

    @needs_aedat
    @parameterized.parameters(0, 0.1, 0.5)
    def test_a_davis_recording_cut_short(self, share):
        data = DAVIS.read_bytes()
        with self.assertRaisesRegex(InputError, "cut.aedat4 is damaged, cut short"):
            pictures(self.saved(data[: int(share * len(data))], "cut.aedat4"))

    @support.needs_shared
    def test_real_text_holds_every_event(self):
        path = REAL / "slider_depth_events.txt"
        _, x, y, polarity = np.loadtxt(path).T
        sums = np.histogram2d(y, x, (range(181), range(241)), weights=2 * polarity - 1)[0]
        (picture,) = pictures(path, path, fps=1, event_size=(240, 180))
        np.testing.assert_array_equal(np.sign(picture - 127.0), np.sign(sums))

    @support.needs_shared
    @needs_aedat
    def test_real_aedat_has_its_sensors_size_and_duration(self):
        found = pictures(REAL / "sample.aedat4", REAL / "sample.aedat4", fps=50)
        self.assertEqual(np.shape(found), (30, 240, 320))
        self.assertTrue(all({0, 127, 255} == set(np.unique(picture)) for picture in found))
