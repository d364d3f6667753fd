import pytest
from click.testing import CliRunner

from tests.support import edited
from xlsxformer.cli import main


@pytest.mark.parametrize("words", [("verify",), ("show", "out_sum")])
def test_a_workbook_cannot_command_the_terminal(built, tmp_path, words):
    with edited(built("linear"), tmp_path / "copy.xlsx") as edit:
        edit.formula("out_sum", 'out_max+LEN("_x001B_[8m_x000D_")')
    arguments = [words[0], str(tmp_path / "copy.xlsx"), *words[1:]]
    output = CliRunner().invoke(main, arguments, color=True).output
    assert r'LEN("\x1b[8m\r")' in output
