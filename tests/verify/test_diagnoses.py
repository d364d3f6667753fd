"""A report names the cause that the user can mend, and blames nothing that is right."""

import pytest
from openpyxl.utils import absolute_coordinate

from tests.support import edited
from xlsxformer.verify import verify_workbook


@pytest.fixture
def failure_after(built, tmp_path):
    def verify(change):
        with edited(built("linear"), tmp_path / "copy.xlsx") as edit:
            change(edit)
        return verify_workbook(tmp_path / "copy.xlsx").failure

    return verify


@pytest.mark.parametrize("name", ["out_top_sum", "tgt_ids"])
def test_an_array_formula_that_lost_its_braces(failure_after, name):
    def retype(edit):
        edit.formula(name, edit.book.formula_at(name, 0, 0), array=False)

    failure = failure_after(retype)
    assert failure.block == name and "Ctrl+Shift+Enter" in failure.message


@pytest.mark.parametrize(
    "formula", ["SUM(out_exp)+out_max", "SUMPRODUCT(out_exp*2)", "SUM(out_max"]
)
def test_a_plain_formula_that_needs_no_braces(failure_after, formula):
    failure = failure_after(lambda edit: edit.formula("out_sum", formula))
    assert failure.block == "out_sum" and "Ctrl+Shift+Enter" not in failure.message


@pytest.mark.parametrize("name", ["w_out", "in_vector"])
def test_a_function_that_the_engine_lacks_in_a_weight_or_an_input(failure_after, name):
    failure = failure_after(lambda edit: edit.formula(name, "RAND()", 0, 1))
    assert (failure.block, failure.kind, failure.formula) == (name, "unsupported", "=RAND()")
    assert "--engine libreoffice" in failure.message


def test_a_vocabulary_that_lost_a_token_is_named_beside_the_weight(failure_after):
    def shorten(edit):
        area = edit.book.area("tgt_vocab")
        cells = f"{area.cell()}:{area.cell(2, 0)}"
        edit.define("tgt_vocab", f"'{area.sheet}'!{absolute_coordinate(cells)}")

    assert "the 3 tokens of tgt_vocab" in failure_after(shorten).message


def test_the_target_s_vocabulary_that_lost_its_name(failure_after):
    failure = failure_after(lambda edit: edit.define("tgt_vocab", None))
    assert (failure.block, failure.kind) == ("tgt_vocab", "missing")


@pytest.mark.parametrize("number", [1 / 3, 0.1 + 0.2, 1e21])
def test_a_number_pasted_into_a_text_cell_passes(failure_after, number):
    assert failure_after(lambda edit: edit.type("in_target", number)) is None
