import openpyxl
import pytest

from xlsxformer import XlsxformerError
from xlsxformer.course.roster import read_roster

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
        ("sep=,\nAnn Test\nBo Test", "line 1: this may be a title"),
        ("x" * 300, "more than 200"),
        ("Ann\n" * 3000, "limit is 2,000"),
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
