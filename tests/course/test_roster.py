import random

import openpyxl
import pytest

from xlsxformer import XlsxformerError
from xlsxformer.course.roster import list_students, read_roster
from xlsxformer.tabular import read_tables

PLAIN, NUMBERED = ["Ann Test", "Bo Test"], ["Ann Test (071)", "Bo Test (072)"]


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "roster.csv").write_bytes(text.encode())
        return [str(student) for student in read_roster(tmp_path / "roster.csv")]

    return read


@pytest.mark.parametrize(
    ("text", "students"),
    [
        ("Ann Test\nBo Test", PLAIN),
        ("\ufeffNAME\r\n\r\n Ann  Test \r\nBo Test\r\n\r\n", PLAIN),
        ("Students\nName;Class\nAnn Test;7b\n;\nBo Test;7b\n", PLAIN),
        ("Last name,First name\nTest,Ann\nTest,Bo", PLAIN),
        ("Nr.;Name;Vorname\n1;Test;Ann\n2;Test;Bo", PLAIN),
        ("Name,Surname\nAnn,Test\nBo,Test", PLAIN),
        ("Name,Prénom,Nom de famille\nAnn Test,Ann,Test\nBo Test,Bo,Test", PLAIN),
        ("Ann,Test\nBo,Test", PLAIN),
        ("1,Ann Test,7b\n2,Bo Test,7b", PLAIN),
        ("Ann Test,Biology\nBo Test,Biology", PLAIN),
        ("Class 7b\nStudent ID\tFull name\n071\tAnn Test\n072\tBo Test", NUMBERED),
        ("Class list\nAnn Test;071\nBo Test;072\n---", NUMBERED),
        ("071;Ann;Test\n072;Bo;Test", NUMBERED),
        ("Deltager;Kode\nAnn Test;071\nBo Test;072", NUMBERED),
        ("Student,ID\nPoints Possible,\nAnn Test,071\nBo Test,072\nBo Test,072", NUMBERED),
        ("name,email\nAnn Test,a@example.org", ["Ann Test (a@example.org)"]),
        ("Vorname,Nachname,E-Mail-Adresse\nAnn,Test,a@example.org", ["Ann Test (a@example.org)"]),
        ("ID,Name,E-Mail-Adresse\n071,Ann Test,a@example.org", NUMBERED[:1]),
        ("序号,姓,名\n1,李,明\n2,王,芳", ["李明", "王芳"]),
        ("学号,姓名\n071,李明\n072,李明", ["李明 (071)", "李明 (072)"]),
        ("李明\n李明\nann\nAnn", ["李明", "李明 (#2)", "ann", "Ann (#2)"]),
        ('"Müller, Jörg"\nA/B\n=2+2', ["Müller, Jörg", "A/B", "=2+2"]),
        ("Müller, Jörg\n李明\nA/B\n=2+2", ["Müller, Jörg", "李明", "A/B", "=2+2"]),
        ("Name\nMüller, Jörg\nTest, Bo", ["Müller, Jörg", "Test, Bo"]),
        ("Name;Class\nMüller, Jörg;7b\nTest, Bo;7b", ["Müller, Jörg", "Test, Bo"]),
        ("Student 1\nStudent 2", ["Student 1", "Student 2"]),
        ("Name\nFranz List", ["Franz List"]),
        ("Name,ID\nAnn Test,71.0", ["Ann Test (71)"]),
        ("s1\ns2", ["s1", "s2"]),
        ("Ann,Test\nBo,Test\nCy", [*PLAIN, "Cy"]),
        ("sep=,\nAnn Test\nBo Test", PLAIN),
        ("Name:,Intro to AI\nTerm:,Autumn\nName,ID\nAnn Test,071\nBo Test,072", NUMBERED),
        ("Name:,Intro to AI\nTerm:,Autumn\nName\nAnn Test\nBo Test", PLAIN),
        ("姓名,王老师\n课程,人工智能\n学号,姓名\n071,李明", ["李明 (071)"]),
        ("姓名,王老师\n姓名,班级\n李明,一班", ["李明"]),
        ("Name,ID,Points\nAnn Test,071,5\nBo Test,072,7\nTotal,,12", NUMBERED),
        ("ID,Name,Points\n071,Ann Test,5\n072,Bo Test,7\nTotal,,12", NUMBERED),
        ("Name,ID\nGroup A\nAnn Test,071\nGroup B,\nBo Test,072", NUMBERED),
        ("Group A\nAnn Test\nGroup B\nBo Test", PLAIN),
        ("Group,Name\nGroup A,Ann Test\nGroup B,Bo Test", PLAIN),
        ("Level,Name\nAverage,Ann Test\nGood,Bo Test", PLAIN),
        ("Student,ID,SIS Login ID,Section,Quiz\nMögliche Punkte,,,,9\nAnn,1,a,A,7", ["Ann (1)"]),
        ("Team 1\nTeam 2", ["Team 1", "Team 2"]),
        ("Name,Role\nAnn Test,Student\nBo Test,Student", PLAIN),
        ("Teilnehmer\nAnn\nBo", ["Ann", "Bo"]),
        ("ФИО\nAnn Test\nBo Test", PLAIN),
        ("ФИО,Номер\nAnn Test,071\nBo Test,072", NUMBERED),
        ("Student,First name,Last name\n071,Ann,Test\n072,Bo,Test", NUMBERED),
        ("Student,Name\n071,Ann Test\n072,Bo Test", NUMBERED),
        ("SID,Name\n071,Ann Test\n072,Bo Test", NUMBERED),
        ("Roll No.,Name\n071,Ann Test\n072,Bo Test", NUMBERED),
        ("SID,Name,Email\n071,Ann,a@example.org", ["Ann (a@example.org)"]),  # as in 0.2.0
        ("Name,ID\nAnn,-\nAnn,-\nAnn,N/A", ["Ann", "Ann (#2)", "Ann (#3)"]),
        ("Name,ID\nAnn Test,071\nCy Test,\nBo Test,072", [NUMBERED[0], "Cy Test", NUMBERED[1]]),
        ("名,姓氏\n明,李\n芳,王", ["李明", "王芳"]),
        ("名,姓氏,电子邮件地址\n明,李,a@example.org", ["李明 (a@example.org)"]),
        ("Name,ID\nTest Student,071", ["Test Student (071)"]),
        ("Last name,First name\nDate,Test", ["Test Date"]),
    ],
)
def test_a_roster_as_schools_export_it(read, text, students):
    assert read(text) == students


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "lists no student"),
        ("Name,ID\n", "lists no student"),
        ("Name,ID\nAnn,1\n,2", "line 3: it has no name"),
        ("Name,ID\nAnn,7\nBo,7", "line 3: Bo has the id 7, and so has Ann"),
        ("Ann,Test,red\nBo,Test,blue", "which columns"),
        ("Biology\nAnn,Test\nBo,Test", "line 1: this may be a title"),
        ("Ann Test,\nBo Test,072\nCy Test,073", "line 1: this may be a title"),
        ("Spring report\nAnn Test\nBo Test", "line 1: this may be a title"),
        ("# Exported 2024\nAnn Test\nBo Test", "line 1: this may be a title"),
        ("First name\nAnn\nBo", "line 1: this may be a title"),
        ("Deltagare\nAnn Test\nBo Test", "line 1: this may be a title"),
        ("Ann Test,-\nBo Test,072\nCy Test,073", "line 1: this may be a title"),
        ("Student,Nimi\n071,Ann Test\n072,Bo Test", "the column Student holds ids"),
        ("Name,ID\nMornings\nAnn Test,071\nBo Test,072", "line 2: Mornings has no id"),
        ("Name,ID\nAnn Test,071\nRoom 12\nBo Test,072", "line 3: Room 12 has no id"),
        ("Ann Test,071\nName,ID\nZo Test,072", "line 1: this may be a student"),
        ("Name\nAnn Test\nName,ID\nBo Test,072", "line 2: this may be a student"),
        ("Name,ID\nAnn Test,071\nID,Name\n072,Bo Test", "line 3: this looks like a second"),
        ("Name:,Intro to AI\nTerm:,Autumn\nAnn Test", "line 2: this is a label"),
        ("Last name,First name,Email,Quiz\nDatum,,,5.1.26\nOne,Test,t@x,", "line 2: Datum has no"),
        ("Nachname,Vorname,Adresse\nDatum,,\nPunkte,,\nOne,Test,t@x", "line 2: Datum has no id"),
        ("Last name,First name,ID,Quiz\nAnn,,,7\nBo,,,8\nOne,Test,1,", "line 2: Ann has no id"),
        ("Name,ID,Quiz\nOut of,,20\nAnn Test,071,5", "line 2: Out of has no id"),
        ("x" * 300, "more than 200"),
        ("Ann\n" * 2001, "limit is 2,000"),
    ],
    ids=lambda value: value[:20],
)
def test_an_unclear_roster_is_refused(read, text, message):
    with pytest.raises(XlsxformerError, match=message):
        read(text)


