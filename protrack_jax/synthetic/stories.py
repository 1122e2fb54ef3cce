"""What happens in a scene: the room, the cast, and one challenge to the tracker."""

import dataclasses
from typing import Any

import cv2
import numpy as np

from protrack_jax.errors import InputError
from protrack_jax.synthetic.actors import Actor, make_blob, make_slab, smooth_noise
from protrack_jax.synthetic.scene import Scene

MODALITIES = ("depth", "thermal", "event")

# Each strikes within the first 30 frames, and again as the motion repeats.
CHALLENGES = (
    "smoke",  # colour fails
    "crossing",  # a twin to both cameras passes in front
    "camera_swing",
    "occlusion",  # hidden from both
    "low_rate",
    "darkness",
    "sensor_failure",  # the auxiliary modality fails
    "look_alikes",  # twins in colour, which the auxiliary modality tells apart
    "sensor_look_alikes",  # twins in the auxiliary modality, which colour tells apart
    "out_of_view",
)


def make_scene(
    seed: int,
    modality: str,
    frames: int = 30,
    *,
    challenge: str | None = None,
    size: tuple[int, int] = (240, 320),
) -> Scene:
    """A scene of `size` (height, width). Consecutive seeds take the `CHALLENGES` in turn."""
    challenge = challenge or CHALLENGES[seed % len(CHALLENGES)]
    if modality not in MODALITIES:
        raise InputError(f"Unknown modality {modality!r}; choose from {', '.join(MODALITIES)}.")
    if challenge not in CHALLENGES:
        raise InputError(f"Unknown challenge {challenge!r}; choose from {', '.join(CHALLENGES)}.")
    if seed < 0 or frames < 1:
        raise InputError(f"A scene needs a seed ≥ 0 and frames ≥ 1, not {seed} and {frames}.")

    rng = np.random.default_rng([seed, MODALITIES.index(modality)])
    height, width = size
    hue = rng.uniform()
    target = _wanderer(rng, size, hue, depth_mm=rng.uniform(1300, 1800), heat=rng.uniform(190, 220))
    bystander = _wanderer(rng, size, hue + 0.5, depth_mm=2800, heat=120)
    bystander = dataclasses.replace(bystander, phase=tuple(rng.uniform(1.5, 4.5, 2)))
    scene = Scene(seed, modality, challenge, frames, *_room(rng, size), target, (bystander,))

    conditions: dict[str, dict[str, Any]] = {
        "smoke": {"smoke": True},
        "darkness": {"darkness": 1},
        "sensor_failure": {"sensor_failure": 1},
        "camera_swing": {"camera_swing": (0.09 * width, 0.06 * height)},
        "low_rate": {"pace": 4},
    }
    if challenge in conditions:
        return dataclasses.replace(scene, **conditions[challenge])
    if challenge == "occlusion":
        half_size = (max(target.half_size) + 0.04 * width, height)
        pillar = Actor(make_slab(rng), half_size, (width / 2, height / 2), depth_mm=800, heat=85)
        return dataclasses.replace(scene, pillar=pillar)
    if challenge == "out_of_view":
        side = -np.sign(target.swing[0])
        leaver = dataclasses.replace(
            target,
            center=(width * (0.5 + 0.34 * side), target.center[1]),
            swing=(-0.29 * width * side, target.swing[1]),
            period=(rng.uniform(32, 38), target.period[1]),
        )
        return dataclasses.replace(scene, target=leaver)

    twins = _twins(rng, target)
    if challenge == "crossing":
        nearer = dataclasses.replace(twins[0], depth_mm=0.7 * target.depth_mm)
        return dataclasses.replace(scene, ahead=(nearer,))
    if challenge == "sensor_look_alikes":
        twins = [dataclasses.replace(t, sprite=make_blob(rng, hue + 0.4)) for t in twins]
    else:
        twins = [dataclasses.replace(t, depth_mm=3000, heat=60) for t in twins]
        if modality == "event":  # an event camera misses only what stands still
            twins = [_stop(twin, time) for twin, time in zip(twins, (20, 22), strict=True)]
    return dataclasses.replace(scene, behind=tuple(twins))


def _room(
    rng: np.random.Generator, size: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The colour, depth and heat of a wall with panels on it, above a floor."""
    height, width = size
    color = rng.uniform(95, 150, 3).astype(np.float32) + 9 * smooth_noise(rng, (*size, 3), 70)
    depth_mm = np.full(size, rng.uniform(3800, 4500), np.float32)
    heat = 70 + 8 * smooth_noise(rng, size, 60)
    for _ in range(14):
        top, left = rng.integers(0, (height * 2 // 3, width))
        rows, columns = rng.integers(height // 12, height // 3, 2)
        panel = np.s_[top : top + rows, left : left + columns]
        color[panel] = rng.uniform(60, 190) + rng.uniform(-28, 28, 3)
        depth_mm[panel], heat[panel] = rng.uniform(3300, 3800), rng.uniform(50, 110)
    floor = height * 4 // 5
    color[floor:], heat[floor:] = rng.uniform(70, 110, 3), 60
    depth_mm[floor:] = np.linspace(3800, 2200, height - floor)[:, None]
    color += 6 * smooth_noise(rng, size, 3)[..., None]
    return cv2.GaussianBlur(np.clip(color, 0, 255), (0, 0), 0.7), depth_mm, heat


def _wanderer(
    rng: np.random.Generator, size: tuple[int, int], hue: float, depth_mm: float, heat: float
) -> Actor:
    """Starts at one side and passes the middle of the image near frame 15."""
    height, width = size
    return Actor(
        make_blob(rng, hue),
        half_size=tuple(min(size) * rng.uniform(0.075, 0.115, 2)),
        center=(width / 2, height * rng.uniform(0.42, 0.58)),
        depth_mm=depth_mm,
        heat=heat,
        swing=(width * rng.uniform(0.29, 0.34) * rng.choice([-1, 1]), height * 0.16),
        period=(rng.uniform(56, 66), rng.uniform(40, 90)),
        phase=(0, rng.uniform(0, 2 * np.pi)),
        wobble=rng.uniform(0.1, 0.18),
    )


def _twins(rng: np.random.Generator, target: Actor) -> list[Actor]:
    """Copies of the target: one meets it head on, and one crosses its path from above or below."""
    (x, y), (swing_x, swing_y) = target.center, target.swing
    gap = target.half_size[1] * rng.uniform(0.6, 1)
    oncoming = dataclasses.replace(target, center=(x, y + gap), swing=(-swing_x, swing_y))
    crossing = dataclasses.replace(
        target,
        center=tuple(target.pose(22)[:, 2] - (0, gap)),
        swing=(0, 1.5 * swing_y * rng.choice([-1, 1])),
        period=(1, 88),
        phase=(0, 0),
    )
    return [oncoming, crossing]


def _stop(actor: Actor, time: float) -> Actor:
    return dataclasses.replace(actor, center=tuple(actor.pose(time)[:, 2]), swing=(0, 0), wobble=0)
