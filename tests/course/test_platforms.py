"""The whole way for each platform: its export, handouts, its zip, and the export filled in.

The formats are those that docs/course.md describes. No platform was run.
"""

import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import openpyxl
import pytest

from tests.course.work import assign_numbers, solve, solving
from tests.support import run_cli
from xlsxformer import XlsxformerError, assign_exercises, mark_class
from xlsxformer.course.senders import accounts_of
from xlsxformer.xlsx.read import open_book

pytestmark = pytest.mark.usefixtures("in_process", "remembered_sheets")

# One is right, Two is late and leaves a block out, Three sends two files, Four a damaged one,
# and Five nothing but the solved handout of Two.
PEOPLE = ["One", "Two", "Three", "Four", "Five"]
BLOCKS = ["hidden_z", "hidden_h", "out_logits"]  # three, so that a scaled mark must be rounded


class Platform(NamedTuple):
    head: str
    row: str
    file_name: Callable[[int, str], str]  # from a student's number and their own name for the file
    grades: list[str]
    encoding: str = "utf-8"
    foot: str = ""

    def export(self, grades=(), comments=()):
        rows = [
            self.row.format(last=last, n=n, grade=grade, comment=comment)
            for n, (last, grade, comment) in enumerate(
                zip(PEOPLE, [*grades, *[""] * 5], [*comments, *[""] * 5], strict=False)
            )
        ]
        return (self.head + "".join(rows) + self.foot).encode(self.encoding)


CANVAS = Platform(
    "Student,ID,SIS User ID,SIS Login ID,Section,Quiz (12),Attention (13),Current Score\n"
    ",,,,,Manual Posting,,\n    Points Possible,,,,,10.00,20.00,(read only)\n",
    '"{last}, Test",10{n},004{n},t_{n},A,9.00,{grade},90.00\n',
    lambda n, name: f"{PEOPLE[n].lower()}test_{'LATE_' if n == 1 else ''}10{n}_5{len(name)}_{name}",
    ["20.00", "13.33", "20.00"],
    foot=f'"Student, Test",199,,{"a" * 40},A,,,\n',
)
MOODLE = Platform(
    '\ufeffIdentifier,"Full name","Email address",Status,Grade,"Maximum Grade",'
    '"Grade can be changed","Last modified (submission)","Last modified (grade)",'
    '"Feedback comments"\r\n',
    '"Participant 73{n}","Test {last}",t{n}@example.org,"Submitted for grading",{grade},10.00,Yes,'
    '"Monday, 5 January 2026, 9:00 AM",-,{comment}\r\n',
    lambda n, name: f"Test {PEOPLE[n]}_73{n}_assignsubmission_file/{name}",
    ["10.00", "6.67", "10.00"],
)
PLATFORMS = {
    "canvas": CANVAS,
    "canvas-semicolons": CANVAS._replace(
        head="\ufeffLastName;FirstName;ID;SIS User ID;SIS Login ID;Section;Attention (13)\n"
        "    Points Possible;;;;;;2,50\n",
        row="{last};Test;10{n};004{n};t_{n};A;{grade}\n",
        grades=["2,50", "1,67", "2,50"],
        foot="",
    ),
    "moodle": MOODLE,
    "moodle-german-flat": Platform(
        'ID,"Vollständiger Name",E-Mail-Adresse,Status,Bewertung,Bestwertung,'
        '"Zuletzt geändert (Bewertung)"\n',
        'Teilnehmer/in73{n},"Test {last}",t{n}@example.org,Abgegeben,{grade},"10,00",-\n',
        lambda n, name: f"Test {PEOPLE[n]}_73{n}_assignsubmission_file_{name}",
        ['"10,00"', '"6,67"', '"10,00"'],
    ),
    "blackboard": Platform(
        '\ufeff"Last Name"\t"First Name"\t"Username"\t"Student ID"\t'
        '"Total [Total Pts: up to 20 Score] |4710"\t"Attention [Total Pts: 20 Score] |4711"\r\n',
        '"{last}"\t"Test"\t"t_{n}"\t"004{n}"\t""\t"{grade}"\r\n',
        lambda n, name: f"Attention_t_{n}_attempt_2026-01-0{n + 1}-09-00-00_{name}",
        ["20.00", "13.33", "20.00"],
        "utf-16-le",
    ),
    "classroom": Platform(
        "Last Name,First Name,Email Address,Attention\nDate,,,5-Jan-2026\nPoints,,,100\n",
        "{last},Test,t{n}@example.org,{grade}\n",
        lambda n, name: f"Attention/Test {PEOPLE[n]} - {name}",
        ["100.00", "66.67", "100.00"],
    ),
}


def hand_out(folder, export):
    settings = {"exercise": BLOCKS}
    assigned = assign_numbers(export, "mlp", output=folder, title="Attention", settings=settings)
    with solving(assigned[1].handout, assigned[1].key, folder / "slip.xlsx") as edit:
        edit.type(BLOCKS[-1], None)
    right = [
        solve(files, folder / f"{n}.xlsx").read_bytes() for n, files in enumerate(assigned[:3])
    ]
    return [
        (0, "work.xlsx", right[0]),
        (1, "work.xlsx", (folder / "slip.xlsx").read_bytes()),
        (2, "final.xlsx", right[2]),
        (2, "work.xlsx", assigned[2].handout.read_bytes()),
        (3, "work.xlsx", right[0][:3000]),
        (4, "work.xlsx", right[1]),
    ]


