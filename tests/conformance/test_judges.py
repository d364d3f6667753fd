"""Two judges that this project did not write: Microsoft's Open XML SDK, and IronCalc."""

import shutil

import pytest

from tests.conformance.sdk import sdk_errors
from tests.conformance.workbooks import small_workbook, with_few_ranks
from tests.support.editing import rewrite
from xlsxformer import verify_workbook
from xlsxformer.xlsx.read import open_book


@pytest.mark.sdk
def test_the_sdk_finds_no_error(built):
    """With the exercise below, these have the elements and attributes of all the templates."""
    assert sdk_errors(small_workbook(built, "learn")) == []
    assert sdk_errors(with_few_ranks(built)) == []


@pytest.mark.sdk
def test_in_an_exercise_the_sdk_finds_only_the_errors_that_are_planted(built, tmp_path):
    """Each is in an element that is added, where it cannot hide another."""
    path = shutil.copy(built("byhand", exercise=True), tmp_path / "broken.xlsx")
    font = '<font><name val="A"/><sz val="9"/></font></fonts>'
    rewrite(path, "xl/styles.xml", lambda xml: xml.replace("</fonts>", font))
    row = '<row r="9999"><b/></row></sheetData>'
    rewrite(path, "xl/worksheets/sheet2.xml", lambda xml: xml.replace("</sheetData>", row))
    in_styles, in_sheet = sorted(sdk_errors(path))
    assert "styles.xml" in in_styles and "sheet2.xml" in in_sheet


@pytest.mark.ironcalc
def test_ironcalc_recalculates_every_block_after_an_edit(built, tmp_path):
    import ironcalc

    book, model = open_book(built("translate")), ironcalc.load_from_xlsx(str(built("translate")))
    typed = book.areas["in_text"]
    model.set_user_input(book.sheets.index(typed.sheet), typed.row, typed.col, "他们不喝茶")
    model.evaluate()
    model.save_to_xlsx(str(saved := tmp_path / "saved.xlsx"))
    assert open_book(saved).stored("out_text").item() == "they do not drink tea"
    report = verify_workbook(saved, "saved", trials=0)
    assert report.ok, report.failure
