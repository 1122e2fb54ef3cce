"""How large the target's mask should be, and what a larger or smaller one means.

When two objects touch, SAM 2 takes in both. Once such a mask is remembered it does so for good, or
keeps the wrong one. So a change is split into zoom, which all sizes share, and the rest: a mask
whose rest grows is swollen. Sizes are logarithms of width, height and the root of the area.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.filters.response import over, ramp

FIRST_JITTER, FIRST_FRAMES = 0.03, 3  # what is assumed, and how many frames that counts for
JITTER_RATE, MAX_JITTER = 0.02, 0.2
RESTLESS_JITTER = 0.04
JITTERS = 2.0  # each limit below is wider by this many times the target's own jitter
MAX_ZOOM = 0.15
SWOLLEN, CALM = 0.06, 0.01  # growth beyond the zoom; a swollen mask stays so until it is calm
LINGERING = 0.7  # the share of caution that outlasts a frame
# SAM 2 is unsure of a mask around two objects. Growth counts as zoom from a fair quality on, and
# a mask of fine quality is believed whatever its size.
FAIR_QUALITY, FINE_QUALITY = 0.78, 0.88
# Rates of learning, from a trusted mask and from another.
ZOOM_RATES, SHAPE_RATES = (0.4, 0.15), (0.1, 0.02)
LEAKS = (0.01, 0.16)  # and despite caution, from a poor mask and a fine one: real growth gets in
LEAK_QUALITIES = (0.85, 0.91)
# A target that slides behind something seems to zoom out. Once it has shrunk by so much more than
# receding explains, growth is its return, and not a neighbour.
RECEDING, SHRUNKEN = 0.01, 0.25  # a frame; in all


class Change(NamedTuple):
    """One mask beside the known extent."""

    sizes: jax.Array
    zoom: jax.Array
    rest: jax.Array
    caution: jax.Array  # 1 while the mask is swollen, and fading after
    leak: jax.Array
    fit_to_remember: jax.Array

    @property
    def share(self) -> jax.Array:
        """The mask's area over the known one."""
        return jnp.exp(2 * (self.zoom + self.rest[2]))


class Extent(NamedTuple):
    sizes: jax.Array  # in clear view
    largest_root: jax.Array  # of late
    last_root: jax.Array  # of the last mask's area
    jitter: jax.Array  # by how much that usually changes between looks
    frames: jax.Array  # that the jitter is known from
    caution: jax.Array

    @classmethod
    def start(cls, sizes: jax.Array, stride: int) -> Extent:
        return cls(
            sizes,
            sizes[2],
            sizes[2],
            *map(jnp.float32, (FIRST_JITTER * stride**0.5, FIRST_FRAMES, 0)),
        )

    @property
    def is_restless(self) -> jax.Array:
        return self.jitter > RESTLESS_JITTER

    def compare(
        self, sizes: jax.Array, quality: jax.Array, is_cut: jax.Array, is_next: jax.Array
    ) -> Change:
        """`is_cut` by the frame's edge; `is_next` if the target was seen on the last look."""
        returning = (self.largest_root > self.sizes[2] + SHRUNKEN) & (sizes[2] > self.sizes[2])
        quality = jnp.where(returning, 1, quality)
        growth, slack = sizes - self.sizes, JITTERS * self.jitter
        zoom = shared(growth).clip(-MAX_ZOOM - slack, MAX_ZOOM + slack)
        credit = ramp(quality, FAIR_QUALITY, FINE_QUALITY)
        zoom *= jnp.where(zoom > 0, credit, ~is_cut)
        rest = growth - zoom
        limit = SWOLLEN + (CALM - SWOLLEN) * self.caution + slack
        swollen = is_next & ~returning & (jnp.minimum(rest[2], rest[:2].max()) > limit)
        caution = jnp.maximum(swollen, LINGERING * self.caution)
        leak = LEAKS[0] + (LEAKS[1] - LEAKS[0]) * ramp(quality, *LEAK_QUALITIES)
        calm = (caution < 0.5) & (rest[2] < CALM + slack)
        return Change(sizes, zoom, rest, caution, leak, calm | (quality > FINE_QUALITY))

    def after(self, change: Change, trusted: jax.Array, stride: int) -> Extent:
        zoom_rate = jnp.where(trusted, *ZOOM_RATES)
        shape_rate = jnp.where(trusted | (change.rest[2] > 0), *SHAPE_RATES)
        shape_rate = change.leak + shape_rate * (1 - change.caution)
        sizes = self.sizes + over(stride, zoom_rate) * change.zoom
        sizes += over(stride, shape_rate) * change.rest.clip(-0.5, 0.5)

        counts = change.caution < 0.5
        step = jnp.minimum(abs(change.sizes[2] - self.last_root), MAX_JITTER)
        rate = counts * jnp.maximum(1 / (self.frames + 1), JITTER_RATE)
        jitter = self.jitter + rate * (step - self.jitter)
        largest = jnp.maximum(self.largest_root - RECEDING * stride, sizes[2])
        return Extent(sizes, largest, change.sizes[2], jitter, self.frames + counts, change.caution)


def shared(growth: jax.Array) -> jax.Array:
    """The part that all entries have in common; 0 if they differ in sign."""
    return jnp.clip(0, growth.min(), growth.max())
