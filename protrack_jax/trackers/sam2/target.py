"""What is known of the target, and how a mask is weighed against it.

On a small crop, SAM 2 calls something present in many crops that lack the target, and its mask
covers only the part in view. So a mask is evidence here, and not yet the answer.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import ABSENT_BELOW, Box, boxes

# Each mask gets rough log-odds that it is the target. A clear view gives about 3.5.
CLEAR_LOG_ODDS = 3.5
LOWEST_BAR = -2.0  # enough for a mask just where the target was a frame ago


class Glimpse(NamedTuple):
    """One mask, measured in the frame's pixels."""

    box: Box
    area: jax.Array
    cut: jax.Array  # [2, 2]: it touches the frame's left, top; right, bottom
    palette: jax.Array
    presence: jax.Array  # SAM 2's logit
    quality: jax.Array  # SAM 2's predicted IoU


class Target(NamedTuple):
    box: Box  # as last reported, hidden parts included
    size: jax.Array  # width and height, slower to change; it sets the search region
    area: jax.Array  # of its mask in clear view
    stretch: jax.Array  # from a mask's box to the kind of box that the user drew
    offset: jax.Array  # likewise for its centre, in units of its width and height
    aspect: jax.Array  # width over height of the user's box
    palettes: jax.Array  # [first, recent]
    log_odds: jax.Array  # what its own masks have scored of late

    @classmethod
    def start(cls, box: Box, first: Glimpse) -> "Target":
        # The first mask is only one sample of how the two boxes differ, so half is believed.
        stretch = 0.98 * jnp.sqrt((box[2:] / first.box[2:]).clip(0.7, 1.4))
        apart = (boxes.center(box) - boxes.center(first.box)) / jnp.maximum(first.box[2:], 1)
        offset = 0.6 * apart.clip(-0.12, 0.12)
        palettes = jnp.stack([first.palette] * 2)
        log_odds = jnp.float32(CLEAR_LOG_ODDS)
        return cls(box, box[2:], first.area, stretch, offset, box[2] / box[3], palettes, log_odds)

    @property
    def last_seen(self) -> Box:
        return boxes.around(boxes.center(self.box), self.size)


class Judgement(NamedTuple):
    box: Box
    score: jax.Array
    log_odds: jax.Array
    clarity: jax.Array  # from 0.1, mostly hidden, to 1, in full view
    trusted: jax.Array  # fit to be remembered
    changing: jax.Array  # the memories no longer explain it well
    lead: Box  # worth a closer look, or empty


def judge(target: Target, glimpse: Glimpse, lost: jax.Array) -> Judgement:
    color_match = jnp.sqrt(target.palettes * glimpse.palette).sum(axis=1).max()
    log_odds = 0.7 * glimpse.presence - 9 * (1 - color_match)
    share = glimpse.area / target.area
    offset = boxes.center(glimpse.box) - boxes.center(target.box)
    distance = jnp.linalg.norm(offset) / boxes.side(target.last_seen)
    bar = _bar(target, lost, distance)

    plausible = (glimpse.presence > 0) & (glimpse.quality > 0.1) & (share > 0)
    present = plausible & (log_odds > bar) & ((lost == 0) | (share > 0.25))
    # A mask that shrinks is partly hidden, unless it looks as much like the target as ever.
    clarity = jnp.maximum((share - 0.55) / 0.3, log_odds - target.log_odds + 0.8).clip(0.1, 1)
    whole = (clarity > 0.15) & ((share > 0.8) | ~glimpse.cut.any())
    leaking = share > 1.6
    sound = (log_odds > target.log_odds - 2.5) & (glimpse.quality > 0.45)
    trusted = present & whole & sound & ~leaking
    changing = (glimpse.quality < 0.8) | (log_odds < target.log_odds - 0.5)

    sure = jax.nn.sigmoid(log_odds - 1) * jnp.sqrt(glimpse.quality * jnp.minimum(share, 1))
    score = jnp.where(present, ABSENT_BELOW + (1 - ABSENT_BELOW) * sure, 0.9 * ABSENT_BELOW * sure)
    # Off-centre and zoomed out, the target itself scores lower than it will from close by.
    promising = plausible & (log_odds > bar - 2.5)
    lead = boxes.around(boxes.center(glimpse.box), target.size * jnp.sqrt(share).clip(0.6, 2))
    guess = jnp.where(promising & (distance < 1.5), lead, target.box)
    box = jnp.where(present, _whole_box(target, glimpse, clarity, lost), guess)
    return Judgement(box, score, log_odds, clarity, trusted, changing, lead * promising)


