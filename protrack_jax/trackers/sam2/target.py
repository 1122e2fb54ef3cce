"""What is known of the target, and how a mask is weighed against it.

On a small crop, SAM 2 calls something present in many crops that lack the target, and its mask
covers only the part in view. So a mask is evidence here, and not yet the answer.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import ABSENT_BELOW, Box, boxes
from protrack_jax.filters.response import mix, over, ramp
from protrack_jax.trackers.sam2.distance import Distance
from protrack_jax.trackers.sam2.drawing import Style, whole_box
from protrack_jax.trackers.sam2.extent import Change, Extent
from protrack_jax.trackers.sam2.identity import overlap
from protrack_jax.trackers.sam2.motion import Motion
from protrack_jax.trackers.sam2.search import PATIENCE

FIRST_LOG_ODDS, LOG_ODDS_RATE = 3.5, 0.05  # of the target's usual log-odds
# The log-odds that a mask needs: at least so much, and at most so far below the usual.
NEAR_BAR, NEAR_DROP = -3.5, 7.0  # where the target was a frame ago
FAR_BAR, FAR_DROPS = 0.3, (1.5, 3.0)  # far off or after long; at first, and after LONG_GONE frames
GONE, LONG_GONE = 10, 30
NEAR, FOLLOWED, FAR = 0.5, 1.5, 2.5  # from where it was expected, in units of its side
CUT_OVERLAPS = (0.95, 0.85)  # of two frames' palettes: it may be another scene; it surely is
LEAD_DROP = 3.0  # below the bar: off-centre and zoomed out, the target itself scores lower
LEAD_ZOOMS = (0.6, 2.0)
TRUSTED_DROP, CLEAR_DROP = 3.5, 0.8  # below the usual
LEAST_QUALITY, TRUSTED_QUALITY = 0.1, 0.45
# Shares of its area: a return needs so much, and from hidden to clear takes the others.
RETURN_SHARE, HIDDEN_SHARE, CLEAR_SHARE = 0.25, 0.55, 0.85
HIDDEN_CLARITY = 0.15
EVEN_LOG_ODDS = 1.0  # at which its confidence is a half
SWOLLEN_DOUBT = 0.8  # the share of its confidence that a swollen mask loses
SIZE_RATES = (0.3, 0.1)  # of the search region, from a trusted mask and from another


class Glimpse(NamedTuple):
    """One mask, measured in the frame's pixels."""

    box: Box
    area: jax.Array
    cut: jax.Array  # [2, 2]: it touches the frame's left, top; right, bottom
    distance: jax.Array
    scene: jax.Array  # the whole frame's palette
    log_odds: jax.Array  # that it is the target, by its looks
    presence: jax.Array  # SAM 2's logit
    quality: jax.Array  # SAM 2's predicted IoU

    @property
    def sizes(self) -> jax.Array:
        return jnp.log(jnp.maximum(jnp.append(self.box[2:], jnp.sqrt(self.area)), 1))


class Target(NamedTuple):
    box: Box  # as last reported, hidden parts included
    size: jax.Array  # width and height, slower to change; it sets the search region
    style: Style
    extent: Extent
    motion: Motion
    distance: Distance
    scene: jax.Array  # in which it was last seen
    log_odds: jax.Array  # what its own masks have scored of late

    @classmethod
    def start(cls, box: Box, first: Glimpse, stride: int = 1) -> Target:
        style, extent = Style.of(box, first.box), Extent.start(first.sizes, stride)
        distance, usual = Distance.start(first.distance, stride), jnp.float32(FIRST_LOG_ODDS)
        return cls(box, box[2:], style, extent, Motion.start(), distance, first.scene, usual)

    @property
    def ahead(self) -> jax.Array:
        """Where its centre should be on this frame."""
        return boxes.center(self.box) + self.motion.next_step

    @property
    def expected(self) -> Box:
        return boxes.around(self.ahead, self.size)


class Judgement(NamedTuple):
    box: Box
    score: jax.Array
    log_odds: jax.Array
    change: Change
    trusted: jax.Array  # fit to be remembered
    lead: Box  # worth a closer look, or empty
    followed: jax.Array  # too weak to report, but so near that the search moves there


