"""The templates whose numbers are known from outside, recalculated from their formulas."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support import edited
from xlsxformer.engines import recalculate
from xlsxformer.xlsx.read import open_book

pytestmark = pytest.mark.usefixtures("remembered_sheets", "shared_libreoffice")

FIXTURE = Path(__file__).parents[1] / "fixtures" / "walkthrough.json"
ENGINES = ["formulas", pytest.param("libreoffice", marks=pytest.mark.libreoffice)]


@pytest.mark.parametrize("engine", ENGINES)
def test_the_walkthrough_gives_pytorch_s_values(built, engine):
    book = open_book(built("walkthrough"))
    values = recalculate(book, engine)
    for name, expected in json.loads(FIXTURE.read_text("utf-8"))["expected"].items():
        rows, cols = np.shape(expected)
        for found in (values[name], book.stored(name)):
            np.testing.assert_allclose(found[:rows, :cols], expected, 0, 1e-9, err_msg=name)


def test_the_tutorial_s_printed_scores_are_q_times_v(built, tmp_path):
    book = open_book(built("walkthrough"))
    assert book.stored("single_scores")[0, :2].round(2).tolist() == [2.22, 3.05]
    with edited(book.path, tmp_path / "pasted.xlsx") as edit:
        edit.fill("w_enc_1_attn_k", book.stored("w_enc_1_attn_v"))
    scores = recalculate(open_book(tmp_path / "pasted.xlsx"), "formulas")["single_scores"]
    assert scores[0, :2].round(2).tolist() == [2.37, 3.26]


def test_the_second_pair_works_by_typing(built, tmp_path):
    with edited(built("walkthrough"), tmp_path / "typed.xlsx") as edit:
        edit.type("in_text", "学习机器")
        edit.type("in_target", "learning machine")
    values = recalculate(open_book(tmp_path / "typed.xlsx"), "formulas")
    assert values["out_status"].item() == "OK"
    assert values["tok_ids"].ravel().tolist() == [2, 3, 0, 1]
    np.testing.assert_allclose(values["enc_in"][0], [0.32, 0.42, 0.52, 0.62])
    np.testing.assert_allclose(values["dec_in"][1], [0.63, 0.73, 0.83, 0.93])


def test_the_linear_layer_picks_love(built):
    values = recalculate(open_book(built("linear")), "formulas")
    assert values["out_logits"].tolist() == [[1.25, 1.75, -1.25, 1]]
    assert values["out_text"].item() == "爱"
