"""Other inputs: they expose a formula that is right only for the stored ones, and nothing else."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support import edited, resave_in_libreoffice
from tests.support.editing import MAIN
from tests.verify.conftest import SMALL, TINY
from xlsxformer import XlsxformerError, verify_workbook
from xlsxformer.engines.blockwise import Evaluator
from xlsxformer.verify.variations import Variation, Variations
from xlsxformer.xlsx.read import open_book


def disguise(name):
    def change(edit):
        edit.formula(name, f"={edit.book.stored(name).item()!r}+0*SUM(dec_out)")

    return change


def test_a_disguised_constant_fails_in_a_trial_and_only_there(after):
    assert after(disguise("out_loss"), trials=0).ok
    report = after(disguise("out_loss"), trials=None)
    assert (report.failure.block, report.failure.kind) == ("out_loss", "value")
    assert report.failure.trial == 1 and "trial 1" in report.failure.message


@pytest.mark.parametrize(
    ("model", "name", "given"),
    [
        ("tiny", "tok_clean", "in_text"),
        ("generating", "gen_temperature", "in_temperature"),
        ("tiny", "attn_divisor", "in_use_scaling"),
        ("tiny", "dec_1_ffn_up", "w_dec_1_ffn_up_bias"),
    ],
)
def test_a_formula_that_reads_a_frozen_copy_of_an_input_or_weight_fails(
    after, request, model, name, given
):
    def freeze(edit):
        area = edit.book.area(given)
        copy = area._replace(col=area.col + 200)
        edit.fill(copy, edit.book.stored(given))
        formulas = [f for f in edit.book.formulas_in(edit.book.area(name)) if given in f.source]
        assert formulas
        for formula in formulas:
            edit.formula(formula.area, formula.source.replace(given, str(copy)))

    assert after(freeze, request.getfixturevalue(model), trials=None).failure.block == name


def test_the_default_trials_cover_both_lengths_sampling_and_every_switch(translator):
    report, evaluator = verify_workbook(translator), Evaluator(open_book(translator))
    assert report.ok and not report.not_checked and not report.remarks
    tried = [trial.inputs for trial in report.trials]
    runs = [
        evaluator.run({name: given[name] for name in ("in_text", "in_target")}) for given in tried
    ]
    assert [run["tok_count"].item() for run in runs[:2]] == [SMALL["max_tokens"], 2]
    assert all(run["tok_problem"].item() == run["tgt_problem"].item() == "" for run in runs[:2])
    assert "~" in runs[2]["tok_problem"].item()
    assert tried[0]["in_temperature"][0][0] > 0
    for head in range(2):
        assert any(given.get("in_dec_1_cross_heads", [[1, 1]])[0][head] == 0 for given in tried)
    assert "Trial 1: full-length text" in str(report) and "in 3 trials" in report.summary
    data = json.loads(json.dumps(report.as_json(), allow_nan=False))
    assert data["trials"][1]["inputs"] == tried[1]


def test_a_trial_is_the_same_however_many_follow_it(tiny):
    assert verify_workbook(tiny, trials=1).trials == verify_workbook(tiny, trials=2).trials[:1]


def test_without_trials_the_last_line_says_so(linear):
    assert "Not checked: other inputs" in str(verify_workbook(linear, trials=0)).splitlines()[-1]


@pytest.mark.parametrize("trials", [-1, 1.5, "2", True])
def test_a_number_of_trials_that_is_no_count_is_refused(linear, trials):
    with pytest.raises(XlsxformerError, match="whole number"):
        verify_workbook(linear, trials=trials)


def test_a_large_model_gets_one_trial_and_says_so(tiny, monkeypatch):
    monkeypatch.setattr("xlsxformer.verify.LARGE_MODEL", 100)
    report = verify_workbook(tiny)
    assert report.ok and len(report.trials) == 1 and "--trials" in report.remarks[0]
    assert "other values of in_use_" in report.summary


def test_a_user_s_formulas_in_inputs_and_weights_raise_no_alarm(after, translator):
    def change(edit):
        edit.formula("in_target", "=out_text")
        edit.formula("in_temperature", "=in_top_k/3")
        edit.formula("w_out_bias", "=in_seed/7")

    report = after(change, translator, trials=None)
    assert report.ok and not any(trial.set_aside for trial in report.trials)


def test_a_text_that_is_too_long_does_not_spoil_the_trials(after, tiny):
    report = after(lambda edit: edit.type("in_text", "the cat " * 9), tiny, trials=2)
    assert report.ok and f"Status: {report.status}" in str(report) and "18" in report.status
    assert len(report.trials[0].inputs["in_text"][0][0].split()) == TINY["max_tokens"]


def test_an_input_that_accepts_more_than_the_model_can_use_keeps_its_value(after, tiny):
    def widen(edit):
        area = edit.book.area("in_plot_x")
        rules = edit.sheet(area.sheet).iter(f"{MAIN}dataValidation")
        (rule,) = (rule for rule in rules if rule.get("sqref") == area.cell())
        rule.find(f"{MAIN}formula1").text = "50"
        rule.find(f"{MAIN}formula2").text = "60"

    report = after(widen, tiny, trials=1)
    assert report.ok and "in_plot_x" not in report.trials[0].inputs


def test_stored_ids_keep_their_text_and_the_report_says_so(built):
    checkpoint = Path(__file__).parents[1] / "checkpoints" / "fixtures" / "neox_serial"
    settings = {"max_tokens": 4, "steps": 0}  # formulas cannot normalize this text's accent
    report = verify_workbook(built(checkpoint, text="e\u0301", settings=settings), trials=1)
    assert report.ok and report.trials[0].weights and "in_text" not in report.trials[0].inputs


def test_a_trial_that_overflows_is_set_aside(after, tiny):
    """The huge numbers are harmless only while the next matrix is all zeros."""

    def change(edit):
        edit.fill("w_dec_1_ffn_up_bias", [[1e200, -1e200]])
        edit.fill("w_dec_1_ffn_down", [[0.0] * 2] * 2)

    report = after(change, tiny, trials=1)
    assert report.ok and report.trials[0].set_aside
    assert "every trial was set aside" in report.summary


@pytest.mark.parametrize(("error", "passes"), [("3E-16", True), ("1E-10", False)])
def test_only_rounding_is_excused_in_a_trial_that_magnifies_it(
    after, tiny, monkeypatch, error, passes
):
    """The trial's weights take the difference of two huge numbers, of which one is a bit off."""
    weights = {
        "w_dec_1_ffn_up_bias": np.array([[1e9, 1e9]]),
        "w_dec_1_ffn_down": np.array([[1.0, 1.0], [-1.0, -1.0]]),
    }
    monkeypatch.setattr(Variations, "make", lambda self, number: Variation({}, weights, {}))

    def change(edit):
        name = "dec_1_ffn_up"
        first = f"(COLUMN({name})={edit.book.area(name).col})"
        edit.formula(name, f"=({edit.book.formula_at(name, 0, 0)[1:]})*(1+{error}*{first})")

    report = after(change, tiny, trials=1)
    assert report.ok == passes == ("rounding" in (report.trials[0].set_aside or ""))


@pytest.mark.libreoffice
def test_the_other_engines_get_their_trials_from_the_formulas_engine(built, tmp_path):
    book = built("linear")
    with edited(book, tmp_path / "constant.xlsx") as edit:
        disguise("out_loss")(edit)
    saved = resave_in_libreoffice(tmp_path / "constant.xlsx", tmp_path / "saved.xlsx")
    report = verify_workbook(saved, "saved")
    assert report.failure.block == "out_loss" and "formulas engine" in report.remarks[0]

    with edited(book, tmp_path / "offset.xlsx") as edit:
        edit.formula("out_perplexity", "=EXP(OFFSET(out_loss,0,0))")
    report = verify_workbook(tmp_path / "offset.xlsx", "libreoffice", trials=1)
    assert report.ok and "cannot calculate out_perplexity" in report.trials[0].set_aside
