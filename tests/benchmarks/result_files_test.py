"""Seeded properties of the readers of result files and of a sequence's metadata."""

import contextlib
import struct

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from protrack_jax.benchmarks import BENCHMARKS, result_files
from protrack_jax.benchmarks.result_folders import load_results
from protrack_jax.benchmarks.sequence import Sequence
from protrack_jax.errors import InputError
from tests.benchmarks.downloads import FolderTest, write
from tests.io.seeded import seeded
from tests.support import temporary_folder

BOXES = st.lists(st.tuples(*[st.integers(-999, 9999)] * 4), min_size=2, max_size=5)


class ResultFilesTest(FolderTest):
    @seeded
    @given(
        st.sampled_from(["VOT", "LASHER", "RGBT234", "OTB", "CLIPS"]),
        st.from_regex(r"[a-c0-2][a-c0-2_. '瓣-]{0,6}", fullmatch=True),
        BOXES,
    )
    def test_what_is_written_is_found_and_read(self, kind, name, boxes):
        style, boxes = getattr(result_files, kind), np.array(boxes, float)
        sequence, folder = Sequence(name, boxes, None), temporary_folder(self)
        run = result_files.Finished("stark_s50", sequence, boxes, np.ones(len(boxes)), 0.1)
        for file, data in style.files(run).items():
            write(folder / file, data)
        (result,) = load_results(folder, [sequence], style)
        np.testing.assert_array_equal(result.boxes[1:], boxes[1:])

    @seeded
    @given(BOXES, st.integers(1, 40))
    def test_vots_binary_files_are_read_whole_or_not_at_all(self, boxes, cut):
        data = struct.pack("<hIBI", 1, len(boxes) + 1, 0, 1)
        data += b"".join(struct.pack("<B4f", 1, *box) for box in boxes)
        path, style = write(self.tmp / "a_001.bin", data), result_files.CLIPS
        found = result_files.read_result(path, 0, style).boxes
        np.testing.assert_array_equal(found, [[np.nan] * 4, *boxes])
        with self.assertRaisesRegex(InputError, "a_001.bin is cut short"):
            result_files.read_result(write(path, data[:-cut]), 0, style)

    @seeded
    @given(st.text('0123 "=-.²\r', max_size=4))
    def test_any_stated_size_is_read_or_refused(self, width):
        write(self.tmp / "a/groundtruth.txt", "1,2,3,4")
        write(self.tmp / "a/sequence", f"name=a\nwidth={width}\nheight=7\n")
        with contextlib.suppress(InputError):
            size = BENCHMARKS["cdtb"].open(self.tmp).sequences["a"]().size
            self.assertEqual(size[1], 7)
            self.assertIn(str(size[0]), width)
