"""What PyTorch's fixtures cannot show of experts, windows and scaled positions."""

import numpy as np
import pytest

from tests.model.small import values_of
from tests.support import edited
from xlsxformer import XlsxformerError, verify_workbook
from xlsxformer.engines import recalculate
from xlsxformer.engines.blockwise import Evaluator
from xlsxformer.load import load_source
from xlsxformer.xlsx.read import open_book

pytestmark = pytest.mark.usefixtures("remembered_sheets", "shared_libreoffice")

MIXTURE = {"experts": 3, "steps": 0, "max_tokens": 5, "heads": 1, "kv_heads": 1, "d_ff": 3}
MIXTURE |= {"layout": "compact"}
ENGINES = ["formulas", pytest.param("libreoffice", marks=pytest.mark.libreoffice)]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_tie_goes_to_the_lower_expert(built, tmp_path, engine):
    with edited(built("llama", settings=MIXTURE), tmp_path / "tie.xlsx") as edit:
        edit.fill("w_dec_1_ffn_router", np.zeros((8, 3)))
    blocks = recalculate(open_book(tmp_path / "tie.xlsx"), engine)
    assert blocks["dec_1_ffn_router_weights"].tolist() == [[0.5, 0.5, 0]] * 5


@pytest.mark.parametrize(("error", "passes"), [(1e-13, True), (1e-6, False)])
def test_only_rounding_may_reorder_the_experts(built, tmp_path, error, passes):
    name = "dec_1_ffn_router_scores"
    with edited(built("llama", settings=MIXTURE), tmp_path / "tie.xlsx") as edit:
        edit.fill("w_dec_1_ffn_router", np.zeros((8, 3)))
        edit.formula(name, f"{edit.book.formula_at(name, 0, 0)}+{error:.0E}*COLUMN({name})")
    report = verify_workbook(tmp_path / "tie.xlsx", trials=0)
    assert report.ok == passes, report


def test_a_switch_takes_out_just_its_expert_s_share(built):
    run = Evaluator(open_book(built("llama", settings=MIXTURE))).run
    on, off = run(), run({"in_dec_1_ffn_experts": [[1, 0, 1]]})
    share = on["dec_1_ffn_router_weights"][:, [1]] * on["dec_1_ffn_e2_out"]
    assert np.abs(share).max() > 0.01
    assert on["dec_1_ffn_out"] - off["dec_1_ffn_out"] == pytest.approx(share)


def test_the_window_shows_in_the_mask_of_the_layers_that_have_it():
    band = np.tri(5) - np.tri(5, k=-2)
    keys = {"window": 2, "max_tokens": 5, "steps": 0, "heads": 2}
    assert ((values_of("llama", keys)["dec_mask"] == 0) == band).all()
    second = values_of("llama", keys | {"layers": 2, "window_layers": [2]})
    assert ((second["dec_1_attn_h1_pattern"] > 0) == np.tri(5)).all()
    assert ((second["dec_2_attn_h1_pattern"] > 0) == band).all()


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"experts": 1}, "experts:"),
        ({"experts": 2, "experts_per_token": 3}, "experts_per_token = 3"),
        ({"window_layers": [1]}, "needs a window"),
        ({"window": 2, "window_layers": [2]}, "from 1 to 1"),
        ({"rotary_scaling": "yarn"}, "'yarn' is not one of none, linear, llama3"),
        ({"rotary_scaling": "linear", "positions": "learned"}, "only rotary"),
        ({"end_token": "", "other_end_tokens": ["the"]}, "no first one"),
    ],
)
def test_keys_that_do_not_fit_are_named(settings, named):
    with pytest.raises(XlsxformerError, match=named):
        load_source("llama", settings)
