"""What holds for each of the labs that set a trick beside the plain way."""

import json
import re
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from tests.exercises.conftest import one  # noqa: F401 (a fixture)
from tests.exercises.students import student
from tests.support import edit_in_libreoffice, edited, verify_planted
from xlsxformer import (
    XlsxformerError,
    build_workbook,
    open_workbook,
    verify_workbook,
)
from xlsxformer.engines.blockwise import Evaluator
from xlsxformer.features.exercises.judging import mark_file
from xlsxformer.graph.evaluate import evaluate, run
from xlsxformer.load import load_source
from xlsxformer.model.passes import graph_of
from xlsxformer.reference.passes import run_any_reference
from xlsxformer.reference.record import Record
from xlsxformer.xlsx.read import open_book

pytestmark = pytest.mark.usefixtures("remembered_sheets")

# For each lab: a matrix to type in, and a result that follows it.
LABS = {
    "kv-cache": ("in_x", "out_z"),
    "flash": ("in_v", "out_z"),
    "mla": ("w_up_v", "out_z"),
    "lora": ("w_base", "out_y"),
    "quantize": ("w_matrix", "out_errors"),
    "dpo": ("in_logprobs", "out_loss"),
}
SIZES = [
    ("kv-cache", {"prompt": 1, "steps": 2, "d_model": 2, "d_head": 2}),
    ("kv-cache", {"prompt": 3, "d_model": 4}),
    ("flash", {"queries": 1, "tokens": 2, "tile": 1, "d_head": 2}),
    ("flash", {"queries": 4, "tokens": 7, "tile": 2}),
    ("mla", {"tokens": 2, "d_model": 3, "d_latent": 1}),
    ("mla", {"d_model": 5, "heads": 4, "d_head": 3, "kv_heads": 2}),
    ("lora", {"tokens": 1, "d_in": 3, "d_out": 3}),
    ("lora", {"tokens": 4, "d_in": 5, "d_out": 5, "rank": 3}),
    ("quantize", {"groups": 2, "group_size": 3, "bits": 2}),
    ("quantize", {"groups": 6, "group_size": 6, "bits": 8}),
    ("dpo", {"updates": 4}),
]
FIXTURES = json.loads((Path(__file__).parent / "fixtures" / "labs.json").read_text())
each_lab = pytest.mark.parametrize("lab", LABS)


def both_versions(lab, settings, typed):
    """The values of the graph, and the reference's record, with these cells typed over."""
    source = load_source(lab, settings)
    graph = graph_of(source)
    given = {name: x.value() for name, x in graph.blocks.items() if not x.bands}
    given |= {name: np.reshape(x, graph[name].shape).astype(float) for name, x in typed.items()}
    record = Record(given, version=3)
    run_any_reference(record, source.spec)
    return run(graph.order, given), record


@pytest.mark.parametrize(("lab", "settings", "typed", "expected"), FIXTURES)
def test_it_agrees_with_pytorch(lab, settings, typed, expected):
    values, record = both_versions(lab, settings, typed)
    for name, cells in expected.items():
        np.testing.assert_allclose(values[name].ravel(), np.ravel(cells), atol=1e-12, err_msg=name)
        np.testing.assert_allclose(record.noted(name), values[name], atol=1e-12, err_msg=name)


@each_lab
def test_it_verifies_with_trials(built, lab):
    report = verify_workbook(built(lab))
    assert report.ok, report.failure
    assert [trial.set_aside for trial in report.trials] == [None] * 3
    assert not report.unchecked_blocks


def test_steps_that_stand_side_by_side_have_a_link_each(built):
    sheet = openpyxl.load_workbook(built("lora")).worksheets[0]
    links = [cell.value for row in sheet.iter_rows() for cell in row if cell.hyperlink]
    assert [text.split()[0] for text in links if text[1] == " "] == [*"1234567"]


@pytest.mark.parametrize(("lab", "settings"), SIZES)
def test_the_smallest_and_the_largest_size_verify(built, lab, settings):
    spec = load_source(lab, settings).spec
    assert spec.makes_its_point(spec.numbers())
    report = verify_workbook(built(lab, lang="zh", settings=settings), trials=0)
    assert report.ok, report.failure


def test_a_wrong_step_of_the_trick_is_named(built):
    def plant(edit):
        edit.array_formula("tile2_o", "tile1_o+tile2_share")

    assert verify_planted(built("flash"), plant).failure.block == "tile2_o"


@pytest.mark.libreoffice
@each_lab
def test_it_prints_on_two_pages_and_follows_typing_in_libreoffice(built, tmp_path, lab):
    name, result = LABS[lab]
    pdf, path = tmp_path / "print.pdf", tmp_path / "typed.xlsx"
    statements = f"""
        Dim printing(0) As New com.sun.star.beans.PropertyValue
        printing(0).Name = "FilterName" : printing(0).Value = "calc_pdf_Export"
        book.storeToURL("{pdf.as_uri()}", printing)
        book.NamedRanges.getByName("{name}").ReferredCells.getCellByPosition(1, 1).Value = -14
    """
    typed = open_book(edit_in_libreoffice(built(lab), path, statements, recalculate=False))
    assert len(re.findall(rb"/Type\s*/Page\b", pdf.read_bytes())) in (1, 2)
    _, record = both_versions(lab, {}, {name: typed.stored(name)})
    assert not np.allclose(typed.stored(result), open_book(built(lab)).stored(result))
    for block in record.names:
        if record.noted(block).dtype != object:
            np.testing.assert_allclose(typed.stored(block), record.noted(block), atol=1e-9)


