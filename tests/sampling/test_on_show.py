"""The cells of sampling, as a user types into them, and generation as an exercise."""

import numpy as np
import pytest

from tests.exercises.students import key_of, student
from tests.support import edit_in_libreoffice, planted, verify_planted
from xlsxformer import XlsxformerError, verify_workbook
from xlsxformer.engines import Circular
from xlsxformer.engines.blockwise import Evaluator
from xlsxformer.features.exercises.judging import mark_file
from xlsxformer.graph.evaluate import evaluate, run
from xlsxformer.load import load_source
from xlsxformer.transformer.model.main import build_graph
from xlsxformer.xlsx.read import CellError, open_book

pytestmark = pytest.mark.usefixtures("remembered_sheets")

TINY = {"layers": 1, "heads": 1, "d_model": 4, "d_ff": 2, "max_tokens": 3, "steps": 3}
TINY |= {"architecture": "decoder-only", "vocabulary": [*"abcdefghijkl"], "text": "a b"}
TINY |= {"norm": "none", "positions": "none"}
BANS = {"no_repeat_ngram_size": 2, "suppress_tokens": [3], "forced_bos_token_id": 5}
LARGE = TINY | BANS | {"vocabulary": [*"ab", *(f"w{n}" for n in range(260))], "steps": 2}
LARGE |= {"max_tokens": 2}
TYPED = {"in_temperature": 2, "in_top_k": 9, "in_top_p": 0.6, "in_repetition_penalty": 4}
TYPED |= {"in_step": 2}


def calculated(path):
    return Evaluator(open_book(path)).run()


@pytest.mark.parametrize(
    ("name", "typed"),
    [("in_top_p", 1.5), ("in_top_p", None), ("in_repetition_penalty", None), ("in_step", 4)],
)
def test_a_cell_that_is_cleared_or_out_of_range_gets_a_status(built, name, typed):
    with planted(built("paper", settings=TINY | BANS), lambda edit: edit.type(name, typed)) as path:
        values = calculated(path)
    assert values["out_status"].item().startswith(name)
    assert np.isfinite(values["pick_probs"]).all()


def test_a_forced_token_that_cannot_be_chosen_is_refused():
    for keys in ({"forced_bos_token_id": 99}, {"forced_bos_token_id": 3, "suppress_tokens": [3]}):
        with pytest.raises(XlsxformerError, match="forced_bos_token_id"):
            load_source("paper", TINY | keys)


def test_the_chart_keeps_the_models_favourite_when_it_is_banned():
    favourite = int(evaluate(build_graph(load_source("paper", TINY)))["gen_ids"][0, 0])
    values = evaluate(build_graph(load_source("paper", TINY | {"suppress_tokens": [favourite]})))
    assert values["pick_ids"][-1, 0] == favourite
    assert values["pick_own"].argmax() == 9
    assert values["pick_drawn"][:, 0].tolist() == [1] + [0] * 9


def test_a_large_vocabulary_has_two_blocks_of_its_length_for_each_step():
    blocks = build_graph(load_source("paper", LARGE)).blocks.values()
    wide = [x.name for x in blocks if x.stage.stack == "gen" and x.bands and x.cols.size > 256]
    assert wide == ["gen_logits", "gen_scores", "pick_scores"]


@pytest.mark.parametrize(
    ("name", "formula"), [("gen_top_p", "1+0*in_top_p"), ("gen_penalty", "1+0*in_top_p")]
)
def test_a_trial_finds_a_setting_that_is_ignored(built, name, formula):
    report = verify_planted(
        built("paper", settings=TINY | BANS), lambda edit: edit.formula(name, formula), trials=1
    )
    assert (report.failure.block, report.failure.trial) == (name, 1)


@pytest.mark.libreoffice
def test_libreoffice_draws_from_a_small_vocabulary(built, shared_libreoffice):
    def type_all(edit):
        for name, value in TYPED.items():
            edit.type(name, value)

    with planted(built("paper", settings=TINY | BANS), type_all) as path:
        assert 1 < calculated(path)["gen_left_p"].max() < 9
        assert verify_workbook(path, "libreoffice", trials=0).ok


