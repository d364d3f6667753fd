"""`skip_padding` saves the products of the padding's rows, and changes no token's numbers.

`detail = "answer"` implies it, so test_detail.py runs it in LibreOffice and Gnumeric.
"""

import numpy as np
import pytest

from tests.checkpoints.tiny import FIXTURES
from tests.conformance.excel_rules import breaches
from tests.model.small import BARE, checked_values, values_of
from xlsxformer import build_workbook, verify_workbook
from xlsxformer.load import load_source
from xlsxformer.spec import weights
from xlsxformer.xlsx.read import open_book

pytestmark = pytest.mark.usefixtures("remembered_sheets")

SMALL = {"text": "the cat", "max_tokens": 5, "layers": 1, "steps": 2}
SKIPPING = SMALL | {"skip_padding": True}
TINY = SKIPPING | BARE | {"d_model": 4, "heads": 1, "steps": 1}


@pytest.mark.parametrize("template", ["paper", "llama", "moe"])
def test_the_tokens_rows_the_loss_and_the_gradients_stay_as_they_are(template):
    shorter = {"target": "der", "text": "the cat sat"} if template == "paper" else {}
    full, skipping = (
        values_of(template, settings | shorter | {"backward": True})
        for settings in (SMALL, SKIPPING)
    )
    for name in ("dec_1_attn_q", "dec_1_attn_out"):
        np.testing.assert_allclose(skipping[name][:2], full[name][:2], atol=1e-12)
        assert full[name][2:].all() and not skipping[name][2:].any()
    for name in ("out_loss", "gen_logits", *(x for x in full if x.startswith("grad_w_"))):
        np.testing.assert_allclose(skipping[name], full[name], atol=1e-12, err_msg=name)


def test_each_row_asks_one_cell_whether_to_multiply(built):
    book = open_book(path := built("gpt", settings=TINY))
    formulas = book.formulas_in(book.areas["dec_1_attn_q"])
    assert [formula.area.height for formula in formulas] == [1] * 5
    assert breaches(path) == []
    assert verify_workbook(path, trials=1).ok


def test_it_holds_through_updates_and_explanations():
    settings = {"skip_padding": True, "updates": 1, "steps": 1, "explain": True, "heads": 1}
    assert checked_values("learn", settings)["out_checks"].item() == "OK"


def test_an_exercise_computes_every_row_as_a_student_s_formula_does(tmp_path):
    settings = TINY | {"detail": "answer"}
    exercise = build_workbook("gpt", tmp_path / "a.xlsx", settings=settings, exercise=True)
    spec = open_book(exercise.path).spec
    assert not spec.skips_padding and spec.has_loss
    assert not any("answer key" in remark for remark in exercise.remarks)


@pytest.mark.parametrize(
    ("folder", "settings", "skips"),
    [
        (FIXTURES / "bert_masked", {}, True),
        (FIXTURES / "bert_masked", {"task": "none"}, False),
        (FIXTURES / "bert_masked", {"skip_padding": False}, False),
        (FIXTURES / "gpt2", {}, False),
        (FIXTURES / "gpt2", {"keep_tokens": 20}, True),
        (FIXTURES / "gpt2", {"skip_padding": True}, True),
    ],
)
def test_a_large_checkpoint_skips_with_a_task_or_a_cut(monkeypatch, folder, settings, skips):
    assert load_source(folder, settings).spec.skip_padding == settings.get("skip_padding", False)
    monkeypatch.setattr(weights, "_MANY", 0)
    assert load_source(folder, settings).spec.skip_padding == skips
