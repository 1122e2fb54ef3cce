from absl.testing import absltest, parameterized

from protrack_jax import InputError
from protrack_jax.io.box_files import read_boxes
from tests import support


class SpreadsheetErrorTest(parameterized.TestCase):
    @parameterized.parameters(
        ("#DIV/0!,2,3,4\n5,6,7,8\n", 1),
        ("#N/A,#N/A,#N/A,#N/A\n5,6,7,8\n", 1),
        ("# a comment\n1,2,3,4\n#VALUE!,6,7,8\n", 3),
    )
    def test_an_error_cell_is_reported_and_not_skipped_as_a_comment(self, text, line):
        path = support.temporary_folder(self) / "boxes.txt"
        path.write_text(text)
        with self.assertRaisesRegex(InputError, f"line {line}:"):
            read_boxes(path)


if __name__ == "__main__":
    absltest.main()
