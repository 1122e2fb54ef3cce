import json

import cv2
import numpy as np
from absl.testing import parameterized

import protrack_jax
from protrack_jax import InputError
from protrack_jax.core.frame import make_frame
from protrack_jax.io.box_files import read_boxes
from protrack_jax.io.recording import Recording
from protrack_jax.prompts.paper import make_blend
from protrack_jax.synthetic import make_scene
from tests import support
from tests.benchmarks.downloads import FolderTest, write

COLOR = make_scene(0, "thermal", 2).images(0)["color"]
HEAT = 29_000 - 4 * COLOR[..., 1].astype(np.uint16)  # the same edges, with other contrasts
SHIFT = {"homography": [[2, 0, 40.5], [0, 2, 20.5], [0, 0, 1]]}


def corner_error(matrix, size, view):
    """In pixels, if a sensor of `size` sees the box `view` of the reference."""
    unit = np.array([[[0.0, 0], [1, 0], [0, 1], [1, 1]]])
    found = cv2.perspectiveTransform(unit * size - 0.5, np.array(matrix))
    return np.linalg.norm(found + 0.5 - (view[:2] + unit * view[2:]), axis=-1).max()


def cut(image, view, size):
    x, y, width, height = view
    return cv2.resize(image[y : y + height, x : x + width], size, interpolation=cv2.INTER_AREA)


def first(sources, **options):
    moment = next(iter(Recording(sources, **options)))
    prompt = make_blend(sources, 1, "gray")
    return moment.rig, make_frame(moment.images(), prompt, moment.rig)


class EstimateTest(parameterized.TestCase):
    @parameterized.parameters(((60, 20, 225, 180), (160, 128)), ((10, 50, 240, 180), (120, 120)))
    def test_a_narrower_view(self, view, size):
        rig, _ = first({"color": [COLOR], "thermal": [cut(HEAT, view, size)]})
        self.assertLess(corner_error(rig.alignment["thermal"]["homography"], size, view), 2)

    def test_a_wider_view(self):
        rig, _ = first({"color": [cut(COLOR, (40, 45, 240, 135), (320, 180))], "thermal": [HEAT]})
        inverse = np.linalg.inv(rig.alignment["thermal"]["homography"])
        self.assertLess(corner_error(inverse, (320, 180), (40, 45, 240, 135)), 2)

    def test_a_plain_resize_is_kept_where_it_fits(self):
        small = cut(HEAT, (0, 0, 320, 240), (160, 128))
        _, frame = first({"color": [COLOR], "thermal": [small]})
        np.testing.assert_array_equal(
            frame.pixels["thermal"].flat, cv2.resize(small, (320, 240)).flat
        )

    def test_equal_sizes_are_left_alone_unless_asked(self):
        sources = {"color": [COLOR], "thermal": [cut(HEAT, (30, 30, 280, 210), (320, 240))]}
        self.assertEmpty(first(sources)[0].warps)
        matrix = first(sources, align="auto")[0].alignment["thermal"]["homography"]
        self.assertLess(corner_error(matrix, (320, 240), (30, 30, 280, 210)), 2)

    def test_a_sensor_that_fits_nowhere_is_left_out(self):
        other = make_scene(1, "thermal", 2).images(0)["thermal"][:, :200]
        with self.assertLogs() as logs:
            rig, frame = first({"color": [COLOR], "thermal": [other]})
        self.assertRegex(logs.output[0], "No alignment of thermal.*left out")
        self.assertIsNone(rig.alignment["thermal"])
        np.testing.assert_array_equal(frame.prompted(), frame.pixels["color"])

    @support.needs_shared
    def test_real_pairs(self):
        clip, view = support.SHARED / "clips/smokeA_walker", (90, 50, 480, 360)
        heat = [cut(cv2.imread(p), view, (320, 256)) for p in sorted((clip / "thermal").iterdir())]
        rig = Recording({"color": clip / "color", "thermal": heat}).rig
        self.assertLess(
            corner_error(rig.alignment["thermal"]["homography"], (320, 256), view), 12.8
        )
        clip = support.SHARED / "clips/unaligned_drone_night"
        self.assertFalse(Recording({n: clip / n for n in ("color", "thermal")}).rig.uses("thermal"))


