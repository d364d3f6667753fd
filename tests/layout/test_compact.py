"""The template `byhand`, and the compact layout for other tiny models."""

import numpy as np
import openpyxl
import pytest

from tests.layout.laid_out import exercise, graph_for, laid_out, located, shown
from xlsxformer import XlsxformerError, verify_workbook
from xlsxformer.features.exercises.editions import exercise_and_key
from xlsxformer.graph.blocks import blocks_in
from xlsxformer.graph.evaluate import evaluate, needed
from xlsxformer.load import load_source
from xlsxformer.xlsx.layout import styles
from xlsxformer.xlsx.package import save
from xlsxformer.xlsx.sheet import Sheet, Span


def test_byhand_answers_as_its_description_says(built):
    assert verify_workbook(built("byhand"), trials=1).ok
    for text, word in (("the cat says", "meow"), ("the dog says", "woof")):
        values = evaluate(graph_for("byhand", {"text": text}))
        assert (values["out_text"].item(), values["out_status"].item()) == (word, "OK")


def test_every_number_between_the_ids_and_the_prediction_is_on_the_first_sheet():
    lesson, sheets = laid_out("byhand")
    steps = [block for block, _ in needed(lesson.graph, ["out_probs", "out_tokens"])]
    read = {x for block in steps for x in (block, *blocks_in(block.expr))}
    numbers = [x for x in read if x.caption.style not in ("text", "integer")]
    assert len(numbers) > 35
    assert {lesson.places[x.name].sheet for x in numbers} == {next(iter(sheets))}


def test_it_has_at_most_four_tabs_even_as_an_exercise():
    assert len(laid_out("byhand")[1]) == 3
    assert len(exercise("byhand")[1]) == 4


@pytest.mark.parametrize(
    "result, left, right",
    [
        ("dec_1_attn_q", "dec_in", "w_dec_1_attn_q"),
        ("dec_1_attn_h1_scores", "dec_1_attn_q", "dec_1_attn_h1_kt"),
        ("dec_1_attn_h1_z", "dec_1_attn_h1_pattern", "dec_1_attn_h1_v"),
        ("dec_1_attn_out", "dec_1_attn_concat", "w_dec_1_attn_o"),
        ("dec_1_ffn_up", "dec_1_attn_add", "w_dec_1_ffn_up"),
        ("dec_1_ffn_out", "dec_1_ffn_hidden", "w_dec_1_ffn_down"),
        ("out_logits", "dec_out", "w_out"),
    ],
)
def test_each_product_stands_where_its_operands_cross(result, left, right):
    lesson, sheets = laid_out("byhand")
    (title, at), (_, upper) = (located(lesson.names[name]) for name in (result, right))
    assert (upper.col, upper.width, upper.bottom + 1) == (at.col, at.width, at.row)
    beside = Span(at.row, at.col - 1 - upper.height, at.height, upper.height)
    assert shown(sheets[title], beside) == list(lesson.values[left].flat)
    (equation,) = shown(sheets[title], Span(at.bottom, at.col))
    assert equation == lesson.graph[result].caption.equation.replace("_", "")


def test_each_student_gets_other_numbers_that_a_pencil_can_do():
    seen = set()
    for seed in range(6):
        source, _, values = exercise_and_key(load_source("byhand", {"seed": seed}))[1]
        weights = np.concatenate([weight.ravel() for weight in source.weights.values()])
        assert set(weights) <= {-2, -1, 0, 1, 2}
        assert not np.any(values["dec_1_attn_h1_scores"] % 1)
        for name in ("dec_1_attn_h1_scores", "dec_1_ffn_up", "dec_out", "out_logits"):
            assert np.abs(values[name]).max() < 10
        assert values["out_text"].item() == "meow"
        seen.add(values["dec_1_attn_h1_z"].tobytes())
    assert len(seen) == 6


def test_every_task_stands_on_the_first_sheet():
    lesson, sheets = exercise("byhand")
    assert {lesson.places[name].sheet for name in lesson.spec.exercise} == {next(iter(sheets))}


@pytest.mark.parametrize(
    "source, settings, cause",
    [
        ("translate", {}, "at most 16 rows or columns in a weight matrix, and this model has 44"),
        ("byhand", {"layers": 7}, "at most 6 heads"),
        ("byhand", {"max_tokens": 9}, "at most 8 as max_tokens"),
        ("byhand", {"tokenizer": "cl100k_base"}, "no room for the steps of this tokenizer"),
    ],
)
def test_a_model_that_is_too_large_is_refused(source, settings, cause):
    with pytest.raises(XlsxformerError, match=f'layout: .*{cause}.* layout = "sheets"'):
        load_source(source, {"layout": "compact", **settings})


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_it_prints_on_two_pages_also_as_an_exercise(lang):
    for _, sheets in laid_out("byhand", lang), exercise("byhand", lang=lang, seed=1):
        first, *others = (sheet for sheet in sheets.values() if not sheet.hidden)
        assert first.printing.fit_width and len(first.printing.breaks) == 1
        assert first.printing.area.width <= 32  # of which 30 are used: more would make it small
        assert all(shown(x, x.printing.area) == [None] for x in others)


@pytest.mark.parametrize("title, footer", [("手算", "&A\u3000&P/&N"), ("By hand", "&A · &P/&N")])
def test_a_chinese_footer_has_a_chinese_character_to_give_it_height(tmp_path, title, footer):
    save(tmp_path / "book.xlsx", [Sheet(title)], {}, base=styles.BASE, title=title)
    assert openpyxl.load_workbook(tmp_path / "book.xlsx").active.oddFooter.center.text == footer
