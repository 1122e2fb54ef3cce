"""Folders, arrays and videos as people have them: the clean file's frames, or the cause."""

import contextlib
import io
import struct
import zlib
from unittest import mock

import av
import cv2
import numpy as np
import PIL.Image
from absl.testing import parameterized
from hypothesis import given
from hypothesis import strategies as st

import protrack_jax
from protrack_jax import InputError, errors
from protrack_jax.core.frame import make_frame
from protrack_jax.io.images import as_picture, decode_image, frame_names
from protrack_jax.io.overlay import VideoWriter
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
    return [m.images()[modality] for m in Recording({modality: source}, **options)]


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
    def dyed(self, modality, source, **options):
        prompt = make_blend([modality], 1)
        *_, last = Recording({modality: source}, **options)
        frame = make_frame(last.images(), prompt, last.rig)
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

    @parameterized.parameters((5000, 5 * MILLIMETRES), (100, MILLIMETRES / 10))
    def test_a_given_depth_scale(self, scale, stored):
        np.testing.assert_array_equal(self.dyed("depth", [stored], depth_scale=scale), JET)

    def test_the_unit_is_decided_once_by_the_first_frame_with_readings(self):
        glare = np.float32(np.where(LEVELS < 128, 10, MILLIMETRES))  # alone, it would be metres
        recording = Recording({"depth": iter([0 * glare, *[np.float32(MILLIMETRES)] * 20, glare])})
        *_, last = recording
        metres = last.rig.fit(last.images())[1]["depth"].pixels[..., 0]
        np.testing.assert_allclose(metres, glare / 1000)

    def test_a_far_scene_is_not_capped_unless_it_is_a_benchmarks(self):
        far, prompt = MILLIMETRES + 7000, make_blend(["depth"], 1)
        np.testing.assert_array_equal(self.dyed("depth", [MILLIMETRES, far]), JET)  # it takes off
        self.assertEqual(
            make_frame({"color": COLOR, "depth": far}, prompt).levels["depth"][1], 5000
        )

    @parameterized.named_parameters(
        ("hot_spot", np.s_[4:16, 4:16], 60_000),
        ("dead_pixel", np.s_[0, 0], 0),
        ("telemetry", np.s_[-4:], RNG.integers(0, 2**16, (4, 64))),
    )
    def test_wild_readings_leave_the_scene_half_of_the_range(self, place, wild):
        heat = 29_000 + LEVELS.astype(np.uint16)
        heat[place] = wild
        [moment] = Recording({"thermal": [heat]})
        frame = make_frame(moment.images(), make_blend(["thermal"]), moment.rig)
        self.assertLessEqual(frame.levels["thermal"].high - frame.levels["thermal"].low, 2 * 255)
        for picture in (frame.pixels["color"][:, 0].reshape(heat.shape), as_picture(heat)):
            self.assertGreater(picture[20:40].std(), 0.49 * LEVELS.std())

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

    @parameterized.parameters("ffv1", "png")  # little-endian and big-endian
    def test_one_of_several_streams(self, codec):
        streams = {"COLOR": [COLOR], "DEPTH": [MILLIMETRES], "IR": [MILLIMETRES + 1]}
        path = support.encode_video(self.tmp / "kinect.nut", streams, codec)
        np.testing.assert_array_equal(read(path), [COLOR])
        np.testing.assert_array_equal(read(path, "depth"), [MILLIMETRES])
        for name in ("IR", "2"):
            np.testing.assert_array_equal(read(f"{path}#{name}", "thermal"), [MILLIMETRES + 1])
        with self.assertRaisesRegex(InputError, "nothing named UV.*#COLOR, #DEPTH, #IR"):
            read(f"{path}#UV")

    def test_streams_that_are_alike_are_listed(self):
        path = support.encode_video(self.tmp / "two.mkv", {"left": [COLOR], "right": [COLOR]})
        with self.assertRaisesRegex(InputError, "several that could be color.*#left, #right"):
            read(path)

    def test_longer_sound_is_no_damage(self):
        path = support.encode_video(self.tmp / "clip.mkv", {"": [COLOR] * 10}, sound_s=2)
        self.assertLen(list(Recording({"color": path, "thermal": [LEVELS] * 10})), 10)

    def test_frames_that_an_edit_list_hides_are_no_damage(self):
        frames = {(n - 12) / 30: np.full_like(COLOR, 8 * n) for n in range(30)}
        path = support.encode_video(self.tmp / "trimmed.mp4", {"": frames}, "libx264")
        np.testing.assert_allclose(np.mean(read(path), (1, 2, 3)), range(96, 240, 8), atol=3)

    def test_damage_in_the_middle(self):
        images = RNG.integers(0, 256, (20, 48, 64, 3), np.uint8)
        path = support.encode_video(self.tmp / "clip.mp4", {"": images}, "mpeg4")
        data = bytearray(path.read_bytes())
        data[len(data) // 2 : len(data) // 2 + 200] = bytes(200)
        path.write_bytes(data)
        with self.assertRaisesRegex(InputError, r"damaged or cut short after \d+ frames"):
            read(path)

    @parameterized.parameters((119.667, 47, 63), (0.2, 2, 2), (30_000, 48, 64))
    def test_what_we_write_is_h264_at_any_rate_and_size(self, fps, height, width):
        writer = VideoWriter(path := self.tmp / "video.mp4", fps)
        for number in range(5):
            writer.write(np.full((height, width, 3), (200, 40, 90), np.uint8), number)
        self.assertTrue(writer.close())
        self.assertIn(b"avc1", path.read_bytes()[:1000])  # its index leads, for a browser
        np.testing.assert_allclose(np.mean(read(path), (1, 2)), [(200, 40, 90)] * 5, atol=4)
        self.assertAlmostEqual(Recording({"color": path}).fps, min(fps, 1000), 2)
        with av.open(path) as video:  # 2 is "unspecified", for which a browser guesses
            codec = video.streams.video[0].cctx
            self.assertNotIn(2, (codec.colorspace, codec.color_primaries, codec.color_trc))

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
