"""Folders, arrays and videos as people have them: the clean file's frames, or the cause."""

import contextlib
import io
import struct
import zlib
from unittest import mock

import cv2
import numpy as np
import PIL.Image
from absl.testing import parameterized
from hypothesis import given
from hypothesis import strategies as st

import protrack_jax
from protrack_jax import InputError, errors
from protrack_jax.core.frame import make_frame
from protrack_jax.io.images import decode_image, frame_names
from protrack_jax.io.recording import Recording
from protrack_jax.io.stream import public_name
from protrack_jax.prompts.paper import make_blend
from tests import support
from tests.io.seeded import seeded

RNG = np.random.default_rng(0)
COLOR = RNG.integers(0, 256, (48, 64, 3), np.uint8)
LEVELS = RNG.permutation(np.arange(48 * 64) % 256).reshape(48, 64).astype(np.uint8)
MILLIMETRES = 16 * LEVELS.astype(np.uint16)  # with zeros
JET = cv2.applyColorMap(LEVELS, cv2.COLORMAP_JET)[..., ::-1]


def encoded(suffix, image):
    if suffix == ".npy":
        np.save(buffer := io.BytesIO(), image)
        return buffer.getvalue()
    return cv2.imencode(suffix, image)[1].tobytes()


def read(source, modality="color", **options):
    return [m.images()[modality] for m in Recording({"color": source, modality: source}, **options)]


class Folder(parameterized.TestCase):
    def setUp(self):
        super().setUp()
        self.tmp = support.temporary_folder(self)