def download(path, platform, uploads):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for n, name, content in uploads:
            archive.writestr(platform.file_name(n, name), content)
        archive.writestr("Attention_t_0_attempt_2026-01-01-09-00-00.txt", "Blackboard's receipt")
    return path


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    """An assignment that was made from Canvas's export, and what each student hands in."""
    folder = tmp_path_factory.mktemp("course")
    (folder / "export.csv").write_bytes(CANVAS.export())
    return folder, hand_out(folder, folder / "export.csv")


@pytest.mark.parametrize("name", PLATFORMS)
def test_from_the_export_to_the_filled_export(name, course, tmp_path):
    platform = PLATFORMS[name]
    export = tmp_path / ("export.xls" if name == "blackboard" else "export.csv")
    export.write_bytes(platform.export())
    folder, uploads = course
    if name in ("moodle", "blackboard", "classroom"):
        folder = tmp_path / "class"
        uploads = hand_out(folder, export)
    returned = download(tmp_path / "submissions.zip", platform, uploads)
    upload = export.with_stem("upload")
    grades = mark_class(returned, upload, assignment=folder, fill=export)

    comments = []
    if name == "moodle":
        lost = grades.block_titles[BLOCKS[-1]]
        comments = ["3 of 3 right.", f"2 of 3 right. Look again at: {lost}", "3 of 3 right."]
        assert grades.rows[1].file.folder == "Test Two_731_assignsubmission_file"
    assert upload.read_bytes() == platform.export(platform.grades, comments)
    assert export.read_bytes() == platform.export()
    one, two, three, four, five = ("\n".join(row.notes) for row in grades.rows)
    assert one == ""
    assert ("late" in two) == name.startswith("canvas")
    assert "More than one file" in three
    assert f"{returned / platform.file_name(3, 'work.xlsx')}: it is damaged" in four
    sender, owner = grades.rows[4].student, grades.rows[1].student
    assert f"handed in by {sender}, but it is the handout of {owner}" in five
    assert five in two
    assert [("Four" in x, "Five" in x) for x, _ in grades.filled.left] == [(1, 0), (0, 1)]
    assert (grades.ownerless, grades.exit_status) == ((), 2)


@pytest.fixture
def fill(course, tmp_path):
    """Runs `mark --fill` on the files of the first two students, and gives the copy's bytes."""
    folder, uploads = course
    returned = download(tmp_path / "submissions.zip", MOODLE, uploads[:2])

    def fill(export, *options):
        (tmp_path / "export.csv").write_bytes(export)
        upload = tmp_path / "upload.csv"
        words = ["--assignment", folder, "--fill", tmp_path / "export.csv", "-o", upload]
        run = run_cli("mark", returned, *words, *options)
        return run, upload.read_bytes() if upload.exists() else None

    return fill


def test_grades_and_comments_are_replaced_only_with_force(fill):
    run, upload = fill(MOODLE.export(["", "3.00"], ['"Well, done\r\nindeed"']))
    assert upload == MOODLE.export(["10.00", "3.00"], ['"Well, done\r\nindeed"'])
    assert "3.00 is there already and stays. --force would write 6.67" in run.output
    assert "Test Three (t2@example.org): not filled, since no file" in run.output
    assert run.exit_code == 2
    run, upload = fill(CANVAS.export(["EX", "3.00", "1.00"]), "--force")
    assert (upload, run.exit_code) == (CANVAS.export(["EX", "13.33", "1.00"]), 0)


def test_an_earlier_copy_is_replaced_unless_it_was_edited(fill, tmp_path):
    (tmp_path / "upload.csv").write_bytes(CANVAS.export(["20.00"]))
    assert fill(CANVAS.export())[1] == CANVAS.export(["20.00", "13.33"])
    edited = CANVAS.export(["20.00", "13.33", "5"])
    (tmp_path / "upload.csv").write_bytes(edited)
    run, upload = fill(CANVAS.export())
    assert upload == edited
    assert "has been edited" in run.output


@pytest.mark.parametrize(
    ("export", "options", "expected"),
    [
        ("Name,Ü,W3 (7)\nTest One,01\n", ["--column", "w3"], "Name,Ü,W3 (7)\nTest One,01,3\n"),
        (
            "sep=;\rName;Attention;X\r\rPoints Possible;4\r Test Two ;Needs Grading;1,5",
            [],
            "sep=;\rName;Attention;X\r\rPoints Possible;4\r Test Two ;2,67;1,5",
        ),
        (
            "Name,ID,Attention\nTest One,77,\nTest One,0040,\nRenamed,0041,\n",
            [],
            "Name,ID,Attention\nTest One,77,\nTest One,0040,3\nRenamed,0041,2\n",
        ),
        (
            "Name,ID,Attention\nTest One,1,\nTest One,2,\nTest Three,0041,\n",
            [],
            "Name,ID,Attention\nTest One,1,\nTest One,2,\nTest Three,0041,\n",
        ),
    ],
    ids=["short row", "typed", "namesake and new name", "in doubt"],
)
def test_a_mark_goes_into_the_right_cell_or_none(fill, export, options, expected):
    run, upload = fill(export.encode("cp1252"), "--encoding", "cp1252", *options)
    assert upload == expected.encode("cp1252"), run.output


