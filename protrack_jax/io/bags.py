"""ROS 1 and ROS 2 bags, and MCAP files: one topic's images."""

import contextlib
import functools
import itertools
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.io import extras, ros_cameras, ros_images
from protrack_jax.io.channel import Channel, Read, choose, clock_of

_SUFFIXES = (".bag", ".db3", ".mcap")
_IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_OPENING = 9  # messages, from which a topic's period is taken
_LONGEST_DELAY_S = 1  # by which one topic may be logged later than another


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return (path / "metadata.yaml").exists() and any(
            p.suffix in _SUFFIXES for p in path.iterdir()
        )
    return path.suffix in _SUFFIXES


def open_bag(path: Path, modality: str, name: str | None) -> Channel:
    with _reader(path) as bag:
        firsts, openings = {}, {}  # of each topic; its first messages' logged times and stamps
        for topic in sorted({c.topic for c in bag.connections if c.msgtype in _IMAGES}):
            if opening := list(itertools.islice(_messages(bag, topic), _OPENING)):
                firsts[topic] = opening[0][1]
                openings[topic] = np.transpose([(at, _stamp(message)) for at, message in opening])
        if not firsts:
            kinds = ", ".join(sorted({c.msgtype for c in bag.connections}))
            raise InputError(
                f"{path} holds {kinds or 'nothing'}; protrack reads only Image and CompressedImage"
            )
        fits = {topic: ros_images.suits(modality, topic, image) for topic, image in firsts.items()}
        topic = choose(path, modality, name, fits)
        label = f"{modality} ({path}#{topic})"
        (logged, stamps), is_stamped = openings[topic], _are_stamped(openings.values())
        clock = clock_of(stamps if is_stamped else logged)
        clock = clock._replace(last=clock.first + bag.end_time / 1e9 - logged[0])
        length, messages = bag.topics[topic].msgcount, functools.partial(_matching, bag)
        camera = ros_cameras.camera(messages, topic, firsts[topic])
        scale = ros_cameras.depth_scale(messages, topic)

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
            if not ros_cameras.REALSENSE.match(topic):
                raise
            # Its SDK appends a float to ROS 1's Image.
            message = bag.deserialize(data[:-4], connection.msgtype)
        yield logged / 1e9, message


def _matching(bag: Any, pattern: str) -> Iterator[Any]:
    topics = sorted(topic for topic in bag.topics if re.fullmatch(pattern, topic))
    return (message for topic in topics for _, message in _messages(bag, topic))


def _stamp(message: Any) -> float:
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9


def _are_stamped(openings: Collection[np.ndarray]) -> bool:
    """Stamps say when a frame was taken, but a driver may leave them out or use its own clock."""
    delays = [np.median(logged - stamps) for logged, stamps in openings]
    rise = all(len(stamps) == 1 or stamps[-1] > stamps[0] for _, stamps in openings)
    return bool(rise and np.ptp(delays) <= _LONGEST_DELAY_S)
