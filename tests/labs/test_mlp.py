"""The perceptron shows that the core serves a model that is no Transformer."""

import numpy as np
import openpyxl
import pytest

from tests.support import edited, verify_planted
from xlsxformer import XlsxformerError, build_workbook, open_workbook, show_block, verify_workbook
from xlsxformer.labs.mlp.model import build_graph
from xlsxformer.load import load_source

XOR = [[0], [1], [1], [0]]


@pytest.mark.parametrize(("lang", "layout"), [("en", "compact"), ("zh", "sheets")])
def test_it_solves_xor_and_verifies_with_trials(built, lang, layout):
    path = built("mlp", lang=lang, backward=True, settings={"layout": layout})
    assert show_block(path, "out_y").values.tolist() == XOR
    report = verify_workbook(path)
    assert report.ok, report.failure
    assert len(report.trials) == 3
    assert not report.unchecked_blocks


def test_its_gradient_is_the_slope_of_its_loss(built):
    book = open_workbook(built("mlp", backward=True))
    miss = 1 / (1 + np.e)  # every score is 1 or -1
    assert book["out_loss"] == pytest.approx(miss**2)
    assert book["out_loss_after"] < book["out_loss"]
    gradient = book["grad_w_hidden"][0, 0]
    book["w_hidden"] = [[2 + 1e-6, -2], [-2, 2]]
    assert (book["out_loss"] - miss**2) / 1e-6 == pytest.approx(gradient, rel=1e-4)


def test_its_gradients_use_the_symbols_of_its_forward_pass():
    graph = build_graph(load_source("mlp", {"backward": True}))
    assert graph["grad_w_hidden"].caption.equation == "∂L/∂W_1 = Xᵀ · ∂L/∂Z"
    assert graph["grad_hidden_h"].caption.equation == "∂L/∂H = ∂L/∂S · W_2ᵀ"
    assert graph["grad_out_logits"].caption.equation == "∂L/∂S = ∂L/∂P ⊙ P ⊙ (1 − P)"


def test_the_hint_on_a_product_names_its_bias(built):
    page = openpyxl.load_workbook(built("mlp", settings={"neurons": 4})).worksheets[0]
    (hint,) = (x for row in page.values for x in row if str(x).startswith("Multiply the marked"))
    assert "add the bias" in hint


@pytest.mark.parametrize("name", ["hidden_h", "out_y", "grad_w_out", "after_out_loss"])
def test_a_wrong_formula_is_named(built, name):
    def plant(edit):
        edit.formula(name, "=w_out_bias*0+0.5")

    assert verify_planted(built("mlp", backward=True), plant).failure.block == name


def test_it_is_rebuilt_with_what_was_typed(built, tmp_path):
    book = open_workbook(built("mlp"))
    book["in_x"] = [[1, 0], [1, 1], [0, 0], [0, 1]]
    book["w_out"] = [2, 0]
    book.save(tmp_path / "typed.xlsx")
    rebuilt = build_workbook(tmp_path / "typed.xlsx", tmp_path / "zh.xlsx", lang="zh")
    assert rebuilt.remarks == ()
    assert show_block(rebuilt.path, "out_y").values.tolist() == [[1], [0], [0], [0]]


def test_a_cleared_input_gets_a_status(built, tmp_path):
    with edited(built("mlp"), tmp_path / "cleared.xlsx") as edit:
        edit.type("in_y", None)
    assert open_workbook(tmp_path / "cleared.xlsx")["out_status"].startswith("in_y holds")
    assert verify_workbook(tmp_path / "cleared.xlsx", trials=0).ok


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"text": "hello"}, "text: there is no such key for a model of the kind mlp"),
        ({"settings": {"heads": 2}}, "heads: there is no such key"),
        ({"settings": {"kind": "transformer"}}, "kind: it cannot be changed"),
    ],
)
def test_a_transformers_options_are_refused(tmp_path, options, message):
    with pytest.raises(XlsxformerError, match=message):
        build_workbook("mlp", tmp_path / "mlp.xlsx", **options)


def test_dropping_a_weight_does_not_say_that_none_are_seeded(tmp_path):
    built = build_workbook("byhand", tmp_path / "book.xlsx", settings={"positions": "rotary"})
    assert built.remarks == (
        "Changing positions makes another model, which these weights were not made for.",
    )
