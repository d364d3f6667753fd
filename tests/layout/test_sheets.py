"""What holds for the sheets of every model."""

from collections import Counter
from dataclasses import replace

import openpyxl
import pytest

from tests.layout.laid_out import (
    MODELS,
    cells_of,
    laid_out,
    lesson_of,
    located,
    meet,
    shown,
    texts_on,
)
from xlsxformer.load import load_source
from xlsxformer.sheets.contents import lay_out
from xlsxformer.xlsx.read import open_book
from xlsxformer.xlsx.sheet import Span

every_model = pytest.mark.parametrize("model", MODELS)
IN_CHINESE = ["translate", "linear", "byhand", "compact_llama"]
both_languages = pytest.mark.parametrize(
    ("model", "lang"), [(model, "en") for model in MODELS] + [(model, "zh") for model in IN_CHINESE]
)


@every_model
def test_every_block_has_a_name_over_exactly_its_values(model):
    lesson, sheets = laid_out(model)
    for name, block in lesson.graph.blocks.items():
        title, span = located(lesson.names[name])
        (grid,) = (grid for grid in sheets[title].grids if grid.span == span)
        flipped = block.cols.size > 16_384
        assert grid.values.shape == (block.shape[::-1] if flipped else block.shape), name
        assert (grid.formulas != ()) == (block.role == "result"), name


@both_languages
def test_nothing_lies_on_anything_else(model, lang):
    for sheet in laid_out(model, lang)[1].values():
        above = []
        for span in sorted(grid.span for grid in sheet.grids):
            above = [other for other in above if other.bottom > span.row]
            assert not any(meet(span, other) for other in above), (sheet.title, span.ref)
            above.append(span)
        for span, _ in sheet.charts:
            assert not any(shown(sheet, span)), (sheet.title, span.ref)
        merged = Counter(cell for span in sheet.merges for cell in cells_of(span))
        assert max(merged.values(), default=1) == 1, sheet.title


@both_languages
def test_tabs_are_numbered_in_order_and_fit(model, lang):
    for number, (title, sheet) in enumerate(laid_out(model, lang)[1].items()):
        assert int(title.split()[0]) == number
        assert len(title) <= 31 and not set(title) & set(":\\/?*[]'")
        assert sheet.tab_color and sheet.freeze[0] >= 2


@every_model
def test_every_sheet_links_to_the_map_and_its_neighbours(model):
    lesson, sheets = laid_out(model)
    titles = list(sheets)
    for at, sheet in enumerate(sheets.values()):
        reached = _reached(lesson, sheet)
        assert reached <= set(titles)
        assert reached >= set(titles[max(at - 1, 0) : at + 2]) - {sheet.title}
        assert "nav_map" in [target for _, target in sheet.links]


@pytest.mark.parametrize("model", ["walkthrough", "translate", "scoring", "tokens", "pooled"])
def test_the_map_of_a_small_model_has_a_box_for_every_sheet(model):
    lesson, sheets = laid_out(model)
    overflowing = {lesson.tabs[stage].title for stage in lesson.overflowed.values()}
    assert _reached(lesson, sheets["00 Start"]) == set(sheets) - overflowing


def test_the_map_of_a_deep_model_has_a_box_for_every_sublayer():
    lesson, sheets = laid_out("deep")
    reached = _reached(lesson, next(iter(sheets.values())))
    for sublayer in lesson.spec.attentions:
        assert lesson.places[f"{sublayer}_q"].sheet in reached


def _reached(lesson, sheet):
    return {located(lesson.names.get(target, target))[0] for _, target in sheet.links}


@every_model
def test_every_input_cell_is_validated(model):
    lesson, sheets = laid_out(model)
    for name in (name for name in lesson.graph.blocks if name.startswith("in_")):
        title, span = located(lesson.names[name])
        assert span in [span for span, _ in sheets[title].validations], name


@pytest.mark.parametrize("model", ["translate", "gpt", "tokens"])
def test_the_front_sheet_answers_in_the_next_cell_of_its_first_screen(model):
    lesson, sheets = laid_out(model)
    (title, text), answer = located(lesson.names["in_text"]), located(lesson.names["out_text"])
    assert answer == (title, text._replace(row=text.row + 1))
    front = sheets[title]
    assert front is next(iter(sheets.values())) and front.selected == text
    (chart, _), map_row = front.charts[0], located(lesson.names["nav_map"])[1].row
    assert chart.bottom < map_row
    assert sum(front.heights.get(row, 15) for row in range(1, chart.bottom)) < 450  # points


