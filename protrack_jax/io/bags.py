"""ROS 1 and ROS 2 bags, and MCAP files: one topic's images, and what is stated of its camera."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.io import extras, ros_images
from protrack_jax.io.channel import Camera, Channel, Clock, Read, choose, clock_of

_SUFFIXES = (".bag", ".db3", ".mcap")
_IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_REALSENSE = re.compile(r"(/device_\d+/sensor_\d+)/\w+(?=/image/data)")  # as its SDK records
_OPENING = 9  # messages, from which a topic's period is taken


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return (path / "metadata.yaml").exists() and any(
            p.suffix in _SUFFIXES for p in path.iterdir()
        )
    return path.suffix in _SUFFIXES


def open_bag(path: Path, modality: str, name: str | None) -> Channel:
    with _reader(path) as bag:
        topics = sorted({c.topic for c in bag.connections if c.msgtype in _IMAGES})
        firsts = {t: m for t in topics for _, m in itertools.islice(_messages(bag, t), 1)}
        if not firsts:
            kinds = ", ".join(sorted({c.msgtype for c in bag.connections}))
            raise InputError(
                f"{path} holds {kinds or 'nothing'}; protrack reads only Image and CompressedImage"
            )
        fits = {topic: ros_images.suits(modality, topic, image) for topic, image in firsts.items()}
        topic = choose(path, modality, name, fits)
        label = f"{modality} ({path}#{topic})"
        # Stamps say when a frame was taken, but a driver may leave them out or use its own clock.
        stamps, duration = list(map(_stamp, firsts.values())), bag.duration / 1e9
        opening = list(itertools.islice(_messages(bag, topic), _OPENING))
        is_stamped = np.ptp(stamps) <= duration + 1 and _stamp(opening[-1][1]) > _stamp(
            opening[0][1]
        )
        first, _, period, _ = clock_of([_stamp(m) if is_stamped else at for at, m in opening])
        clock = Clock(first, first + bag.end_time / 1e9 - opening[0][0], period, is_shared=True)
        length, camera = bag.topics[topic].msgcount, _camera(bag, topic, firsts[topic])
        scale = _depth_scale(bag, topic) if modality == "depth" else None

    def reads() -> Iterator[Read]:
        with _reader(path) as bag:
            for logged, message in _messages(bag, topic):
                fetch = ros_images.fetcher(message, modality, label)
                yield Read(fetch, _stamp(message) if is_stamped else logged)

    return Channel(label, reads, length, clock, camera=camera, depth_scale=scale)


@contextlib.contextmanager
def _reader(path: Path) -> Iterator[Any]:
    reading, types = (extras.load(f"rosbags.{m}", "bags", path) for m in ("highlevel", "typesys"))
    with extras.decoding(path, "a ROS bag"):
        # Until Iron, ROS 2 stored no message definitions. Those that we read have not changed.
        known = types.get_typestore(types.Stores.LATEST) if path.suffix != ".bag" else None
        with reading.AnyReader([path], default_typestore=known) as bag:
            yield bag


def _messages(bag: Any, topic: str) -> Iterator[tuple[float, Any]]:
    """Each with the time at which it was recorded."""
    connections = [connection for connection in bag.connections if connection.topic == topic]
    for connection, logged, data in bag.messages(connections) if connections else ():
        try:
            message = bag.deserialize(data, connection.msgtype)
        except Exception:
            if not _REALSENSE.match(topic):
                raise
            message = bag.deserialize(
                data[:-4], connection.msgtype
            )  # it appends a float of its own
        yield logged / 1e9, message


def _first(bag: Any, pattern: str) -> Any:
    topics = sorted(topic for topic in bag.topics if re.fullmatch(pattern, topic))
    return next((message for topic in topics for _, message in _messages(bag, topic)), None)


def _stamp(message: Any) -> float:
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9


def _depth_scale(bag: Any, topic: str) -> float | None:
    sensor = _REALSENSE.match(topic)
    unit = sensor and _first(bag, f"{sensor[1]}/option/Depth.Units/value")
    return float(f"{1 / unit.data:.6g}") if unit and unit.data > 0 else None


def _camera(bag: Any, topic: str, image: Any) -> Camera | None:
    """From the nearest camera_info above the topic, and the bag's static transforms."""
    homes = (re.escape(topic.rsplit("/", up)[0]) for up in (1, 2))
    info = next(filter(None, (_first(bag, f"{home}(/info)?/camera_info") for home in homes)), None)
    if info is None:
        return None
    raw, rectified = (getattr(info, m if hasattr(info, m) else m.upper()) for m in "kp")  # ROS 2, 1
    values = rectified[[0, 5, 2, 6]] if "rect" in topic and rectified[0] else raw[[0, 4, 2, 5]]
    if not values[0]:  # it was never calibrated
        return None
    if info.width and getattr(image, "width", 0):  # its images may have been scaled since
        scale = np.array([image.width / info.width, image.height / info.height])
        values = np.r_[values[:2] * scale, values[2:] * scale + (scale - 1) / 2]
    if stream := _REALSENSE.match(topic):
        from_anchor = _first(bag, rf"{stream[0]}/tf/\d+")
        pose = np.linalg.inv(_matrix(from_anchor)) if from_anchor else np.eye(4)
        return Camera(values.tolist(), pose, topic.split("/")[1])
    links = (link for _, message in _messages(bag, "/tf_static") for link in message.transforms)
    parents = {link.child_frame_id.lstrip("/"): link for link in links}
    pose, anchor = np.eye(4), (image.header.frame_id or info.header.frame_id).lstrip("/")
    while link := parents.pop(anchor, None):
        pose, anchor = _matrix(link.transform) @ pose, link.header.frame_id.lstrip("/")
    return Camera(values.tolist(), pose, anchor)


def _matrix(transform: Any) -> np.ndarray:
    from scipy.spatial.transform import Rotation

    turn, shift, matrix = transform.rotation, transform.translation, np.eye(4)
    matrix[:3, :3] = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix()
    matrix[:3, 3] = shift.x, shift.y, shift.z
    return matrix
