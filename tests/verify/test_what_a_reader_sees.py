"""A block is checked where the reader sees it."""

from pathlib import Path

import pytest
from openpyxl.formatting.rule import Rule
from openpyxl.styles import Color, Font
from openpyxl.styles.differential import DifferentialStyle
from openpyxl.styles.numbers import NumberFormat

from tests.support import edit_in_libreoffice, edited, resave_in_openpyxl, verify_planted
from tests.support.editing import MAIN, SubElement
from xlsxformer import mark_exercises, verify_workbook
from xlsxformer.lazy_mapping import LazyMapping
from xlsxformer.verify import compare
from xlsxformer.verify.visibility import Visibility
from xlsxformer.xlsx.read import open_book
from xlsxformer.xlsx.read.display import prints_value
from xlsxformer.xlsx.sheet import Span

STORED = Path(__file__).parents[1] / "stored" / "1"


def is_plain_ok(report):
    return report.summary.startswith("OK: ") and not report.remarks


def moved(name, to, typed, keep_style=True):
    """The name leads to a cell with the right formula, and its old cell holds `typed`."""

    def change(edit):
        area, formula = edit.book.area(name), edit.book.formula_at(name, 0, 0)
        cell = area._replace(**to)
        edit.formula(cell, formula, array=True)
        if keep_style:
            edit.cell(cell).set("s", edit.cell(area).get("s"))
        edit.define(name, f"'{cell.sheet}'!${cell.cell().rstrip('0123456789')}${cell.row}")
        edit.type(area, typed)

    return change


def copies_of(name, book):
    copies = Visibility(book, book.areas).copies
    return [area for area, copy in copies.items() if copy.block == name]


def hide_row(edit, area):
    rows = edit.sheet(area.sheet).iter(f"{MAIN}row")
    next(row for row in rows if row.get("r") == str(area.row)).set("hidden", "1")


def hide_column(edit, area):
    columns = edit.sheet(area.sheet).find(f"{MAIN}cols")
    SubElement(columns, f"{MAIN}col", min=str(area.col), max=str(area.col), width="0")


def hide_sheet(edit, area):
    sheets = edit.tree("xl/workbook.xml").iter(f"{MAIN}sheet")
    next(sheet for sheet in sheets if sheet.get("name") == area.sheet).set("state", "veryHidden")


def merge_over(edit, area):
    merges = edit.sheet(area.sheet).find(f"{MAIN}mergeCells")
    SubElement(merges, f"{MAIN}mergeCell", ref=f"{area.cell(-1, 0)}:{area.cell()}")


@pytest.mark.parametrize(
    ("name", "typed", "hide"),
    [
        ("out_text", "wrong", hide_row),
        ("out_text", "wrong", None),
        ("out_loss", 0.25, hide_column),
        ("out_loss", 0.25, merge_over),
    ],
)
def test_a_name_that_leads_to_a_hidden_or_far_cell_fails(after, name, typed, hide):
    def change(edit):
        moved(name, {"row": 900, "col": 70}, typed)(edit)
        if hide:
            area = edit.book.area(name)._replace(row=900, col=70)
            edit.type(area._replace(row=898), "a caption")
            hide(edit, area)

    report = after(change)
    assert (report.failure.block, report.failure.kind) == (name, "hidden")
    assert "which nothing checks" in report.failure.message


def test_a_far_cell_fails_even_if_nothing_stands_in_its_place(after):
    report = after(moved("out_text", {"row": 900}, None, keep_style=False))
    assert (report.failure.block, report.failure.kind) == ("out_text", "hidden")


@pytest.mark.parametrize("name", ["out_text", "out_status", "out_checks"])
def test_a_typed_field_fails_however_well_its_name_s_new_place_is_dressed(after, name):
    def change(edit):
        area = edit.book.area(name)
        moved(name, {"row": 900, "col": 70}, "OK")(edit)
        edit.type(area._replace(row=900, col=69), "a caption")
        edit.cell(area).set("s", "0")

    failure = after(change).failure
    assert (failure.block, failure.kind) == (name, "hidden") and "far from" in failure.message


def test_a_copy_of_the_first_sheet_with_a_typed_answer_gets_no_plain_ok(built, tmp_path):
    book = built("linear")

    def change(workbook):
        copy = workbook.copy_worksheet(workbook.worksheets[0])
        workbook.move_sheet(copy, 1 - len(workbook.worksheets))
        copy[open_book(book).area("out_text").cell()] = "wrong"

    report = verify_workbook(resave_in_openpyxl(book, tmp_path / "c.xlsx", change), trials=0)
    assert report.summary.startswith("OK, BUT") and " Copy'!" in report.summary


@pytest.mark.parametrize("font", [Font(color="FFFFFF"), Font(color=Color(theme=0)), Font(size=1)])
def test_an_answer_in_letters_that_nobody_can_read_fails(built, tmp_path, font):
    book = built("linear")

    def change(workbook):
        area = open_book(book).area("out_text")
        workbook[area.sheet][area.cell()].font = font

    report = verify_workbook(resave_in_openpyxl(book, tmp_path / "c.xlsx", change), trials=0)
    assert report.failure.block == "out_text" and "too pale" in report.failure.message


