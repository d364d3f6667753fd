import sys

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib import font_manager, image

from xlsxformer import XlsxformerError, draw_block, show_block
from xlsxformer.cli import main
from xlsxformer.figure import draw_heat_map

pytestmark = pytest.mark.usefixtures("remembered_sheets")

PATTERN = "enc_1_attn_h1_pattern"


@pytest.fixture
def no_chinese_font(monkeypatch):
    own = [font for font in font_manager.fontManager.ttflist if font.name == "DejaVu Sans"]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", own)
    monkeypatch.setattr(font_manager, "findSystemFonts", list)


def test_the_command_draws_a_figure_and_the_same_one_again(built, tmp_path):
    words = ["show", str(built("walkthrough")), PATTERN, "-o", str(tmp_path / "a.svg")]
    assert CliRunner().invoke(main, words).exit_code == 0
    again = draw_block(built("walkthrough"), PATTERN, tmp_path / "b.svg").read_text("utf-8")
    assert (tmp_path / "a.svg").read_text("utf-8") == again
    assert (
        "器" in again and f"{show_block(built('walkthrough'), PATTERN).values[1, 2]:.2f}" in again
    )


def test_two_chinese_labels_are_not_the_same_empty_box(tmp_path):
    try:
        for label in "我你":
            draw_heat_map(tmp_path / f"{label}.png", "x", np.eye(1), [label], [""])
    except XlsxformerError:
        pytest.skip("this machine has no Chinese font")
    assert not np.array_equal(*(image.imread(tmp_path / f"{label}.png") for label in "我你"))


def test_without_a_font_an_svg_keeps_its_text_and_a_png_says_so(tmp_path, no_chinese_font):
    cells = np.array([[0.5, -1e9]])
    draw_heat_map(tmp_path / "a.svg", "x", cells, ["我"], ["$a^$", "<b>"])
    svg = (tmp_path / "a.svg").read_text("utf-8")
    assert all(f">{text}</text>" in svg for text in ("我", "$a^$", "&lt;b&gt;", "−∞", "0.50"))
    with pytest.raises(XlsxformerError, match=r"No font .* '我'.*Noto Sans CJK"):
        draw_heat_map(tmp_path / "a.png", "x", cells, ["我"], ["a", "b"])
    assert not (tmp_path / "a.png").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([PATTERN, "-o", "a.jpg"], ".svg or .png"),
        (["-o", "a.png"], "draws one block"),
        (["out_text", "-o", "a.png"], "no numbers"),
    ],
)
def test_what_cannot_be_drawn(built, tmp_path, monkeypatch, words, message):
    path = built("walkthrough")
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["show", str(path), *words])
    assert result.exit_code == 2 and message in result.stderr and not list(tmp_path.iterdir())


def test_without_the_extra(built, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(XlsxformerError, match=r"xlsxformer\[plot\]"):
        draw_block(built("walkthrough"), PATTERN, tmp_path / "a.png")


def test_on_one_page_neither_a_sign_nor_an_operand_is_taken_for_labels(built, tmp_path):
    """A figure leaves out the rows after the last label, as padding."""
    scores = show_block(built("flash"), "plain_scores")
    assert scores.row_labels == ["query 1", "query 2", "query 3"]
    assert scores.column_labels == [f"key {number}" for number in range(1, 7)]
    assert show_block(built("flash"), "scaled_q").row_labels == scores.row_labels
    merged = show_block(built("lora"), "merged_change")  # its operands have one column and one row
    assert (merged.row_labels[0], merged.column_labels[0]) == ("in 1", "out 1")
    figure = draw_block(built("flash"), "scaled_q", tmp_path / "a.svg")
    assert "query 3" in figure.read_text("utf-8")
