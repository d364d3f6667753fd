"""Every input cell has a status for what it cannot use, and an answer says when it is cut off."""

import pytest

from tests.model.small import BARE, LLAMA, values_of
from tests.support import edited
from xlsxformer import build_workbook
from xlsxformer.engines import recalculate
from xlsxformer.engines.blockwise import Evaluator
from xlsxformer.verify import compare
from xlsxformer.xlsx.read import open_book

pytestmark = pytest.mark.usefixtures("remembered_sheets", "shared_libreoffice")

SAMPLING = BARE | {"temperature": 1, "steps": 1, "max_tokens": 5, "heads": 1, "kv_heads": 1}
SAMPLING |= {"layout": "compact"}
UNUSABLE = [
    ("in_temperature", -1, "a number of 0 or more"),
    ("in_top_k", 2.5, "a whole number of 0 or more"),
    ("in_seed", 2**31, "from 0 to 2147483647"),
    ("in_top_p", None, "a number from 0 to 1"),
    ("in_use_mask", None, "entries in the list"),
    ("in_use_scaling", 0.5, "entries in the list"),
    ("in_dec_1_attn_heads", 7, "entries in the list"),
    ("in_trace_head", 9, "entries in the list"),
]


@pytest.mark.parametrize(("template", "settings"), [("llama", LLAMA), ("linear", None)])
def test_a_word_in_any_input_but_a_text_is_named(built, template, settings):
    book = open_book(built(template, settings=settings))
    run = Evaluator(book).run
    inputs = [x for x in book.areas if x.startswith("in_") and x not in ("in_text", "in_target")]
    assert run()["out_status"].item() == "OK"
    assert inputs
    for name in inputs:
        assert run({name: "lots"})["out_status"].item().startswith(f"{name} holds"), name


def test_a_cleared_cell_or_a_number_out_of_range_is_named(built):
    run = Evaluator(open_book(built("llama", settings=SAMPLING))).run
    for name, value, advice in UNUSABLE:
        status = run({name: "" if value is None else value})["out_status"].item()
        assert status.startswith(name) and advice in status


def test_the_reference_finds_the_same_cells_unusable(built, tmp_path):
    with edited(built("llama", settings=SAMPLING), tmp_path / "typed.xlsx") as edit:
        for name, value, _ in UNUSABLE:
            edit.type(name, value)
    book = open_book(tmp_path / "typed.xlsx")
    values = recalculate(book)
    assert values["input_faults"].sum() == len(UNUSABLE)
    assert compare(book, values, "formulas").ok


@pytest.mark.libreoffice
def test_libreoffice_names_a_word_in_top_k(built, tmp_path):
    with edited(built("llama", settings=SAMPLING), tmp_path / "typed.xlsx") as edit:
        edit.type("in_top_k", "lots")
    blocks = recalculate(open_book(tmp_path / "typed.xlsx"), "libreoffice")
    assert blocks["out_status"].item().startswith("in_top_k holds")


def test_a_translation_that_runs_out_of_steps_says_so(tmp_path):
    short = build_workbook("translate", tmp_path / "short.xlsx", settings={"steps": 2})
    assert short.answer == "she studies"
    assert "cut off" in short.status and "steps=" in short.status
    blocks = Evaluator(open_book(short.path)).run
    assert "cut off" in blocks()["out_cut_off"].item()
    finished = blocks({"in_text": "苹果"})
    assert [finished[f"out_{x}"].item() for x in ("text", "status", "cut_off")] == [
        "apples",
        "OK",
        "",
    ]


def test_a_continuation_that_goes_on_is_no_fault():
    values = values_of("gpt", {"steps": 2})
    assert values["out_status"].item() == "OK"
    assert "cut off" in values["out_cut_off"].item()