def judge(target: Target, glimpse: Glimpse, lost: jax.Array) -> Judgement:
    quality, is_cut = glimpse.quality, glimpse.cut.any()
    log_odds = glimpse.log_odds - target.distance.doubt(glimpse.distance, lost)
    drop = target.log_odds - log_odds
    change = target.extent.compare(glimpse.sizes, quality, is_cut, lost == 0)
    away = jnp.linalg.norm(boxes.center(glimpse.box) - target.ahead) / boxes.side(target.expected)
    margin = log_odds - _bar(target, lost, away, glimpse.scene)

    plausible = (glimpse.presence > 0) & (quality > LEAST_QUALITY) & (glimpse.area > 0)
    present = plausible & (margin > 0) & ((lost == 0) | (change.share > RETURN_SHARE))
    # A mask that shrinks is partly hidden, unless it looks as much like the target as ever.
    in_view = ramp(jnp.exp(2 * change.rest[2]), HIDDEN_SHARE, CLEAR_SHARE)
    clarity = jnp.maximum(in_view, CLEAR_DROP - drop).clip(0, 1)
    whole = (clarity > HIDDEN_CLARITY) & ((change.share > CLEAR_SHARE) | ~is_cut)
    sound = (drop < TRUSTED_DROP) & (quality > TRUSTED_QUALITY)
    trusted = present & whole & sound & change.fit_to_remember

    sure = jax.nn.sigmoid(log_odds - EVEN_LOG_ODDS) * jnp.sqrt(
        quality * jnp.minimum(change.share, 1)
    )
    sure *= 1 - SWOLLEN_DOUBT * change.caution
    score = jnp.where(present, mix(ABSENT_BELOW, 1.0, sure), 0.9 * ABSENT_BELOW * sure)

    promising = plausible & (margin > -LEAD_DROP)
    zoom = jnp.sqrt(change.share).clip(*LEAD_ZOOMS)
    lead = promising * boxes.around(boxes.center(glimpse.box), target.size * zoom)
    nearby, seen = promising & (away < FOLLOWED), target.style.draw(glimpse.box)
    expected = boxes.around(target.ahead, target.box[2:])
    clarity = jnp.where(lost > PATIENCE, 1, clarity)  # after long, any size is possible
    found = whole_box(expected, seen, glimpse.cut, change, quality, clarity)
    guess = jnp.where(nearby & (quality > TRUSTED_QUALITY), seen, expected)
    box = jnp.where(present, found, guess)
    return Judgement(box, score, log_odds, change, trusted, lead, nearby & (lost < PATIENCE))


def learn(
    target: Target, glimpse: Glimpse, judgement: Judgement, lost: jax.Array, stride: int = 1
) -> Target:
    """Take in a sighting. An untrusted one counts a little, lest a real change be locked out."""
    box, trusted = judgement.box, judgement.trusted
    step = (lost == 0) * (boxes.center(box) - boxes.center(target.box))
    return target._replace(
        box=box,
        size=target.size * (box[2:] / target.size) ** over(stride, jnp.where(trusted, *SIZE_RATES)),
        extent=target.extent.after(judgement.change, trusted, stride),
        motion=target.motion.after(step, target.size.prod()),
        distance=target.distance.after(glimpse.distance),
        scene=glimpse.scene,
        log_odds=mix(target.log_odds, judgement.log_odds, over(stride, LOG_ODDS_RATE)),
    )


def miss(target: Target, judgement: Judgement, lost: jax.Array) -> Target:
    middle = jnp.where(judgement.followed, boxes.center(judgement.lead), target.ahead)
    motion = target.motion.unseen(lost, boxes.side(target.expected))
    return target._replace(box=boxes.around(middle, target.box[2:]), motion=motion)


def _bar(target: Target, lost: jax.Array, away: jax.Array, scene: jax.Array) -> jax.Array:
    """The log-odds that a mask needs: the longer gone and the farther off, the more.

    The highest bar sinks with time, so a sweep takes the best candidate before any look-alike.
    After a cut, being in the right place counts for nothing.
    """
    lowest = jnp.maximum(target.log_odds - NEAR_DROP, NEAR_BAR)
    highest = jnp.maximum(target.log_odds - mix(*FAR_DROPS, ramp(lost, 0, LONG_GONE)), FAR_BAR)
    remote = (ramp(lost, 0, GONE) + ramp(away, NEAR, FAR)) / 2
    strange = ramp(overlap(target.scene, scene), *CUT_OVERLAPS)
    return mix(lowest, highest, jnp.maximum(remote, strange))
