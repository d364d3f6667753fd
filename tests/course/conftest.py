import pytest

from tests.course.work import assign_numbers

NAMES = ["Müller, Jörg", "李明", "=2+2", "A/B", "A/B"]


@pytest.fixture(scope="session")
def roster(tmp_path_factory):
    path = tmp_path_factory.mktemp("roster") / "roster.csv"
    path.write_text("Name\n" + "".join(f'"{name}"\n' for name in NAMES), "utf-8")
    return path


@pytest.fixture(scope="session")
def assigned(roster, tmp_path_factory):
    """The whole test class, with five blocks of numbers to work out. Edit only copies."""
    return assign_numbers(roster, "mlp", output=tmp_path_factory.mktemp("class"))


@pytest.fixture(scope="session")
def teachers_folder(assigned):
    return assigned[0].handout.parents[1]


@pytest.fixture
def solo(tmp_path):
    """A roster of one student of the test class."""
    path = tmp_path / "solo.csv"
    path.write_text("Name\n李明\n", "utf-8")
    return path
