from functools import cache

import pytest

from xlsxformer import assign_exercises

NAMES = ["Müller, Jörg", "李明", "=2+2", "A/B", "A/B"]


@pytest.fixture(scope="session")
def roster(tmp_path_factory):
    path = tmp_path_factory.mktemp("roster") / "roster.csv"
    path.write_text("Name\n" + "".join(f'"{name}"\n' for name in NAMES), "utf-8")
    return path


@pytest.fixture(scope="session")
def assigned(roster, tmp_path_factory):
    """The whole test class, with formulas to write. Edit only copies."""
    return assign_exercises(roster, output=tmp_path_factory.mktemp("class"))


@pytest.fixture(scope="session")
def one(tmp_path_factory):
    """`one("numbers", exam=True)` is one student's files."""

    @cache
    def one(kind, source="byhand", **options):
        folder = tmp_path_factory.mktemp(kind)
        (folder / "roster.csv").write_text("Test Student\n")
        return assign_exercises(folder / "roster.csv", source, output=folder, kind=kind, **options)[
            0
        ]

    return one
