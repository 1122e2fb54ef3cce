"""A pairing in whole numbers, whose every box depends on all that the tracker has learned.

A frame is one pixel: a motion for the tracker, a verdict, and the place that a correction gives.
"""

import functools
from collections import deque

import jax.numpy as jnp
import numpy as np
from hypothesis import strategies as st

from protrack_jax.core import Estimate, Tracker
from protrack_jax.core.frame import make_frame
from protrack_jax.prompts.paper import make_blend
from protrack_jax.ptav.pairing import Pairing, PtavParams, Verdict, Verifier
from protrack_jax.ptav.schedules import periodic

PASS, FAIL, CORRECT = range(3)
PARAMS = PtavParams((), ())
FIRST_BOX = np.array([1.0, 0, 1, 1])
TRACKER_SCORE = 0.5
scripts = st.lists(
    st.tuples(st.integers(0, 255), st.integers(0, 2), st.integers(0, 255)), min_size=1, max_size=40
)


def frame_of(row):
    return make_frame({"color": np.array([[row]], np.uint8)}, make_blend([]))


def predict(model, motion):
    return (3 * model + motion) % 1009


def learn(model, place):
    return (5 * model + place) % 1013


def judge(checks, place, kind):
    """Verdicts turn on the box and on the verifier's own past, so none may be made twice."""
    return (kind + place * (kind > 0) + checks * (kind > 1)) % 3


def _box(place):
    return jnp.array([place, 0, 1, 1], jnp.float32)


def _locate(params, model, frame):
    box = _box(predict(model, frame.pixels["color"][0, 0]))
    return Estimate(box, jnp.float32(TRACKER_SCORE), box, jnp.zeros((1, 1)))


def _check(params, checks, frame, estimate):
    _, kind, place = frame.pixels["color"][0].astype(jnp.int32)
    outcome = judge(checks, estimate.box[0].astype(jnp.int32), kind)
    return checks + 1, Verdict(outcome == PASS, outcome == CORRECT, _box(place), checks / 64.0)


FAST = Tracker(
    init=lambda params, frame, box: box[0].astype(jnp.int32),
    locate=_locate,
    update=lambda params, model, frame, found: learn(model, found.box[0].astype(jnp.int32)),
)
VERIFIER = Verifier(lambda params, frame, box: jnp.int32(0), _check)


@functools.cache
def pairing(interval):
    return Pairing(FAST, VERIFIER, periodic(interval))


def algorithms_1_to_3(script, interval, lag):
    """The paper's two loops in plain Python, with every state kept. Returns places and scores."""
    last = len(script)
    models, rows = {0: 1}, {}
    requests = deque()  # frame, and when its verdict arrives
    current, clock, every, checks = 1, 0, interval, 0
    while current <= last or requests:
        if requests and requests[0][1] <= clock:
            k, _ = requests.popleft()
            if (k + 1) % every:
                continue
            _, kind, place = script[k - 1]
            outcome = judge(checks, rows[k][0], kind)
            rows[k] = (place if outcome == CORRECT else rows[k][0]), checks / 64
            checks += 1
            every = interval if outcome == PASS else 1
            if outcome == CORRECT:
                models[k] = learn(models[k - 1], place)
                current = k + 1
                requests.clear()
            continue
        clock += 1
        if current <= last:
            place = predict(models[current - 1], script[current - 1][0])
            models[current] = learn(models[current - 1], place)
            rows[current] = place, TRACKER_SCORE
            requests.append((current, clock + lag))
            current += 1
    return np.array([rows[k] for k in range(1, last + 1)])
