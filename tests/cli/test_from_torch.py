"""The manual's way from `torch.nn.Transformer`, against PyTorch. See `make_transformer.py`."""

from pathlib import Path

import numpy as np
import pytest

import xlsxformer
from tests.test_docs import ROOT, examples


def test_the_workbook_gives_pytorchs_logits(tmp_path):
    page = (ROOT / "docs" / "python.md").read_text("utf-8")
    (code,) = (code for _, code in examples(page) if "def from_torch" in code)
    exec(code, manual := {"build_workbook": xlsxformer.build_workbook})
    saved = dict(np.load(Path(__file__).parent / "fixtures" / "transformer.npz"))
    built = manual["build_from_torch"](
        tmp_path / "torch.xlsx",
        *(saved, saved["embedding"], saved["output"], [*"abcde", "<start>", "<end>"]),
        **{"d_model": 8, "heads": 2, "layers": 2, "d_ff": 12, "steps": 1},
    )
    assert not built.remarks  # so no weight was left out
    book = xlsxformer.open_workbook(built.path)
    book["in_text"], book["in_target"] = "c a e b", "d d"
    assert book["out_logits"][:3] == pytest.approx(saved["logits"], abs=1e-12)
