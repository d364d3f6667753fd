"""Not only the blocks: labels and copies too must be what LibreOffice computes."""

import math

import openpyxl
import pytest

from tests.support import edited, resave_in_libreoffice

pytestmark = pytest.mark.libreoffice


def values(path):
    book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    return {
        (sheet.title, cell.coordinate): cell.value
        for sheet in book
        for row in sheet.iter_rows()
        for cell in row
        if cell.value not in (None, "")
    }


def agree(a, b):
    numbers = isinstance(a, int | float) and isinstance(b, int | float)
    return math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-9) if numbers else a == b


def differences(ours, theirs):
    pairs = {place: (ours.get(place), theirs.get(place)) for place in ours.keys() | theirs.keys()}
    return sorted((place, pair) for place, pair in pairs.items() if not agree(*pair))


@pytest.mark.parametrize(
    "template, options",
    [("translate", {"lang": "zh"}), ("linear", {"backward": True})],
)
def test_every_cached_value_is_what_libreoffice_computes(built, tmp_path, template, options):
    book = built(template, **options)
    ours, theirs = values(book), values(resave_in_libreoffice(book, tmp_path / "again.xlsx"))
    assert len(ours) > 200
    assert differences(ours, theirs) == []


def test_typing_a_pair_gives_the_workbook_that_was_built_for_it(built, tmp_path):
    pair = {"text": "学习", "target": "learning deep machine"}
    with edited(built("walkthrough"), tmp_path / "typed.xlsx") as book:
        book.type("in_text", pair["text"])
        book.type("in_target", pair["target"])
    typed = values(resave_in_libreoffice(tmp_path / "typed.xlsx", tmp_path / "again.xlsx"))
    assert len(differences(values(built("walkthrough")), typed)) > 1000
    assert differences(values(built("walkthrough", **pair)), typed) == []
