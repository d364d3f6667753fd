"""Small models that learn, as files: verified, broken, typed into, and built from."""

import numpy as np
import pytest

from tests.learn import adam_cases as cases
from tests.support import edit_in_libreoffice, edited
from tests.verify.mutations import blamed
from xlsxformer import XlsxformerError, build_workbook, open_workbook, verify_workbook
from xlsxformer.load import load_source
from xlsxformer.xlsx.read import open_book

pytestmark = pytest.mark.usefixtures("remembered_sheets")

OTHERS = [["a b", "a"], ["b", "c c"]]

# The first update is written step by step, and the second stands for all later ones.
SHORTER = {
    "gpt": {"updates": 2, "steps": 0, "max_positions": 4},  # as many positions as two steps need
    "mixtral": {"updates": 2, "steps": 1},
    "tagger": {},
}


def book_of(built, case):
    return built("learn", settings=cases.CASES[case] | SHORTER[case])


@pytest.fixture
def book(built):
    return book_of(built, "gpt")


@pytest.mark.parametrize("case", SHORTER)
def test_the_formulas_give_the_reference_s_updates_and_pytorch_s_curve(built, case):
    path = book_of(built, case)
    report = verify_workbook(path, trials=1 if case == "gpt" else 0)
    assert report.ok, report.failure
    book = open_book(path)
    curve = cases.results_of(case)["train_loss"][: book.spec.updates + 1]
    np.testing.assert_allclose(book.stored("train_loss"), curve, rtol=1e-11)


@pytest.mark.parametrize(
    "name",
    [
        "grad_w_update2_dec_1_attn_q",
        "v_w_update2_dec_1_ffn_up",
        "new_w_update2_pos",
        "update3_out_loss",
        "chosen_w_pos",
    ],
)
def test_verify_names_a_fault_in_any_update(book, tmp_path, name):
    assert blamed(book, tmp_path / "broken.xlsx", name) == name


def test_verify_sees_an_update_that_was_pasted_as_values(book, tmp_path):
    with edited(book, tmp_path / "pasted.xlsx") as edit:
        edit.paste_values("new_w_update1_pos")
    assert verify_workbook(tmp_path / "pasted.xlsx").failure.block == "new_w_update1_pos"


def test_a_session_learns_typed_pairs_and_a_new_build_keeps_them(book, tmp_path):
    session = open_workbook(book)
    before = session["train_loss"]
    session["in_pairs"], session["in_learning_rate"], session["in_update"] = OTHERS, 0.1, 1
    assert session["batch_used"].all() and not np.allclose(session["train_loss"], before)
    np.testing.assert_array_equal(session["chosen_w_pos"], session["new_w_update1_pos"])

    saved = session.save(tmp_path / "typed.xlsx")
    assert verify_workbook(saved, trials=0).ok
    again = build_workbook(saved, tmp_path / "longer.xlsx", settings={"updates": 3}, lang="zh")
    longer = open_book(again.path)
    assert longer.stored("in_pairs").tolist() == OTHERS
    np.testing.assert_allclose(longer.stored("train_loss")[:3], session["train_loss"], rtol=1e-11)


SAVING = """
    Dim saving(0) As New com.sun.star.beans.PropertyValue
    saving(0).Name = "FilterName" : saving(0).Value = "Calc MS Excel 2007 XML"
"""
FIRST_EDITS = {  # benchmarks/learn.py tries more, on the template
    "unknown": ("in_pairs", [["a zebra", "c"], ["b", "c c"]]),
    "huge": ("in_learning_rate", [[1e300]]),
}


def in_basic(x):
    if isinstance(x, list):
        return f"Array({', '.join(map(in_basic, x))})"
    return f'"{x}"' if isinstance(x, str) else f"{x:E}"


@pytest.mark.libreoffice
def test_each_first_edit_in_libreoffice_reaches_every_update(book, tmp_path):
    unknown, huge = (
        f'book.NamedRanges.getByName("{name}").ReferredCells.setDataArray({in_basic(cells)})'
        for name, cells in FIRST_EDITS.values()
    )
    statements = f"""{SAVING}
        {unknown}
        book.storeToURL("{(tmp_path / "unknown.xlsx").as_uri()}", saving)
        book.close(True)
        book = StarDesktop.loadComponentFromURL(folder & "/in.xlsx", "_blank", 0, how)
        {huge}
    """
    edit_in_libreoffice(book, tmp_path / "huge.xlsx", statements, recalculate=False)
    for scene, (name, cells) in FIRST_EDITS.items():
        saved = tmp_path / f"{scene}.xlsx"
        assert open_book(saved).stored(name)[-1].tolist() == cells[-1]
        report = verify_workbook(saved, "saved", trials=0)
        assert report.ok, (scene, report.failure)
        assert ("zebra" in open_book(saved).stored("out_status").item()) == (scene == "unknown")


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("learn", {"updates": 101}, "updates"),
        ("learn", {"updates": 0}, "at least one"),
        ("learn", {"pairs": []}, "no pairs"),
        ("learn", {"pairs": [["猫", "cats"]] * 17}, "at most 16"),
        ("learn", {"pairs": [["猫"]]}, "pairs"),
        ("learn", {"d_model": 256}, "cells in its updates"),
        ("learn", {"layers": 4, "updates": 100}, "in its updates"),
        ("learn", {"layout": "compact"}, "layout"),
        ("linear", {"pairs": [["a", "b"]], "updates": 1}, "reads a text"),
        ("tokens", {"pairs": [["a", "b"]], "updates": 1}, "pairs: "),
    ],
)
def test_what_cannot_learn_in_a_sheet_is_refused_before_it_is_built(source, settings, message):
    with pytest.raises(XlsxformerError, match=message):
        load_source(source, settings)


def test_an_exercise_is_refused_with_a_remedy_that_works(tmp_path):
    path = tmp_path / "homework.xlsx"
    with pytest.raises(XlsxformerError, match="updates=0"):
        build_workbook("learn", path, exercise=True)
    remedy = {"updates": 0, "pairs": []}
    small = {"heads": 1, "steps": 0, "d_model": 2, "d_ff": 2}
    assert build_workbook("learn", path, exercise=True, settings=remedy | small).key
