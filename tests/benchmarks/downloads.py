"""Benchmark downloads for tests: invented or real annotations, with generated images."""

import contextlib
import functools
import io
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from absl.testing import parameterized

from protrack_jax.cli.main import main
from protrack_jax.synthetic import make_scene
from tests.support import SHARED

SIZE = (48, 64)


class Exit(NamedTuple):
    status: int
    out: str
    err: str


def call(*words, entry=main):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = entry([str(word) for word in words])
    return Exit(status, out.getvalue(), err.getvalue())


class FolderTest(parameterized.TestCase):
    def setUp(self):
        super().setUp()
        self.tmp = Path(self.enter_context(tempfile.TemporaryDirectory()))

    def succeed(self, *words, entry=main):
        result = call(*words, entry=entry)
        self.assertEqual(result.status, 0, result.err)
        return result

    def fail_with(self, pattern, *words, entry=main):
        result = call(*words, entry=entry)
        self.assertEqual(result.status, 1, result.out)
        self.assertRegex(result.err, pattern)
        return result


@functools.cache
def _unpacked_root():
    return tempfile.TemporaryDirectory()


@functools.cache
def golden(folder, archive):
    """An archive of the real scoring data, unpacked once. Do not write into it."""
    target = Path(_unpacked_root().name) / folder / archive
    with tarfile.open(SHARED / "scores" / folder / f"{archive}.tar.xz") as tar:
        tar.extractall(target, filter="data")
    return target


def write(path, content):
    """Bytes, text, or rows of numbers."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, bytes | str):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    else:
        np.savetxt(path, content, "%.10g", ",")
    return path


def numbered_images(folder, pattern, numbers, depth=False):
    """Tiny images that end in their own path, so that each file's bytes are its own."""
    pixels = np.full((8, 8), 40_001, np.uint16) if depth else np.full((8, 8, 3), 90, np.uint8)
    image = cv2.imencode(Path(pattern).suffix, pixels)[1].tobytes()
    names = [pattern % number for number in numbers]
    return [str(write(folder / name, image + f"{folder.name}/{name}".encode())) for name in names]


def film(folder, images, frames, seed=1, modality="thermal"):
    """Write a small scene as `images`, a file pattern for each modality; return its boxes."""
    scene = make_scene(seed, modality, frames, challenge="look_alikes", size=SIZE)
    for index in range(frames):
        for name, pixels in scene.images(index).items():
            if name in images:
                path = folder / (images[name] % (index + 1))
                stored = pixels[..., ::-1] if name == "color" else pixels
                write(path, cv2.imencode(path.suffix, stored)[1].tobytes())
    return scene.boxes


def clip(root, name, frames, seed=1, modality="thermal"):
    images = {"color": "color/%08d.jpg", modality: f"{modality}/%08d.png"}
    write(root / name / "groundtruth.txt", film(root / name, images, frames, seed, modality))
    return root / name


def small_download(benchmark, root, lengths=(9, 14)):
    """Trackable sequences seq0, seq1 … in the benchmark's layout."""
    for seed, frames in enumerate(lengths):
        name = f"seq{seed}"
        folder = root / name
        if benchmark in ("cdtb", "depthtrack"):
            clip(root, name, frames, seed, "depth")
        elif benchmark in ("lasher", "rgbt234"):
            images = {"color": "visible/v%d.jpg", "thermal": "infrared/%05di.jpg"}
            boxes = film(folder, images, frames, seed)
            write(folder / "visible.txt", boxes)
            write(folder / "infrared.txt", boxes + 1)
        elif benchmark == "visevent":
            images = {"color": "vis_imgs/frame%04d.bmp", "event": "event_imgs/frame%04d.bmp"}
            boxes = film(folder, images, frames, seed, "event")
            present = np.arange(frames) >= 2 * seed
            write(folder / "groundtruth.txt", boxes * present[:, None])
            write(folder / "absent_label.txt", present)
        elif benchmark == "uav20l":
            boxes = film(root / "data_seq/UAV123" / name, {"color": "%06d.jpg"}, frames, seed)
            write(root / f"anno/UAV20L/{name}.txt", np.add(boxes, [1, 1, 0, 0]))
        else:
            boxes = np.add(film(folder, {"color": "img/%04d.jpg"}, frames, seed), [1, 1, 0, 0])
            tc128 = benchmark == "tc128"
            write(folder / (f"{name}_gt.txt" if tc128 else "groundtruth_rect.txt"), boxes)
            write(folder / f"{name}_frames.txt", f"1,{frames}")
    return root
