"""One mask from several views of a frame, each weighed by its own evidence.

The view that has weighed most of late looks first. The others look when it is unsure, and now and
then to keep their memories fresh. Arrays here have a first axis over the views.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp

from protrack_jax.core import Box, Frame, control
from protrack_jax.trackers.sam2 import masks
from protrack_jax.trackers.sam2.eye import Eye, Look, Memories
from protrack_jax.trackers.sam2.identity import Identity, Looks

T = TypeVar("T")
SURE_QUALITY, SURE_DROP = 0.8, 1.5  # the drop is in log-odds, below the target's usual
MAX_IDLE = 4  # frames
# A view's weight is a product of powers: of its odds, its mask's quality, and the prompt's trust.
ODDS_POWER, QUALITY_POWER, TRUST_POWER = 0.5, 3.0, 2.5
STANDING_RATE = 0.2


class Views(NamedTuple):
    memories: Memories
    identities: Identity
    standing: jax.Array  # its mean weight of late
    idle: jax.Array  # frames since it looked
    unremembered: jax.Array  # and since its last memory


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
    """Each view remembers its own first mask, so that a useless sensor spoils no other."""
    blends, trust = _offered(frame)
    each, memories, identities = jax.lax.map(
        lambda blend: eye.first_look(frame._replace(prompt=blend), window, box), blends
    )
    weights, never = _weights(0, each.quality, trust, True), jnp.zeros(len(trust), jnp.int32)
    sight = _sight(each.logits[weights.argmax()], each, identities, never == 0, weights)
    return Views(memories, identities, weights, never, never), sight


def see(
    eye: Eye,
    views: Views,
    frame: Frame,
    window: Box,
    expected: Box,
    veto: jax.Array,
    usual_log_odds: jax.Array,
    caution: jax.Array,
) -> Sight:
    """`expected` is in mask cells, and `veto` is taken from every mask's logits."""
    blends, trust = _offered(frame)
    order = jnp.argsort(-jnp.where(trust > 0, views.standing, -1))

    def look(view: jax.Array) -> tuple[Look, jax.Array]:
        blend, projected, identity = _pick(
            (blends, views.memories.projected, views.identities), view
        )
        seen = eye.look(frame._replace(prompt=blend), window, expected, projected)
        logits = seen.logits + identity.by_color(seen.picture, caution) - veto
        if len(trust) == 1:  # there is nothing to weigh
            return seen._replace(logits=logits), jnp.float32(0)
        looks = Looks.of(seen.picture, masks.isolate(logits, expected))
        return seen._replace(logits=logits), identity.log_odds(looks, seen.presence)

    def turn(number: jax.Array, so_far: Any) -> Any:
        view, (each, log_odds) = order[number], so_far[0]
        unsure = each.quality[order[0]] < SURE_QUALITY
        unsure |= log_odds[order[0]] < usual_log_odds - SURE_DROP
        asked = (number == 0) | (trust[view] > 0) & (unsure | (views.idle[view] + 1 >= MAX_IDLE))
        seen = control.if_any_lane(asked, lambda: look(view), blank)
        return _put(so_far, view, (seen, asked))

    shapes = jax.eval_shape(look, order[0])
    blank = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), shapes)
    nothing = _stack([(blank, jnp.bool(False))] * len(trust))
    (each, log_odds), looked = _for_each(len(trust), turn, nothing)
    weights = _weights(log_odds, each.quality, trust, looked)
    logits = masks.isolate((weights[:, None, None] * each.logits).sum(axis=0), expected)
    return _sight(logits, each, views.identities, looked, weights)


def learn(
    eye: Eye, views: Views, sight: Sight, present: jax.Array, trusted: jax.Array, stride: int
) -> Views:
    """Every view that looked learns the one mask, so a clear view teaches a poor one."""
    taught = sight.looked & present & trusted
    due = taught & (views.unremembered + 1 >= eye.config.memory_interval)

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
    logits: jax.Array, each: Look, identities: Identity, looked: jax.Array, weights: jax.Array
) -> Sight:
    looks = jax.vmap(Looks.of, (0, None))(each.picture, logits)
    log_odds = jax.vmap(Identity.log_odds)(identities, looks, each.presence)
    means = ((weights * values).sum() for values in (log_odds, each.presence, each.quality))
    return Sight(logits, each, looks, looked, weights, *means)


def _weights(log_odds: Any, quality: jax.Array, trust: jax.Array, looked: Any) -> jax.Array:
    evidence = QUALITY_POWER * jnp.log(quality + 0.01) + TRUST_POWER * jnp.log(trust + 1e-6)
    return jax.nn.softmax(ODDS_POWER * log_odds + evidence, where=jnp.asarray(looked))


def _offered(frame: Frame) -> tuple[Any, jax.Array]:
    return _stack([view for _, view in sorted(frame.prompt.views().items())])


def _for_each(count: int, turn: Callable[[Any, T], T], first: T) -> T:
    """A loop, so that the network is compiled once; but one view needs none."""
    return turn(0, first) if count == 1 else jax.lax.fori_loop(0, count, turn, first)


def _stack(parts: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *parts)


def _pick(stacked: Any, view: jax.Array) -> Any:
    return jax.tree.map(lambda leaf: leaf[view if len(leaf) > 1 else 0], stacked)


def _put(stacked: T, view: jax.Array, one: Any) -> T:
    return jax.tree.map(
        lambda leaf, new: leaf.at[view if len(leaf) > 1 else 0].set(new), stacked, one
    )
