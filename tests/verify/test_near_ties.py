"""Where rounding could tip a choice, either outcome passes. Elsewhere only one does."""

import numpy as np
import pytest

from tests.support import edited
from xlsxformer.address import Address
from xlsxformer.features.sampling.reference.sampler import MODULUS, sample
from xlsxformer.reference.record import Record
from xlsxformer.transformer.reference.probe import Probe, likeliest
from xlsxformer.transformer.spec import Spec
from xlsxformer.verify import verify_workbook
from xlsxformer.xlsx.read import open_book

NEAR, CLEAR = 1e-13, 1e-6


@pytest.mark.parametrize(("lead", "passes"), [(NEAR, True), (CLEAR, False)])
def test_an_engine_that_rounds_a_tie_the_other_way_raises_no_alarm(
    generating, tmp_path, lead, passes
):
    """Token 1 leads by a hair, and the first step errs by two hairs in favour of token 2."""
    with edited(generating, tmp_path / "tie.xlsx") as edit:
        edit.fill("w_out", np.zeros(edit.book.area("w_out").shape))
        edit.fill("w_out_bias", [[0, 9 + lead, 9]])
        logits = edit.book.area("gen_logits")
        error = f"{2 * lead:.0E}*(COLUMN(gen_logits)={logits.col + 2})"
        edit.formula("gen_logits", f"{edit.book.formula_at('gen_logits', 0, 0)}+{error}")
    report = verify_workbook(tmp_path / "tie.xlsx", trials=0)
    assert report.ok == passes, report


def test_a_relu_at_zero_may_take_either_slope(backward, tmp_path):
    name = "dec_1_ffn_up"
    with edited(backward, tmp_path / "kink.xlsx") as edit:
        for weight in (f"w_{name}", f"w_{name}_bias"):
            edit.fill(weight, np.zeros(edit.book.area(weight).shape))
        edit.formula(name, open_book(backward).formula_at(name, 0, 0) + "+1E-16")
    assert verify_workbook(tmp_path / "kink.xlsx", trials=0).ok


def step(workbook, top_k=4, temperature=1.0):
    """A step of generation, beside a workbook that holds these rows."""
    givens = {"tok_vocab": np.array([["a"]] * 400, object)}
    givens["in_temperature"] = np.array([[temperature]])
    rows = {f"gen_{name}": np.array([row], float) for name, row in workbook.items()}
    at = Probe(Record(givens, lambda name, columns: rows.get(name)), Spec(), Address(run="gen"))
    at("temperature", temperature)
    at("top_k", top_k)
    return at


@pytest.mark.parametrize(("gap", "winner"), [(NEAR, 2), (CLEAR, 1)])
def test_ranks(gap, winner):
    at = step({"best_ids": [2, 1, 99]})
    assert likeliest(at / "best", np.array([[0, 1 + gap, 1]]), 3) == winner
    assert at.noted("best_ids")[0, 2] == 0


@pytest.mark.parametrize(
    ("gap", "theirs", "kept"),
    [
        (NEAR, [0, 1], [0, 1]),
        (NEAR, [1, 1], [1, 1]),
        (NEAR, [0, 0], [1, 0]),  # fewer than k is no outcome of rounding
        (CLEAR, [0, 1], [1, 0]),
    ],
)
def test_the_top_k_cutoff(gap, theirs, kept):
    at = step({"weights": [1, *np.exp(-1) * np.array(theirs)]}, top_k=2)
    sample(at, np.array([[2, 1 + gap, 1]]), best=0, state=1)
    assert (at.noted("weights")[0, 1:] > 0).tolist() == kept


@pytest.mark.parametrize("size", [4, 400])
@pytest.mark.parametrize(("gap", "follows"), [(NEAR, True), (CLEAR, False)])
def test_a_draw_at_an_edge(size, gap, follows):
    state, logits, half = MODULUS // 2, np.full((1, size), -1e3), size // 2
    share = state / MODULUS + gap  # of the last token before the middle: the draw is just inside
    logits[0, half - 1 : half + 1] = np.log([share, 1 - share])
    at = step({"drawn": [half], "group_start": [half]})
    assert sample(at, logits, best=half, state=state) == (half if follows else half - 1)
    if size == 400:
        assert at.noted("group_start") == (200 if follows else 180)
