import http.server
import itertools
import json
import os
import signal
import subprocess
import sys
import threading
import time
from unittest import mock

import cv2
import numpy as np
from absl.testing import parameterized
from hypothesis import given, settings
from hypothesis import strategies as st

import protrack_jax
from protrack_jax.api import stream as following
from protrack_jax.cli.main import main
from protrack_jax.engine import scan
from protrack_jax.errors import InputError
from protrack_jax.io import newest, stream
from protrack_jax.io.channel import as_read
from protrack_jax.io.recording import Recording
from tests import support
from tests.support import moving_spot, temporary_folder

IMAGES, TRUTH = moving_spot(40)


class Camera(http.server.BaseHTTPRequestHandler):
    """Motion JPEG, as network cameras send it."""

    def do_GET(self):
        if "missing" in self.path:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        for image in IMAGES:
            data = cv2.imencode(".jpg", image)[1].tobytes()
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(data)}\r\n\r\n"
            self.wfile.write(head.encode() + data + b"\r\n")
        if "torn" in self.path:
            self.wfile.write(head.encode() + data[:-100])
        if "stall" in self.path:
            self.server.done.wait(60)

    def log_message(self, *_):
        pass


class StreamTest(parameterized.TestCase):
    def setUp(self):
        self.out = temporary_folder(self)
        self.enter_context(mock.patch.dict(os.environ, no_proxy="127.0.0.1"))
        server = self.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Camera))
        server.done = threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        self.addCleanup(server.shutdown)
        self.addCleanup(server.done.set)
        self.host = f"127.0.0.1:{server.server_port}"

    def words(self, source):
        return [
            "track",
            "--tracker=kcf",
            "--box=10,20,12,12",
            f"--out={self.out}",
            "--color",
            source,
        ]

    def summary(self):
        return json.loads((self.out / "run.json").read_text())

    def test_tracks_a_stream_and_shows_no_secret(self):
        def track(path):
            words = self.words(f"http://me:secret@{self.host}/{path}?key=secret")
            command = [sys.executable, "-m", "protrack_jax", *words]
            done = subprocess.run(command, capture_output=True, text=True, timeout=120)
            self.assertNotIn("secret", done.stdout + done.stderr)
            return done

        self.assertIn(f"cannot open http://{self.host}", track("missing").stderr)
        self.assertEqual(track("secret").returncode, 0)
        rows = np.loadtxt(self.out / "boxes.csv", delimiter=",", skiprows=1)
        np.testing.assert_allclose(rows[:, 1:5], TRUTH[rows[:, 0].astype(int)], atol=1.5)
        self.assertEqual(len(rows) + self.summary()["skipped"], len(TRUTH))
        self.assertEqual(self.summary()["sources"], {"color": f"http://{self.host}"})
        self.assertNotIn("secret", str(self.summary()))

    def test_a_stalled_stream_is_an_error_that_keeps_its_rows(self):
        self.enter_context(mock.patch.object(newest, "PATIENCE_S", np.inf))
        with mock.patch.object(stream, "TIMEOUT_S", 1):
            self.assertEqual(main(self.words(f"http://{self.host}/stall")), 1)
        self.assertRegex(self.summary()["error"], "stopped after")
        self.assertEqual((self.summary()["complete"], self.summary()["frames"]), (False, 40))

    def test_a_stream_that_breaks_off_within_a_frame_is_not_complete(self):
        self.assertEqual(main(self.words(f"http://{self.host}/torn")), 1)
        self.assertRegex(self.summary()["error"], "stopped after")

    def test_stale_frames_are_skipped_and_recorded(self):
        def reads(_):
            for number, image in enumerate(IMAGES[:12]):
                yield as_read(image, 0.1 * number)  # they all come at once, and bear these times
            has_ended.set()

        def follow(*arguments, follow=following.follow):
            has_ended.wait()
            return follow(*arguments)

        has_ended = threading.Event()
        self.enter_context(mock.patch.object(stream.Stream, "reads", reads))
        self.enter_context(mock.patch.object(following, "follow", follow))
        self.assertEqual(main([*self.words("1"), "--video"]), 0)
        rows = np.loadtxt(self.out / "boxes.csv", delimiter=",", skiprows=1)
        self.assertEqual((rows[:, 0].tolist(), self.summary()["skipped"]), ([0, 11], 10))
        has_ended.clear()
        found = protrack_jax.track("1", TRUTH[0], tracker="kcf")
        np.testing.assert_allclose(found.boxes[[0, 11]], rows[:, 1:5], atol=1e-3)
        self.assertTrue(np.isnan(found.boxes[1:11]).all() and not found.present[1:11].any())

    @parameterized.parameters(
        ("color", (720, 1280, 3), np.uint8),
        ("thermal", (512, 640), np.uint16),
        ("thermal", (512, 640, 3), np.uint8),
    )
    def test_nothing_is_compiled_once_the_source_is_open(self, sensor, shape, dtype):
        def reads(_):
            compiled.append(len(scan.scan_chunk._compiled))
            yield from (as_read(np.zeros(shape, dtype), 0) for _ in range(2))

        compiled = []
        with mock.patch.object(stream.Stream, "reads", reads), support.spot_by_name():
            protrack_jax.track(box=TRUTH[0], tracker="spot", **{sensor: "1"})
        self.assertEqual(compiled, [len(scan.scan_chunk._compiled)])

    def test_files_on_a_server_lose_no_frame_and_are_paired_by_their_own_times(self):
        for name, rate in (("color", 30), ("thermal", 10)):
            images = [np.full((16, 16, 3), n, np.uint8) for n in range(rate)]
            support.encode_video(self.out / f"{name}.mkv", {name: images}, rate=rate)
        sources = {name: f"file://{self.out}/{name}.mkv" for name in ("color", "thermal")}
        found = [[image.max() for image in m.images().values()] for m in Recording(sources)]
        self.assertEqual(found, [[n, min(round(n / 3), 9)] for n in range(30)])

    def test_a_16_bit_camera_stays_16_bit(self):
        settings, counts = {}, np.full((4, 4), 29_000, np.uint16)
        with mock.patch.object(cv2, "VideoCapture") as capture:
            capture().set, capture().get = settings.__setitem__, lambda key: settings.get(key, 0)
            capture().read.return_value = True, counts
            np.testing.assert_array_equal(next(stream.Stream("1", "thermal").reads())[0](), counts)
        y16 = cv2.VideoWriter.fourcc(*"Y16 ")
        self.assertEqual(settings, {cv2.CAP_PROP_FOURCC: y16, cv2.CAP_PROP_CONVERT_RGB: 0})

    def test_ctrl_c_ends_a_cameras_recording_which_a_rerun_does_not_replace(self):
        def reads():
            for index in itertools.count():
                while index == 9 and len(rows.read_text().split() if rows.exists() else ()) < 10:
                    time.sleep(0.01)
                if index == 9:
                    signal.raise_signal(signal.SIGINT)
                time.sleep(0.001)
                yield True, IMAGES[index % len(IMAGES)]

        support.hear_ctrl_c(self)
        rows = self.out / "boxes.csv"
        self.enter_context(mock.patch.object(newest, "PATIENCE_S", np.inf))

        with mock.patch.object(cv2, "VideoCapture") as capture:
            capture.return_value.read.side_effect = reads()
            self.assertEqual(main(self.words("1")), 0)
            capture.assert_called_once_with(1)
            self.assertEqual(main(self.words("/dev/video1")), 1)
        self.assertTrue(self.summary()["complete"])
        self.assertBetween(self.summary()["frames"], 9, 11)

    def test_a_missing_camera_is_named(self):
        with mock.patch.object(cv2, "VideoCapture") as capture:
            capture.return_value.isOpened.return_value = False
            with self.assertRaisesRegex(InputError, "cannot open camera 7"):
                next(stream.Stream("7", "color").reads())

    @settings(max_examples=200, derandomize=True, database=None)
    @given(
        st.text("X/@:?#&=", min_size=1),
        st.sampled_from(["me:{}@host:554/a", "host/{}", "host?key={}", "{}@host"]),
    )
    def test_no_part_of_a_secret_is_public(self, secret, address):
        self.assertNotIn("X", stream.public_name("rtsp://" + address.format(secret)))
