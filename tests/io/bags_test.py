"""Bags as `rosbags` writes them, with the messages that cameras' drivers send."""

import contextlib
import struct

import cv2
import numpy as np
from absl.testing import parameterized

from protrack_jax import InputError
from protrack_jax.io.recording import Recording
from tests import support
from tests.benchmarks.downloads import FolderTest

RNG = np.random.default_rng(0)
COLOR = RNG.integers(0, 256, (12, 16, 3), np.uint8)
DEPTH = RNG.integers(500, 4000, (12, 16), np.uint16)
ORANGE = np.full_like(COLOR, (200, 120, 40))
EPOCH = 1_700_000_000


def png(image):
    return cv2.imencode(".png", image)[1].tobytes()


class Bag:
    def __init__(self, writer, is_ros1):
        from rosbags.typesys import Stores, get_types_from_msg, get_typestore

        self.writer, self.is_ros1, self.connections = writer, is_ros1, {}
        self.store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.LATEST)
        if is_ros1:
            fields = "geometry_msgs/TransformStamped[] transforms"
            self.store.register(get_types_from_msg(fields, "tf2_msgs/msg/TFMessage"))

    def make(self, kind, *fields):
        return self.store.types[kind.replace("/", "/msg/")](*fields)

    def header(self, seconds=0, frame=""):
        stamp = self.make("builtin_interfaces/Time", *divmod(round(seconds * 1e9), 10**9))
        return self.make("std_msgs/Header", *[0] * self.is_ros1, stamp, frame)

    def add(self, topic, message, seconds=EPOCH, tail=b""):
        kind, store = message.__msgtype__, self.store
        if topic not in self.connections:
            self.connections[topic] = self.writer.add_connection(topic, kind, typestore=store)
        data = (store.serialize_ros1 if self.is_ros1 else store.serialize_cdr)(message, kind)
        self.writer.write(self.connections[topic], round(seconds * 1e9), bytes(data) + tail)

    def image(self, topic, pixels, encoding, stamp=EPOCH, frame="", **more):
        if isinstance(pixels, bytes):
            kind, fields, data = "CompressedImage", [encoding], np.frombuffer(pixels, np.uint8)
        else:
            rows = np.pad(np.ascontiguousarray(pixels).view("u1").reshape(12, -1), [(0, 0), (0, 8)])
            is_big = pixels.dtype.byteorder == ">"
            kind, fields, data = "Image", [12, 16, encoding, is_big, rows.shape[1]], rows.ravel()
        header = self.header(stamp, frame)
        self.add(topic, self.make(f"sensor_msgs/{kind}", header, *fields, data), **more)

    def info(self, topic, focal):
        matrices = np.zeros(5), np.array([focal, 0, 8, 0, focal, 6, 0, 0, 1.0]), np.zeros(9)
        rest = np.zeros(12), 0, 0, self.make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        fields = self.header(), 12, 16, "plumb_bob", *matrices, *rest
        self.add(topic, self.make("sensor_msgs/CameraInfo", *fields))

    def transform(self, shift, turn=(0, 0, 0, 1)):
        parts = (
            self.make("geometry_msgs/Vector3", *shift),
            self.make("geometry_msgs/Quaternion", *turn),
        )
        return self.make("geometry_msgs/Transform", *parts)


