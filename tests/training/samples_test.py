import dataclasses

import jax
import numpy as np
from absl.testing import parameterized

from protrack_jax.benchmarks import BENCHMARKS
from protrack_jax.benchmarks.sequence import Sequence
from protrack_jax.errors import InputError
from protrack_jax.training import choices
from protrack_jax.training.samples import Sampler
from protrack_jax.training.settings import Settings
from tests.support import moving_spot, save_frames, temporary_folder
from tests.trackers.stark.support import TINY

SETTINGS = Settings(batch_size=4, center_jitter=2.0, scale_jitter=0.1)


class ChoicesTest(parameterized.TestCase):
    @parameterized.parameters(True, False)
    def test_frames_keep_to_the_recipe(self, temporal):
        rng, gap, hidden_templates = np.random.default_rng(0), 9, 0
        for _ in range(300):
            boxes = np.tile([1.0, 1, 5, 5], (60, 1))
            boxes[rng.random(60) < 0.1] = np.nan
            sequence = Sequence("a", boxes, None, absent=rng.random(60) < 0.2)
            chosen = choices.choose_frames(rng, sequence, temporal, gap)
            first, *dynamic, search = (choice.frame for choice in chosen)
            self.assertTrue(sequence.visible[[first, search]].all())
            self.assertTrue(np.isfinite([choice.box for choice in chosen]).all())
            if temporal:
                self.assertBetween((dynamic[0] - search) * (1 if first >= search else -1), 0, gap)
                hidden_templates += not sequence.visible[dynamic[0]]
            else:
                self.assertBetween(search - first, 1, gap)
        self.assertEqual(hidden_templates > 0, temporal)

    def test_jitter_has_the_recipes_spread(self):
        rng, box = np.random.default_rng(0), np.array([-5.0, -5, 10, 10])
        boxes = np.array([choices.jitter(rng, box, 4.5, 0.5) for _ in range(4000)])
        shifts = (boxes[:, :2] + boxes[:, 2:] / 2) / np.sqrt(boxes[:, 2:3] * boxes[:, 3:])
        np.testing.assert_allclose([shifts.min(), shifts.max()], [-2.25, 2.25], atol=0.01)
        self.assertAlmostEqual(np.log(boxes[:, 2:] / 10).std(), 0.5, delta=0.02)


class SamplerTest(parameterized.TestCase):
    def sampler(self, frames=24, gone=slice(0), settings=SETTINGS):
        """Of one clip: a white square on black, with an infrared camera that sees only grey."""
        self.clip = temporary_folder(self) / "clip"
        images, boxes = moving_spot(frames)
        images[gone], boxes[gone] = 0, np.nan
        save_frames(self.clip / "color", images)
        save_frames(self.clip / "thermal", np.full_like(images, 128))
        np.savetxt(self.clip / "groundtruth.txt", boxes, delimiter=",")
        return Sampler([BENCHMARKS["clips"].open(self.clip.parent)], TINY, settings)

    @parameterized.parameters(0.0, 1.0)
    def test_labels_lie_on_the_target_and_negatives_lack_it(self, own_negatives):
        settings = dataclasses.replace(SETTINGS, own_negatives=own_negatives)
        sampler, present = self.sampler(gone=slice(20, 24), settings=settings), []
        for seed in range(40):
            sample = sampler.draw(np.random.default_rng(seed), negatives=0.5)
            rows, columns = np.nonzero(sample.search.pixels[..., 0] > 110)
            present.append(sample.present)
            self.assertEqual(len(rows) > 0, sample.present)
            if sample.present:
                edges = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
                np.testing.assert_allclose(sample.corners * 64, edges, atol=0.7)
            self.assertGreater(sample.templates[0].pixels[10:22, 10:22].min(), 200)
        self.assertBetween(np.mean(present), 0.3, 0.7)

    def test_batches_depend_on_the_step_and_not_on_where_the_run_began(self):
        sampler = self.sampler()
        whole = list(sampler.batches(7, range(3), 0, threads=1))
        (last,) = sampler.batches(7, range(2, 3), 0, threads=3)
        jax.tree.map(np.testing.assert_array_equal, whole[2], last)
        self.assertEqual(last.search.pixels.shape, (4, 64, 64, 3))
        self.assertLen(np.unique(np.vstack([batch.corners for batch in whole]), axis=0), 12)

    def test_lam_prompts_the_frames(self):
        for lam, lit in ((0.0, False), (0.5, True)):
            sampler = self.sampler(settings=dataclasses.replace(SETTINGS, lam=lam))
            template = sampler.draw(np.random.default_rng(0), 0).templates[0]
            self.assertEqual(template.pixels[2, 16].any(), lit)

    def test_a_damaged_frame_is_reported_once_and_passed_over(self):
        sampler = self.sampler()
        (self.clip / "color" / "3.png").write_bytes(b"")
        with self.assertLogs("protrack_jax.training.samples") as logs:
            for seed in range(40):
                sampler.draw(np.random.default_rng(seed), 0)
        self.assertLen(logs.output, 1)
        self.assertIn("3.png is damaged", logs.output[0])

    def test_unusable_data_is_refused(self):
        with self.assertRaisesRegex(InputError, "clip has 10 annotated frames"):
            next(self.sampler(frames=10).batches(0, range(1), 0, threads=1))
        with self.assertRaisesRegex(InputError, "no negatives"):
            list(self.sampler().batches(0, range(4), 0.5, threads=1))
