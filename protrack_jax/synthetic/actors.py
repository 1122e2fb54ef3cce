"""The textured things that move through a scene."""

import dataclasses

import cv2
import numpy as np

_SPRITE_SIDE = 96


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], cell: float) -> np.ndarray:
    """Noise of about unit variance whose features are `cell` pixels wide."""
    height, width, *channels = shape
    coarse = (int(height / cell) + 2, int(width / cell) + 2, *channels)
    values = rng.standard_normal(coarse, np.float32)
    return cv2.resize(values, (width, height), interpolation=cv2.INTER_CUBIC)


def vivid_color(hue: float) -> np.ndarray:
    """The RGB colour at `hue` turns around the colour wheel."""
    hsv = np.array([[[hue % 1 * 360, 0.8, 0.9]]], np.float32)
    return 255 * cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)[0, 0]


@dataclasses.dataclass(frozen=True)
class Sprite:
    texture: np.ndarray  # float32 [side, side, 3]
    alpha: np.ndarray  # float32 [side, side]
    outline: np.ndarray  # [points, 2], with the sprite spanning -1 to 1


def make_blob(rng: np.random.Generator, hue: float) -> Sprite:
    """A shaded, patterned lump."""
    angle = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    radius = 1 + sum(
        rng.uniform(0.02, 0.1) * np.cos(lobes * angle + rng.uniform(0, 2 * np.pi))
        for lobes in (2, 3, 4, 5)
    )
    outline = np.stack([np.cos(angle), np.sin(angle)], axis=1) * np.asarray(radius)[:, None]
    outline *= 0.97 / np.abs(outline).max()
    mask = np.zeros((_SPRITE_SIDE, _SPRITE_SIDE), np.uint8)
    corners = np.round(((outline + 1) * _SPRITE_SIDE / 2 - 0.5) * 16).astype(np.int32)
    cv2.fillPoly(mask, [corners], (255,), cv2.LINE_AA, shift=4)

    spots = np.clip(3 * smooth_noise(rng, mask.shape, rng.uniform(8, 16)), 0, 1)[..., None]
    texture = (1 - spots) * vivid_color(hue) + spots * 0.6 * vivid_color(hue + 0.1)
    y, x = np.mgrid[-1 : 1 : _SPRITE_SIDE * 1j, -1 : 1 : _SPRITE_SIDE * 1j]
    shading = 1.1 - 0.22 * ((x + 0.3) ** 2 + (y + 0.3) ** 2)
    return Sprite(
        (texture * shading[..., None]).astype(np.float32), mask / np.float32(255), outline
    )


def make_slab(rng: np.random.Generator) -> Sprite:
    """A rectangle with the grain of wood."""
    grain = cv2.resize(smooth_noise(rng, (6, _SPRITE_SIDE), 3), (_SPRITE_SIDE, _SPRITE_SIDE))
    texture = np.array([140, 112, 84], np.float32) * (1 + 0.1 * grain[..., None])
    outline = np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]])
    return Sprite(texture, np.ones_like(grain), outline)


@dataclasses.dataclass(frozen=True)
class Actor:
    """A sprite that swings around a point, so that any moment is a function of time alone."""

    sprite: Sprite
    half_size: tuple[float, float]
    center: tuple[float, float]
    depth_mm: float
    heat: float  # on the thermal image's scale, 0 to 255
    swing: tuple[float, float] = (0, 0)
    period: tuple[float, float] = (1, 1)  # frames
    phase: tuple[float, float] = (0, 0)
    wobble: float = 0  # amplitude of its turning (radians) and of its change in scale

    def pose(self, time: float) -> np.ndarray:
        """The 2×3 map from the sprite's -1 to 1 square into the image."""
        angle = 2 * np.pi * time / np.array(self.period) + self.phase
        position = self.center + np.array(self.swing) * np.cos(angle)
        turn, scale = self.wobble * np.sin(time / 7), 1 + self.wobble * np.sin(time / 17)
        rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
        return np.column_stack([scale * rotation * self.half_size, position])

    def outline(self, time: float) -> np.ndarray:
        pose = self.pose(time)
        return self.sprite.outline @ pose[:, :2].T + pose[:, 2]

    def draw(
        self, time: float, size: tuple[int, int]
    ) -> tuple[tuple[slice, slice], np.ndarray, np.ndarray] | None:
        """The region of a height × width image that it covers, and its texture and alpha there."""
        outline = self.outline(time)
        low = np.maximum(np.floor(outline.min(axis=0)) - 1, 0).astype(int)
        high = np.minimum(np.ceil(outline.max(axis=0)) + 1, size[::-1]).astype(int)
        if (high <= low).any():
            return None
        pose = self.pose(time)
        linear = pose[:, :2] * 2 / _SPRITE_SIDE
        offset = pose[:, 2] - linear.sum(axis=1) * (_SPRITE_SIDE - 1) / 2 - low - 0.5
        warp, extent = np.column_stack([linear, offset]), tuple(high - low)
        texture = cv2.warpAffine(self.sprite.texture, warp, extent, borderMode=cv2.BORDER_REPLICATE)
        alpha = cv2.warpAffine(self.sprite.alpha, warp, extent)
        return (slice(low[1], high[1]), slice(low[0], high[0])), texture, alpha
