import contextlib
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from absl.testing import parameterized
from hypothesis import given
from hypothesis import strategies as st

from protrack_jax.errors import InputError
from protrack_jax.io import box_files, rows
from tests.io.seeded import seeded

BOXES = [[10.5, 20, 30, 40.25], [np.nan] * 4, [-1, 2, 3, 4]]
_ENDS = ["\n", "\r\n", "\r", "\n\n", ",\n"]


class BoxFilesTest(parameterized.TestCase):
    def setUp(self):
        super().setUp()
        self.path = Path(self.enter_context(tempfile.TemporaryDirectory())) / "boxes.txt"

    def saved(self, text, encoding="utf-8"):
        self.path.write_bytes(text.encode(encoding))
        return self.path

    @parameterized.named_parameters(
        ("clean", "10.5,20,30,40.25\nnan,nan,nan,nan\n-1,2,3,4\n"),
        ("mixed_separators", "10.5, 20\t30 40.25\nNaN,NaN\tNaN,NaN\n-1,2\t3,4"),
        ("windows", "\ufeff10.5,20,30,40.25\r\nnan,nan,nan,nan\r\n-1,2,3,4\r\n\r\n"),
        ("empty_rows", "\n10.5,20,30,40.25,,\n \nnan,nan,nan,nan\n\n-1,2,3,4"),
        ("title_and_header", "Run 12\n\nX,Y,W,H\n10.5,20,30,40.25\nnan,nan,nan,nan\n-1,2,3,4"),
        ("dated_title", "2024-03-05\nx,y,w,h\n10.5,20,30,40.25\nnan,nan,nan,nan\n-1,2,3,4"),
        ("named_columns", "n,width,height,x,y\na,30,40.25,10.5,20\n1,nan,nan,nan,nan\n2,3,4,-1,2"),
        ("decimal_commas", "10,5;20;30;40,25\nnan;nan;nan;nan\n-1;2;3;4"),
        ("decimal_commas_and_tabs", "10,5\t20\t30\t40,25\nnan\tnan\tnan\tnan\n-1\t2\t3\t4"),
        ("quoted", '"10,5",20,30,"40,25"\nnan,nan,nan,nan\n"-1","2","3","4"'),
        ("numpy_header", "# w h x y\n30,40.25,10.5,20\nnan,nan,nan,nan\n3,4,-1,2"),
        ("units", "h [px];w (px);x;y\npx;px;px;px\n40,25;30;10,5;20\nnan;nan;nan;nan\n4;3;-1;2"),
        (
            "notes",
            'x,y,w,h,note\n10.5,20,30,40.25,"in a car, at far left"\nnan,nan,nan,nan,\n-1,2,3,4,',
        ),
        ("pandas", "x,y,w,h\n10.5,20,30,40.25\n,,,\n-1,2,3,4"),
        ("pandas_index", ",x,y,w,h\n0,10.5,20,30,40.25\n1,,,,\n2,-1,2,3,4"),
        ("pandas_tabs", "10.5\t20\t30\t40.25\n\t\t\t\n-1\t2\t3\t4"),
        ("stray_spaces", "10.5,20,30,40.25\n   \n,,,\n\t\t\t\n-1,2,3,4"),
        ("pandas_spaces", "10.5 20 30 40.25\n   \n-1 2 3 4"),
        ("spacer_above_the_header", "Run 12,,,\n,,,\nx,y,w,h\n10.5,20,30,40.25\n,,,\n-1,2,3,4"),
        (
            "title_of_four_words",
            "Ground truth of Bolt\n10.5 20 30 40.25\nnan nan nan nan\n-1 2 3 4",
        ),
        *(
            (header, f"{header}\n10.5,20,40.5,60.25\n,,,\n-1,2,2,6")
            for header in (
                "x0,y0,x1,y1",
                "X1,Y1,X2,Y2",
                "xtl,ytl,xbr,ybr",
                "x_min,y_min,x_max,y_max",
                "# format: left, top, right, bottom",
            )
        ),
        *(
            (header, f"{header}\n25.5,40.125,30,40.25\n,,,\n0.5,4,3,4")
            for header in ("cx,cy,w,h", "x center,y center,width,height")
        ),
        ("rows_first", "ymin,xmin,height,width\n20,10.5,40.25,30\n,,,\n2,-1,4,3"),
        ("mot", "bb_left,bb_top,bb_width,bb_height\n10.5,20,30,40.25\n,,,\n-1,2,3,4"),
        ("code_fence", "```csv\n10.5,20,30,40.25\nnan,nan,nan,nan\n-1,2,3,4\n```\n"),
        ("exponents", "1.05e+01 2e1 3E1 4.025e1\nnan nan nan nan\n-1 +2 3. 4"),
    )
    def test_gives_the_clean_files_boxes(self, text):
        np.testing.assert_array_equal(box_files.read_boxes(self.saved(text)), BOXES)

    @parameterized.parameters(
        ("1,2,3,4\n1,2,3\n", "line 2"),
        ("1,2,3x,4\n1,2,3,4\n", "line 1"),
        ("1,2,3,4\n1,,3,4\n", "line 2"),
        ("1,2,3,4\ntotal\n", "line 2"),
        ("10,5,20,5,30,5,40,5\n", "line 1"),
        ("1,234\t20\t30\t40\n", "decimals or thousands"),
        ('x,y,w,h\n10.5,20,30,40\n13,23,33,"1,043"\n', "'1,043' may have decimals or thousands"),
        ("x;y;w;h\n10,5;20;30;40\n13;23;33;1.043\n", "'1.043' may have decimals or thousands"),
        ("n/a,n/a,n/a,n/a\n1,2,3,4\n", "line 1"),
        ("x;y;w;h\n1,5;;3;4\n", "line 2"),
        ("1,5;2,5;3;4\n1.200,5;2;3;4\n", "line 2"),
        ("1,5;2,5;3;4\n1,5;2;3;4\n1,5;2;3\n", "line 3"),
        ("x,y,w,h,score\n1,200.5,2,3,4,1\n", "line 2"),
        ("x1,y1,x2,y2,x3,y3,x4,y4\n1,2,3,2,3,4,1,4\n", "four corners"),
        ("row,col,rows,cols\n1,2,3,4\n", "line 1.*columns"),
        ("x y x_end y_end\n1 2 3 4\n", "line 1.*columns"),
        ("links;oben;rechts;unten\n1;2;3;4\n", "line 1.*columns"),
        ("0,1,2,3\n1,2,3,4\n", "pandas"),
        ("Run 12\n,,,\n1,2,3,4\n", "first row in doubt"),
        ("1,,2,3,4\n", "line 1"),
    )
    def test_names_the_cause(self, text, cause):
        with self.assertRaisesRegex(InputError, f"boxes.txt.*{cause}"):
            box_files.read_boxes(self.saved(text))

    def test_names_another_encoding(self):
        with self.assertRaisesRegex(InputError, "UTF-8"):
            box_files.read_boxes(self.saved("1,2,3,4", "utf-16"))

    def test_vot_codes_are_rows_without_a_box(self):
        boxes = box_files.read_boxes(self.saved("1\n1,2,3,4\n0\n"), codes=True)
        np.testing.assert_array_equal(boxes, [[np.nan] * 4, [1, 2, 3, 4], [np.nan] * 4])

    @parameterized.parameters(
        ("\n0.5\n0.25\n", [0, 0.5, 0.25]),
        ("1\r\n0,5\r\n0,25\r\n\r\n", [1, 0.5, 0.25]),
        ("1\n\n0.25\n\n\n", [1, 0, 0.25]),
        ("confidence\n\n0.5\n0.25\n", [0, 0.5, 0.25]),
        ("\n0.5\n0.25\n\n\n", [0, 0.5, 0.25]),
        ("\n0.5\n \n0.25\n", [0, 0.5, 0.25]),
        ("\n0.5\n", [0, 0.5]),
    )
    def test_a_blank_confidence_is_zero(self, text, expected):
        np.testing.assert_array_equal(box_files.read_values(self.saved(text), 3), expected)

    @parameterized.parameters("1x", "?0", "0..")
    def test_a_damaged_first_flag_is_not_taken_for_a_title(self, first):
        with self.assertRaisesRegex(InputError, "line 1"):
            box_files.read_values(self.saved(f"{first}\n0\n1\n"), 3)

    @parameterized.parameters("1.5,2,3,4", " 1.5 2 3 4 ", "(1.5, 2, 3, 4)", "1,5;2;3;4")
    def test_typed_box(self, text):
        np.testing.assert_array_equal(box_files.first_box(text), [1.5, 2, 3, 4])

    @parameterized.parameters("", "1,2,3", "1,2,3,4,5", "a,b,c,d", "nan,2,3,4")
    def test_bad_typed_box(self, text):
        with self.assertRaisesRegex(InputError, "four numbers"):
            box_files.first_box(text)

    @parameterized.parameters(
        ("1,2,3,4", 7),
        ("x y w h\n9 9 9 9\nnan nan nan nan\n1 2 3 4", 2),
        ("x,y,w,h\n,,,\n9,9,9,9\n,,,\n1,2,3,4", 3),
        (",,,\n1,2,3,4", 1),
        ("frame,x,y,w,h\n5,,,,\n,,,,\n6,1,2,3,4", 6),
        ("frame,x,y,w,h,score\n5,9,9,9,9,1\n6,1,2,3,4,1", 6),
    )
    def test_the_first_box_from_a_file(self, text, start):
        box = box_files.first_box(str(self.saved(text)), start)
        np.testing.assert_array_equal(box, [1, 2, 3, 4])

    @parameterized.parameters("", "1,2,3,4\nnan,nan,nan,nan", "frame,x,y,w,h\n0,1,2,3,4")
    def test_a_file_without_that_frames_box(self, text):
        with self.assertRaisesRegex(InputError, "no box for frame 1"):
            box_files.first_box(self.saved(text), 1)

    def test_scored_rows_out_of_order_are_refused(self):
        with self.assertRaisesRegex(InputError, "skips or repeats frames"):
            box_files.read_scored_boxes(self.saved("1,1,2,3,4,1\n0,1,2,3,4,1"))

    @seeded
    @given(
        st.lists(st.tuples(*[st.integers(-(10**6), 10**6)] * 4), min_size=1, max_size=7),
        st.permutations(range(5)),
        st.sampled_from(",;\t| "),
        st.integers(1, 8),
    )
    def test_named_columns_in_any_order_and_blocks(self, numbers, order, delimiter, block):
        table = [["x", "Y", "width", "h", "note"], *([*map(str, r), "seen"] for r in numbers)]
        text = "\r\n".join(delimiter.join(row[place] for place in order) for row in table)
        with mock.patch.object(rows, "_BLOCK_LINES", block):
            np.testing.assert_array_equal(box_files.read_boxes(self.saved(text)), numbers)

    @seeded
    @given(st.lists(st.text("abé 瓣'-_0").map(str.strip).filter(bool)), st.sampled_from(_ENDS))
    def test_names_round_trip(self, names, end):
        self.assertEqual(box_files.read_names(self.saved("\ufeff" + end.join(names))), names)

    @seeded
    @given(st.lists(st.integers(0, 8), min_size=1), st.sampled_from([",", " ", *_ENDS]))
    def test_a_row_or_column_of_flags_round_trips(self, flags, separator):
        text = separator.join(map(str, flags))
        self.assertEqual(box_files.read_numbers(self.saved(text)).tolist(), flags)

    @seeded
    @given(
        st.lists(st.tuples(*[st.floats(-1e6, 1e6)] * 4), min_size=1, max_size=5),
        st.lists(st.sampled_from([",", "\t", " ", ";", ", "]), min_size=3, max_size=3),
    )
    def test_any_separators_round_trip(self, boxes, separators):
        lines = ("{!r}%s{!r}%s{!r}%s{!r}".format(*row) % tuple(separators) for row in boxes)
        np.testing.assert_array_equal(box_files.read_boxes(self.saved("\n".join(lines))), boxes)

    @seeded
    @given(st.text('0123456789,;.-e \t\r\n"#naxywh\0²'))
    def test_any_text_is_read_or_refused(self, text):
        with contextlib.suppress(InputError):
            self.assertEqual(box_files.read_boxes(self.saved(text), codes=True).shape[1:], (4,))
        with contextlib.suppress(InputError):
            self.assertEqual(box_files.read_values(self.path, 3).ndim, 1)
        with contextlib.suppress(InputError):
            self.assertEqual(box_files.read_numbers(self.path).ndim, 1)
        for given_box in (text, self.path):
            with contextlib.suppress(InputError):
                self.assertEqual(box_files.first_box(given_box).shape, (4,))

    @parameterized.parameters(
        ("#DIV/0!,2,3,4\n5,6,7,8\n", 1),
        ("#N/A,#N/A,#N/A,#N/A\n5,6,7,8\n", 1),
        ("# a comment\n1,2,3,4\n#VALUE!,6,7,8\n", 3),
    )
    def test_an_error_cell_is_reported_and_not_skipped_as_a_comment(self, text, line):
        with self.assertRaisesRegex(InputError, f"line {line}:"):
            box_files.read_boxes(self.saved(text))
