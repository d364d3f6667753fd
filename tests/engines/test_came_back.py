"""`verify` on workbooks that other programs, and people, have had their hands on."""

import re

import pytest
from openpyxl.formula.translate import Translator

from tests.support import (
    edit_in_libreoffice,
    edited,
    resave_in_gnumeric,
    resave_in_openpyxl,
)
from tests.support.editing import MAIN
from xlsxformer.verify import verify_workbook
from xlsxformer.xlsx.read import open_book

pytestmark = pytest.mark.usefixtures("remembered_sheets", "shared_libreoffice")
SMALL = {"layers": 1, "heads": 1, "d_model": 4, "d_ff": 4, "max_tokens": 5, "steps": 2}
ONE_KV_HEAD = {"heads": 2, "kv_heads": 1, "layout": "compact"}


@pytest.fixture
def original(built):
    return built("scoring")  # it has few sheets, and applications take long over each


@pytest.fixture
def copy(tmp_path):
    (tmp_path / "作业 3").mkdir()
    return tmp_path / "作业 3" / "小明 的 book.xlsx"


def assert_passes(path, engine="formulas"):
    before = path.read_bytes()
    report = verify_workbook(path, engine, trials=0)
    assert report.summary.startswith("OK: "), str(report)
    assert path.read_bytes() == before
    return report


def assert_still_checked(path, block="enc_1_attn_q", wrong="=MMULT(enc_in,w_enc_1_attn_k)"):
    """A pass is worth something only if a fault in the same file is found."""
    with edited(path, path) as edit:
        edit.formula(block, wrong)
    assert verify_workbook(path, trials=0).failure.block == block


@pytest.mark.parametrize(
    "resave",
    [
        resave_in_openpyxl,
        pytest.param(resave_in_gnumeric, marks=pytest.mark.gnumeric),
    ],
)
def test_saved_by_another_program(original, copy, resave):
    assert assert_passes(resave(original, copy)).cells == verify_workbook(original, trials=0).cells
    assert_still_checked(copy)


@pytest.mark.libreoffice
def test_saved_by_libreoffice_under_a_decimal_comma(built, copy):
    original = built("scoring", settings={"layout": "compact"})
    statements = 'book.Sheets(0).getCellRangeByName("BZ1").Formula = "=CONCATENATE(1/4)"'
    edit_in_libreoffice(original, copy, statements, locale="de-DE")
    book = open_book(copy)
    assert book.read(book.find("BZ1", book.sheets[0])) == "0,25"
    assert_passes(copy, "saved")


@pytest.mark.gnumeric
@pytest.mark.parametrize(
    ("template", "settings"), [("linear", {}), ("paper", SMALL), ("llama", SMALL | ONE_KV_HEAD)]
)
def test_gnumeric_recalculates_the_templates(built, template, settings, tmp_path):
    """`python -m benchmarks.random_models --engine gnumeric` tries many more models."""
    with edited(built(template, settings=settings), tmp_path / "spoiled.xlsx") as edit:
        edit.spoil_cached("out_status")
    assert_passes(resave_in_gnumeric(tmp_path / "spoiled.xlsx", tmp_path / "saved.xlsx"), "saved")


@pytest.mark.libreoffice
def test_rows_columns_and_sheets_inserted_moved_and_renamed(built, copy):
    original = built("linear")  # few sheets: LibreOffice takes long over each
    edit_in_libreoffice(
        original,
        copy,
        """
        For i = 0 To book.Sheets.Count - 1
            book.Sheets(i).Rows.insertByIndex(0, 1 + i Mod 2)
            book.Sheets(i).Columns.insertByIndex(0, 2)
            book.Sheets(i).Name = "小明's (" & i & ") A1"
        Next
        table = book.NamedRanges.getByName("spec_table").ReferredCells
        a = table.RangeAddress
        table.Spreadsheet.Rows.insertByIndex(a.StartRow + 3, 2)
        table.Spreadsheet.Columns.insertByIndex(a.StartColumn + 1, 1)
        book.Sheets.copyByName(book.Sheets(3).Name, "A copy", 1)
        book.Sheets.moveByName(book.Sheets(0).Name, 5)
        book.Sheets.insertNewByName("Notes", 0)
        book.Sheets(0).getCellRangeByName("A1").Formula = "=SUM(OFFSET(out_exp;0;0))"
        """,
    )
    before, after = open_book(original), open_book(copy)
    assert after.areas["out_exp"].col == before.areas["out_exp"].col + 2
    for engine in ("formulas", "libreoffice"):
        assert verify_workbook(copy, engine, trials=0).ok  # with a reservation on the copied sheet
    assert_still_checked(copy, "out_exp", "=out_logits")


@pytest.mark.libreoffice
def test_a_row_inserted_inside_a_block(built, copy):
    original = built("linear")
    statements = """
        block = book.NamedRanges.getByName("w_out").ReferredCells
        block.Spreadsheet.Rows.insertByIndex(block.RangeAddress.EndRow, 1)
    """
    failure = verify_workbook(edit_in_libreoffice(original, copy, statements)).failure
    area = open_book(original).areas[failure.block]
    assert "row was inserted" in failure.message
    assert area.address(area.height - 1, 0) in failure.message


@pytest.mark.libreoffice
def test_a_deleted_sheet(built, copy):
    original = built("linear")
    statements = """
        block = book.NamedRanges.getByName("out_probs").ReferredCells
        book.Sheets.removeByName(block.Spreadsheet.Name)
    """
    failure = verify_workbook(edit_in_libreoffice(original, copy, statements)).failure
    assert failure.block in open_book(copy).deleted
    assert "deleted" in failure.message


def test_shared_formulas_and_dynamic_arrays_as_excel_writes_them(built, copy):
    original = built("walkthrough")
    shared = 0
    with edited(original, copy) as edit:
        for title in edit.book.sheets:
            masters = {}  # by column
            for cell in edit.sheet(title).iter(f"{MAIN}c"):
                formula, address = cell.find(f"{MAIN}f"), cell.get("r")
                if formula is None:
                    continue
                if formula.get("t") and not re.match(r"(INDEX|MATCH|MID)\(", formula.text):
                    cell.set("cm", "1")
                    continue
                formula.attrib.clear()
                column = address.rstrip("0123456789")
                master, origin = masters.get(column, (formula, address))
                moved = Translator(f"={master.text}", origin).translate_formula(address)
                if master is not formula and moved == f"={formula.text}":
                    master.attrib.update(t="shared", si=master.get("si", str(shared)))
                    master.set("ref", f"{origin}:{address}")
                    formula.attrib.update(t="shared", si=master.get("si"))
                    formula.text, shared = None, shared + 1
                else:
                    masters[column] = formula, address
        spill = f"_xlfn.ANCHORARRAY({edit.book.areas['enc_in'].address()})"
        edit.formula("enc_1_attn_k", f"=MMULT({spill},w_enc_1_attn_k)")
    assert shared > 10
    assert_passes(copy)
    assert_still_checked(copy)


def test_an_array_formula_turned_plain_fails(original, copy):
    book = open_book(original)
    name, formula = next(
        (name, formula)
        for name, area in book.areas.items()
        for formula in book.formulas_in(area)
        if formula.array and formula.area.size == 1 and "MATCH(TRUE" in formula.text
    )
    with edited(original, copy) as edit:
        edit.formula(formula.area, formula.text, array=False)
    assert verify_workbook(copy).failure.block == name