def test_a_product_stands_where_its_operands_cross():
    lesson, sheets = laid_out("walkthrough")
    (title, result), (home, weight) = (
        located(lesson.names[name]) for name in ("enc_1_attn_q", "w_enc_1_attn_q")
    )
    assert (home, weight.col, weight.width) == (title, result.col, result.width)
    assert weight.bottom < result.row
    left = shown(sheets[title], Span(result.row, 3, 4, 4))
    assert left == list(lesson.values["enc_in"].flat)


def test_tokens_label_the_rows_and_columns_of_attention():
    lesson, sheets = laid_out("walkthrough")
    title, span = located(lesson.names["dec_1_cross_h2_pattern"])
    assert shown(sheets[title], Span(span.row - 1, span.col, 1, 4)) == list("机器学习")
    assert shown(sheets[title], Span(span.row, span.col - 1, 2)) == ["machine", "learning"]


def test_inputs_weights_tables_and_results_look_different():
    lesson, sheets = laid_out("walkthrough")
    fills = set()
    for name in ("in_text", "w_out", "tok_vocab", "out_logits"):
        title, span = located(lesson.names[name])
        fills |= {grid.look.fill for grid in sheets[title].grids if grid.span == span}
    assert len(fills) == 4


def test_a_note_stands_on_the_sheet_of_its_block():
    lesson, sheets = laid_out("walkthrough")
    assert lesson.spec.notes
    for name, note in lesson.spec.notes.items():
        assert lesson.spec.prose(note) in texts_on(sheets[lesson.places[name].sheet])


def test_the_glance_shows_every_head_of_every_layer():
    lesson, sheets = laid_out("deep")
    (glance,) = (sheet for title, sheet in sheets.items() if title.endswith("All heads"))
    formulas = {fill.formula for grid in glance.grids for fill in grid.formulas}
    heads = {f"{at}_h{head}_pattern" for at in lesson.spec.attentions for head in range(1, 9)}
    assert {formula for formula in formulas if formula.endswith("_pattern")} == heads


def test_a_trained_model_has_its_charts():
    charted = [title[3:] for title, sheet in laid_out("translate")[1].items() if sheet.charts]
    assert charted == ["Start", "Enc Positions", "Dec Positions", "Token map", "Training"]


def test_a_large_weight_has_a_sheet_of_its_own_with_frozen_headings():
    lesson, sheets = laid_out("wide")
    title, span = located(lesson.names["w_dec_embed"])
    assert sheets[title].freeze == (span.row - 1, span.col - 1)
    assert title in _reached(lesson, sheets[lesson.places["dec_embed"].sheet])
    assert shown(sheets[title], Span(span.row + 9, 1, 1, 2)) == [9, "w7"]


def test_laying_out_loads_no_large_weight():
    loaded = []

    class Watched(dict):
        def __getitem__(self, name):
            loaded.append(name)
            return super().__getitem__(name)

    source = load_source(*MODELS["wide"])
    lesson = lesson_of(replace(source, weights=Watched(source.weights)))
    assert "w_dec_embed" in loaded
    loaded.clear()
    lay_out(lesson)
    assert "w_dec_embed" not in loaded


def test_examples_that_a_list_would_garble_are_not_offered():
    examples = ["the cat", "cat, dog", "=the", 'a "cat"', "007", "a dog " * 50, "the dog"]
    front = lay_out(lesson_of(load_source("paper", {"examples": examples, "layers": 1})))[0]
    assert front.validations[0][1].formula1 == '"the cat,the dog"'
    assert set(examples) <= set(texts_on(front))


def test_a_workbook_lists_its_blocks_with_their_addresses(built):
    path = built("walkthrough")
    book, theirs = open_book(path), openpyxl.load_workbook(path, read_only=True)
    ((title, cells),) = theirs.defined_names["block_table"].destinations
    rows = {name.value: [cell.value for cell in rest] for name, *rest in theirs[title][cells]}
    assert rows.keys() == book.listed.keys() == book.areas.keys() - {"nav_map"}
    assert rows["dec_1_cross_h2_q"] == [None, None, "dec", 1, "cross", 2, "q", "result"]
    assert rows["w_enc_1_attn_q"] == ["w", None, "enc", 1, "attn", None, "q", "weight"]
    assert [book.listed[x] for x in ("in_text", "tok_vocab", "single_z")] == [
        "input",
        "table",
        "view",
    ]


def test_that_an_answer_is_cut_off_is_said_directly_below_it():
    lesson, _ = laid_out("translate")
    title, answer = located(lesson.names["out_text"])
    assert located(lesson.names["out_cut_off"]) == (title, answer._replace(row=answer.row + 1))