@pytest.mark.parametrize("hide", [hide_row, hide_column, hide_sheet])
def test_hiding_alone_is_named_in_the_verdict_but_a_hidden_answer_fails(after, tiny, hide):
    report = after(lambda edit: hide(edit, edit.book.area("dec_1_attn_q")), tiny)
    assert report.ok and report.summary.startswith("OK, BUT a reader does not see")
    assert report.as_json()["reservations"] and "dec_1_attn" in report.summary
    assert after(lambda edit: hide(edit, edit.book.area("out_text"))).failure.block == "out_text"


def test_an_exercise_s_name_that_leads_away_is_not_marked_right(tmp_path, in_process):
    name = "enc_1_attn_q"
    with edited(STORED / "homework.xlsx", tmp_path / "copy.xlsx") as edit:
        area = edit.book.area(name)
        far = area._replace(row=900)
        edit.array_formula(far, edit.book.formula_at(name, 0, 0))
        edit.fill(area, [[7.0] * area.width] * area.height)
        edit.define(name, str(far).replace(far.cell(), f"${far.cell()}"))
    mark = mark_exercises(tmp_path / "copy.xlsx").submissions[0].marks[0]
    assert (mark.block, mark.verdict) == (name, "damaged") and area.address() in mark.reason


def test_an_answer_that_was_pasted_without_formatting_is_still_marked(tmp_path, in_process):
    with edited(STORED / "homework.xlsx", tmp_path / "copy.xlsx") as edit:
        edit.cell("enc_1_attn_q").set("s", "0")
    assert mark_exercises(tmp_path / "copy.xlsx").submissions[0].marks[0].verdict == "right"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda e, a: e.type(a, 9.0), "show no block"),
        (lambda e, a: e.formula(a, "=dec_embed*2"), "show no block"),
        (lambda e, a: e.formula(a, "=dec_out"), "another block"),
        (lambda e, a: e.type(a, 9.0, 1, 1), "cached"),
    ],
)
def test_a_grey_copy_that_shows_something_else_is_named(after, tiny, change, words):
    places = []

    def spoil(edit):
        places.extend(copies_of("dec_embed", edit.book))
        change(edit, places[0])

    report = after(spoil, tiny)
    remarks = report.remarks if words == "cached" else report.reservations
    assert any(words in remark and places[0].address() in remark for remark in remarks), remarks


@pytest.mark.parametrize(
    "change",
    [
        lambda e, a: e.type(a, "wrong"),
        lambda e, a: e.fill(a, [[word] for word in "xyz"]),
        lambda e, a: e.formula(a, "=out_tokens"),
        lambda e, a: e.formula(a, '=dec_tokens&"s"'),
    ],
)
def test_token_labels_that_show_something_else_are_named(after, tiny, change):
    area = open_book(tiny).area("dec_embed")
    labels = area._replace(col=area.col - 1, width=1)
    assert after(lambda edit: change(edit, labels), tiny).summary.startswith(
        "OK, BUT labels differ"
    )


@pytest.mark.parametrize("name", ["tok_tokens", "tok_ids"])
def test_the_tokens_on_the_first_sheet_typed_over_are_named(after, tiny, name):
    def change(edit):
        row = copies_of(name, edit.book)[0]
        edit.fill(row, [["wrong"] * row.width])

    assert after(change, tiny).summary.startswith("OK, BUT cells that look like")


@pytest.mark.parametrize("conditional", [False, True])
def test_a_number_format_that_prints_a_fixed_number_fails(built, tmp_path, conditional):
    book = built("linear")
    area = open_book(book).area("out_probs").at(0, 1)

    def change(workbook):
        sheet = workbook[area.sheet]
        if conditional:
            look = DifferentialStyle(numFmt=NumberFormat(200, '"0.99"'))
            rule = Rule("expression", dxf=look, formula=["TRUE"])
            sheet.conditional_formatting.add(area.cell(), rule)
        else:
            sheet[area.cell()].number_format = '"0.99"'

    failure = verify_workbook(
        resave_in_openpyxl(book, tmp_path / "c.xlsx", change), trials=0
    ).failure
    assert (failure.block, failure.kind, failure.cell) == ("out_probs", "format", area.cell())


