"""What many tests need: the shared data, and a tracker that needs no weights."""

import dataclasses
import importlib.util
import signal
import tempfile
import unittest
from fractions import Fraction
from itertools import count
from pathlib import Path
from unittest import mock

import av
import cv2
import jax.numpy as jnp
import numpy as np

from protrack_jax.core import Estimate, Tracker, TrackerSpec, boxes, crop
from protrack_jax.io.frames import Moment
from protrack_jax.trackers.names import TRACKER_MODULES

SHARED = Path(__file__).resolve().parents[2] / "shared"
needs_shared = unittest.skipUnless(SHARED.is_dir(), "the research data in ../shared is not here")


def needs(module):
    return unittest.skipUnless(importlib.util.find_spec(module), f"needs the extra with {module}")


def _locate_bright_spot(params, box, frame):
    window = boxes.around(boxes.center(box), 4 * boxes.side(box))
    brightness = crop.crop(frame, window, 64).mean(axis=-1) / 255
    weights = brightness**4 + 1e-9
    cells = jnp.arange(64) + 0.5
    middle = jnp.stack([weights.sum(0) @ cells, weights.sum(1) @ cells]) / weights.sum()
    found = boxes.around(window[:2] + middle * window[2:] / 64, box[2:])
    return Estimate(found, brightness.max(), window, brightness)


# Follows the brightest thing near its last box.
SPOT_TRACKER = Tracker(
    init=lambda params, frame, box: box,
    locate=_locate_bright_spot,
    update=lambda params, state, frame, estimate: estimate.box,
)


def moving_spot(frames, width=96, height=64):
    """Frames of a white square that moves a pixel a frame, there and back, and its boxes."""
    images = np.zeros((frames, height, width, 3), np.uint8)
    lefts = 50 - abs(np.arange(frames) % 80 - 40)
    for image, left in zip(images, lefts, strict=True):
        image[20:32, left : left + 12] = 255
    return images, np.array([[left, 20, 12, 12] for left in lefts], float)


@dataclasses.dataclass(frozen=True)
class SpotConfig:
    gain: float = 1.0


SPECS = {"spot": TrackerSpec(SpotConfig(), lambda config: SPOT_TRACKER, lambda config, path: {})}


def spot_by_name():
    """A context in which `--tracker spot` works."""
    return mock.patch.dict(TRACKER_MODULES, spot=__name__)


def save_frames(folder, images, pattern="{}.png"):
    folder.mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(images, 1):
        stored = image[..., ::-1] if image.ndim == 3 else image
        cv2.imwrite(str(folder / pattern.format(number)), stored)
    return folder


def save_video(path, images, codec="FFV1"):
    size = images[0].shape[1::-1]
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 10, size)
    for image in images:
        writer.write(np.ascontiguousarray(image[..., ::-1]))
    writer.release()
    return path


def encode_video(path, streams, codec="ffv1", rate=30, sound_s=0, **options):
    """`streams` maps each title to its frames, or to a dictionary of them by their seconds."""
    with av.open(path, "w", options=options) as file:
        plans = []
        for title, images in streams.items():
            timed = images if isinstance(images, dict) else dict(zip(count(0, 1 / rate), images))
            first = next(iter(timed.values()))
            stream = file.add_stream(codec, Fraction(rate).limit_denominator(1001))
            stream.cctx.height, stream.cctx.width = first.shape[:2]
            deep = "gray16be" if codec == "png" else "gray16le"
            plain = {"ffv1": "bgr0", "png": "rgb24"}.get(codec, "yuv420p")
            stream.cctx.pix_fmt = deep if first.dtype == np.uint16 else plain
            stream.cctx.time_base, stream.metadata["title"] = Fraction(1, 30_000), title
            plans.append((stream, timed))
        if sound_s:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound_s), "i2"), "s16", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            sound = file.add_stream("flac", 8000, layout="mono")
            file.mux([*sound.encode(silence), *sound.encode(None)])
        for stream, timed in plans:
            for seconds, image in timed.items():
                frame = av.VideoFrame.from_ndarray(
                    image, "rgb24" if image.ndim == 3 else "gray16le"
                )
                frame.pts = round(seconds * 30_000)
                file.mux(stream.encode(frame))
            file.mux(stream.encode(None))
    return path


def hear_ctrl_c(test):
    """A shell starts a background job with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    test.addCleanup(signal.signal, signal.SIGINT, before)


def temporary_folder(test):
    return Path(test.enterContext(tempfile.TemporaryDirectory()))


def moments(images):
    """A recording of one function or dictionary of images a frame."""
    for index, item in enumerate(images):
        yield Moment({"color": f"frame {index}"}, item if callable(item) else item.copy)
