"""The manual's examples run, and its links lead somewhere.

A page's `sh` and `python` blocks run in order, offline, in one empty folder. Its Python blocks
share their variables. A block of any other language, such as `console`, is only shown.
"""

import os
import re
import subprocess
import sysconfig
from pathlib import Path
from textwrap import dedent

import pytest

ROOT = Path(__file__).parent.parent
PAGES = sorted((ROOT / "docs").rglob("*.md"))
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def examples(markdown):
    blocks = BLOCK.findall(markdown)
    return [(kind, dedent(code)) for _, kind, code in blocks if kind in ("sh", "python")]


def run_examples(markdown):
    variables = {"__name__": "__main__"}
    for kind, code in examples(markdown):
        print(code)
        if kind == "python":
            exec(code, variables)
        else:
            shell = ["bash", "-e", "-o", "pipefail", "-c", code]
            subprocess.run(shell, check=True, stdin=subprocess.DEVNULL, timeout=600)


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_examples_run(page, empty_folder):
    run_examples(page.read_text("utf-8"))


def test_a_broken_example_fails(empty_folder):
    with pytest.raises(subprocess.CalledProcessError):
        run_examples("1. A step:\n\n   ```sh\n   false | cat\n   true\n   ```\n")
    with pytest.raises(ZeroDivisionError):
        run_examples("```console\n$ no\n```\n```python\nx = 0\n```\n```python\n1 / x\n```\n")


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *PAGES], ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = BLOCK.sub("", page.read_text("utf-8"))
    targets = re.findall(r"]\((?!\w+:)([^)#\s]+)", re.sub("`[^`]*`", "", prose))
    assert [target for target in targets if not (page.parent / target).exists()] == []