@pytest.mark.parametrize(
    ("code", "value", "expected"),
    [
        *((code, 0.5, True) for code in [";;;", '"wrong"', r"\1", "1.25", '"9"0', "0,,", "d-mmm"]),
        *((code, 0.5, False) for code in ["General", "0%", "#,##0.00", "0.0E+00", "[Red]0.0_)"]),
        ("0.00;;", -0.5, True),
        ("0.00;;", 0.0, False),
        ('0;-0;"7"', 0.0, True),
        ('[>0.4]"high";0.00', 0.5, True),
        ('[<-9999]"−∞";0.00', -1e9, False),
        (';;;"wrong"', "right", True),
        ("0.00", "right", False),
        *((code, "right", True) for code in ['"not "@', '0;0;0;"not "@', "[White]@"]),
        *((code, "right", False) for code in ["@", "0;0;0;@_)", '"«"@"»"']),
        *((code, 0.5, True) for code in ["-0.00", '"−"0.00', "[White]0.00"]),
        *((code, -0.5, True) for code in ["0.00;0.00", "-0.00"]),
        *((code, -0.5, False) for code in ["0.0", "0;-0", "0;(0)", "0;[Red]0", "0.0E-0"]),
    ],
)
def test_which_number_formats_mislead(code, value, expected):
    assert prints_value(code, value) != expected


def setting(**attributes):
    return lambda edit: edit.tree("xl/workbook.xml").find(f"{MAIN}calcPr").attrib.update(attributes)


@pytest.mark.parametrize("off", ["0", "false"])
def test_precision_as_displayed_fails_with_the_remedy(after, off):
    failure = after(setting(fullPrecision=off)).failure
    assert failure.kind == "setting" and "Turn it off" in failure.message


def test_manual_calculation_gets_a_remark(after):
    report = after(setting(calcMode="manual"))
    assert report.ok and "manual" in report.remarks[0]


def test_formulas_that_nothing_checks_are_counted_and_named_in_the_last_line(after):
    def change(edit):
        sheet = edit.book.sheets[0]
        for row in (900, 901, 902):
            edit.formula(f"'{sheet}'!B{row}", "=SUM(dec_out)")
        edit.define("my_sum", f"'{sheet}'!$B$900")
        edit.define("enc_9_attn_q", f"'{sheet}'!$B$901")

    report = after(change)
    assert report.ok and report.unchecked_blocks == ("my_sum", "enc_9_attn_q")
    last = str(report).splitlines()[-1]
    assert "2 blocks (my_sum, enc_9_attn_q)" in last and "1 formula without a name" in last


def test_the_compact_layout_draws_no_remark(built):
    book = open_book(built("walkthrough", settings={"layout": "compact"}))
    report = compare(book, LazyMapping(book.areas, book.stored), "saved")
    assert is_plain_ok(report)


def test_a_workbook_of_the_first_release_draws_no_remark():
    book = open_book(STORED / "digits.xlsx")
    report = compare(book, LazyMapping(book.areas, book.stored), "saved")
    assert is_plain_ok(report) and report.not_checked == ("other inputs",)


@pytest.mark.libreoffice
def test_inserted_rows_and_notes_in_libreoffice_get_a_plain_ok_and_hide_nothing(built, tmp_path):
    statements = """For Each sheet In book.Sheets
        sheet.Rows.insertByIndex(2, 3) : sheet.Columns.insertByIndex(0, 1)
    Next
    For Each title In Array("out_text", "out_loss")
        block = book.NamedRanges.getByName(title).ReferredCells
        a = block.RangeAddress
        block.Spreadsheet.Rows.insertByIndex(a.EndRow + 1, 2)  ' they take on its formatting
        block.Spreadsheet.getCellByPosition(a.StartColumn, a.EndRow + 2).String = "a note"
    Next"""
    saved = edit_in_libreoffice(built("linear"), tmp_path / "saved.xlsx", statements)
    report = verify_workbook(saved)
    assert is_plain_ok(report) and not report.not_checked, report
    assert verify_planted(saved, moved("out_text", {"row": 900}, "wrong")).failure.kind == "hidden"


@pytest.mark.parametrize("name", ["out_text", "out_status", "out_checks", "out_loss"])
def test_a_name_that_leads_to_a_cell_nearby_gets_no_plain_ok(after, name):
    report = after(moved(name, {"row": 2, "col": 30}, "OK"))
    assert not report.summary.startswith("OK: ")


def without_frames(change, area):
    def unframed(edit):
        change(edit)
        for cell in area.cells():
            edit.cell(cell).set("s", "0")

    return unframed


@pytest.mark.parametrize("name", ["out_text", "out_status", "out_loss"])
@pytest.mark.parametrize("below", [False, True])
def test_a_typed_value_without_a_frame_does_not_pass_for_a_moved_result(after, linear, name, below):
    area = open_book(linear).area(name)
    to = {"row": open_book(linear).cells(area.sheet).last_row + 20} if below else {"col": 30}
    report = after(without_frames(moved(name, to, "0.5"), area))
    assert report.summary.startswith("OK, BUT a result has left its caption"), report


def test_typed_numbers_without_frames_do_not_pass_for_a_moved_matrix(after, tiny):
    area = open_book(tiny).area("out_probs")
    new = area._replace(col=area.col + area.width + 2)

    def change(edit):
        edit.array_formula(new, edit.book.formula_at("out_probs", 0, 0))
        edit.define("out_probs", Span(*new[1:]).on(new.sheet))
        for cell in area.cells():
            edit.type(cell, 0.5)

    report = after(without_frames(change, area), tiny)
    assert report.summary.startswith("OK, BUT numbers that show no block"), report
