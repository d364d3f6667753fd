"""The `libreoffice` and `saved` engines."""

import contextlib
import os
import subprocess
import sys
import time

import psutil
import pytest

from tests.support import edited, make_workbook, resave_in_libreoffice, resave_in_openpyxl
from xlsxformer.engines import libreoffice, recalculate, soffice
from xlsxformer.errors import XlsxformerError
from xlsxformer.xlsx.read import CellError, open_book

TEXTS = ["=1+1", "'a", " 007 ", "a\nb", "\t\x01", "_x0041_", "海😀", "#N/A", "TRUE"]


@pytest.fixture
def spoiled(tmp_path):
    """Right formulas over wrong cached values, in an awkward folder."""
    cells = {"A1": 1.25, "B1": [["=A1*2", '=A1&""', "=1/0", "=NA()"]], "F1:G1": "{=A1*{1,2}}"}
    cells["B3"] = [[f"=A{row + 3}"] for row in range(len(TEXTS))]
    names = {"weight": "A1", "results": "B1:G1", "texts": f"B3:B{len(TEXTS) + 2}"}
    path = tmp_path / "我的 文件, 100%" / "-工作 簿.xlsx"
    path.parent.mkdir()
    with edited(make_workbook(tmp_path / "clean.xlsx", cells, names), path) as edit:
        edit.fill("Data!A3", [[text] for text in TEXTS])
        edit.spoil_cached()
    return path


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(libreoffice, "BASE_SECONDS", 20)


def assert_recalculated(blocks):
    errors = [CellError("#DIV/0!"), CellError("#N/A")]
    assert blocks["results"].tolist() == [[2.5, "1.25", *errors, 1.25, 2.5]]
    assert blocks["weight"].tolist() == [[1.25]]


@pytest.mark.libreoffice
def test_libreoffice_recalculates_under_a_decimal_comma_and_a_locked_setting(spoiled, monkeypatch):
    never_on_loading = soffice._SETTINGS.replace("<value>0</value>", "<value>1</value>")
    monkeypatch.setattr(soffice, "_SETTINGS", never_on_loading)
    for variable in ("LANG", "LC_ALL"):
        monkeypatch.setenv(variable, "de_DE.UTF-8")
    temporary = spoiled.parent / "临时 files"
    temporary.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    before, book = spoiled.read_bytes(), open_book(spoiled)
    assert book.stored("results")[0, 0] == 12345
    blocks = recalculate(book, "libreoffice")
    assert_recalculated(blocks)
    assert blocks["texts"].ravel().tolist() == TEXTS
    assert spoiled.read_bytes() == before
    assert sorted(spoiled.parent.rglob("*")) == sorted([spoiled, temporary])


@pytest.mark.libreoffice
@pytest.mark.skipif(sys.platform != "linux", reason="it moves the user's profile with HOME")
def test_libreoffice_leaves_a_running_copy_alone(spoiled, tmp_path, monkeypatch):
    for variable in ("HOME", "XDG_CONFIG_HOME", "TMPDIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    users = subprocess.Popen(
        [soffice.find_soffice(), "--headless", spoiled], start_new_session=True
    )
    try:
        deadline = time.monotonic() + 120
        while not list(spoiled.parent.glob(".~lock.*")):
            assert time.monotonic() < deadline and users.poll() is None
            time.sleep(0.1)
        assert_recalculated(recalculate(open_book(spoiled), "libreoffice"))
        assert users.poll() is None
    finally:
        soffice._end_tree(users)


@pytest.mark.skipif(os.name != "posix", reason="the stand-in is a shell script")
def test_the_time_limit_ends_the_launcher_and_its_child(spoiled, tmp_path, monkeypatch):
    stand_in = tmp_path / "soffice"
    stand_in.write_text(f"#!/bin/sh\nsleep 60 &\necho $! > '{tmp_path}/child'\nwait\n")
    stand_in.chmod(0o755)
    monkeypatch.setattr(soffice, "find_soffice", lambda: str(stand_in))
    monkeypatch.setattr(libreoffice, "BASE_SECONDS", 1)
    with pytest.raises(XlsxformerError, match=r"did not finish in 1 seconds and was stopped"):
        recalculate(open_book(spoiled), "libreoffice")
    child, deadline = int((tmp_path / "child").read_text()), time.monotonic() + 10
    with contextlib.suppress(psutil.NoSuchProcess):
        while psutil.Process(child).status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_libreoffice_is_found_where_windows_puts_it(tmp_path, monkeypatch):
    program = (
        tmp_path / "LibreOffice" / "program" / ("soffice.exe" if os.name == "nt" else "soffice")
    )
    program.parent.mkdir(parents=True)
    program.touch(0o755)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("PROGRAMFILES", str(tmp_path))
    assert program.samefile(soffice.find_soffice())


@pytest.mark.parametrize(
    ("program", "message"), [(None, "was not found"), (sys.executable, "could not recalculate")]
)
def test_a_missing_or_broken_libreoffice(spoiled, monkeypatch, program, message):
    monkeypatch.setattr(soffice, "find_soffice", lambda: program)
    with pytest.raises(XlsxformerError, match=f"{message}.*--engine formulas"):
        recalculate(open_book(spoiled), "libreoffice")


@pytest.mark.libreoffice
def test_saved_gives_what_the_application_stored(spoiled, tmp_path):
    saved = resave_in_libreoffice(spoiled, tmp_path / "saved.xlsx")
    assert_recalculated(recalculate(open_book(saved), "saved"))
    with edited(saved, saved) as edit:
        edit.spoil_cached("results", 7)
    assert recalculate(open_book(saved), "saved")["results"].tolist() == [[7] * 6]


def test_saved_refuses_our_own_values_and_none(built, tmp_path):
    with pytest.raises(XlsxformerError, match="xlsxformer's own"):
        recalculate(open_book(built("linear")), "saved")
    without = resave_in_openpyxl(built("linear"), tmp_path / "without.xlsx")
    with pytest.raises(XlsxformerError, match="stored no results"):
        recalculate(open_book(without), "saved")


def test_an_unknown_engine(spoiled):
    with pytest.raises(XlsxformerError, match="The nearest is libreoffice"):
        recalculate(open_book(spoiled), "libre")
