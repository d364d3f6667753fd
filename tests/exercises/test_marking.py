import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

from tests.exercises.students import key_of, student
from tests.support import edit_in_libreoffice
from xlsxformer import Marks, mark_class
from xlsxformer.cli import main
from xlsxformer.features.exercises.judging import mark_file
from xlsxformer.xlsx.read import Area, open_book

pytestmark = pytest.mark.usefixtures("remembered_sheets")
Q, SCORES, SCALED = "enc_1_attn_q", "enc_1_attn_h1_scores", "enc_1_attn_h1_scaled"
CHOSEN = ["enc_embed", "enc_pos", Q, SCORES, SCALED, "enc_1_attn_h1_masked"]
SMALL = {
    "architecture": "encoder-only",
    "heads": 1,
    "d_head": 6,
    "single_head": False,
    "layout": "compact",
    "target": "",
    "notes": {},
}
PRODUCT = "MMULT(enc_in,w_enc_1_attn_q)"


@pytest.fixture
def exercise(built):
    return built("walkthrough", settings=SMALL | {"exercise": CHOSEN, "positions": "sinusoidal"})


@pytest.fixture
def mark(exercise, tmp_path):
    """The mark of one block, which `fill(editor)` fills while all the others stay blank."""

    def mark(name, fill):
        with student(exercise, tmp_path / "one.xlsx") as edit:
            fill(edit)
        submission = mark_file(tmp_path / "one.xlsx")
        return next(mark for mark in submission.marks if mark.block == name)

    return mark


def scratch(edit, name):
    """Spare cells of a block's shape, on its sheet."""
    area = edit.book.areas[name]
    return Area(area.sheet, 200, 2, *area.shape)


def each_cell(edit, place, formula):
    area = place if isinstance(place, Area) else edit.book.areas[place]
    for r, c in np.ndindex(area.shape):
        edit.formula(area, formula(r, c), r, c)


def one_array(edit):
    edit.array_formula(Q, PRODUCT)


def cell_by_cell(edit):
    x, w = edit.book.areas["enc_in"], edit.book.areas["w_enc_1_attn_q"]
    each_cell(
        edit, Q, lambda r, c: "+".join(f"{x.address(r, k)}*{w.address(k, c)}" for k in range(4))
    )


def filled_down(edit):
    """One formula as an application stores it after a fill: shared by all the cells."""
    area, x, w = (edit.book.areas[name] for name in (Q, "enc_in", "w_enc_1_attn_q"))
    row = f"'{x.sheet}'!${x.cell()}:${x.cell(0, 3)}"
    column = ":".join(f"{w.cell(k)[0]}${w.row + k}" for k in (0, 3))
    each_cell(edit, Q, lambda r, c: "" if r or c else f"SUMPRODUCT(MMULT({row},{column}))")
    for r, c in np.ndindex(area.shape):
        edit.cell(Q, r, c)[0].attrib |= {"t": "shared", "si": "0"}
    edit.cell(Q)[0].set("ref", f"{area.cell()}:{area.cell(3, 5)}")


def by_way_of_scratch_cells(edit):
    spare = scratch(edit, Q)
    edit.array_formula(spare, f"2*{PRODUCT}")
    each_cell(edit, Q, lambda r, c: f"{spare.cell(r, c)}/2")


@pytest.mark.parametrize("fill", [one_array, cell_by_cell, filled_down, by_way_of_scratch_cells])
def test_any_formula_that_computes_the_block_counts(mark, fill):
    assert mark(Q, fill).verdict == "right"


def test_a_formula_may_skip_steps_and_write_in_a_constant(mark):
    whole = "MMULT(enc_1_attn_h1_q,TRANSPOSE(enc_1_attn_h1_k))/8"
    assert mark(SCALED, lambda edit: edit.array_formula(SCALED, whole)).verdict == "right"


@pytest.mark.parametrize("way", ["typed", "as formulas", "in scratch cells", "in one cell"])
def test_right_numbers_that_are_typed_do_not_count(exercise, mark, way):
    name = "enc_pos"  # it depends on no weight, so no trial would expose typed numbers
    key = key_of(exercise)
    answers = key.stored(name)

    def fill(edit):
        spare = scratch(edit, name)
        if way == "typed":
            edit.fill(name, answers)
        elif way == "as formulas":
            each_cell(edit, name, lambda r, c: str(answers[r, c]))
        elif way == "in scratch cells":
            edit.fill(spare, answers)
            edit.array_formula(name, str(spare))
        else:
            each_cell(edit, name, lambda r, c: f"INDEX(enc_angle,{r + 1},1)")
            edit.type(name, answers[1, 1], 1, 1)

    assert mark(name, fill).verdict == "typed"


def test_a_formula_that_is_right_only_as_set_does_not_count(exercise, tmp_path):
    def typed_weights(edit):
        spare = scratch(edit, "w_enc_1_attn_q")
        edit.fill(spare, edit.book.stored("w_enc_1_attn_q"))
        edit.array_formula(Q, f"MMULT(enc_in,{spare})")

    with student(exercise, tmp_path / "back.xlsx") as edit:
        typed_weights(edit)
        edit.array_formula("enc_embed", "w_enc_embed")
        edit.array_formula(CHOSEN[-1], SCALED)  # forgets the padding
    reasons = {mark.block: mark.reason for mark in mark_file(tmp_path / "back.xlsx").marks}
    for name in (Q, "enc_embed", CHOSEN[-1]):
        assert "not for other weights or another text" in reasons[name]


