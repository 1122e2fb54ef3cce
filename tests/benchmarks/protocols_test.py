"""The vectorised rules against the same rules spelt out frame by frame."""

import math

import numpy as np
from absl.testing import parameterized

from protrack_jax.benchmarks import long_term, protocols
from protrack_jax.benchmarks.sequence import Result, Sequence


def random_case(seed, frames=60):
    rng = np.random.default_rng(seed)
    truth = rng.uniform([-3, -3, 4, 4], [50, 40, 30, 30], (frames, 4))
    boxes = truth + rng.normal(0, 6, truth.shape)
    truth[1:][rng.random(frames - 1) < 0.15] = np.nan
    boxes[rng.random(frames) < 0.1] = np.nan
    return Sequence("s", truth, None, size=(64, 48)), Result(boxes, rng.random(frames).round(2))


def scores(protocol, sequences, results):
    return protocol.summarize(protocol.curves(list(sequences), list(results)))


def painted(box):
    mask = np.zeros((48, 64), bool)
    if not np.isnan(box).any():
        x, y, w, h = (round(value) for value in box)
        mask[max(y, 0) : max(y + h, 0), max(x, 0) : max(x + w, 0)] = True
    return mask


class ProtocolsTest(parameterized.TestCase):
    @parameterized.parameters(range(6))
    def test_otb_rule(self, seed):
        sequence, result = random_case(seed)
        rows, overlaps, errors = result.boxes.copy(), [], []
        for index, (gx, gy, gw, gh) in enumerate(sequence.boxes):
            if index and not (rows[index, 2] > 0 and rows[index, 3] > 0) and not math.isnan(gx):
                rows[index] = rows[index - 1]
            x, y, w, h = rows[index] if index else (gx, gy, gw, gh)
            shared = max(min(x + w, gx + gw) - max(x, gx), 0) * max(
                min(y + h, gy + gh) - max(y, gy), 0
            )
            valid = gx > 0 and gy > 0
            overlaps.append(shared / (w * h + gw * gh - shared) if valid else -1)
            errors.append(
                math.dist((x + w / 2, y + h / 2), (gx + gw / 2, gy + gh / 2)) if valid else -1
            )
        found = scores(protocols.OTB, [sequence], [result])
        success = np.mean([[value > step / 20 for value in overlaps] for step in range(21)])
        self.assertAlmostEqual(found["success"], success)
        self.assertAlmostEqual(found["precision"], np.mean([value <= 20 for value in errors]))

    def test_an_all_zero_curve_leaves_the_mean(self):
        good, unscorable = (Sequence("s", np.tile([x, 5.0, 9, 9], (4, 1)), None) for x in (5, 0))
        results = [Result(good.boxes), Result(unscorable.boxes)]
        self.assertAlmostEqual(
            scores(protocols.OTB, [good, unscorable], results)["success"], 20 / 21
        )

    @parameterized.parameters(range(4))
    def test_long_term_rule(self, seed):
        sequences, results = zip(*(random_case(10 * seed + n, 30) for n in range(3)), strict=True)
        overlaps = []
        for sequence, result in zip(sequences, results, strict=True):
            result.boxes[:, 2:] = result.boxes[:, 2:].clip(2)
            masks = [
                (painted(a), painted(b)) for a, b in zip(result.boxes, sequence.boxes, strict=True)
            ]
            row = np.array([(a & b).sum() / max((a | b).sum(), 1) for a, b in masks])
            row[np.isnan(result.boxes[:, 0]) & np.isnan(sequence.boxes[:, 0])] = 1
            np.testing.assert_allclose(
                long_term.pixel_overlap(result.boxes, sequence.boxes, (64, 48)), row
            )
            overlaps.append(row)
        best = 0
        for threshold in np.concatenate([result.scores for result in results]):
            kept = [row[r.scores >= threshold] for row, r in zip(overlaps, results, strict=True)]
            precision = np.mean([k.mean() if len(k) else 1 for k in kept])
            recall = np.mean(
                [k.sum() / s.visible.sum() for k, s in zip(kept, sequences, strict=True)]
            )
            best = max(best, 2 * precision * recall / (precision + recall))
        self.assertAlmostEqual(scores(protocols.VOT_LONG_TERM, sequences, results)["f_score"], best)

    def test_clips_ignore_absent_frames_but_for_the_f_score(self):
        sequence = Sequence("s", np.array([[0, 0, 9, 9], [np.nan] * 4, [0, 0, 9, 9]]), None)
        boxes = np.tile([0.0, 0, 9, 9], (3, 1))
        aware = scores(protocols.CLIPS, [sequence], [Result(boxes, np.array([1, 0.1, 1]))])
        unaware = scores(protocols.CLIPS, [sequence], [Result(boxes, np.ones(3))])
        self.assertEqual((aware["success"], unaware["success"]), (20 / 21, 20 / 21))
        self.assertEqual(aware["f_score"], 1)
        self.assertAlmostEqual(unaware["f_score"], 0.8)
