"""One mask from several views of a frame, each weighed by its own evidence.

The view that has weighed most of late looks first. The others look when it is unsure, and now and
then to keep their memories fresh. Arrays here have a first axis over the views.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from protrack_jax.core import Box, Frame, control, crop
from protrack_jax.filters.response import ramp
from protrack_jax.trackers.sam2 import masks
from protrack_jax.trackers.sam2.eye import Eye, Look, Memories
from protrack_jax.trackers.sam2.identity import Identity, Looks

COLOR = 0  # its view
# Colour helps a mask more and more between these qualities. A fine one it would bloat.
HELPED_QUALITIES = (0.9, 0.76)
SURE_QUALITY, SURE_DROP = 0.8, 1.5  # the drop is in log-odds, below the target's usual
MAX_IDLE = 4  # frames
# A view's weight is a product of powers: of its odds, its mask's quality, and the prompt's trust.
ODDS_POWER, QUALITY_POWER, TRUST_POWER = 0.5, 3.0, 2.5
STANDING_RATE = 0.2
FIRST_MERIT = 3.0  # log-odds for each unit of it
SHAPED = 0.35  # the share of its box that a first mask may leave empty to its credit
TINY = 0.01  # keeps a logarithm finite


class Views(NamedTuple):
    memories: Memories
    identities: Identity
    standing: jax.Array  # its mean weight of late
    idle: jax.Array  # frames since it looked
    unremembered: jax.Array  # and since its last memory


class Hints(NamedTuple):
    """What is known of the target before a look."""

    expected: Box  # in mask cells
    veto: jax.Array  # taken from every mask's logits
    usual_log_odds: jax.Array
    caution: jax.Array
    is_lost: jax.Array


class Sight(NamedTuple):
    """What the views saw together."""

    logits: jax.Array
    each: Look
    looks: Looks  # of the one mask, in each view
    looked: jax.Array
    weights: jax.Array
    log_odds: jax.Array  # weighed means, as the next two are
    presence: jax.Array
    quality: jax.Array


def start(eye: Eye, frame: Frame, window: Box, box: Box) -> tuple[Views, Sight]:
    blends, trust = frame.views()
    each = jax.lax.map(lambda b: eye.first_look(frame._replace(prompt=b), window, box), blends)
    # A view that shows nothing answers with the box itself, and is sure of it. So a first mask
    # must also have a shape, and differ from its surroundings.
    given = masks.inside(crop.to_crop(box, window, each.logits.shape[-1]), each.logits.shape[-1])
    unfilled = (given & (each.logits <= 0)).sum(axis=(1, 2)) / jnp.maximum(given.sum(), 1)
    contrast = jax.vmap(lambda look: Looks.of(look.picture, look.logits).contrast)(each)
    merit = jnp.log(jnp.minimum(unfilled, SHAPED) + TINY) + jnp.log(contrast + TINY)
    weights = _weights(FIRST_MERIT * merit, each.quality, trust, True)

    logits = (weights[:, None, None] * each.logits).sum(axis=0)
    logits = jnp.where((logits > 0).any(), logits, each.logits[weights.argmax()])
    looks = jax.vmap(Looks.of, (0, None))(each.picture, logits)
    identities, never = Identity(looks, looks), jnp.zeros(len(trust), jnp.int32)
    memories = jax.lax.map(lambda look: eye.first_memories(look, logits), each)
    sight = _sight(logits, each, identities, never == 0, weights)
    return Views(memories, identities, weights, never, never), sight


def see(eye: Eye, views: Views, frame: Frame, window: Box, hints: Hints) -> Sight:
    expected, veto, usual_log_odds, caution, is_lost = hints
    blends, trust = frame.views()
    order = jnp.argsort(-jnp.where(trust > 0, views.standing, -1))

    def look(view: jax.Array) -> tuple[Look, jax.Array]:
        blend, projected, identity = _pick(
            (blends, views.memories.projected, views.identities), view
        )
        seen = eye.look(frame._replace(prompt=blend), window, expected, projected)
        need = (view == COLOR) * ramp(seen.quality, *HELPED_QUALITIES)
        logits = seen.logits + identity.by_color(seen.picture, need, caution) - veto
        if len(trust) == 1:  # there is nothing to weigh
            return seen._replace(logits=logits), jnp.float32(0)
        looks = Looks.of(seen.picture, masks.isolate(logits, expected))
        return seen._replace(logits=logits), identity.log_odds(looks, seen.presence)

    def turn(number: jax.Array, so_far: Any) -> Any:
        view, (each, log_odds) = order[number], so_far[0]
        unsure = is_lost | (each.quality[order[0]] < SURE_QUALITY)
        unsure |= log_odds[order[0]] < usual_log_odds - SURE_DROP
        asked = (number == 0) | (trust[view] > 0) & (unsure | (views.idle[view] + 1 >= MAX_IDLE))
        seen = control.if_any_lane(asked, lambda: look(view), blank)
        return _put(so_far, view, (seen, asked))

    shapes = jax.eval_shape(look, order[0])
    blank = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), shapes)
    nothing = jax.tree.map(lambda leaf: leaf[None].repeat(len(trust), 0), (blank, jnp.bool(False)))
    (each, log_odds), looked = _for_each(len(trust), turn, nothing)
    weights = _weights(log_odds, each.quality, trust, looked)
    logits = masks.isolate((weights[:, None, None] * each.logits).sum(axis=0), expected)
    # Warm or near things look alike, so colour has a say in a return, as far as it is trusted.
    say = is_lost * looked[COLOR] * trust[COLOR] ** 2 / (trust**2).sum()
    return _sight(logits, each, views.identities, looked, weights, say)


def learn(
    eye: Eye,
    views: Views,
    sight: Sight,
    present: jax.Array,
    trusted: jax.Array,
    interval: jax.Array,
    stride: int,
) -> Views:
    """Every view that looked learns the one mask, so a clear view teaches a poor one."""
    taught = sight.looked & present & trusted
    due = taught & (views.unremembered + 1 >= interval)

    def turn(view: jax.Array, memories: Memories) -> Memories:
        def remember() -> Memories:
            bank, look = _pick((memories.bank, sight.each), view)
            return _put(memories, view, eye.remember(bank, look, sight.logits))

        return control.if_per_lane(due[view], remember, memories)

    adapted = jax.vmap(lambda known, seen: known.after(seen, stride))(views.identities, sight.looks)
    compared = present & sight.looked & (sight.looked.sum() > 1)
    return Views(
        _for_each(len(due), turn, views.memories),
        jax.vmap(control.select)(taught, adapted, views.identities),
        views.standing + STANDING_RATE * compared * (sight.weights - views.standing),
        jnp.where(sight.looked, 0, views.idle + 1),
        jnp.where(due, 0, views.unremembered + 1),
    )


def _sight(
    logits: jax.Array,
    each: Look,
    identities: Identity,
    looked: jax.Array,
    weights: jax.Array,
    color_say: jax.Array | float = 0,
) -> Sight:
    looks = jax.vmap(Looks.of, (0, None))(each.picture, logits)
    log_odds = jax.vmap(Identity.log_odds)(identities, looks, each.presence)
    mean, presence, quality = ((weights * x).sum() for x in (log_odds, each.presence, each.quality))
    mean -= color_say * jax.nn.relu(mean - log_odds[COLOR])
    return Sight(logits, each, looks, looked, weights, mean, presence, quality)


def _weights(log_odds: Any, quality: jax.Array, trust: jax.Array, looked: Any) -> jax.Array:
    evidence = QUALITY_POWER * jnp.log(quality + TINY) + TRUST_POWER * jnp.log(trust + 1e-6)
    return jax.nn.softmax(ODDS_POWER * log_odds + evidence, where=jnp.asarray(looked))


def _for_each[T](count: int, turn: Callable[[Any, T], T], first: T) -> T:
    """A loop, so that the network is compiled once; but one view needs none."""
    return turn(0, first) if count == 1 else jax.lax.fori_loop(0, count, turn, first)


def _pick(stacked: Any, view: jax.Array) -> Any:
    return jax.tree.map(lambda leaf: leaf[view if len(leaf) > 1 else 0], stacked)


def _put[T](stacked: T, view: jax.Array, one: Any) -> T:
    return jax.tree.map(
        lambda leaf, new: leaf.at[view if len(leaf) > 1 else 0].set(new), stacked, one
    )