def test_a_workbook_is_a_roster_too(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Spring term"], [], [None, "ID", "Name"], [None, 20240001, "Müller, Jörg"]):
        book.active.append(row)
    book.save(tmp_path / "roster.xlsx")
    assert list(map(str, read_roster(tmp_path / "roster.xlsx"))) == ["Müller, Jörg (20240001)"]


def test_the_limit_counts_students_and_not_rows(read):
    assert len(read("Name,ID\n" + "".join(f"Ann,{n}\n" for n in range(2000)) * 2)) == 2000


CANVAS = f"""Student,ID,SIS User ID,SIS Login ID,Section,Quiz (12),Attention (13),Current Score
,,,,,Manual Posting,,
    Points Possible,,,,,10.00,20.00,(read only)
"One, Test",101,0042,t1,A,9.00,,90.00
"Student, Test",199,,{"5e" * 20},A,,,
"""
CANVAS_SPLIT = """LastName;FirstName;ID;SIS Login ID;Section;Quiz (12)
    Points Possible;;;;;10,00
One;Test;101;t1;A;9,00
Student;Test;199;5e5e;A;
"""
MOODLE = """Identifier,Full name,Email address,Status,Grade,Maximum Grade,Last modified (grade)
Participant 731,Test One,t1@example.org,Submitted for grading,,20.00,-
"""
BLACKBOARD = """"Last Name"\t"First Name"\t"Username"\t"Student ID"\t"Quiz [Total Pts: 20] |4711"
"One"\t"Test"\t"t1"\t"0042"\t""
"""
CLASSROOM = """Last Name,First Name,Email Address,Attention
Date,,,5-Jan-2026
Points,,,20
One,Test,t1@example.org,
"""
MAIL = "t1@example.org"


@pytest.mark.parametrize(
    ("name", "content", "student", "line", "ids"),
    [
        ("a.csv", CANVAS.encode("utf-8-sig"), "One, Test (0042)", 4, ["101", "0042", "t1"]),
        ("a.csv", CANVAS_SPLIT.encode(), "Test One (101)", 3, ["101", "t1"]),
        ("a.csv", MOODLE.encode(), f"Test One ({MAIL})", 2, ["Participant 731", MAIL]),
        ("a.xls", BLACKBOARD.encode("utf-16"), "Test One (0042)", 2, ["t1", "0042"]),
        ("a.csv", BLACKBOARD.replace("\t", ",").encode(), "Test One (0042)", 2, ["t1", "0042"]),
        ("a.csv", CLASSROOM.encode(), f"Test One ({MAIL})", 4, [MAIL]),
    ],
    ids=["canvas", "canvas-split", "moodle", "blackboard-xls", "blackboard-csv", "classroom"],
)
def test_a_platforms_export_gives_the_students_row_and_ids(
    tmp_path, name, content, student, line, ids
):
    (tmp_path / name).write_bytes(content)
    (table,) = read_tables(tmp_path / name)
    header, (entry,) = list_students(table)
    assert (header.line, entry.row.line) == (1, line)
    assert (str(entry.student), list(entry.ids.values())) == (student, ids)


@pytest.mark.parametrize(
    ("header", "dates", "points"),
    [
        ("Last Name,First Name,Email Address", "Dtae,,,5-Jan-26", "Points,,,20"),
        ("Last Name,First Name,Email Address", ",,,1/5/2026", "POINTS,,,20"),
        ("Nachname,Vorname,E-Mail-Adresse", "Datum,,,05.01.2026", 'Punkte,,,"2,5"'),
        ("Apellidos,Nombre,Correo", "Fecha,,,5 ene 2026", "Puntos,,,20"),
        ("姓氏,名字,电子邮件地址", "日期,,,2026年1月5日", "分数,,,20"),
    ],
)
def test_classrooms_dates_and_points_are_no_students_in_any_language(read, header, dates, points):
    (student,) = read(f"{header},Attention\n{dates}\n{points}\nOne,Test,{MAIL},")
    assert student.startswith("Test One")


def test_a_binary_xls_is_not_read_as_text(tmp_path):
    (tmp_path / "a.xls").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600))
    with pytest.raises(XlsxformerError, match=r"\.xlsx"):
        read_roster(tmp_path / "a.xls")


