"""Fixtures and markers for all tests."""

import gc
import os
import shutil
from contextlib import suppress
from hashlib import sha256
from importlib.util import find_spec

import pytest

from tests.tokens.ranks import offline_ranks  # noqa: F401 (a fixture for every test)
from xlsxformer.engines.soffice import find_soffice

APPLICATIONS = {
    "libreoffice": find_soffice,
    "gnumeric": lambda: shutil.which("ssconvert"),
    "sdk": lambda: shutil.which("ooxml-validator"),
    "ironcalc": lambda: find_spec("ironcalc"),
}


def pytest_configure(config):
    gc.set_threshold(100_000)  # as the command line does; it saves a fifth of the time
    for name in APPLICATIONS:
        config.addinivalue_line("markers", f"{name}: needs it; skipped without it, except in CI")


def pytest_runtest_setup(item):
    for name, find in APPLICATIONS.items():
        if item.get_closest_marker(name) and not find():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """`built("gpt", lang="zh")` is the path of that workbook, built once for all tests.

    It takes the arguments of `build_workbook`. Edit only copies: see `tests.support.edited`.
    """
    from xlsxformer.build import build_workbook

    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    def build(source, **options):
        given = [option for option in options.items() if option[1] not in (None, False, {})]
        key = sha256(repr((source, sorted(given))).encode()).hexdigest()[:12]
        folder = shared / f"built-{key}"
        if not folder.exists():
            draft = tmp_path_factory.mktemp("draft")
            build_workbook(source, draft / "book.xlsx", **options)
            with suppress(OSError):  # another worker was quicker
                draft.rename(folder)
        return folder / "book.xlsx"

    return build
