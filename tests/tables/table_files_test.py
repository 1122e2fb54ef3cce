import csv

from absl.testing import absltest

from protrack_jax.paper import table_files
from protrack_jax.paper.table_files import Difference, Table

NAMES = ["=1+1", "[a](b) | <i>`x`_y_", "50% & $x$ \\input{y}\nz"]
TABLE = Table(
    "λ & #1",
    ["", "a\nb"],
    [*([name, 0.5] for name in NAMES), ["change", Difference(-0.25, -0.5, 0.125)]],
)


class TableFilesTest(absltest.TestCase):
    def test_csv_holds_no_formula_and_keeps_numbers(self):
        rows = list(csv.reader(table_files.as_csv(TABLE).splitlines()))
        self.assertEqual(rows[:3], [["", "a b"], ["'=1+1", "0.5000"], [NAMES[1], "0.5000"]])
        self.assertEqual([float(row[1]) for row in rows[-3:]], [-0.25, -0.5, 0.125])

    def test_markdown_holds_no_markup(self):
        text = table_files.as_markdown(TABLE)
        self.assertIn(r"[a\](b) \| \<i\>\`x\`\_y\_", text)
        self.assertIn("-0.250 [-0.500, +0.125]", text)

    def test_latex_holds_no_command(self):
        text = table_files.as_latex(TABLE)
        self.assertIn(r"50\% \& \$x\$ \textbackslash{}input\{y\} z & 0.500 \\", text)
        self.assertIn(r"\caption{$\lambda$ \& \#1.}", text)
        self.assertTrue(text.isascii())
