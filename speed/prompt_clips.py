"""Make the clips on which the adaptive prompt is developed and judged.

Writes OUT/{development,unseen}/<group>/<clip>/, in the layout of the `clips` benchmark. Nothing
here is a real recording: `synthetic` is rendered, and the other groups are derived from the real
colour clips in CLIPS, of which the two parts take alternate ones.
"""

import argparse
import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from protrack_jax.benchmarks.clips import CLIPS
from protrack_jax.benchmarks.generated import Recipe
from protrack_jax.io.frames import Images

PARTS = {"development": 1, "unseen": 2}  # and their seeds
FRAMES = 60
EVENT_THRESHOLD = 0.2  # the change in log brightness that fires an event
# From a clean frame, the trouble's strength from 0 to 1, and the target's side.
Trouble = Callable[[np.ndarray, float, float], np.ndarray]
TROUBLES: dict[str, Trouble] = {
    "darkened": lambda image, strength, side: image * 0.04**strength,
    "blurred": lambda image, strength, side: cv2.GaussianBlur(
        image, (0, 0), 0.01 + 0.2 * side * strength
    ),
    "overexposed": lambda image, strength, side: image * (1 + 1.5 * strength) + 150 * strength,
}
USELESS = ("noise", "constant", "unrelated")


def simulate_events(clean: list[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    logs = [np.log(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) + 20.0) for image in clean]
    changes = (
        now - before + rng.normal(0, 0.05, now.shape)
        for before, now in itertools.pairwise([logs[0], *logs])
    )
    return [
        np.where(abs(c) > EVENT_THRESHOLD, 255 * (c > 0), 127).astype(np.uint8) for c in changes
    ]


def degraded(
    clean: list[np.ndarray], trouble: Trouble, side: float, rng: np.random.Generator
) -> Iterator[Images]:
    """Colour fails for a stretch, in one clip of four from the start; the events do not."""
    onset = int(rng.integers(8, 16)) if rng.random() < 0.75 else -10
    for index, event in enumerate(simulate_events(clean, rng)):
        strength = float(np.interp(index, [onset, onset + 4, 44, 48], [0, 1, 1, 0]))
        color = trouble(clean[index].astype(np.float32), strength, side)
        color += rng.normal(0, 1.5 * strength, color.shape)
        yield {"color": color.round().clip(0, 255).astype(np.uint8), "event": event}


def useless(clean: list[np.ndarray], kind: str, rng: np.random.Generator) -> Iterator[Images]:
    for color, other in zip(clean, clean[::-1], strict=True):
        if kind == "noise":
            yield {"color": color, "thermal": rng.integers(0, 256, color.shape[:2], np.uint8)}
        elif kind == "constant":
            yield {"color": color, "depth": np.full(color.shape[:2], 2000, np.uint16)}
        else:  # the same scene, upside down and backwards
            yield {"color": color, "thermal": cv2.cvtColor(other[::-1], cv2.COLOR_RGB2GRAY)}


def misaligned(frames: Iterable[Images], box: np.ndarray) -> Iterator[Images]:
    """The auxiliary modality lies off by 40% of the target's width and 20% of its height."""
    shift = (box[[3, 2]] * (0.2, 0.4)).astype(int)
    for images in frames:
        yield {k: im if k == "color" else np.roll(im, shift, (0, 1)) for k, im in images.items()}


def write(folder: Path, frames: Iterable[Images], boxes: np.ndarray) -> None:
    for index, images in enumerate(frames):
        for name, image in images.items():
            (folder / name).mkdir(parents=True, exist_ok=True)
            stored = image[..., ::-1] if image.ndim == 3 else image
            cv2.imwrite(str(folder / name / f"{index:04}.png"), stored)
    np.savetxt(folder / "groundtruth.txt", boxes, "%.2f", ",")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="real clips; those with colour alone are used")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()

    real = [read() for read in CLIPS.open(args.clips).sequences.values()]
    real = [clip for clip in real if clip.scored and clip.open_frames().modalities == ("color",)]
    for place, (part, seed) in enumerate(PARTS.items()):
        out, rng = args.out / part, np.random.default_rng(seed)
        for name, read in Recipe(seed, sequences=6).open().sequences.items():
            scene = read()
            frames = list(map(scene.open_frames().images, range(len(scene.boxes))))
            write(out / "synthetic" / name, frames, scene.boxes)
            if name.endswith(("sensor_look_alikes", "occlusion")):
                write(out / "misaligned" / name, misaligned(frames, scene.boxes[0]), scene.boxes)
        for number, clip in enumerate(real[place :: len(PARTS)]):
            boxes, source = clip.boxes[:FRAMES], clip.open_frames()
            clean = [source.images(index)["color"] for index in range(len(boxes))]
            trouble, side = list(TROUBLES)[number % 3], np.sqrt(boxes[0, 2:].prod())
            spoiled = degraded(clean, TROUBLES[trouble], side, rng)
            write(out / "degraded" / f"{clip.name}_{trouble}", spoiled, boxes)
            kind, half = USELESS[(number + number // 3) % 3], FRAMES // 2
            write(
                out / "useless" / f"{clip.name}_{kind}",
                useless(clean[:half], kind, rng),
                boxes[:half],
            )


if __name__ == "__main__":
    main()