def read_sheets(folder, **sheets):
    book = openpyxl.Workbook()
    for title, text in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "Hidden" else "visible"
        for line in text.split("\n"):
            sheet.append(line.split(","))
    book.save(folder / "roster.xlsx")
    return list(map(str, read_roster(folder / "roster.xlsx")))


def test_every_visible_sheet_is_a_section(tmp_path):
    assert (
        read_sheets(
            tmp_path,
            Hidden="Name,ID\nOld One,1\nOld Two,2\nOld Three,3",
            Notes="Ask the office",
            A="Name,ID\nAnn Test,071",
            B="ID,Name\n072,Bo Test\n071,Ann Test",
        )
        == NUMBERED
    )


@pytest.mark.parametrize(
    ("second", "message"),
    [("Bo Test", "sheet B: it has no header"), ("Name\nAnn Test", "on an earlier sheet too")],
)
def test_an_unclear_sheet_is_refused(tmp_path, second, message):
    with pytest.raises(XlsxformerError, match=message):
        read_sheets(tmp_path, A="Name\nAnn Test", B=second)


def test_no_layout_drops_or_invents_a_student(read):
    chance = random.Random(0)
    for _ in range(100):
        order = chance.sample(range(3), 3)
        names = chance.choices(["Ann Test", "李明", "Franz List", "Sum Test", "Cy"], k=4)
        rows = [(name, f"s{n}", "7b") for n, name in enumerate(names)]
        header = (chance.choice(["Name", "STUDENT", "姓名"]), chance.choice(["ID", "SID"]), "Room")
        lines = [[row[column] for column in order] for row in (header, *rows)]
        for extra in chance.sample([[], ["Group B"], ["Total", "", "4"], lines[0]], 2):
            lines.insert(chance.randint(1, len(lines)), extra)
        titles = chance.sample([["Name:", "Intro to AI"], ["Autumn 2026"], []], 2)
        delimiter = chance.choice(",;\t")
        text = "\n".join(delimiter.join(line) for line in titles + lines)
        assert read(text) == [f"{name} ({number})" for name, number, _ in rows], text
