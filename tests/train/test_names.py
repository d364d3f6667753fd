"""A model trained on a list of names writes one from an empty text."""

import itertools

import numpy as np
import pytest

from tests.support import edited
from tests.train.digits import answer
from xlsxformer.build import build_workbook
from xlsxformer.errors import XlsxformerError
from xlsxformer.graph.evaluate import evaluate
from xlsxformer.load import load_source
from xlsxformer.train.job import train_model
from xlsxformer.transformer.model.main import build_graph
from xlsxformer.verify import verify_workbook

NAMES = [*map("".join, itertools.product("BDLM", "aeo", ("n", "r", "ss")))]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("names") / "names.txt"
    path.write_text("\n".join(NAMES))
    settings = {"d_model": 16, "d_ff": 16, "layers": 1, "heads": 1}
    return train_model(path, path.parent / "model", settings=settings, train_steps=200).folder


def values(source, **settings):
    return evaluate(build_graph(load_source(source, settings)))


def test_each_seed_draws_a_name(folder):
    drawn = [values(folder, text="", temperature=1, seed=seed) for seed in range(4)]
    assert {x["out_status"].item() for x in drawn} == {"OK"}
    names = {x["out_text"].item() for x in drawn}
    assert len(names) > 1 and names <= {*NAMES}
    assert "Dos" + answer(folder, "Dos") in NAMES


def test_an_emptied_workbook_verifies(folder, tmp_path, remembered_sheets):
    built = build_workbook(folder, tmp_path / "m.xlsx", text="", settings={"layout": "compact"})
    assert built.answer in NAMES
    assert verify_workbook(built.path, trials=0).ok
    with edited(built.path, tmp_path / "typed.xlsx") as edit:
        edit.type("in_text", "Less")  # which fills every row
    assert verify_workbook(tmp_path / "typed.xlsx", trials=0).ok


def test_a_shifted_text_is_the_text_with_the_start_token_typed():
    keys = {"vocabulary": ["a", "b", "<start>"], "positions": "rotary"}
    shifted = values("llama", **keys, text="b a", shift_text=True, max_tokens=3)
    typed = values("llama", **keys, text="<start> b a", max_tokens=4)
    for name in ("out_logits", "out_loss", "gen_logits"):
        np.testing.assert_array_equal(shifted[name], typed[name])
    assert "empty" in values("llama", **keys, text="")["out_status"].item()
    with pytest.raises(XlsxformerError, match="shifted text needs one"):
        load_source("llama", {"shift_text": True, "start_token": ""})
