import functools

import cv2
import jax
import numpy as np
import scipy.signal
from absl.testing import parameterized

import protrack_jax
from protrack_jax.benchmarks.one_pass import overlap
from protrack_jax.errors import InputError
from protrack_jax.filters import features, response, scale, translation
from protrack_jax.trackers.correlation import kcf

RNG = functools.partial(np.random.default_rng, 0)


def plain_fhog(patch):
    """Felzenszwalb et al., TPAMI 2010, section 6, pixel by pixel."""
    cells = [(side - 2 * features.RIM) // 4 for side in patch.shape[1:]]
    signed = np.zeros((18, *cells))
    for y, x in np.ndindex(patch.shape[1] - 2, patch.shape[2] - 2):
        dx = patch[:, y + 1, x + 2] - patch[:, y + 1, x]
        dy = patch[:, y + 2, x + 1] - patch[:, y, x + 1]
        best = np.hypot(dx, dy).argmax()
        direction = round(np.arctan2(dy[best], dx[best]) * 9 / np.pi) % 18
        for row, column in np.ndindex(*cells):
            near = np.clip(1 - abs((np.array([y, x]) - 1.5) / 4 - 0.5 - [row, column]), 0, 1)
            signed[direction, row, column] += near.prod() * np.hypot(dx[best], dy[best])
    unsigned = signed[:9] + signed[9:]
    energy = np.pad((unsigned**2).sum(axis=0), 1, "edge")
    result = np.zeros((31, *cells))
    for row, column, down, right in np.ndindex(*cells, 2, 2):
        norm = np.sqrt(energy[row + down :, column + right :][:2, :2].sum() + 1e-4)
        both = np.minimum(np.r_[signed[:, row, column], unsigned[:, row, column]] / norm, 0.2)
        result[:27, row, column] += both / 2
        result[27 + 2 * down + right, row, column] = both[:18].sum() / np.sqrt(18)
    return result


def moving_picture(frames, step, zoom=1.0):
    """A smooth texture under a known drift and zoom, and where a box on it goes."""
    texture = cv2.resize(RNG().integers(0, 256, (40, 50, 3), np.uint8), (300, 240), None, 0, 0, 2)
    images, boxes, middle = [], [], np.array([140.0, 120])
    for index in range(frames):
        factor, now = zoom**index, middle + index * np.array(step)
        warp = np.c_[factor * np.eye(2), now - 0.5 - factor * (middle - 0.5)]
        images.append(cv2.warpAffine(texture, warp, (300, 240), borderMode=cv2.BORDER_REFLECT))
        boxes.append([*(now - factor * np.array([20, 15])), 40 * factor, 30 * factor])
    return images, np.array(boxes)


class PartsTest(parameterized.TestCase):
    def test_fhog_equals_its_definition(self):
        patch = RNG().random((3, 22, 26), np.float32)
        np.testing.assert_allclose(jax.jit(features.fhog)(patch), plain_fhog(patch), atol=1e-5)

    @parameterized.parameters(17, 24)
    def test_interpolation_equals_fourier_resampling(self, count):
        values = RNG().normal(size=count)
        weights = response.interpolation(count, np.arange(4 * count) / 4)
        expected = scipy.signal.resample(values, 4 * count)
        np.testing.assert_allclose(weights @ values, expected, atol=1e-5)

    def test_the_peak_lies_between_cells(self):
        peak = jax.jit(response.peak)
        for x, y in RNG().uniform(4, 20, (20, 2)):
            across, down = (np.exp(-((np.arange(24) + 0.5 - at) ** 2) / 3) for at in (x, y))
            place, height = peak(np.outer(down, across), np.array([10.0, 20, 48, 96]))
            np.testing.assert_allclose((np.array(place) - [10, 20]) / [2, 4], [x, y], atol=0.07)
            self.assertAlmostEqual(height, 1, delta=0.01)

    def test_the_kernel_equals_distances_at_every_shift(self):
        seen, template = RNG().random((2, 3, 8, 8))
        spectrum = jax.jit(kcf.gaussian_correlation)(*np.fft.rfft2([seen, template]), 0.5)
        squares = [
            np.mean((seen - np.roll(template, shift, (1, 2))) ** 2) for shift in np.ndindex(8, 8)
        ]
        expected = np.exp(-np.reshape(squares, (8, 8)) / 0.25)
        np.testing.assert_allclose(np.fft.irfft2(spectrum), expected, atol=1e-5)

    def test_compression_loses_nothing_of_features_that_span_18_dimensions(self):
        mixing = RNG().normal(size=(32, 18))
        first, second = np.tensordot(mixing, RNG().normal(size=(18, 2, 16, 16)), 1).swapaxes(0, 1)
        label = response.label_spectrum(16, 1.0)
        x, z = np.fft.rfft2(np.stack([first, second]) * response.hann(16))
        whole = label * (x.conj() * z).sum(axis=0) / ((abs(x) ** 2).sum(axis=0) + 0.01)
        found = jax.jit(lambda a, b: translation.respond(translation.learn(a, label), b))
        np.testing.assert_allclose(found(first, second), np.fft.irfft2(whole), atol=1e-5)

    def test_the_scale_filter_equals_the_papers_with_qr(self):
        template, seen = RNG().random((2, 17, 100))
        basis = np.linalg.qr(template.T)[0]
        x, z = (np.fft.fft((s @ basis).T * np.hanning(19)[1:-1]) for s in (template, seen))
        label = np.fft.fft(np.exp(-0.5 * (np.arange(-8, 9) * 33 / 17 / (33 / 16)) ** 2))
        coarse = np.fft.ifft(label * (x.conj() * z).sum(0) / ((abs(x) ** 2).sum(0) + 0.01)).real
        expected = np.fft.fftshift(scipy.signal.resample(np.fft.ifftshift(coarse), 33))
        found = jax.jit(lambda a, b: scale.respond(scale.learn(a), b))(template, seen)
        np.testing.assert_allclose(found, expected, atol=1e-4)


@parameterized.parameters("kcf", "fdsst")
class TrackingTest(parameterized.TestCase):
    def test_follows_a_drift_to_within_a_pixel(self, name):
        images, truth = moving_picture(25, (2.3, -1.4))
        found = protrack_jax.track(images, truth[0], tracker=name)
        np.testing.assert_allclose(found.boxes, truth, atol=1)
        self.assertTrue(found.present.all())

    def test_only_fdsst_follows_the_size(self, name):
        for zoom in (1.015, 0.985):
            images, truth = moving_picture(30, (1, 0), zoom)
            last = protrack_jax.track(images, truth[0], tracker=name).boxes[-1]
            expected = truth[-1 if name == "fdsst" else 0, 2:]
            np.testing.assert_allclose(last[2:], expected, rtol=0.05)

    def test_reports_absence_on_blank_frames(self, name):
        images, truth = moving_picture(2, (0, 0))
        found = protrack_jax.track([images[0], *[0 * images[0]] * 3], truth[0], tracker=name)
        self.assertEqual(list(found.present), [True, False, False, False])
        self.assertTrue(np.isfinite(found.boxes).all())

    def test_stays_sound_on_extreme_boxes_and_a_blank_start(self, name):
        images, _ = moving_picture(6, (3, 0))
        for frames in (images, [0 * image for image in images]):
            for box in ([0, 0, 1, 1], [-50, -50, 400, 340], [299, 0, 30, 240], [0, 100, 300, 1]):
                found = protrack_jax.track(frames, box, tracker=name)
                self.assertTrue((found.boxes[:, 2:] >= 1).all(), box)
                self.assertTrue(((found.scores >= 0) & (found.scores <= 1)).all(), box)

    def test_takes_the_prompt(self, name):
        images, truth = moving_picture(15, (3, 1))
        dark, heat = [0 * image for image in images], [image[..., 0] for image in images]
        for lam, follows in ((0.3, True), (0, False)):
            found = protrack_jax.track(dark, truth[0], thermal=heat, lam=lam, tracker=name)
            self.assertEqual(overlap(found.boxes, truth)[-1] > 0.8, follows)

    def test_refuses_weights_and_bad_settings(self, name):
        with self.assertRaisesRegex(InputError, "no weights"):
            protrack_jax.load_tracker(name, "model.pth")
        with self.assertRaisesRegex(InputError, "cells is 2"):
            protrack_jax.load_tracker(name, cells=2)