class FoldersTest(Folder):
    @parameterized.parameters(
        (["1.jpg", "2.jpg", "10.jpg"],),
        (["v999.JPG", "V1000.jpg", "001001v.jpg"],),
        (["r-9-1.png", "r-33-2.png", "r-100-3.png"],),
        (["7.05.png", "7.25.png", "7.5.png", "10.0.png"],),
        (["0.png", "5.png", "10.png", "15.png"],),
        (["clip (1).jpg", "clip (2).jpg"],),
        (["a.png", "b.png"],),
    )
    def test_natural_order_without_clutter(self, names):
        for name in [*names, ".DS_Store", "._1.jpg", "Thumbs.db", "groundtruth.txt", "t.npy"]:
            (self.tmp / name).touch()
        self.assertEqual(frame_names(self.tmp), names)

    @parameterized.parameters("2.png", "2 copy.jpg", "2 (1).jpg", "depth_2.jpg", "Folder.jpg")
    def test_a_stray_image_is_not_taken_for_a_frame(self, stray):
        for name in ("1.jpg", "2.jpg", "3.jpg", stray):
            (self.tmp / name).touch()
        with self.assertRaisesRegex(InputError, "only one image a frame") as caught:
            frame_names(self.tmp)
        self.assertIn(stray, str(caught.exception))

    @seeded
    @given(
        st.from_regex(r"([a-zé '-]{1,3}\d?_)?", fullmatch=True),
        st.integers(0, 10**12),
        st.integers(0, 9),
        st.sets(st.integers(1, 10), max_size=2),
    )
    def test_any_numbering_comes_back_in_order_with_its_gaps(self, prefix, first, pad, gaps):
        names = [f"{prefix}{first + n:0{pad}}.png" for n in range(12)]
        with mock.patch("os.listdir", return_value=sorted(set(names) - {names[n] for n in gaps})):
            self.assertEqual(frame_names(self.tmp), names)

    def test_spaces_quotes_and_other_scripts_in_paths(self):
        home = self.tmp / 'Zoë\'s "clip" 100%d 映像 (2)'
        support.save_frames(self.tmp / "plain", [COLOR] * 2, "кадр {}.PNG").rename(home)
        video = support.save_video(self.tmp / "plain.mkv", [COLOR] * 2).rename(home / "вид.MKV")
        np.testing.assert_array_equal([*read(home), *read(video)], [COLOR] * 4)

    @parameterized.parameters("L", "LA", "RGBA", "P")
    def test_grey_alpha_and_palettes(self, mode):
        PIL.Image.fromarray(LEVELS).convert(mode).save(self.tmp / "1.png")
        np.testing.assert_array_equal(read(self.tmp), [np.dstack([LEVELS] * 3)])
        np.testing.assert_array_equal(np.atleast_3d(*read(self.tmp, "thermal"))[..., 0], LEVELS)

    @parameterized.parameters((257, 0), (3, 30_000))
    def test_16_bits_as_colour_keep_their_contrast(self, gain, offset):
        data = encoded(".png", gain * LEVELS.astype(np.uint16) + offset)
        np.testing.assert_array_equal(decode_image(data, "color", ""), LEVELS)

    @parameterized.product(suffix=(".png", ".tiff", ".ppm"), gain=(np.uint8(1), np.uint16(257)))
    def test_three_channels_keep_their_order_and_depth(self, suffix, gain):
        data = encoded(suffix, gain * COLOR[..., ::-1])
        np.testing.assert_array_equal(decode_image(data, "thermal", ""), gain * COLOR)
        np.testing.assert_array_equal(decode_image(data, "color", ""), COLOR)

    def test_a_photograph_is_turned_upright(self):
        exif = PIL.Image.Exif()
        exif[0x0112] = 6
        PIL.Image.fromarray(np.rot90(LEVELS)).save(self.tmp / "1.jpg", exif=exif, quality=100)
        np.testing.assert_allclose(read(self.tmp, "thermal")[0].astype(int), LEVELS, atol=2)
        self.assertEqual(read(self.tmp)[0].shape, COLOR.shape)

    def test_a_frame_of_another_size_is_named(self):
        support.save_frames(self.tmp, [COLOR, COLOR, COLOR[:40]])
        with self.assertRaisesRegex(InputError, "3.png is 64×40, and the first frame 64×48"):
            protrack_jax.track(self.tmp, (5, 5, 20, 20), tracker="kcf")

    @parameterized.parameters(".jpg", ".png", ".bmp", ".tiff", ".webp", ".npy")
    def test_a_truncated_or_empty_image_is_refused(self, suffix):
        data = encoded(suffix, COLOR)
        for length in (0, 10, len(data) // 2, len(data) - 40):
            with self.assertRaisesRegex(InputError, "frame7 is damaged"):
                decode_image(data[:length], "color", "frame7")

    @seeded
    @given(
        st.sampled_from([".jpg", ".png", ".bmp", ".npy"]), st.integers(0, 99), st.binary(max_size=3)
    )
    def test_any_header_is_read_or_refused(self, suffix, place, noise):
        data = bytearray(encoded(suffix, COLOR[:8, :8]))
        data[place : place + len(noise)] = noise
        with contextlib.suppress(InputError):
            self.assertIsInstance(decode_image(bytes(data), "depth", ""), np.ndarray)


class ReadingsTest(Folder):
    def dyed(self, modality, source):
        prompt = make_blend([modality], 1)
        frame = make_frame(
            next(iter(Recording({"color": [COLOR], modality: source}))).images(), prompt
        )
        return np.reshape(prompt.blend(frame.pixels, frame.levels), COLOR.shape)

    @parameterized.named_parameters(
        ("depth_png", "depth", ".png", MILLIMETRES),
        ("depth_tiff", "depth", ".tiff", MILLIMETRES),
        ("metres", "depth", ".npy", MILLIMETRES / 1000),
        ("metres_tiff", "depth", ".tiff", np.float32(MILLIMETRES / 1000)),
        ("metres_with_nan", "depth", ".npy", np.where(LEVELS, MILLIMETRES / 1000, np.nan)),
        ("metres_with_inf", "depth", ".npy", np.where(LEVELS, MILLIMETRES / 1000, np.inf)),
        ("float_millimetres", "depth", ".npy", np.float32(MILLIMETRES)),
        ("depth_in_8_bits", "depth", ".png", LEVELS),
        ("depth_in_three_channels", "depth", ".bmp", np.dstack([LEVELS] * 3)),
        ("coloured_depth", "depth", ".png", JET[..., ::-1]),
        ("radiometric", "thermal", ".tiff", 29_315 + 2 * LEVELS.astype(np.uint16)),
        ("celsius", "thermal", ".npy", LEVELS / 16 - 5),
        ("false_colour", "thermal", ".png", JET[..., ::-1]),
    )
    def test_gives_the_same_dye(self, modality, suffix, stored):
        (self.tmp / f"1{suffix}").write_bytes(encoded(suffix, stored))
        np.testing.assert_array_equal(self.dyed(modality, self.tmp), JET)

    @parameterized.product(
        modality=("depth", "thermal"), value=(np.uint16(0), np.uint16(3000), np.float32("nan"))
    )
    def test_a_constant_frame_is_one_colour(self, modality, value):
        dyed = self.dyed(modality, [np.full((48, 64), value)])
        np.testing.assert_array_equal(dyed, np.broadcast_to(JET[LEVELS == 0][0], dyed.shape))

    def test_a_black_recording_gives_finite_boxes(self):
        track = protrack_jax.track([0 * COLOR] * 3, (10, 10, 12, 12), tracker="kcf")
        self.assertTrue(np.isfinite(np.column_stack(track)).all())

    def test_one_array_of_all_frames(self):
        stack = np.stack([MILLIMETRES, MILLIMETRES + 1, MILLIMETRES + 2])
        np.save(self.tmp / "depth.npy", stack)
        np.testing.assert_array_equal(read(self.tmp / "depth.npy", "depth", start=1), stack[1:])

    def test_a_pickle_is_not_loaded(self):
        with self.assertRaisesRegex(InputError, "frame7 .*no plain array"):
            decode_image(encoded(".npy", np.array([{}])), "depth", "frame7")


class VideoTest(Folder):
    def test_16_bits_survive(self):
        path, codec = self.tmp / "depth.mkv", cv2.VideoWriter.fourcc(*"FFV1")
        options = [cv2.VIDEOWRITER_PROP_DEPTH, cv2.CV_16U, cv2.VIDEOWRITER_PROP_IS_COLOR, 0]
        writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, codec, 10, (64, 48), options)
        writer.write(MILLIMETRES)
        writer.release()
        np.testing.assert_array_equal(read(path, "depth"), [MILLIMETRES])

    @parameterized.parameters((1, 0, 1), (2, -1, 0), (3, 0, -1))
    def test_rotation_metadata_is_followed(self, clockwise_turns, cosine, sine):
        path = support.save_video(self.tmp / "clip.mp4", [COLOR] * 3, "mp4v")
        stored, data = read(path), bytearray(path.read_bytes())
        matrix = np.array([cosine, sine, 0, -sine, cosine]) << 16
        struct.pack_into(">5i", data, data.rindex(b"tkhd") + 44, *matrix)  # the track's header
        path.write_bytes(data)
        np.testing.assert_array_equal(read(path), np.rot90(stored, -clockwise_turns, (1, 2)))

    @parameterized.parameters(("avi", "MJPG"), ("mkv", "FFV1"), ("mp4", "mp4v"))
    def test_cut_short(self, suffix, codec):
        images = RNG.integers(0, 256, (40, 48, 64, 3), np.uint8)
        path = support.save_video(self.tmp / f"clip.{suffix}", images, codec)
        self.assertLen(read(path), 40)
        path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
        with self.assertRaisesRegex(InputError, f"clip.{suffix} is damaged.* cut short"):
            read(path)

    @seeded
    @given(st.text("a:/@?#%.", max_size=4), st.sampled_from(["", "/SECRET", "?key=SECRET"]))
    def test_no_address_shows_its_secrets(self, noise, tail):
        self.assertNotIn("SECRET", public_name(f"rtsp://me:SECRET{noise}@camera:554{tail}"))


class LimitsTest(Folder):
    @parameterized.parameters(9000, 60_000)
    def test_a_huge_image_is_refused_from_its_header(self, side):
        data = bytearray(encoded(".png", COLOR))
        struct.pack_into(">2I", data, 16, side, side)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
        with mock.patch.object(cv2, "imdecode") as decode:
            with self.assertRaisesRegex(InputError, "frame7 .*limit of 35,651,584"):
                decode_image(bytes(data), "color", "frame7")
            decode.assert_not_called()

    def test_videos_and_counts_are_refused_on_opening(self):
        video = support.save_video(self.tmp / "clip.avi", [COLOR] * 5)
        for limit, value in (("MAX_PIXELS", 3000), ("MAX_FRAMES", 4)):
            with (
                mock.patch.object(errors, limit, value),
                self.assertRaisesRegex(InputError, "limit"),
            ):
                Recording({"color": video})
        with mock.patch.object(errors, "MAX_FRAMES", 4):
            self.assertLen(read(video, frames=4), 4)
            with self.assertRaisesRegex(InputError, "limit of 4 frames"):
                read(iter([COLOR] * 5))