def learn(target: Target, glimpse: Glimpse, judgement: Judgement) -> Target:
    """Take in a sighting. An untrusted one counts a little, lest a real change be locked out."""
    size_rate = jnp.where(judgement.trusted, 0.3, 0.05)
    growth = jnp.log(jnp.maximum(glimpse.area, 1) / target.area).clip(-1, 1)
    shrink_rate = 0.15 * judgement.clarity * jnp.where(glimpse.cut.any(), 0.1, 1)
    area_rate = jnp.where(growth > 0, jnp.where(judgement.trusted, 0.2, 0.05), shrink_rate)
    palette_step = 0.1 * judgement.trusted * (glimpse.palette - target.palettes[1])
    return target._replace(
        box=judgement.box,
        size=target.size * (judgement.box[2:] / target.size) ** size_rate,
        area=target.area * jnp.exp(area_rate * growth),
        palettes=target.palettes.at[1].add(palette_step),
        log_odds=target.log_odds + 0.05 * (judgement.log_odds - target.log_odds),
    )


def _bar(target: Target, lost: jax.Array, distance: jax.Array) -> jax.Array:
    """The log-odds that a mask needs: the longer gone and the farther off, the more.

    The highest bar sinks with time, so a sweep takes the best candidate before any look-alike.
    """
    highest = jnp.maximum(target.log_odds - 0.5 - 1.5 * jnp.minimum(lost / 30, 1), 1)
    doubt = (jnp.minimum(lost / 10, 1) + ((distance - 0.5) / 2).clip(0, 1)) / 2
    return LOWEST_BAR + doubt * (highest - LOWEST_BAR)


def _whole_box(target: Target, glimpse: Glimpse, clarity: jax.Array, lost: jax.Array) -> Box:
    """The box of the whole target, which keeps its size behind an occluder or the frame's edge."""
    seen = _as_drawn(target, glimpse.box[2:])
    middle = boxes.center(glimpse.box) + target.offset * seen
    shrink_rate = jnp.where(lost > 6, 0.5, 0.4 * clarity**2)  # after long, any size is possible
    shrink_rate *= jnp.where(glimpse.cut.any(axis=0), 0.05, 1)
    rate = jnp.where(seen > target.box[2:], 0.7 * glimpse.quality, shrink_rate)
    size = target.box[2:] * (seen / target.box[2:]) ** rate
    # The unseen part lies beyond the edge that cuts the mask, or else where the target was.
    slack = jnp.maximum(size - seen, 0) / 2
    shift = (boxes.center(target.box) - middle).clip(-slack, slack) * (1 - clarity**2)
    beyond = jnp.where(glimpse.cut[0], -slack, slack)
    return boxes.around(middle + jnp.where(glimpse.cut[0] != glimpse.cut[1], beyond, shift), size)


def _as_drawn(target: Target, size: jax.Array) -> jax.Array:
    """A mask's width and height as the user would draw them, leaning to the first box's shape."""
    size = jnp.maximum(size * target.stretch, 1)
    too_narrow = (target.aspect * size[1] / size[0]).clip(0.6, 1 / 0.6)
    return size * too_narrow ** jnp.array([0.16, -0.16])
