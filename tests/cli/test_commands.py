import json
import os
import shutil
import subprocess
import sys

import pytest

import xlsxformer
from tests.support import edited, resave_in_openpyxl, run_cli


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return run_cli


def test_the_main_job(run, tmp_path, remembered_sheets):
    built = run("build", "--text", "我爱苹果", "--set", "max_tokens=4", "--set", "steps=4")
    assert built.exit_code == 0 and "Answer: I love apples" in built.stdout
    (tmp_path / "out" / "~$translate.xlsx").write_bytes(b"a lock file")
    verified = run("verify", "--trials", "1")
    assert verified.exit_code == 0 and "OK: all" in verified.stdout
    assert "enc_1_attn_h2_pattern" in run("show", "out/translate.xlsx").stdout
    assert "苹" in run("show", "out/translate.xlsx", "enc_1_attn_h2_pattern").stdout


def test_templates_lists_them(run):
    names = {line.split()[0] for line in run("templates").stdout.splitlines() if line}
    assert {"translate", "walkthrough", "linear", "paper", "gpt", "tokens", "llama"} <= names


def test_the_same_input_gives_the_same_file(run, tmp_path):
    for name in ("one.xlsx", "two.xlsx"):
        assert run("build", "linear", "-o", name).exit_code == 0
    assert (tmp_path / "one.xlsx").read_bytes() == (tmp_path / "two.xlsx").read_bytes()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["build", "papr"], "nearest template is paper"),
        (["build", "mpl"], "nearest template is mlp"),
        (["build", "paper", "--set", "head=2"], "nearest is heads"),
        (["build", "paper", "--set", "heads"], "KEY=VALUE"),
        (["build", "byhand", "--target", "a"], "has no target"),
        (["build", "linear", "--text", "a"], "reads a vector"),
        (["build", "linear", "-o", "a.xls"], "Use a.xlsx"),
        (["build", "scoring", "--backward"], "no loss"),
        (["verify"], "no workbook to check"),
        (["verify", "lost.xlsx"], "lost.xlsx"),
        (["show", "lost.xlsx"], "lost.xlsx"),
        (["train", "lost.tsv", "-o", "model"], "lost.tsv"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(run, tmp_path, words, message):
    result = run(*words)
    assert result.exit_code == 2
    assert message in result.stderr and len(result.stderr.splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_a_note_for_no_block_is_pointed_out(run):
    result = run("build", "linear", "--set", 'notes={out_prob = "Look here."}')
    assert result.exit_code == 0 and "The nearest is out_probs." in result.stdout


def test_a_text_that_does_not_fit_builds_and_says_so(run):
    result = run("build", "byhand", "--text", "the cat says meow", "--verify")
    assert result.exit_code == 0 and "Status: " in result.stdout and "4 tokens" in result.stdout


@pytest.mark.parametrize("fate", ["edited", "resaved", "foreign"])
def test_only_our_untouched_file_is_replaced_without_force(run, built, tmp_path, fate):
    path = tmp_path / "mine.xlsx"
    shutil.copy(built("mlp"), path)
    assert run("build", "linear", "-o", path).exit_code == 0
    if fate == "edited":
        with edited(built("linear"), path) as edit:
            edit.type("in_target", "我")
    elif fate == "resaved":
        resave_in_openpyxl(built("linear"), path)
    else:
        path.write_text("my thesis")
    before = path.read_bytes()
    refused = run("build", "linear", "-o", path)
    assert refused.exit_code == 2 and "--force" in refused.stderr
    assert path.read_bytes() == before
    assert run("build", "linear", "-o", path, "--force").exit_code == 0
    assert path.read_bytes() == built("linear").read_bytes()


def test_every_file_is_reported_and_the_worst_sets_the_status(run, built, tmp_path):
    with edited(built("linear"), tmp_path / "wrong.xlsx") as edit:
        edit.array_formula("out_probs", "=out_exp*out_sum")
    (tmp_path / "junk.xlsx").write_text("junk")
    assert run("verify", built("linear"), "wrong.xlsx").exit_code == 1
    result = run("verify", "junk.xlsx", "wrong.xlsx", built("linear"), "--json")
    junk, wrong, right = json.loads(result.stdout)["workbooks"]
    assert result.exit_code == 2 and not json.loads(result.stdout)["ok"]
    assert "junk.xlsx" in junk["error"] and wrong["failure"]["block"] == "out_probs" and right["ok"]


def test_an_exercise_is_marked_when_named_and_passed_over_when_not(run, in_process):
    assert run("build", "linear", "--exercise", "--set", "seed=3").exit_code == 0
    bare = run("verify")
    assert bare.exit_code == 0 and "linear-exercise-3-key.xlsx" in bare.stdout
    assert run("verify", "out/linear-exercise-3.xlsx").exit_code == 1


def test_the_output_survives_a_windows_code_page(tmp_path):
    result = subprocess.run(
        [sys.executable, "-m", "xlsxformer", "build", "linear", "-o", tmp_path / "线 性.xlsx"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert result.returncode == 0 and not result.stderr
    assert rb"Answer: \u7231" in result.stdout


def test_a_closed_pipe_is_no_failure():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        command = [sys.executable, "-m", "xlsxformer", "templates"]
        result = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE)
    assert result.returncode == 0 and not result.stderr


def test_the_public_names_resolve():
    assert all(callable(getattr(xlsxformer, name)) for name in xlsxformer.__all__)
    assert not hasattr(xlsxformer, "no_such_name")