@support.needs("rosbags")
class BagsTest(FolderTest):
    @contextlib.contextmanager
    def bag(self, kind="mcap"):
        from rosbags import rosbag1, rosbag2

        self.path = self.tmp / ("run.bag" if kind == "ros1" else "run")
        if kind == "ros1":
            writer = rosbag1.Writer(self.path)
        else:
            storage = rosbag2.StoragePlugin[kind.upper()]
            writer = rosbag2.Writer(self.path, version=9, storage_plugin=storage)
        with writer:
            yield Bag(writer, kind == "ros1")

    def recording(self, *sensors):
        return Recording(dict.fromkeys(sensors, self.path))

    @parameterized.product(kind=("ros1", "sqlite3", "mcap"), is_stamped=(True, False))
    def test_topics_are_found_and_paired_by_time(self, kind, is_stamped):
        with self.bag(kind) as bag:
            for n in range(12):
                at = EPOCH + n / 30
                stamp, late = (at, at + 0.05) if is_stamped else (0, at)
                bag.image("/cam/depth/image", DEPTH + n, "16UC1", stamp, seconds=late)
                bag.image("/cam/infra1/image", COLOR[..., 0], "mono8", stamp, seconds=at)
                if n % 3 == 0:
                    bag.image("/cam/color/compressed", png(COLOR), "png", stamp, seconds=at)
        moments = [moment.images() for moment in self.recording("color", "depth")]
        np.testing.assert_array_equal([m["color"] for m in moments], [COLOR[..., ::-1]] * 4)
        self.assertEqual([(m["depth"][..., 0] - DEPTH).max() for m in moments], [0, 3, 6, 9])
        self.assertLen(list(Recording({"color": f"{self.path}#/cam/infra1/image"})), 12)

    @parameterized.named_parameters(
        ("bgr", "color", COLOR[..., ::-1], "bgr8", COLOR),
        ("rgba", "color", np.dstack([COLOR, COLOR[..., 0]]), "rgba8", COLOR),
        (
            "bayer",
            "color",
            np.tile(np.uint8([[200, 120], [120, 40]]), (6, 8)),
            "bayer_rggb8",
            ORANGE,
        ),
        ("uyvy", "color", cv2.cvtColor(ORANGE, cv2.COLOR_RGB2YUV_UYVY), "yuv422", ORANGE),
        ("big_endian", "thermal", DEPTH.astype(">u2"), "mono16", DEPTH),
        ("floats", "depth", np.float32(DEPTH), "32FC1", DEPTH),
        ("packed", "depth", bytes(12) + png(DEPTH), "16UC1; compressedDepth png", DEPTH),
        (
            "inverse",
            "depth",
            struct.pack("<i2f", 0, 1e7, -50) + png(DEPTH),
            "32FC1; compressedDepth",
            1e7 / (DEPTH + 50),
        ),
    )
    def test_encodings(self, sensor, stored, encoding, expected):
        with self.bag() as bag:
            bag.image("/image", stored, encoding)
        self.path = self.path / "run.mcap"
        [moment] = self.recording(sensor)
        np.testing.assert_allclose(moment.images()[sensor].squeeze() + 0.0, expected, atol=1)

    def test_calibration_through_static_transforms(self):
        optical = -0.5, 0.5, -0.5, 0.5
        with self.bag() as bag:
            for name, pixels, encoding, focal in (
                ("color", COLOR, "rgb8", 20),
                ("depth", DEPTH, "16UC1", 10),
            ):
                bag.image(f"/camera/{name}/image_raw", pixels, encoding, frame=f"{name}_optical")
                bag.info(f"/camera/{name}/camera_info", focal)
            links = [
                bag.make("geometry_msgs/TransformStamped", bag.header(0, parent), child, move)
                for parent, child, move in (
                    ("link", "color", bag.transform([0, 0.015, 0])),  # to the left
                    ("color", "color_optical", bag.transform([0, 0, 0], optical)),
                    ("link", "depth_optical", bag.transform([0, 0, 0], optical)),
                )
            ]
            bag.add("/tf_static", bag.make("tf2_msgs/TFMessage", links))
        self.assert_calibrated(self.recording("color", "depth").rig)

    def test_as_the_realsense_sdk_records(self):
        color, depth = "/device_0/sensor_1/Color_0", "/device_0/sensor_0/Depth_0"
        with self.bag("ros1") as bag:
            bag.add(
                "/device_0/sensor_0/option/Depth Units/value", bag.make("std_msgs/Float32", 1e-4)
            )
            for home, pixels, encoding, focal, x in (
                (color, COLOR, "rgb8", 20, 0.015),
                (depth, DEPTH, "mono16", 10, 0),
            ):
                bag.image(f"{home}/image/data", pixels, encoding, tail=bytes(4))
                bag.info(f"{home}/info/camera_info", focal)
                bag.add(f"{home}/tf/0", bag.transform([x, 0, 0]))
        self.assert_calibrated(rig := self.recording("color", "depth").rig)
        self.assertEqual(rig.depth_scale, 10_000)

    def test_as_the_realsense_sdk_records_for_ros_2(self):
        color, depth = "/device_0/sensor_1/Color_0", "/device_0/sensor_0/Depth_0"
        lens = "width=16;height=12;fx={0};ppx=8;fy={0};ppy=6;model=None;coeffs=0,0,0,0,0"
        texts = {
            "/device_0/sensor_0/option/Depth_Units/value": "0.000250",
            f"{color}/camera_info": lens.format(20),
            f"{depth}/camera_info": lens.format(10),
            f"{color}/tf/ref_0": "rotation=0,1,0,-1,0,0,0,0,1;translation=0.015,0,0",
            f"{depth}/tf/ref_0": "rotation=1,0,0,0,1,0,0,0,1;translation=0,0,0",
        }
        with self.bag("sqlite3") as bag:
            for topic, text in texts.items():
                bag.add(topic, bag.make("std_msgs/String", text))
            bag.image(f"{color}/image/data", COLOR, "rgb8")
            bag.image(f"{depth}/image/data", DEPTH, "mono16")
        rig = self.recording("color", "depth").rig
        self.assert_calibrated(rig, rotation=[[0, -1, 0], [1, 0, 0], [0, 0, 1]])
        self.assertEqual(rig.depth_scale, 4000)

    @parameterized.parameters((1, 360), (3, 5))
    def test_topics_on_clocks_of_their_own_are_timed_as_they_were_logged(self, frames, ahead):
        with self.bag("ros1") as bag:
            for n in range(9):
                bag.image("/depth", DEPTH + n, "16UC1", 100 + n, seconds=EPOCH + n)
                if n < frames:
                    bag.image("/color", COLOR, "rgb8", 100 + ahead + n, seconds=EPOCH + n)
        depths = [moment.images()["depth"] for moment in self.recording("color", "depth")]
        self.assertEqual([(depth[..., 0] - DEPTH).max() for depth in depths], [*range(frames)])

    def assert_calibrated(self, rig, rotation=((1, 0, 0), (0, 1, 0), (0, 0, 1))):
        self.assertEqual(rig.alignment["color"], {"intrinsics": [20, 20, 8, 6]})
        expected = {
            "intrinsics": [10, 10, 8, 6],
            "rotation": rotation,
            "translation": [0.015, 0, 0],
        }
        for key, values in expected.items():
            np.testing.assert_allclose(rig.alignment["depth"][key], values, atol=1e-9)

    def test_names_the_cause(self):
        with self.bag("ros1") as bag:
            bag.image("/left", COLOR, "rgb8")
            bag.image("/right", b"frame", "h264")
        for source, cause in (
            ({"color": self.path}, "several that could be color.*#/left, #/right"),
            ({"depth": self.path}, "nothing that could be depth"),
            ({"color": f"{self.path}#right"}, "h264, which protrack does not read"),
        ):
            self.assertRaisesRegex(InputError, cause, lambda s=source: list(Recording(s)))
        self.path.write_bytes(self.path.read_bytes()[:-200])
        self.assertRaisesRegex(InputError, "damaged, cut short", self.recording, "color")
