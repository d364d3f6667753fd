"""A kind of model that has no code for exercises gets them all the same."""

import numpy as np
import openpyxl
import pytest

from tests.exercises.conftest import editions
from tests.exercises.students import student
from xlsxformer import XlsxformerError
from xlsxformer.engines.blockwise import Evaluator
from xlsxformer.features.exercises.judging import mark_file
from xlsxformer.xlsx.read import open_book

pytestmark = pytest.mark.usefixtures("remembered_sheets")
X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


def test_each_student_gets_other_small_whole_numbers_that_solve_xor():
    seen = set()
    for seed in range(1, 7):
        w = editions("numbers", "mlp", seed=seed)[1].source.weights
        hidden = np.maximum(0, X @ w["w_hidden"] + w["w_hidden_bias"])
        assert (hidden @ w["w_out"] + w["w_out_bias"] > 0).ravel().tolist() == [0, 1, 1, 0]
        cells = np.concatenate([weight.ravel() for weight in w.values()])
        assert set(cells) <= set(range(-5, 6))
        seen.add(tuple(cells))
    assert len(seen) == 6


@pytest.mark.parametrize("exam", [False, True])
@pytest.mark.parametrize("kind", ["formulas", "numbers"])
def test_a_handout_is_solved_and_marked(one, tmp_path, kind, exam):
    handout, key = one(kind, "mlp", exam)
    names = handout.spec.exercise
    with student(handout.path, tmp_path / "back.xlsx", names if kind == "formulas" else ()) as edit:
        for name in names if kind == "numbers" else ():
            edit.fill(name, key.stored(name).round(2))
    progress = Evaluator(open_book(tmp_path / "back.xlsx")).run()["out_exercise"].item()
    assert (
        progress == f"Blocks that are {'filled' if exam else 'right'}: {len(names)} of {len(names)}"
    )
    assert (mark_file(handout.path).score, mark_file(tmp_path / "back.xlsx").score) == (
        0,
        len(names),
    )


def test_numbers_go_by_the_inputs_that_were_handed_out(one, tmp_path):
    handout, key = one("numbers", "mlp")
    with student(handout.path, tmp_path / "back.xlsx") as edit:
        edit.fill("in_x", 0 * X)
        edit.fill("hidden_z", np.repeat(key.stored("w_hidden_bias"), 4, axis=0))
    assert "in_x is not as it was handed out" in mark_file(tmp_path / "back.xlsx").marks[0].reason


def test_a_formula_is_tried_on_other_inputs(built, tmp_path):
    with student(built("mlp", exercise=True), tmp_path / "back.xlsx", ["hidden_h"]) as edit:
        edit.array_formula("hidden_z", "MMULT({0,0;0,1;1,0;1,1},w_hidden)+w_hidden_bias")
    marks = mark_file(tmp_path / "back.xlsx").marks
    assert [mark.verdict for mark in marks[:3]] == ["wrong", "right", "blank"]


def test_gradients_are_marked(built, tmp_path):
    exercise = built("mlp", backward=True, settings={"exercise": "grad_w_out"})
    with student(exercise, tmp_path / "back.xlsx", ["grad_w_out"]):
        pass
    assert mark_file(tmp_path / "back.xlsx").score == 1


def test_planted_mistakes_are_refused_by_name():
    with pytest.raises(XlsxformerError, match="mlp names no classic mistakes"):
        editions("bugs", "mlp")


@pytest.mark.parametrize("kind", ["formulas", "numbers"])
def test_a_block_that_waits_looks_empty(one, kind):
    handout, _ = one(kind, "mlp")
    area = handout.areas["out_y"]
    rules = openpyxl.load_workbook(handout.path)[area.sheet].conditional_formatting
    (rule,) = [rule for ruled in rules if area.cell() in ruled for rule in ruled.rules]
    assert rule.dxf.font.color.rgb[-6:] == rule.dxf.fill.bgColor.rgb[-6:]
