"""A student's own file comes back with marks in it, whichever application saved it."""

import shutil
import zipfile

import openpyxl
import pytest

from tests.conformance.excel_rules import breaches
from tests.conformance.workbooks import of_an_exercise
from tests.exercises.students import student
from tests.exercises.test_handouts import H, by_pencil
from tests.support import edited, resave_in_libreoffice, resave_in_openpyxl
from xlsxformer import XlsxformerError
from xlsxformer.features.exercises.feedback import write_feedback
from xlsxformer.features.exercises.judging import mark_file
from xlsxformer.xlsx import annotate
from xlsxformer.xlsx.read import open_book

pytestmark = pytest.mark.usefixtures("remembered_sheets")


@pytest.fixture
def returned(one, once, tmp_path):
    """It lacks the scaling, and has a text that looks like a formula in its last block."""

    def returned(lang="en"):
        def fill_in(folder):
            handout, key = one("numbers") if lang == "en" else one("numbers", lang=lang)
            answers = by_pencil(key, lambda name, x: x * 2 if name == f"{H}_scaled" else x)
            with student(handout.path, folder / "back.xlsx") as edit:
                for name, values in answers.items():
                    edit.fill(name, values)
                edit.type(f"{H}_z", "=1+1 <b>&", 2, 1)

        folder = once(f"returned for feedback in {lang}", fill_in)
        return shutil.copy(folder / "back.xlsx", tmp_path / "back.xlsx")

    return returned


def with_feedback(file):
    submission = mark_file(file)
    path = file.with_stem(f"{file.stem}-feedback")
    write_feedback(submission, file, path)
    return submission, path


def words_of(sheet):
    return "\n".join(str(cell) for row in sheet.values for cell in row if cell)


def highlighted(workbook, title):
    rules = workbook[title].conditional_formatting
    (first,) = [x for x in rules if any(rule.priority == 1 for rule in x.rules)]
    assert first.rules[0].dxf.fill.bgColor.rgb == "FFB4480B"
    return {str(cell) for cell in first.sqref}


def prefixed(source, target):
    """As ElementTree and the Open XML SDK write it: every tag has a prefix."""
    with edited(source, target) as edit:
        for part in ("xl/workbook.xml", "xl/styles.xml", "[Content_Types].xml"):
            edit.tree(part)
    return target


@pytest.mark.parametrize(
    "resave",
    [
        prefixed,
        resave_in_openpyxl,
        pytest.param(resave_in_libreoffice, marks=pytest.mark.libreoffice),
    ],
)
def test_the_work_is_kept_and_its_first_wrong_cells_are_marked(returned, tmp_path, resave):
    file = resave(returned(), tmp_path / "saved.xlsx")
    submission, path = with_feedback(file)
    before = open_book(file)
    workbook = openpyxl.load_workbook(path)
    assert workbook.sheetnames == ["Feedback", *before.sheets]
    assert [x.title for x in workbook if x.sheet_view.tabSelected] == ["Feedback"]
    assert workbook[before.sheets[0]].print_area.startswith(f"'{before.sheets[0]}'")

    scaled = before.areas[f"{H}_scaled"]
    first = next(i for i, x in enumerate(before.stored(f"{H}_scaled").flat) if x)
    cells = {scaled.cell(*divmod(first, 3)), before.areas[f"{H}_z"].cell(2, 1)}
    assert highlighted(workbook, scaled.sheet) == cells
    words = words_of(workbook["Feedback"])
    assert "Test Student: 5 of 7" in words
    assert "These are the scores before dividing by √d." in words
    assert "'=1+1 <b>&', which is not a number" in words
    assert not open_book(path).cells("Feedback").formulas
    assert workbook["Feedback"]["B1"].font.bold

    assert mark_file(path).marks == submission.marks
    if found := of_an_exercise(breaches(path)):  # then the application has made them
        known = {x.partition(" ")[0] for x in of_an_exercise(breaches(file))}
        assert not [x for x in found if x.partition(" ")[0] not in known]


def test_feedback_is_in_the_handouts_language_and_can_come_back_again(returned):
    _, path = with_feedback(returned("zh"))
    _, again = with_feedback(path)
    workbook = openpyxl.load_workbook(again)
    assert workbook.sheetnames[:2] == ["反馈 2", "反馈"]
    assert "这是除以 √d 之前的分数" in words_of(workbook["反馈 2"])
    assert of_an_exercise(breaches(again)) == []


def test_a_sheet_too_large_to_parse_is_refused(returned, monkeypatch):
    file = returned()
    with zipfile.ZipFile(file) as package:
        size = package.getinfo("xl/worksheets/sheet1.xml").file_size
    monkeypatch.setattr(annotate, "_LARGEST_PART", size - 1)
    with pytest.raises(XlsxformerError, match="too large to add remarks"):
        with_feedback(file)


def test_a_sheet_that_is_nested_without_end_is_refused(returned, tmp_path):
    with zipfile.ZipFile(returned()) as old, zipfile.ZipFile(tmp_path / "deep.xlsx", "w") as new:
        nested = b"<x>" * 5000 + b"</x>" * 5000 + b"</worksheet>"
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"</worksheet>", nested))
    with pytest.raises(XlsxformerError, match="nested too deeply"):
        with_feedback(tmp_path / "deep.xlsx")
