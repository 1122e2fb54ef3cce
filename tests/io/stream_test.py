import http.server
import json
import os
import signal
import subprocess
import sys
import threading
from unittest import mock

import cv2
import numpy as np
from absl.testing import parameterized
from hypothesis import given, settings
from hypothesis import strategies as st

from protrack_jax.cli.main import main
from protrack_jax.errors import InputError
from protrack_jax.io import stream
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
        np.testing.assert_allclose(rows[:, 1:5], TRUTH, atol=1.5)
        self.assertEqual(self.summary()["sources"], {"color": f"http://{self.host}"})
        self.assertNotIn("secret", str(self.summary()))

    def test_a_stalled_stream_is_an_error_that_keeps_its_rows(self):
        with mock.patch.object(stream, "TIMEOUT_S", 1):
            self.assertEqual(main(self.words(f"http://{self.host}/stall")), 1)
        self.assertRegex(self.summary()["error"], "stopped after")
        self.assertEqual((self.summary()["complete"], self.summary()["frames"]), (False, 40))

    def test_ctrl_c_ends_a_cameras_recording_which_a_rerun_does_not_replace(self):
        def reads():
            for index, image in enumerate(IMAGES):
                if index == 9:
                    signal.raise_signal(signal.SIGINT)
                yield True, image

        with mock.patch.object(cv2, "VideoCapture") as capture:
            capture.return_value.read.side_effect = reads()
            self.assertEqual(main(self.words("1")), 0)
            capture.assert_called_once_with(1)
            self.assertEqual(main(self.words("/dev/video1")), 1)
        self.assertEqual((self.summary()["complete"], self.summary()["frames"]), (True, 10))

    def test_a_missing_camera_is_named(self):
        with mock.patch.object(cv2, "VideoCapture") as capture:
            capture.return_value.isOpened.return_value = False
            with self.assertRaisesRegex(InputError, "cannot open camera 7"):
                stream.Stream("7")

    @settings(max_examples=200, derandomize=True, database=None)
    @given(
        st.text("X/@:?#&=", min_size=1),
        st.sampled_from(["me:{}@host:554/a", "host/{}", "host?key={}", "{}@host"]),
    )
    def test_no_part_of_a_secret_is_public(self, secret, address):
        self.assertNotIn("X", stream.public_name("rtsp://" + address.format(secret)))
