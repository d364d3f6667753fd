"""Every spreadsheet of a folder is checked, or named as not checked."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from tests.support import edited, run_cli
from tests.verify.mutations import broken


@pytest.fixture
def folder(built, tmp_path):
    shutil.copy(built("linear"), tmp_path / "good.xlsx")
    return tmp_path


def verify(*words):
    return run_cli("verify", *words)


def test_exercises_are_marked_and_the_others_verified_in_one_report(folder, in_process):
    shutil.copy(Path(__file__).parents[1] / "stored" / "1" / "homework.xlsx", folder)
    broken(folder / "good.xlsx", folder / "wrong.xlsx", "out_probs")
    result = verify(folder)
    assert result.exit_code == 1 and "First failure: out_probs" in result.stdout
    last = result.stdout.splitlines()[-1]
    assert "1 of 2 workbooks verified" in last and "wrong.xlsx" in last and "1 exercises" in last
    data = json.loads(verify(folder, "--json", "--trials", 0).stdout)
    assert [report["ok"] for report in data["workbooks"]] == [True, False]
    assert data["submissions"][0]["right"] == 1 and not data["ok"]


def test_a_broken_workbook_in_a_subfolder_fails(folder):
    (folder / "a" / "b").mkdir(parents=True)
    (folder / "a" / "loop").symlink_to(folder)
    broken(folder / "good.xlsx", folder / "a" / "b" / "wrong.xlsx", "out_probs")
    result = verify(folder)
    assert result.exit_code == 1 and "1 of 2 workbooks" in result.stdout


def test_another_format_beside_a_good_file_is_named_as_not_checked(folder):
    with zipfile.ZipFile(folder / "other.ODS", "w") as package:
        package.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
    result = verify(folder)
    assert result.exit_code == 2 and "OpenDocument" in result.stderr
    assert result.stdout.splitlines()[-1].endswith(f"not checked: {folder / 'other.ODS'}.")


def test_the_last_line_names_a_file_with_a_reservation(folder):
    with edited(folder / "good.xlsx", folder / "odd.xlsx") as edit:
        area = edit.book.area("out_probs")
        edit.type(area, 0.5, 40, 0)
        edit.cell(area, 40, 0).set("s", edit.cell(area).get("s"))
    result = verify(folder, "--trials", 0)
    last = result.stdout.splitlines()[-1]
    assert result.exit_code == 0 and last.startswith("OK, BUT") and "odd.xlsx" in last


def test_the_flag_chooses_how_many_trials(folder):
    assert verify(folder, "--trials", 5).stdout.count("\nTrial ") == 5
    assert verify(folder, "--trials", -1).exit_code == 2
