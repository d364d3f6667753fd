"""What keeps a large workbook quick in LibreOffice. `benchmarks/opening.py` has the times."""

from itertools import pairwise
from math import prod

import numpy as np
import openpyxl
import pytest

from tests.checkpoints.tiny import FIXTURES, TASKS
from tests.conformance.excel_rules import breaches
from xlsxformer import build_workbook, open_workbook, verify_workbook
from xlsxformer.engines.blockwise import Evaluator
from xlsxformer.graph.blocks import FRONT, Block
from xlsxformer.graph.expr import MatMul
from xlsxformer.load import load_source
from xlsxformer.spec import weights
from xlsxformer.transformer.model.main import build_graph
from xlsxformer.transformer.sheets import cost_estimate
from xlsxformer.xlsx.layout import grids, state
from xlsxformer.xlsx.layout.state import inputs
from xlsxformer.xlsx.read import open_book
from xlsxformer.xlsx.read.areas import parse_area

FAMILY = "neox_float16"
SETTINGS = {"text": "the cat", "max_tokens": 4, "max_bytes": 8, "steps": 1, "detail": "full"}


@pytest.fixture
def all_is_large(monkeypatch):
    monkeypatch.setattr(weights, "_MANY", 0)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A tiny checkpoint's workbook, laid out as a large one's is."""
    path = tmp_path_factory.mktemp("large") / "large.xlsx"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(weights, "_MANY", 0)
        patch.setattr(grids, "BULK", 32)
        return build_workbook(FIXTURES / FAMILY, path, settings=SETTINGS).path


def needed_for(*blocks):
    left, needed = list(blocks), {}
    while left:
        if (block := left.pop()).name not in needed:
            needed[block.name] = block
            left += inputs(block)
    return needed


def test_the_first_sheet_does_not_wait_for_the_logits_of_every_position(all_is_large):
    graph = build_graph(load_source(FIXTURES / FAMILY, SETTINGS))
    needed = needed_for(*graph.stages[FRONT], graph["out_top_probs"])
    assert "gen_logits" in needed and "out_logits" not in needed


def test_a_workbook_for_the_answer_has_one_sheet_of_the_layers_weights(
    all_is_large, monkeypatch, tmp_path
):
    monkeypatch.setattr(grids, "BULK", 32)
    settings = SETTINGS | {"detail": "answer", "steps": 2}
    areas = open_book(build_workbook(FIXTURES / FAMILY, tmp_path, settings=settings).path).areas
    assert areas["w_dec_1_attn_q"].sheet == areas["w_dec_2_ffn_down"].sheet
    assert areas["w_dec_1_attn_q"].sheet != areas["w_dec_embed"].sheet
    assert areas["gen_2_attn_q"].sheet == areas["gen_2_ffn_up"].sheet


def test_later_layers_take_fewer_sheets_and_keep_their_blocks(large):
    areas = open_book(large).areas
    ordinary = build_graph(load_source(FIXTURES / FAMILY, SETTINGS))
    assert {name: areas[name].shape for name in ordinary.blocks} == {
        name: block.shape for name, block in ordinary.blocks.items()
    }
    assert ordinary["dec_2_attn_q"].stage != ordinary["dec_2_attn_add"].stage
    for first, last in (
        ("dec_{}_attn_q", "dec_{}_attn_add"),
        ("w_dec_{}_attn_q", "w_dec_{}_attn_o"),
    ):
        assert areas[first.format(1)].sheet != areas[last.format(1)].sheet
        assert areas[first.format(2)].sheet == areas[last.format(2)].sheet


def test_a_large_workbook_conforms_and_keeps_its_checks(large):
    book = open_book(large)
    assert book.stored("out_checks").item() == "OK"
    assert book.areas["out_checks"].sheet == book.areas["check_first"].sheet
    assert breaches(large) == []


def test_a_caption_has_one_cell_for_each_font(all_is_large, tmp_path):
    path = build_workbook("linear", tmp_path / "a.xlsx").path
    book = openpyxl.load_workbook(path, rich_text=True)
    rows = ([c for c in row if c.value is not None] for sheet in book for row in sheet.iter_rows())
    pairs = (pair for row in rows for pair in pairwise(row))
    title, name = next(pair for pair in pairs if str(pair[1].value).startswith("out_logits   "))
    assert type(title.value) is type(name.value) is str
    assert title.font.b and not name.font.b


def test_bare_weights_look_like_weights_and_can_be_edited(large, tmp_path):
    area = open_book(large).areas["w_dec_1_ffn_up"]
    sheet = openpyxl.load_workbook(large)[area.sheet]
    first, second = (sheet.cell(area.row, area.col + right) for right in (0, 1))
    ((cells, (rule,)),) = ((x.sqref, x.rules) for x in sheet.conditional_formatting)
    assert not second.has_style and parse_area(str(cells), area.sheet) == area
    assert rule.dxf.numFmt.formatCode == first.number_format == "0.000_)"
    assert rule.dxf.fill.bgColor.rgb[2:] == first.fill.fgColor.rgb[2:]

    session = open_workbook(large)
    session["w_dec_1_ffn_up"] = doubled = 2 * session["w_dec_1_ffn_up"]
    session.save(tmp_path / "b.xlsx")
    np.testing.assert_array_equal(open_book(tmp_path / "b.xlsx").stored("w_dec_1_ffn_up"), doubled)
    assert verify_workbook(tmp_path / "b.xlsx", trials=0).ok


@pytest.fixture
def laid_out_only(monkeypatch):
    """A build puts its sheets here, in place of writing them."""
    laid_out = []

    def save(path, sheets, *args, **options):
        laid_out.extend(sheets)
        path.touch()

    monkeypatch.setattr("xlsxformer.sheets.contents.save", save)
    return laid_out


@pytest.mark.usefixtures("laid_out_only")
@pytest.mark.parametrize(("kept", "is_advised"), [(10, True), (4000, False)])
def test_a_long_build_says_what_opening_costs(monkeypatch, tmp_path, capsys, kept, is_advised):
    monkeypatch.setattr("xlsxformer.xlsx.cost._LARGE", 0)
    monkeypatch.setattr(cost_estimate, "_KEPT", kept)
    build_workbook(FIXTURES / FAMILY, tmp_path / "a.xlsx", settings=SETTINGS, progress=True)
    said = capsys.readouterr().err
    assert " s to open it" in said and "GB of memory" in said
    assert (f"keep_tokens={kept}" in said) == is_advised
    assert "A new text will take up to" in said and "max_tokens" not in said


@pytest.mark.parametrize("is_slow", [False, True])
def test_a_slow_model_says_so_before_the_build_and_on_its_first_sheet(
    monkeypatch, tmp_path, capsys, is_slow, laid_out_only
):
    monkeypatch.setattr("xlsxformer.xlsx.cost._LARGE", 0)
    monkeypatch.setattr(cost_estimate, "_SLOW", 0 if is_slow else cost_estimate._SLOW)
    build_workbook(TASKS / "bert_classes", tmp_path / "a.xlsx", progress=True)
    first = [grid.load().tolist() for grid in laid_out_only[0].grids]
    assert ("can take minutes" in str(first)) == is_slow
    assert ("A smaller max_tokens" in capsys.readouterr().err) == is_slow


def multiplications(expr):
    if isinstance(expr, Block):
        return 0
    own = prod(expr.shape) * expr.operands[0].cols.size if isinstance(expr, MatMul) else 0
    return own + sum(map(multiplications, expr.operands))


@pytest.mark.parametrize("model", ["gpt2", "t5_gated", "tasks/bert_mask", "tasks/distil_spans"])
def test_the_time_of_an_edit_goes_by_what_the_formulas_multiply(model):
    text = "a [MASK]" if "mask" in model else "a"
    other = {"other_text": "a"} if "spans" in model else {}
    source = load_source(FIXTURES / model, {"max_tokens": 6, "text": text, **other})
    needed = needed_for(build_graph(source)["out_text"]).values()
    counted = sum(multiplications(band) for block in needed for band in block.bands)
    assert cost_estimate.products(source) == pytest.approx(counted, rel=0.35)


@pytest.mark.parametrize("is_flipped", [False, True])
def test_tall_formulas_are_right_in_pieces(monkeypatch, tmp_path, is_flipped):
    monkeypatch.setattr(state, "_TALLEST", 3)
    monkeypatch.setattr(state, "_PIECE", 3)
    monkeypatch.setattr(grids, "is_flipped", lambda x: is_flipped and x.name == "out_logits")
    book = open_book(build_workbook("walkthrough", tmp_path / "a.xlsx").path)
    shapes = {formula.area.shape for formula in book.formulas_in(book.areas["out_logits"])}
    assert shapes == {(3, 1), (1, 1)}
    recalculated = Evaluator(book).run({})
    for name in ("out_logits", "out_probs"):
        np.testing.assert_allclose(recalculated[name], book.stored(name), rtol=1e-9)