@pytest.mark.parametrize("formula", [f"right_{SCORES}", f"8*{SCALED}", "8*trace_all_exp"])
def test_reading_the_answer_back_does_not_count(mark, formula):
    def fill(edit):
        assert formula.removeprefix("8*") in edit.book.areas
        edit.array_formula(SCALED, f"{SCORES}/8")
        edit.array_formula(SCORES, formula)

    assert mark(SCORES, fill).verdict in ("wrong", "typed")


def test_a_wrong_cell_is_pointed_at(exercise, mark):
    def fill(edit):
        cell_by_cell(edit)
        edit.formula(Q, "SUM(enc_in)", 2, 1)

    found = mark(Q, fill)
    assert (found.verdict, found.formula) == ("wrong", "=SUM(enc_in)")
    assert found.cell == open_book(exercise).areas[Q].address(2, 1)
    assert f"{key_of(exercise).stored(Q)[2, 1]:.7g} is right" in found.reason


@pytest.mark.parametrize(
    ("formula", "verdict"),
    [(f"{PRODUCT}+1", "wrong"), ("enc_in/0", "wrong"), ("QUERY(enc_in)", "unsupported")],
)
def test_an_early_slip_is_counted_once(exercise, tmp_path, formula, verdict):
    with student(exercise, tmp_path / "slip.xlsx", set(CHOSEN) - {Q}) as edit:
        edit.array_formula(Q, formula)
        edit.type("in_use_scaling", 0)
        edit.type("in_text", "")
    marks = Marks((mark_file(tmp_path / "slip.xlsx"),))
    assert {m.block: m.verdict for m in marks.submissions[0].marks if m.reason} == {Q: verdict}
    assert marks.submissions[0].right == len(CHOSEN) - 1
    assert marks.exit_status == (1 if verdict == "wrong" else 2)
    assert ("not sure of QUERY" in marks.table()) == (verdict == "unsupported")


def test_a_reference_in_a_text_is_not_taken_for_a_typed_value(mark):
    def fill(edit):
        edit.array_formula(Q, f'MMULT(INDIRECT("{edit.book.areas["enc_in"]}"),w_enc_1_attn_q)')

    assert mark(Q, fill).verdict == "right"


def test_a_block_that_lost_its_cells_is_not_judged(mark):
    assert mark(Q, lambda edit: edit.define(Q, "#REF!")).verdict == "damaged"


def test_gradients_are_marked_too(built, tmp_path):
    chosen = ["out_logits", "grad_out_logits", "grad_w_out", "grad_w_out_bias"]
    exercise = built("linear", backward=True, settings={"exercise": chosen, "seed": 3})
    with student(exercise, tmp_path / "grad.xlsx", ["grad_w_out"]) as edit:
        edit.array_formula("grad_w_out_bias", "-grad_out_logits")
    marks = mark_file(tmp_path / "grad.xlsx").marks
    verdicts = dict(zip(chosen, ["blank", "blank", "right", "wrong"], strict=True))
    assert {mark.block: mark.verdict for mark in marks} == verdicts


@pytest.mark.libreoffice
def test_an_exercise_solved_in_libreoffice_gets_its_ticks_and_its_marks(built, tmp_path):
    exercise = built("linear", exercise=True)
    cell = open_book(exercise).areas["out_exp"].cell()
    statements = f"""
        n = book.NamedRanges
        n.getByName("out_logits").ReferredCells.ArrayFormula = "=MMULT(dec_out;w_out)+w_out_bias"
        n.getByName("out_exp").ReferredCells.ArrayFormula = "=EXP(out_logits-out_max)"
        n.getByName("out_sum").ReferredCells.getCellByPosition(0, 0).Formula = "=SUM(out_exp)"
        probs = n.getByName("out_probs").ReferredCells
        probs.getCellByPosition(0, 0).Formula = "={cell}/out_sum"
        probs.fillAuto(com.sun.star.sheet.FillDirection.TO_RIGHT, 1)
    """
    saved = edit_in_libreoffice(exercise, tmp_path / "saved.xlsx", statements)
    assert open_book(saved).stored("out_exercise").item() == "Blocks that are right: 4 of 4"
    assert open_book(saved).stored("out_text").item() == "爱"
    assert mark_file(saved).score == 4


def test_a_class_is_marked_past_an_unreadable_file(built, tmp_path, in_process):
    exercise = built("linear", exercise=True)
    (tmp_path / "a broken.xlsx").write_text("not a workbook")
    with student(exercise, tmp_path / "b 王.xlsx", open_book(exercise).spec.exercise):
        pass
    with student(exercise, tmp_path / "c.xlsx", ["out_sum"]) as edit:
        edit.formula("out_exp", "SUM(dec_out)")
    shutil.copy(key_of(exercise).path, tmp_path / "key.xlsx")

    table = CliRunner().invoke(main, ["verify", "--trials", "0", str(tmp_path)])
    assert table.exit_code == 2
    lines = [line.split("xlsx")[-1].split() for line in table.stdout.splitlines()]
    assert ["0", "4/4", *["ok"] * 4] in lines
    assert ["0", "1/4", "-", "-", "ok", "-"] in lines
    assert "cells left empty" in table.stdout

    marks = json.loads(CliRunner().invoke(main, ["verify", "--json", str(tmp_path)]).stdout)
    assert [(s["right"], s["total"]) for s in marks["submissions"]] == [(0, 0), (4, 4), (1, 4)]
    assert "a broken.xlsx" in marks["submissions"][0]["error"]
    assert marks["skipped"] == [str(tmp_path / "key.xlsx")]
    # `mark` gives the same blocks the same verdicts.
    graded = [row.marked.as_json() for row in mark_class(tmp_path).rows if row.marked]
    assert graded == marks["submissions"][1:]
