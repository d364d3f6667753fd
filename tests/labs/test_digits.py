"""The vision Transformer: PyTorch's numbers, what a user may draw, and its training."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from templates.corpora import digits as training
from tests.exercises.conftest import one  # noqa: F401 (a fixture)
from tests.exercises.students import student
from tests.support import edited, verify_planted
from xlsxformer import (
    XlsxformerError,
    build_workbook,
    mark_exercises,
    open_workbook,
    verify_workbook,
)
from xlsxformer.graph.evaluate import evaluate
from xlsxformer.load import load_source
from xlsxformer.model.passes import graph_of
from xlsxformer.xlsx.read import open_book

pytestmark = pytest.mark.usefixtures("remembered_sheets")

FIXTURE = Path(__file__).parent / "fixtures" / "digits.npz"
INK = np.arange(64).reshape(8, 8) * 7 % 11 / 10
RIGHT_DIGIT = 6
SMALL = {"patch": 4, "d_model": 4, "heads": 2, "layers": 1, "d_ff": 3}
CASES = {"trained": {}, "small": SMALL, "deeper": SMALL | {"patch": 2, "layers": 2}}
# One head, no history of training, and only the first three examples.
LEAST = SMALL | {"heads": 1, "history": [], "examples": load_source("digits").spec.examples[:3]}
EMPTY = np.full((8, 8), "", object)


def values_of(settings):
    return evaluate(graph_of(load_source("digits", settings)))


@pytest.fixture
def small(built):
    return built("digits", settings=LEAST)


@pytest.mark.parametrize("case", CASES)
def test_logits_and_gradients_are_pytorch_s(case):
    image = [" ".join(map(str, row)) for row in INK]
    values = values_of(CASES[case] | {"image": image, "digit": RIGHT_DIGIT, "backward": True})
    with np.load(FIXTURE) as fixture:
        names = [key.removeprefix(f"{case}/") for key in fixture if key.startswith(f"{case}/")]
        assert {"out_logits", "grad_w_enc_patch", "grad_w_enc_class"} <= set(names)
        for name in names:
            np.testing.assert_allclose(values[name], fixture[f"{case}/{name}"], atol=1e-11)


def test_it_verifies_with_gradients_and_other_drawings(built):
    report = verify_workbook(built("digits", settings=SMALL, backward=True, lang="zh"), trials=4)
    assert report.ok, report.failure
    assert not report.unchecked_blocks
    assert not any(trial.set_aside for trial in report.trials)
    assert all("in_image" in trial.inputs for trial in report.trials)


@pytest.mark.parametrize(
    ("name", "formula"),
    [("image_drawn", '=(in_image="x")*1'), ("out_bars", "=TRANSPOSE(out_probs)")],
)
def test_a_formula_that_is_right_only_for_the_stored_drawing_is_named(small, name, formula):
    report = verify_planted(small, lambda edit: edit.array_formula(name, formula), trials=3)
    assert (report.failure.block, bool(report.failure.trial)) == (name, True)


def test_marks_are_ink_and_spaces_are_paper(small):
    book = open_workbook(small)
    grid = EMPTY.copy()
    grid[0] = ["x", "X", "叉", " ", "\u3000", 0.25, 1, 0]
    book["in_image"] = grid
    assert book["image_ink"][0].tolist() == [1, 1, 1, 0, 0, 0.25, 1, 0]
    assert book["enc_patches"][:2, :4].tolist() == [[1, 1, 1, 0], [0, 0.25, 1, 0]]
    assert (book["out_status"], book["out_text"]) == ("OK", str(book["out_logits"].argmax()))


@pytest.mark.parametrize(
    ("cell", "status"), [("", "empty"), (" ", "empty"), (1e300, "above 1"), (-0.1, "below 0")]
)
def test_an_unusable_grid_gets_a_status_and_no_guess(small, cell, status):
    book = open_workbook(small)
    grid = EMPTY.copy()
    grid[3, 3] = cell
    book["in_image"] = grid
    assert status in book["out_status"]
    assert book["out_text"] == ""
    assert not book["out_bars"].any()
    assert not book["out_look"].any()


def test_an_example_is_read_in_place_of_the_drawing(small):
    book = open_workbook(small)
    book["in_image"] = EMPTY
    book["in_example"] = "Example 2"
    two = next(x.ink for x in training.public_digits().training if x.digit == 2)
    np.testing.assert_allclose(book["image_ink"], two, atol=0.006)
    assert book["out_status"] == "OK"
    assert "My drawing" in book["example_notice"]
    book["in_example"] = "Example 99"
    assert book["out_status"].startswith("in_example holds")


def test_a_rebuild_keeps_the_drawing_and_the_example(small, tmp_path):
    with edited(small, tmp_path / "drawn.xlsx") as edit:
        edit.fill("in_image", [[0.3, "o", " ", None, None, None, None, 1]])
        edit.type("in_example", "Example 3")
    rebuilt = build_workbook(tmp_path / "drawn.xlsx", tmp_path / "zh.xlsx", lang="zh")
    book = open_book(rebuilt.path)
    assert book.stored("image_drawn")[0].tolist() == [0.3, 1, 0, 0, 0, 0, 0, 1]
    assert book.stored("example_number").item() == 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"image": ["xx"] * 8}, "8 rows of 8"),
        ({"examples": [["2......."] * 8]}, "from 0 to 1"),
        ({"patch": 3}, "by 2 or by 4"),
        ({"heads": 5}, "does not divide"),
        ({"layout": "compact"}, "too large for one page"),
    ],
)
def test_what_does_not_fit_is_refused(settings, message):
    with pytest.raises(XlsxformerError, match=message):
        load_source("digits", settings)


def test_an_exercise_is_marked(tmp_path, in_process):
    exercise = build_workbook("digits", tmp_path / "a.xlsx", settings=LEAST, exercise=True).path
    with student(exercise, tmp_path / "done.xlsx", ["enc_embed", "enc_in"]):
        pass
    marks = mark_exercises(tmp_path / "done.xlsx").submissions[0].marks
    assert [mark.verdict for mark in marks] == ["right"] * 2 + ["blank"] * 5


@pytest.mark.parametrize("kind", ["formulas", "numbers", "bugs"])
def test_a_handout_is_marked(one, tmp_path, kind, in_process):  # noqa: F811
    handout, key = one(kind, "digits", **LEAST)
    blocks = handout.spec.exercise
    solved = () if kind == "numbers" else blocks
    with student(handout.path, tmp_path / "done.xlsx", solved) as edit:
        for name in set(blocks) - set(solved):
            edit.fill(name, key.stored(name).round(2))
    (marked,) = mark_exercises(tmp_path / "done.xlsx").submissions
    assert {mark.verdict for mark in marked.marks} == {"right"}


def test_the_shipped_weights_read_digits_that_they_never_met():
    source = load_source("digits")
    network = training.Network(source.spec, source.weights)
    held_out = training.public_digits().held_out
    drawn = training.drawings("digits-test.txt")
    assert len(drawn) >= 50
    assert network.right_answers(source.weights, held_out) >= 0.97 * len(held_out)
    assert network.right_answers(source.weights, drawn) >= 0.9 * len(drawn)
    assert values_of({})["out_text"].item() == str(source.spec.digit)


def test_no_test_picture_is_trained_or_tuned_on():
    digits = training.public_digits()
    used = digits.training + digits.tuning + training.drawings("digits-tuning.txt")
    tested = digits.held_out + training.drawings("digits-test.txt")
    assert not {x.ink.tobytes() for x in used} & {x.ink.tobytes() for x in tested}


def test_the_script_starts_as_the_shipped_run_did_and_learns():
    fitted = training.train(training.SPEC, replace(training.SCHEDULE, steps=20))
    assert fitted.history[0] == pytest.approx(load_source("digits").spec.history[0], abs=2e-4)
    assert fitted.history[-1][2] < fitted.history[0][2] - 0.3