@pytest.mark.parametrize(
    ("export", "options", "message"),
    [
        (CANVAS.export().replace(b"Attention", b"Week 3"), [], "\n  Week 3 (13)\n"),
        (CANVAS.export().replace(b"Quiz", b"Attention"), [], "several columns"),
        (CANVAS.export(), ["--column", "Current Score"], "takes no points"),
        (PLATFORMS["blackboard"].export(), ["--column", "Total"], "takes no points"),
        (b"Name,Attention [Total Pts: 20 Percentage] |1\nTest One,\n", [], "takes no points"),
        (CANVAS.export().replace(b"20.00", b"2.0E+01"), [], "takes no points"),
        (b"", [], "lists no students"),
    ],
    ids=range(7),
)
def test_an_unclear_column_is_refused(fill, export, options, message):
    run, upload = fill(export, *options)
    assert message in run.output
    assert upload is None


def test_the_export_itself_is_never_written(course):
    export = course[0] / "export.csv"
    for output in (None, export, export.with_suffix(".xlsx")):
        with pytest.raises(XlsxformerError, match="a copy"):
            mark_class(course[0], output, fill=export, force=True)


def test_a_block_that_is_left_to_the_teacher_leaves_the_grade_empty(course, tmp_path):
    folder = course[0]
    handout = next(folder.glob("handouts/One*"))
    with solving(handout, next(folder.glob("keys/One*")), tmp_path / "in" / "a.xlsx") as edit:
        edit.define(BLOCKS[-1], "#REF!")
    grades = mark_class(tmp_path / "in", tmp_path / "up.csv", fill=folder / "export.csv")
    assert grades.rows[0].marked.not_judged == 1
    assert (tmp_path / "up.csv").read_bytes() == CANVAS.export()
    assert "left to you" in grades.filled.left[0][1]


@pytest.mark.parametrize(
    ("own", "copy"),
    [
        ("Test Two/a.xlsx", "Test Five/Two-Test-0041.xlsx"),
        ("twotest_101_1_a.xlsx", "stranger_999_2_a.xlsx"),
        ("Test Two_7_assignsubmission_file_/a.xlsx", "Test Two_8_assignsubmission_file_/a.xlsx"),
    ],
    ids=["folders", "not on the roster", "namesake"],
)
def test_a_copy_from_somebody_else_never_raises_a_mark(course, tmp_path, own, copy):
    folder, uploads = course
    for name, upload in ((own, uploads[1]), (copy, uploads[5])):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(upload[2])
    grades = mark_class(tmp_path, assignment=folder)
    assert all(row.marked.score == 2 for row in grades.rows if row.marked)
    assert "counts for neither" in "".join(grades.rows[1].notes)


def test_a_title_with_a_number_is_not_taken_for_a_name_of_canvas():
    (account,) = accounts_of([Path("Week_3_0042_attempt_2026-01-05-09-00-00_work.xlsx")])
    assert "0042" in account.ids


def test_a_file_that_a_student_named_accuses_nobody(course, tmp_path):
    folder, uploads = course
    names = ["CS 102/attention_2026_01_05.xlsx", "Test Two with Test One.xlsx", "week 0043.xlsx"]
    (tmp_path / "CS 102").mkdir()
    for name, upload in zip(names, uploads, strict=False):
        (tmp_path / name).write_bytes(upload[2])
    grades = mark_class(tmp_path, assignment=folder)
    assert [(row.marked.score, row.notes) for row in grades.rows[:3]] == [(3, ()), (2, ()), (3, ())]


def test_the_gradebook_of_a_chinese_assignment_is_in_chinese(solo, tmp_path):
    (files,) = assign_exercises(solo, output=tmp_path / "class", kind="numbers", lang="zh")
    with solving(files.handout, files.key, tmp_path / "in" / "a.xlsx") as edit:
        edit.fill("dec_1_attn_h1_scaled", open_book(files.key).stored("dec_1_attn_h1_scores"))
    mark_class(tmp_path / "in", tmp_path / "grades.xlsx")
    book = openpyxl.load_workbook(tmp_path / "grades.xlsx")
    assert book.sheetnames == ["成绩", "失分原因", "最难的矩阵", "常见错误", "待处理"]
    (slip,) = list(book["常见错误"].values)[1:]
    assert slip[1:] == (1, "李明")
    _, title, reason, *_ = list(book["失分原因"].values)[1]
    assert title in next(book["成绩"].values)
    assert not any(re.search("[a-z_]{4}", text) for text in (slip[0], title, reason))

    (tmp_path / "scan.pdf").touch()
    grades = mark_class(tmp_path / "scan.pdf", assignment=tmp_path / "class")
    assert "缺交" in str(grades)
