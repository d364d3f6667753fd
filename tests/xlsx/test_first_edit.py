"""LibreOffice as users have it: it trusts cached values, where our engine's profile does not."""

import pytest

from tests.support import type_in_libreoffice
from xlsxformer import verify_workbook
from xlsxformer.xlsx.read import open_book


@pytest.mark.libreoffice
def test_the_very_first_edit_reaches_every_block(built, tmp_path):
    book = built("byhand", settings={"layout": "sheets"})
    saved = type_in_libreoffice(book, tmp_path / "a.xlsx", "the dog")
    assert open_book(saved).stored("in_text").item() == "the dog"
    report = verify_workbook(saved, "saved", trials=0)
    assert report.ok, report.failure
