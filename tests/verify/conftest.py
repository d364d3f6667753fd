"""One small workbook, and the report on an edited copy of it."""

import pytest

from tests.support import edited
from xlsxformer.verify import verify_workbook

SMALL = {"layers": 1, "d_model": 4, "d_ff": 4, "max_tokens": 5, "steps": 3}


@pytest.fixture
def book(built):
    return built("paper", settings=SMALL)


@pytest.fixture
def after(book, tmp_path):
    """The report on a copy of the workbook with one edit."""

    def verify(change, source=book, trials=0):
        with edited(source, tmp_path / "copy.xlsx") as edit:
            change(edit)
        return verify_workbook(tmp_path / "copy.xlsx", trials=trials)

    return verify