class GivenTest(FolderTest):
    @parameterized.parameters(np.uint8, np.uint16, np.float32)
    def test_outside_a_sensors_view_there_is_only_colour(self, dtype):
        heat = np.zeros((50, 60), dtype)
        heat[10:20, 10:20] = 255
        _, frame = first({"color": [COLOR], "thermal": [heat]}, align={"thermal": SHIFT})
        expected = COLOR.copy()
        expected[20:120, 40:160] = cv2.resize(np.uint8(heat), (120, 100))[..., None]
        np.testing.assert_allclose(frame.prompted().reshape(COLOR.shape) + 0.0, expected, atol=1)

    @parameterized.parameters((np.uint16, 1000), (np.float32, 1), (np.int32, 4000))
    def test_depth_moves_by_its_parallax_onto_a_finer_frame(self, dtype, scale):
        depth = np.full((120, 160), 4 * scale, dtype)
        depth[50:70, 70:90] = scale
        camera = {"intrinsics": [100, 100, 79.5, 59.5], "translation": [0.2, 0, 0]}
        options = {"intrinsics": [200, 200, 159.5, 119.5], "depth_scale": scale}
        _, frame = first({"color": [COLOR], "depth": [depth]}, align={"depth": camera}, **options)
        expected = np.full((240, 320), 4.0)  # a point moves by 200 × 0.2 / its depth
        expected[:, :10] = expected[100:140, 150:190] = 0
        expected[100:140, 180:220] = 1
        metres = frame.pixels["depth"].reshape(240, 320) / (1000 if scale == 1000 else 1)
        np.testing.assert_allclose(np.nan_to_num(metres), expected, atol=1e-3)

    def test_a_slanted_wall_that_overflows_the_view_has_no_cracks(self):
        wall = np.tile(np.uint16(1e6 / np.linspace(300, 3000, 640)), (480, 1))
        camera = {"intrinsics": [390, 390, 320, 240], "translation": [0.015, 0.001, 0]}
        options = {"align": {"depth": camera}, "intrinsics": [306, 306, 160, 120]}
        _, frame = first({"color": [COLOR], "depth": [wall]}, **options)
        # Inverse depth is linear in the depth camera's column, and so is the parallax.
        columns = np.arange(640)
        landed = 160 + 306 * ((columns - 320) / 390 + 15 / wall[0])
        expected = np.tile(np.interp(np.arange(320), landed, wall[0]), 240)
        np.testing.assert_allclose(frame.pixels["depth"][:, 0], expected, rtol=0.02)

    @parameterized.parameters(
        ({"termal": SHIFT}, "one entry a sensor"),
        ({"color": SHIFT}, "color, which is the reference"),
        ({"depth": {"matrix": 1}}, "must hold a homography"),
        ({"depth": {"homography": [[1, 0, 0], [0, 1, 0]]}}, "no 3×3 finite numbers"),
        ({"depth": {"homography": np.ones((3, 3))}}, "singular"),
        ({"depth": {"homography": [[1, 0, 900], [0, 1, 0], [0, 0, 1]]}}, "wholly outside"),
        ({"depth": {"intrinsics": [9, 9, 5, 5]}}, "give --intrinsics"),
        ({"depth": {"intrinsics": [9, 9, 5, 5], "translation": [26, 0, 0]}}, "in metres"),
    )
    def test_names_the_fault(self, align, cause):
        with self.assertRaisesRegex(InputError, cause):
            first({"color": [COLOR], "depth": [HEAT]}, align=align)

    def test_track_python_and_clips_agree_and_the_record_repeats_the_run(self):
        self.enter_context(support.spot_by_name())
        clip, view, size = self.tmp / "clips/a", (50, 30, 240, 180), (160, 120)
        truth = np.array([[100 + 2 * n, 100, 24, 24] for n in range(12)], float)
        for n, (x, y, *_) in enumerate(truth.astype(int)):
            heat = COLOR[..., 1] // 4
            heat[y : y + 24, x : x + 24] = 255
            support.save_frames(clip / "color", [COLOR // 4], f"{n / 10:.2f}.png")
            if n < 9:
                support.save_frames(clip / "thermal", [cut(heat, view, size)], f"{n / 10:.2f}.png")
        write(clip / "groundtruth.txt", truth)
        sources = {name: clip / name for name in ("color", "thermal")}
        usual = ["--tracker=spot", "--lam=1", "--colormap=gray"]
        words = [
            "track",
            *(f"--{n}={p}" for n, p in sources.items()),
            "--box=100,100,24,24",
            *usual,
        ]
        self.succeed(*words, "--panels", "--out", self.tmp / "one")
        self.succeed(*words, "--align", self.tmp / "one/alignment.json", "--out", self.tmp / "two")
        clips = ["evaluate", "--benchmark=clips", "--manual_dir", clip.parent, *usual, "--out"]
        self.succeed(*clips, self.tmp / "all")
        folders = "one", "two", "all/results/spot/a"
        self.assertLen({(self.tmp / name / "boxes.csv").read_text() for name in folders}, 1)
        boxes = read_boxes(self.tmp / "one/boxes.csv")
        np.testing.assert_allclose(boxes[:9], truth[:9], atol=1.5)
        found = protrack_jax.track(box=truth[0], tracker="spot", lam=1, colormap="gray", **sources)
        np.testing.assert_allclose(found.boxes, boxes, atol=1e-4)
        summary = json.loads((self.tmp / "one/run.json").read_text())
        self.assertEqual(summary["frames_without"], {"thermal": 2})

        write(clip / "alignment.json", '{"thermal": null}')
        self.succeed(*clips, self.tmp / "all")
        self.assertGreater(abs(read_boxes(self.tmp / folders[2] / "boxes.csv") - boxes).max(), 5)
