"""LibreOffice as users have it: it trusts cached values, where our engine's profile does not."""

import pytest

from tests.support import edit_in_libreoffice
from tests.support.resaving import TRUST_CACHED_VALUES
from xlsxformer import verify_workbook
from xlsxformer.workbook.read import open_book


def reopen_and_type(text):
    return f"""
    book.close(True)
    {TRUST_CACHED_VALUES}
    book = StarDesktop.loadComponentFromURL(folder & "/in.xlsx", "_blank", 0, how)
    book.NamedRanges.getByName("in_text").ReferredCells.getCellByPosition(0, 0).String = "{text}"
"""


@pytest.mark.libreoffice
def test_the_very_first_edit_reaches_every_block(built, tmp_path):
    saved = edit_in_libreoffice(built("paper"), tmp_path / "typed.xlsx", reopen_and_type("a dog"))
    assert open_book(saved).stored("in_text").item() == "a dog"
    report = verify_workbook(saved, "saved", trials=0)
    assert report.ok, report.failure
