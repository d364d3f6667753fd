"""Zips and .ods files, as platforms and students make them, and as they should not."""

import tempfile
import zipfile

import pytest

from tests.course.work import contents, solve
from tests.support import resave_in_libreoffice
from xlsxformer import XlsxformerError, mark_class
from xlsxformer.course import collecting

pytestmark = pytest.mark.usefixtures("in_process", "remembered_sheets")


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_nothing_is_written_where_a_zip_says(assigned, tmp_path, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    work = assigned[1].handout.read_bytes()
    members = {"../../a.xlsx": work, f"{tmp_path}/b.xlsx": work, "x" * 300 + ".XLSX": work}
    archive = zipped(tmp_path / "in.zip", members | {"__MACOSX/._a.xlsx": "", "..": ""})
    before = contents(tmp_path)
    (row,) = mark_class(archive).rows
    assert row.notes[0].count("(0/5)") == 3
    assert row.submission.path.is_relative_to(archive)
    assert contents(tmp_path) == before


def test_a_damaged_member_stops_no_other(assigned, roster, tmp_path):
    members = {"a.xlsx": assigned[0].handout.read_bytes(), "liming.xlsx": "intact"}
    archive = zipped(tmp_path / "in.zip", members)
    content = archive.read_bytes().replace(b"intact", b"broken")
    archive.write_bytes(content.replace(b"liming", "李明".encode()))  # with no flag for UTF-8
    first, second, *_ = mark_class(archive, roster=roster).rows
    assert first.marked
    assert "李明.xlsx: it is damaged or encrypted in the zip" in second.notes[0]


@pytest.mark.parametrize(
    ("limit", "message"), [("MOST_FILES", "holds 2 files"), ("MOST_BYTES", "MiB, and the limit")]
)
def test_a_zip_past_a_limit_is_refused(limit, message, tmp_path, monkeypatch):
    monkeypatch.setattr(collecting, limit, 1)
    with pytest.raises(XlsxformerError, match=message):
        mark_class(zipped(tmp_path / "in.zip", {"a.xlsx": "a", "b.xlsx": "b"}))


def test_a_zip_that_was_cut_short_is_refused(tmp_path):
    archive = zipped(tmp_path / "in.zip", {"a.xlsx": "a"})
    archive.write_bytes(archive.read_bytes()[:-30])
    with pytest.raises(XlsxformerError, match="Download it again"):
        mark_class(archive)


@pytest.mark.libreoffice
def test_an_ods_is_marked_like_its_xlsx(assigned, teachers_folder, tmp_path, shared_libreoffice):
    resave_in_libreoffice(solve(assigned[0], tmp_path / "a.xlsx"), tmp_path / "a.ods")
    archive = zipped(tmp_path / "in.zip", {"a.ods": (tmp_path / "a.ods").read_bytes()})
    grades = mark_class(archive, assignment=teachers_folder)
    assert grades.exit_status == 0, str(grades)
    assert (grades.rows[0].marked.score, grades.rows[0].marked.path) == (5, archive / "a.ods")


def ods(path, body, **parts):
    spaces = " ".join(f'xmlns:{x}="urn:{x}"' for x in ("table", "draw", "text", "script", "xlink"))
    return zipped(path, {"content.xml": f"<document {spaces}>{body}</document>", **parts})


def test_without_libreoffice_an_ods_is_listed_with_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr("xlsxformer.engines.libreoffice.find_soffice", lambda: None)
    harmless = """<table:cell table:formula="of:=SUM({1;2|3;4};[$'A b'.A1])"/>
        <text:a xlink:href="notes.txt"/><draw:image xlink:href="Pictures/a.png"/>"""
    (file,) = mark_class(ods(tmp_path / "a.ods", harmless, **{"Pictures/a.png": ""})).unread
    assert "LibreOffice is needed to read an .ods file. Ask for it as .xlsx" in file.error


@pytest.mark.parametrize(
    ("body", "parts"),
    [
        ("", {"Basic/Standard/Module1.xml": "Sub Main\nEnd Sub"}),
        ("", {"Scripts/python/run.py": "pass"}),
        ("<script:event-listener/>", {}),
        ('<table:table-source xlink:href="{url}"/>', {}),
        ('<draw:image xlink:href="{url}"/>', {}),
        ('<draw:image xlink:href="../secret.csv"/>', {}),
        ("<table:dde-source/>", {}),
        ("<draw:object-ole/>", {}),
        ("""<table:cell table:formula="of:=['secret.csv'#$Sheet1.A1]"/>""", {}),
        ("""<table:cell table:formula='of:=COM.MICROSOFT.WEBSERVICE("{url}")'/>""", {}),
        ("""<table:cell table:formula='of:=DDE("soffice";"{url}";"A1")'/>""", {}),
        ("""<table:name table:expression='of:=INDIRECT([.A1])'/>""", {}),
    ],
)
def test_libreoffice_never_sees_links_or_macros(body, parts, tmp_path, monkeypatch):
    secret = tmp_path / "secret.csv"
    secret.write_text("42")
    runs = []
    monkeypatch.setattr("xlsxformer.engines.libreoffice.run_macro", lambda *x: runs.append(x))
    (file,) = mark_class(ods(tmp_path / "a.ods", body.format(url=secret.as_uri()), **parts)).unread
    assert "reach outside the workbook" in file.error
    assert not runs
