"""Not only the blocks: labels and copies too must be what LibreOffice computes."""

import math
from zipfile import ZipFile

import pytest
from python_calamine import CalamineWorkbook

from tests.layout.laid_out import MANY_WORDS, MODELS
from tests.support import edited, resave_in_libreoffice
from xlsxformer import build_workbook, verify_workbook
from xlsxformer.xlsx.read import open_book

pytestmark = [pytest.mark.libreoffice, pytest.mark.usefixtures("shared_libreoffice")]


def values(path):
    with ZipFile(path) as package:  # calamine would read an error as a blank
        assert not [part for part in package.namelist() if b' t="e"' in package.read(part)]
    book = CalamineWorkbook.from_path(path)
    return {
        (title, r, c): value
        for title in book.sheet_names
        for r, row in enumerate(book.get_sheet_by_name(title).to_python(skip_empty_area=False))
        for c, value in enumerate(row)
        if value != ""
    }


def agree(a, b):
    numbers = isinstance(a, int | float) and isinstance(b, int | float)
    return math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-9) if numbers else a == b


def differences(ours, theirs):
    pairs = {place: (ours.get(place), theirs.get(place)) for place in ours.keys() | theirs.keys()}
    return sorted((place, pair) for place, pair in pairs.items() if not agree(*pair))


@pytest.mark.parametrize("template, options", [("linear", {"backward": True}), ("byhand", {})])
def test_every_cached_value_is_what_libreoffice_computes(built, tmp_path, template, options):
    book = built(template, **options)
    ours = values(book)
    theirs = values(resave_in_libreoffice(book, tmp_path / "again.xlsx"))
    assert len(ours) > 200
    assert differences(ours, theirs) == []


def test_typing_a_text_gives_the_workbook_that_was_built_for_it(built, tmp_path):
    # Columns are as wide as the longest token needs, so with "apples" every cell keeps its place.
    settings = {"lang": "zh", "max_tokens": 5, "steps": 4, "single_head": True}
    first, wanted = (
        built("translate", text=x, settings=settings) for x in ("他们吃苹果", "我爱苹果")
    )
    with edited(first, tmp_path / "typed.xlsx") as book:
        for name in ("in_text", "in_trace_query", "in_trace_key"):
            book.type(name, open_book(wanted).stored(name)[0, 0])
    saved = resave_in_libreoffice(tmp_path / "typed.xlsx", tmp_path / "again.xlsx")
    assert open_book(saved).stored("in_target").item() == "I love apples"
    typed = values(saved)
    assert len(differences(values(first), typed)) > 1000
    assert differences(values(wanted), typed) == []


def test_an_output_layer_that_is_wider_than_a_sheet_computes_the_same(built):
    settings = {"architecture": "output-only", "vocabulary": MANY_WORDS, "target": "w7"}
    settings |= {"d_model": 2, "vector": [0.5, 1.5], "text": "", "max_tokens": 1}
    path = built("llama", settings=settings)
    assert open_book(path).area("out_logits").height > 16_384
    report = verify_workbook(path, "libreoffice", trials=0)
    assert report.ok, report


def test_every_block_that_is_written_transposed_computes_the_same(monkeypatch, tmp_path):
    """The sheets are made narrow and short, so that a whole model with 300 words overflows them."""
    monkeypatch.setattr("xlsxformer.xlsx.layout.grids.MAX_COLS", 384)
    monkeypatch.setattr("xlsxformer.xlsx.read.cells._WIDE", 250)
    monkeypatch.setattr("xlsxformer.xlsx.layout.state._TALLEST", 250)
    monkeypatch.setattr("xlsxformer.xlsx.layout.state._PIECE", 200)
    source, settings = MODELS["wide"]
    settings = settings | {"vocabulary": MANY_WORDS[:300]}
    path = build_workbook(source, tmp_path, settings=settings).path
    assert open_book(path).area("gen_logits").shape == (300, 1)
    report = verify_workbook(path, trials=0)
    assert report.ok, report
