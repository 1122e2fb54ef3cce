import cv2
import numpy as np
from absl.testing import absltest, parameterized

from protrack_jax import InputError
from protrack_jax.io.images import decode_image, list_images, with_missing_frames
from protrack_jax.io.video import Video
from tests import support

RNG = np.random.default_rng(0)


class SourcesTest(parameterized.TestCase):
    @parameterized.parameters(
        (["1.jpg", "2.jpg", "10.jpg"],),
        (["v999.JPG", "V1000.jpg"],),
        (["r-9-1.png", "r-33-2.png", "r-100-3.png"],),
        (["7.25.png", "7.5.png", "10.0.png"],),
        (["0.png", "5.png", "10.png", "15.png"],),
    )
    def test_natural_order_without_clutter(self, names):
        folder = support.temporary_folder(self)
        for name in [*names, ".DS_Store", "._1.jpg", "Thumbs.db", "groundtruth.txt"]:
            (folder / name).touch()
        self.assertEqual([path.name for path in with_missing_frames(list_images(folder))], names)

    @parameterized.parameters(".jpg", ".png", ".bmp")
    def test_a_truncated_image_is_refused(self, suffix):
        data = cv2.imencode(suffix, RNG.integers(0, 256, (64, 64, 3), np.uint8))[1].tobytes()
        for length in (0, 10, len(data) // 2):
            with self.assertRaisesRegex(InputError, "frame7 is damaged"):
                decode_image(data[:length], "color", "frame7")

    def test_16_bits_survive_images_and_video(self):
        depth = RNG.integers(0, 2**16, (48, 64), np.uint16)
        for suffix in (".png", ".tiff"):
            data = cv2.imencode(suffix, depth)[1].tobytes()
            np.testing.assert_array_equal(decode_image(data, "depth", ""), depth)
        path = support.temporary_folder(self) / "depth.mkv"
        options = [cv2.VIDEOWRITER_PROP_DEPTH, cv2.CV_16U, cv2.VIDEOWRITER_PROP_IS_COLOR, 0]
        codec = cv2.VideoWriter.fourcc(*"FFV1")
        writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, codec, 10, (64, 48), options)
        writer.write(depth)
        writer.release()
        np.testing.assert_array_equal(list(Video(path).frames("depth")), [depth])

    def test_a_video_that_is_cut_short(self):
        images = RNG.integers(0, 256, (40, 48, 64, 3), np.uint8)
        path = support.save_video(support.temporary_folder(self) / "clip.avi", images, "MJPG")
        self.assertLen(list(Video(path).frames("color")), 40)
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        with self.assertRaisesRegex(InputError, "clip.avi is damaged or cut short"):
            list(Video(path).frames("color"))


if __name__ == "__main__":
    absltest.main()
