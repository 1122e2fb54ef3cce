"""A scene, and what a colour camera and one other sensor record of it."""

import dataclasses
import functools

import cv2
import numpy as np

from protrack_jax.synthetic.actors import Actor, smooth_noise

_MIN_VISIBLE_SHARE = 0.2  # of the target's outline; below it the target counts as absent
_EVENT_THRESHOLD = 0.14  # change in log brightness that fires an event
_TROUBLE_PERIOD = 60  # frames; darkness, smoke and sensor failure come and go on this cycle
_HAZE = 1.9  # optical depth
_SWING_PERIODS = np.array([11, 7])  # frames, across and down


@dataclasses.dataclass(frozen=True, eq=False)
class Scene:
    """Any frame can be rendered alone, from any thread, and is the same every time."""

    seed: int
    modality: str
    challenge: str
    frames: int
    wall_color: np.ndarray  # float32 [height, width, 3]
    wall_depth_mm: np.ndarray
    wall_heat: np.ndarray
    target: Actor
    behind: tuple[Actor, ...] = ()
    ahead: tuple[Actor, ...] = ()  # they never hide enough of the target to make it absent
    pillar: Actor | None = None  # spans the image's height, in front of the target
    darkness: float = 0  # 0 to 1, at the worst of each cycle
    smoke: bool = False
    sensor_failure: float = 0
    camera_swing: tuple[float, float] = (0, 0)  # pixels
    pace: int = 1  # steps of the actors' time in a frame

    def __len__(self) -> int:
        return self.frames

    @property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        return self.wall_color.shape[0], self.wall_color.shape[1]

    @functools.cached_property
    def boxes(self) -> np.ndarray:
        """The target's x, y, w, h in every frame; NaN while it is hidden or out of view."""
        return np.array([self._box(index) for index in range(self.frames)]).reshape(-1, 4)

    def images(self, index: int) -> dict[str, np.ndarray]:
        """RGB colour, with 16-bit depth in millimetres, 8-bit thermal or grey-coded events."""
        if not 0 <= index < self.frames:
            raise IndexError(f"frame {index} of a scene with {self.frames} frames")
        rng = np.random.default_rng([self.seed, index])
        reflectance, depth_mm, heat = self._render(index)
        trouble = float(np.interp(index % _TROUBLE_PERIOD, [3, 9, 40, 50], [0, 1, 1, 0]))
        veiled = (
            _through_smoke(self.seed, index, reflectance, trouble) if self.smoke else reflectance
        )
        color = _color_camera(rng, veiled, trouble * self.darkness)
        failure = trouble * self.sensor_failure
        if self.modality == "depth":
            auxiliary = _depth_camera(rng, depth_mm, failure)
        elif self.modality == "thermal":
            auxiliary = _thermal_camera(rng, heat, failure)
        else:
            auxiliary = _event_camera(
                rng, self._render(index - 0.5 / self.pace)[0], reflectance, failure
            )
        return {"color": color, self.modality: auxiliary}

    def _camera_shift(self, index: float) -> np.ndarray:
        return self.camera_swing * np.sin(2 * np.pi * index / _SWING_PERIODS)

    def _box(self, index: int) -> np.ndarray:
        outline = self.target.outline(self.pace * index) + self._camera_shift(index)
        limit = self.size[::-1]
        visible = ((outline >= 0) & (outline <= limit)).all(axis=1)
        if self.pillar is not None:
            visible &= np.abs(outline[:, 0] - self.pillar.center[0]) > self.pillar.half_size[0]
        if visible.mean() < _MIN_VISIBLE_SHARE:
            return np.full(4, np.nan)
        low, high = np.maximum(outline.min(axis=0), 0), np.minimum(outline.max(axis=0), limit)
        return np.concatenate([low, high - low]).round(2)

    def _render(self, index: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shift, walls = self._camera_shift(index), (self.wall_color, self.wall_depth_mm)
        color, depth_mm, heat = (_shifted(wall, shift) for wall in (*walls, self.wall_heat))
        for actor in filter(None, (*self.behind, self.target, *self.ahead, self.pillar)):
            seen = dataclasses.replace(actor, center=tuple(actor.center + shift))
            if (drawn := seen.draw(self.pace * index, self.size)) is None:
                continue
            region, texture, alpha = drawn
            relief = texture.mean(axis=2) - 128
            color[region] += alpha[..., None] * (texture - color[region])
            heat[region] += alpha * (actor.heat + 0.2 * relief - heat[region])
            depth_mm[region] = np.where(alpha > 0.5, actor.depth_mm - relief, depth_mm[region])
        return color, depth_mm, heat


def _shifted(image: np.ndarray, shift: np.ndarray) -> np.ndarray:
    if not shift.any():
        return image.copy()
    warp = np.column_stack([np.eye(2), shift])
    return cv2.warpAffine(image, warp, image.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


def _through_smoke(seed: int, index: int, reflectance: np.ndarray, density: float) -> np.ndarray:
    """A haze that never clears, and bright billows that drift through it."""
    billows = smooth_noise(np.random.default_rng(seed), (*reflectance.shape[:2], 2), 90)
    drift = np.array([2.0 * (index % _TROUBLE_PERIOD), 0])
    thickness, shade = np.dsplit(_shifted(billows, drift), 2)
    opacity = 1 - np.exp(-_HAZE - density * (3 + 0.5 * thickness))
    return reflectance + opacity * (170 + 4 * shade - reflectance)


def _grain(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """White noise of unit variance; uniform, which is several times cheaper than Gaussian."""
    return (rng.random(shape, np.float32) - 0.5) * 12**0.5


def _to_uint8(image: np.ndarray) -> np.ndarray:
    return np.clip(image + 0.5, 0, 255).astype(np.uint8)


def _color_camera(rng: np.random.Generator, reflectance: np.ndarray, darkness: float) -> np.ndarray:
    light = 0.008**darkness
    return _to_uint8(light * reflectance + 4 * darkness + 2 * _grain(rng, reflectance.shape))


def _depth_camera(rng: np.random.Generator, depth_mm: np.ndarray, failure: float) -> np.ndarray:
    """Failure is sunlight: most pixels give no reading, and the rest a wrong one."""
    reading = depth_mm * (1 + 0.004 * _grain(rng, depth_mm.shape))
    reading += failure * (3000 + 900 * smooth_noise(rng, depth_mm.shape, 20) - reading)
    holes = smooth_noise(rng, depth_mm.shape, 5) > 2.6 - 2.8 * failure
    return np.where(holes, 0, np.clip(reading, 300, 9000)).astype(np.uint16)


def _thermal_camera(rng: np.random.Generator, heat: np.ndarray, failure: float) -> np.ndarray:
    """Failure is thermal crossover: everything takes one temperature, under drifting warm air."""
    reading = cv2.GaussianBlur(heat, (0, 0), 1.2)
    reading += failure * (120 + 30 * smooth_noise(rng, heat.shape, 28) - reading)
    return _to_uint8(reading + 2.5 * _grain(rng, heat.shape))


def _event_camera(
    rng: np.random.Generator, before: np.ndarray, now: np.ndarray, failure: float
) -> np.ndarray:
    """Events see in the dark. Failure is flickering light, which drowns the events of motion."""
    earlier, later = (np.log(cv2.cvtColor(x, cv2.COLOR_RGB2GRAY) + 20) for x in (before, now))
    change = later - earlier + 0.04 * rng.standard_normal(later.shape, np.float32)
    change += failure * (0.25 * smooth_noise(rng, later.shape, 6) - 0.9 * (later - earlier))
    fired = np.abs(change) > _EVENT_THRESHOLD
    return np.where(fired, np.where(change > 0, 255, 0), 127).astype(np.uint8)