@pytest.mark.libreoffice
def test_typing_in_libreoffice(built, tmp_path):
    settings = LARGE | {"detail": "answer"}
    cell = 'book.NamedRanges.getByName("{}").ReferredCells.getCellByPosition(0, 0).Value = {}'
    typing = "\n".join(cell.format(*entry) for entry in TYPED.items())
    source = built("paper", settings=settings)
    typed = edit_in_libreoffice(source, tmp_path / "typed.xlsx", typing, recalculate=False)
    given = {name: np.array([[x]], float) for name, x in TYPED.items()}
    expected = run(build_graph(load_source("paper", settings)).order, given)
    book = open_book(typed)
    assert 1 < expected["gen_left_p"].max() < 9
    for name in ("gen_left_p", "gen_ids", "pick_ids", "pick_probs"):
        assert book.stored(name) == pytest.approx(expected[name]), name
    assert verify_workbook(typed, trials=0).ok


BLANK = ["dec_1_attn_k", "gen_1_attn_q", "gen_weights", "gen_kept"]


@pytest.fixture
def exercise(built):
    settings = TINY | {"temperature": 1.0, "top_p": 0.8, "exercise": BLANK}
    return built("paper", settings=settings, exercise=True)


def verdicts(path):
    marks = {mark.block: mark.verdict for mark in mark_file(path).marks}
    return [marks[name] for name in BLANK]


def test_each_step_of_an_exercise_waits_for_the_step_above(exercise, tmp_path):
    with student(exercise, tmp_path / "begun.xlsx", BLANK[:2]):
        pass
    values = calculated(tmp_path / "begun.xlsx")
    assert values["gen_scores"][0] == pytest.approx(key_of(exercise).stored("gen_scores")[0])
    assert not values["gen_scores"][1:].any()
    assert values["tick_gen_weights"].item() == "To do"
    assert not any(isinstance(cell, CellError) for name in values for cell in values[name].flat)


def test_the_keys_formulas_are_right_and_give_the_answer(exercise, tmp_path):
    with student(exercise, tmp_path / "solved.xlsx", BLANK):
        pass
    values = calculated(tmp_path / "solved.xlsx")
    assert values["out_text"].item() == key_of(exercise).stored("out_text").item()
    assert "4 of 4" in values["out_exercise"].item()
    assert verdicts(tmp_path / "solved.xlsx") == ["right"] * 4


def test_a_step_that_forgets_top_k_or_copies_what_follows_is_wrong(exercise, tmp_path):
    with student(exercise, tmp_path / "wrong.xlsx", BLANK) as edit:
        for row in range(TINY["steps"]):
            scores, lead = (edit.book.area(x) for x in ("gen_scores", "gen_lead"))
            scores = scores._replace(row=scores.row + row, height=1)
            weights = edit.book.area("gen_weights")
            weights = weights._replace(row=weights.row + row, height=1)
            edit.array_formula(weights, f"EXP(({scores}-{lead.at(row, 0)})/gen_temperature)")
        edit.array_formula("gen_1_attn_q", "gen_1_attn_h1_q")
    assert verdicts(tmp_path / "wrong.xlsx") == ["right", "wrong", "wrong", "right"]


def test_one_formula_for_all_steps_is_circular_and_costs_only_its_own_mark(exercise, tmp_path):
    path = tmp_path / "circular.xlsx"
    with student(exercise, path, BLANK) as edit:
        edit.fill("gen_1_attn_q", np.full(edit.book.area("gen_1_attn_q").shape, None))
        edit.array_formula("gen_1_attn_q", "MMULT(gen_in,w_dec_1_attn_q)+w_dec_1_attn_q_bias")
    assert isinstance(calculated(path)["gen_1_attn_q"].item(0), Circular)
    assert verdicts(path) == ["right", "wrong", "right", "right"]
    assert any("go row by row" in mark.reason for mark in mark_file(path).marks)
