"""What a bag states of a topic's camera, as ROS's drivers or RealSense's SDK record it."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from protrack_jax.io.channel import Camera

Messages = Callable[[str], Iterator[Any]]  # of the topics that match a pattern
# A stream, within it its sensor, and within that its device.
REALSENSE = re.compile(r"((/device_\d+)/sensor_\d+)/\w+(?=/image/data)")


def depth_scale(messages: Messages, topic: str) -> float | None:
    stream = REALSENSE.match(topic)
    unit = stream and next(messages(f"{stream[1]}/option/Depth.Units/value"), None)
    return float(f"{1 / float(unit.data):.6g}") if unit and float(unit.data) > 0 else None


def camera(messages: Messages, topic: str, image: Any) -> Camera | None:
    """From the nearest camera_info above the topic, and the bag's static transforms."""
    if stream := REALSENSE.match(topic):
        return _realsense_camera(messages, stream)
    homes = (re.escape(topic.rsplit("/", up)[0]) for up in (1, 2))
    info = next((found for home in homes for found in messages(f"{home}/camera_info")), None)
    if info is None or not (values := _intrinsics(info, "rect" in topic))[0]:  # never calibrated
        return None
    if info.width and getattr(image, "width", 0):  # its images may have been scaled since
        scale = np.array([image.width / info.width, image.height / info.height])
        values = np.r_[values[:2] * scale, values[2:] * scale + (scale - 1) / 2]
    links = (link for message in messages("/tf_static") for link in message.transforms)
    parents = {link.child_frame_id.lstrip("/"): link for link in links}
    pose, anchor = np.eye(4), (image.header.frame_id or info.header.frame_id).lstrip("/")
    while link := parents.pop(anchor, None):
        pose, anchor = _matrix(link.transform) @ pose, link.header.frame_id.lstrip("/")
    return Camera(values.tolist(), pose, anchor)


def _realsense_camera(messages: Messages, stream: re.Match[str]) -> Camera | None:
    """Its .bag files hold ROS's messages, and its .db3 files text."""
    info = next(messages(f"{stream[0]}(/info)?/camera_info"), None)
    link = next(messages(rf"{stream[0]}/tf/\w+"), None)
    if info is None or link is None:
        return None
    if hasattr(info, "data"):
        fields = dict(re.findall(r"(\w+)=([^;]*)", f"{info.data};{link.data}"))
        values = np.array([fields[name] for name in ("fx", "fy", "ppx", "ppy")], float)
        from_device = np.eye(4)  # it lists a matrix by columns
        from_device[:3].T.flat = f"{fields['rotation']},{fields['translation']}".split(",")
    else:
        values, from_device = _intrinsics(info, is_rectified=False), _matrix(link)
    return Camera(values.tolist(), np.linalg.inv(from_device), stream[2]) if values[0] else None


def _intrinsics(info: Any, is_rectified: bool) -> np.ndarray:
    raw, rectified = (getattr(info, m if hasattr(info, m) else m.upper()) for m in "kp")  # ROS 2, 1
    return rectified[[0, 5, 2, 6]] if is_rectified and rectified[0] else raw[[0, 4, 2, 5]]


def _matrix(transform: Any) -> np.ndarray:
    from scipy.spatial.transform import Rotation

    turn, shift, matrix = transform.rotation, transform.translation, np.eye(4)
    matrix[:3, :3] = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix()
    matrix[:3, 3] = shift.x, shift.y, shift.z
    return matrix
