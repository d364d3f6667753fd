"""Small workbooks, and the report on an edited copy of one."""

import pytest

from tests.support import edited
from xlsxformer.verify import verify_workbook

SMALL = {"layers": 1, "d_model": 4, "d_ff": 4, "max_tokens": 5, "steps": 3}
TINY = {"layers": 1, "heads": 1, "d_model": 2, "d_ff": 2, "max_tokens": 3, "steps": 0}


@pytest.fixture(autouse=True)
def quickly(remembered_sheets, shared_libreoffice):
    """These tests are not about the reader, nor about how LibreOffice is started."""


@pytest.fixture
def linear(built):
    """The output layer alone, with its loss, checks and first sheet. It is the quickest."""
    return built("linear")


@pytest.fixture
def tiny(built):
    """A decoder that reads a text, and does not generate."""
    return built("gpt", settings=TINY, text="the cat")


@pytest.fixture
def generating(built):
    settings = {"steps": 2, "positions": "sinusoidal", "tied_embeddings": False}
    return built("gpt", settings=TINY | settings | {"output_bias": True}, text="the cat")


@pytest.fixture
def backward(built):
    settings = {
        "heads": 2,
        "kv_heads": 1,
        "ffn": "standard",
        "activation": "relu",
        "ffn_bias": True,
    }
    return built("llama", backward=True, settings=TINY | settings, text="the cat")


@pytest.fixture
def translator(built):
    """It has two stacks and two heads, generates, and takes three times as long as `tiny`."""
    return built("paper", settings=SMALL)


@pytest.fixture
def after(linear, tmp_path):
    """The report on a copy of a workbook, by default `linear`, with one edit."""

    def verify(change, source=linear, trials=0):
        with edited(source, tmp_path / "copy.xlsx") as edit:
            change(edit)
        return verify_workbook(tmp_path / "copy.xlsx", trials=trials)

    return verify
