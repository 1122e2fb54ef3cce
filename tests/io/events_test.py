import contextlib
import sys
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
from protrack_jax.io.timestamps import read_times
from tests import support
from tests.benchmarks.downloads import FolderTest, write
from tests.io.seeded import seeded

needs_aedat = support.needs("aedat")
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
    options.setdefault("align", "none")
    return [
        m.images().get("event") for m in Recording({"color": color, "event": events}, **options)
    ]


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
        ("x_y_p_t", text(EVENTS, "{1:.0f},{2:.0f},{3:.0f},{0}\n")),
        ("x_y_t_p", text(SIGNED, "{1:.0f} {2:.0f} {0} {3:.0f}\n")),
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
        np.savez_compressed(self.tmp / "rows.npz", np.ascontiguousarray(EVENTS))
        np.savez_compressed(self.tmp / "columns.npz", np.asfortranarray(EVENTS))
        for path in self.tmp.iterdir():
            with mock.patch.object(event_files, "_BLOCK", 7):
                np.testing.assert_array_equal(pictures(path, times=TIMES), PICTURES)

    @parameterized.parameters(
        "{t}\n", "{t:.9f} images/frame_{n:08}.png\n", "{n},{t},{n}.png\n", "{t:.3f}\r\n\r\n"
    )
    def test_files_of_frame_times(self, row):
        header = "frame,timestamp [s],file\n" if row.startswith("{n}") else ""
        content = header + "".join(row.format(n=n, t=t) for n, t in enumerate(TIMES))
        np.testing.assert_allclose(read_times(self.saved(content)), TIMES)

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

    @parameterized.parameters(1, 1e3, 1e6, 1e9)
    def test_the_recordings_length_tells_the_unit(self, per_second):
        video = support.save_video(self.tmp / "color.mkv", COLOR[:5])
        events = self.saved(text((EVENTS * [2.5 * per_second, 1, 1, 1]).round(6)))
        with mock.patch.object(event_files, "_END_BYTES", 200):
            np.testing.assert_array_equal(pictures(events, video), PICTURES[1:])

    def test_a_unit_in_doubt_needs_its_flag(self):
        events = self.saved(text((EVENTS * [1e6, 1, 1, 1]).round()))
        with self.assertRaisesRegex(InputError, "in doubt.*--event_unit"):
            pictures(events, [COLOR[0]] * 125, fps=25)
        found = pictures(events, [COLOR[0]] * 125, fps=25, event_unit="us")
        np.testing.assert_array_equal(found[:5], PICTURES[1:])

    @parameterized.parameters(1, 1e6, 1e9)
    def test_events_alone(self, per_second):
        events = self.saved(text((EVENTS * [per_second, 1, 1, 1]).round(6)))
        np.testing.assert_array_equal(pictures(events, None, fps=25), PICTURES[1:, :32, :27])

    def test_frames_before_and_after_the_events_go_without(self):
        found = pictures(self.saved(text(EVENTS[48:72])), times=TIMES)
        self.assertEqual([n for n, picture in enumerate(found) if picture is None], [0, 1, 4, 5])
        np.testing.assert_array_equal(found[3], PICTURES[3])

    def test_files_named_by_time_share_the_events_clock(self):
        for time, image in zip(TIMES, COLOR, strict=True):
            support.save_frames(self.tmp / "color", [image], f"{1.7e9 + time:.6f}.png")
        events = self.saved(text(EVENTS * [1e6, 1, 1, 1] + [1.7e15, 0, 0, 0]))
        np.testing.assert_array_equal(pictures(events, self.tmp / "color"), PICTURES)

    @support.needs("h5py")
    def test_hdf5_as_dsec_has_it_on_a_sensor_smaller_than_colours(self):
        import h5py
        import hdf5plugin

        rows = np.vstack([EVENTS, [0.19, 239, 179, 1]]) * [1e6, 1, 1, 1]
        with h5py.File(self.tmp / "events.h5", "w") as file:
            file["t_offset"] = 5 * 10**10
            for name, column, kind in zip("txyp", rows.T, ("u4", "u2", "u2", "u1"), strict=True):
                file.create_dataset(f"events/{name}", None, kind, column, **hdf5plugin.Blosc())
        color = np.zeros((6, 360, 480), np.uint8)
        found = pictures(self.tmp / "events.h5", color, times=TIMES * 1e6 + 5e10, align="none")
        self.assertEqual(np.shape(found), (6, 180, 240))
        np.testing.assert_array_equal(np.array(found)[:, :64, :96], PICTURES)

    @support.needs("faery")
    @parameterized.parameters(("raw", "evt2"), ("raw", "evt3"), ("dat", "dat2"))
    def test_prophesee(self, suffix, version):
        import faery

        events = np.array([*map(tuple, (EVENTS * [1e6, 1, 1, 1]).round())], faery.EVENTS_DTYPE)
        path = self.tmp / f"events.{suffix}"
        faery.events_stream_from_array(events, (96, 64)).to_file(path, version=version)
        np.testing.assert_array_equal(pictures(path, None, fps=25), PICTURES[1:])

    @parameterized.parameters(
        ("events.h5", "", "needs a decoder; pip install 'protrack-jax.hdf5.'"),
        ("events.raw", "% evt 3.0", "needs a decoder; pip install 'protrack-jax.prophesee.'"),
        ("events.bag", "", "needs a decoder; pip install 'protrack-jax.bags.'"),
        ("events.raw", "pixels", "reads no other .raw files"),
        ("events.aedat", "#!AER-DAT2.0", "is AEDAT 2, which protrack does not read"),
        ("events.seq", "FFF", "a format that protrack does not read"),
    )
    def test_what_cannot_be_read_is_not_called_damaged(self, name, content, cause):
        missing = dict.fromkeys(["h5py", "faery.extension", "rosbags.highlevel"])
        with mock.patch.dict(sys.modules, missing), self.assertRaisesRegex(InputError, cause):
            pictures(self.saved(content, name), fps=25)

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
        (text(EVENTS[:, [3, 1, 2, 0]], "{} {} {} {}\n"), TIMES, "order the columns"),
        (text(EVENTS), TIMES * 1e6, "before the second frame.*unit"),
        (text(EVENTS * [1e6, 1, 1, 1]), TIMES, "whole times.*unit"),
        (text(EVENTS + np.eye(4)[0]), TIMES, "begins at 1.02, after the last frame"),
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
