import pytest

from tests.support import resave_in_libreoffice


@pytest.fixture(scope="session")
def one_page(built):
    """The template `walkthrough` with all of its blocks on one sheet."""
    return built("walkthrough", settings={"layout": "compact"})


@pytest.fixture(scope="session")
def translator(built):
    """The trained template `translate`, for short sentences."""
    return built("translate", text="他爱我", settings={"max_tokens": 4, "steps": 4})


@pytest.fixture
def saved_by_libreoffice(one_page, once):
    def resave(folder):
        resave_in_libreoffice(one_page, folder / "book.xlsx")

    return once("one_page, saved by LibreOffice", resave) / "book.xlsx"