@each_lab
def test_every_bad_input_gets_a_status(built, lab):
    evaluator = Evaluator(open_book(built(lab)))
    for block in graph_of(load_source(lab)).blocks.values():
        bad = {"input": ["", "two", 20_000.0, -20_000.0], "weight": ["", "two"]}
        for cell in bad.get(block.role, ()):
            cells = block.value().astype(object)
            cells[-1, -1] = cell
            assert evaluator.run({block.name: cells})["out_status"].item().startswith(block.name)


@pytest.mark.parametrize(
    ("lab", "name", "cells", "status"),
    [
        ("dpo", "in_logprobs", [[1, -2], [-1, -2]], "from -10000 to 0"),
        ("dpo", "in_logprobs", [[-1, -2], [-0.1, -0.2]], "add up to more than 1"),
        ("dpo", "in_logprobs", [[-9000, -1], [-1, -9000]], "OK"),
        ("quantize", "in_bits", [[3]], "in_bits"),
        ("quantize", "w_matrix", np.zeros((3, 4)), "OK"),
        ("quantize", "w_matrix", [[8, 4, -4, 1], [6, 3, -3, 0], [14, 1, 3, -5]], "OK"),  # halves
        ("flash", "in_q", np.full((3, 4), 1000), "OK"),
    ],
)
def test_awkward_numbers_verify(built, tmp_path, lab, name, cells, status):
    with edited(built(lab), tmp_path / "typed.xlsx") as edit:
        edit.fill(name, np.array(cells, float))
    assert status in open_workbook(tmp_path / "typed.xlsx")["out_status"]
    report = verify_workbook(tmp_path / "typed.xlsx", trials=0)
    assert report.ok, report.failure


@each_lab
def test_it_is_rebuilt_with_what_was_typed_and_a_sheet_for_each_step(built, tmp_path, lab):
    name, result = LABS[lab]
    book = open_workbook(built(lab))
    book[name] = book[name] - 1
    book.save(tmp_path / "typed.xlsx")
    options = {"lang": "zh", "settings": {"layout": "sheets"}}
    rebuilt = build_workbook(tmp_path / "typed.xlsx", tmp_path / "zh.xlsx", **options)
    assert rebuilt.remarks == ()
    new = open_book(rebuilt.path)
    assert new.stored("out_status").item() == "OK"
    np.testing.assert_allclose(new.stored(name), book[name])
    np.testing.assert_allclose(new.stored(result), book[result])


def test_another_tile_keeps_the_numbers_of_a_workbook(built, tmp_path):
    rebuilt = build_workbook(built("flash"), tmp_path / "book.xlsx", settings={"tile": 4})
    before, after = (open_book(path).stored("out_z") for path in (built("flash"), rebuilt.path))
    np.testing.assert_allclose(after, before)


@each_lab
def test_each_seed_gives_other_whole_numbers_that_make_the_point(lab):
    seen = set()
    for seed in range(1, 9):
        source = load_source(lab, {"seed": seed})
        numbers = source.spec.numbers()
        assert source.spec.makes_its_point(numbers)
        cells = np.concatenate([x.ravel() for x in numbers.values()])
        assert set(cells) <= set(range(-15, 16))
        seen.add(tuple(cells))
        values = evaluate(graph_of(source))
        assert values["out_status"].item() == "OK"
        if lab == "lora":
            assert values["again_loss"] < values["error_loss"]
        if lab == "dpo":
            assert np.sign(np.diff(values["out_history"], axis=0)).tolist() == [[1, -1, -1]]
    assert len(seen) == 8


@each_lab
@pytest.mark.parametrize("kind", ["formulas", "numbers"])
def test_a_handout_is_solved_and_marked(one, tmp_path, lab, kind):  # noqa: F811
    handout, key = one(kind, lab)
    matrix = LABS[lab][0]
    assert (handout.stored(matrix) == key.stored(matrix)).all()
    assert (handout.stored(matrix) == load_source(lab, {"seed": 7}).spec.numbers()[matrix]).all()
    assert not [x for x in handout.areas if x.startswith(("plain", "merged", "out_plain"))]

    names = handout.spec.exercise
    back = tmp_path / "back.xlsx"
    with student(handout.path, back, names if kind == "formulas" else ()) as edit:
        for name in names if kind == "numbers" else ():
            edit.fill(name, key.stored(name).round(2))
    assert [mark.verdict for mark in mark_file(back).marks] == ["right"] * len(names)
    if kind == "numbers":
        with edited(back, tmp_path / "slip.xlsx") as edit:
            edit.fill(names[-1], key.stored(names[-1]) + 1)
        assert mark_file(tmp_path / "slip.xlsx").score == len(names) - 1


@pytest.mark.parametrize(
    ("lab", "settings", "message"),
    [
        ("flash", {"tile": 1}, "tile: the lab shows 2 to 4 tiles"),
        ("mla", {"heads": 3, "kv_heads": 2}, "kv_heads: 2 does not divide"),
        ("quantize", {"bits": 3}, "bits: 3 is not one of 8, 4, 2"),
        ("lora", {"rank": 9}, "rank: 9 is too large"),
        ("dpo", {"backward": True}, "Leave out --backward"),
    ],
)
def test_keys_that_do_not_fit_are_refused(lab, settings, message):
    with pytest.raises(XlsxformerError, match=message):
        load_source(lab, settings)
