"""What keeps a large workbook quick in LibreOffice. `benchmarks/opening.py` has the times."""

import numpy as np
import pytest

from tests.checkpoints.tiny import FIXTURES, settings_for
from tests.conformance.excel_rules import breaches
from xlsxformer import build_workbook, pages, verify_workbook
from xlsxformer.engines.blockwise import Evaluator
from xlsxformer.graph.blocks import FRONT
from xlsxformer.load import load_source
from xlsxformer.model.transformer import build_graph
from xlsxformer.spec import weights
from xlsxformer.workbook.layout import grids, state
from xlsxformer.workbook.layout.state import inputs
from xlsxformer.workbook.read import open_book

FAMILY = "neox_float16"
SETTINGS = {**settings_for(FAMILY), "steps": 2}


@pytest.fixture
def all_is_large(monkeypatch):
    monkeypatch.setattr(weights, "_MANY", 0)


def test_the_first_sheet_does_not_wait_for_the_logits_of_every_position(all_is_large):
    graph = build_graph(load_source(FIXTURES / FAMILY, SETTINGS))
    waiting, needed = [*graph.stages[FRONT], graph["out_top_probs"]], set()
    while waiting:
        if (block := waiting.pop()).name not in needed:
            needed.add(block.name)
            waiting += inputs(block)
    assert "gen_logits" in needed and "out_logits" not in needed


def test_later_layers_take_fewer_sheets_and_keep_their_blocks(monkeypatch, tmp_path):
    def areas(name):
        return open_book(
            build_workbook(FIXTURES / FAMILY, tmp_path / name, settings=SETTINGS).path
        ).areas

    monkeypatch.setattr(grids, "BULK", 32)
    small = areas("small.xlsx")
    monkeypatch.setattr(weights, "_MANY", 0)
    large = areas("large.xlsx")
    assert {k: x.shape for k, x in large.items()} == {k: x.shape for k, x in small.items()}
    for first, last in (
        ("dec_{}_attn_q", "dec_{}_attn_add"),
        ("w_dec_{}_attn_q", "w_dec_{}_attn_o"),
    ):
        assert large[first.format(1)].sheet != large[last.format(1)].sheet
        assert large[first.format(2)].sheet == large[last.format(2)].sheet
        assert small[first.format(2)].sheet != small[last.format(2)].sheet
    assert verify_workbook(tmp_path / "large.xlsx", trials=1).ok


def test_a_large_workbook_keeps_its_checks(all_is_large, tmp_path):
    path = build_workbook(FIXTURES / FAMILY, tmp_path / "a.xlsx", settings=SETTINGS).path
    book = open_book(path)
    assert book.stored("out_checks").item() == "OK"
    assert book.areas["out_checks"].sheet == book.areas["check_first"].sheet
    assert breaches(path) == []
    assert verify_workbook(path, trials=1).ok


@pytest.mark.parametrize(("kept", "is_advised"), [(10, True), (4000, False)])
def test_a_long_build_says_what_opening_costs(monkeypatch, tmp_path, capsys, kept, is_advised):
    monkeypatch.setattr(pages, "_LONG", 0)
    monkeypatch.setattr(pages, "_KEPT", kept)
    build_workbook(FIXTURES / FAMILY, tmp_path / "a.xlsx", settings=SETTINGS, progress=True)
    said = capsys.readouterr().err
    assert " s to open it" in said and "GB of memory" in said
    assert (f"keep_tokens={kept}" in said) == is_advised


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
