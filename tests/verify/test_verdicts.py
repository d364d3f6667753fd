"""A verdict that can no longer fail is caught, though it is right of every right model."""

from pathlib import Path

import pytest

from xlsxformer import verify_workbook

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize(
    ("name", "formula", "blamed"),
    [
        ("out_checks", '=IF(SUM(check_fails)>=0,"OK","OK")', "out_checks"),
        ("out_checks", '=IF(SUM(check_fails)=0,"OK","OK ")', "out_checks"),
        ("check_counts", "=0*SUM(check_fails)", "check_counts"),
        ("check_first", "=0*SUM(check_fails)", "out_checks"),
        ("out_status", '=IF(tok_count>0,"OK","")', "out_status"),
        ("out_status", '=IF(tok_problem="","OK",tok_problem)', "out_status"),
        ("input_verdict", '=IF(SUM(input_faults)>=0,"OK","")', "out_status"),
        ("tok_problem", '=IF(tok_count>=0,"","")', "tok_problem"),
    ],
)
def test_a_verdict_that_ignores_a_fault_fails_in_the_first_trial(
    after, linear, tiny, name, formula, blamed
):
    book = tiny if "tok_" in formula else linear
    failure = after(lambda edit: edit.formula(name, formula), book, trials=1).failure
    assert (failure.block, failure.trial) == (blamed, 1) and "planted" in failure.message


@pytest.mark.parametrize(
    ("name", "row"), [("check_fails", 0), ("check_fails", 5), ("input_faults", 1)]
)
def test_a_single_test_that_cannot_fail_is_named_with_its_cell(after, tiny, name, row):
    cells = []

    def silence(edit):
        cells.append(edit.book.area(name).cell(row))
        edit.formula(name, f"=0*({edit.book.formula_at(name, row, 0)[1:]})", row)

    failure = after(silence, tiny, trials=1).failure
    assert (failure.block, failure.cell, failure.expected) == (name, cells[0], 1)


def test_a_verdict_may_be_rewritten_through_a_cell_of_the_user_s(after):
    def rewrite(edit):
        spare = edit.book.area("out_checks")._replace(col=40)
        edit.formula(spare, edit.book.formula_at("out_checks", 0, 0))
        edit.formula("out_checks", f'={spare.cell()}&""')

    assert after(rewrite, trials=1).ok


def test_the_status_of_another_kind_of_model_must_be_able_to_fail(after, built):
    def silence(edit):
        edit.formula("out_status", '=IF(SUM(input_faults)>=0,"OK","")')

    assert after(silence, built("mlp"), trials=1).failure.block == "out_status"


def test_the_verdicts_of_the_first_release_report_their_faults():
    report = verify_workbook(STORED / "1" / "stored_ids.xlsx", trials=1)
    assert report.summary.startswith("OK: ") and "in 1 trial" in report.summary
