"""Plain tokenizers as formulas. `Typist.check` compares each block with the reference."""

from functools import cache

import pytest

from tests.support import edited
from tests.tokens.books import write_alone
from tests.tokens.texts import seeded_texts
from tests.tokens.typist import AS_EXCEL_COUNTS, Typist, check_in_libreoffice, column
from xlsxformer.features.tokens.tokenizers import make_tokenizer
from xlsxformer.xlsx.read import CellError

VOCABULARIES = {
    "words": ["cat", "Cat", "*", "c?t", "TRUE", "7", "007", "😀", "=1+1", "a😀b"],
    "chars": ["a", "A", "*", "?", "~", "7", "😀", "😁", "机", "\u200d"],
    "prose": [" cat", " Cat", " cats", "s", ",", " ", "7", "007", "*", " 😀", "😀", "TRUE", " ="],
}


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    @cache
    def build(kind):
        tokenizer = make_tokenizer(kind, VOCABULARIES[kind], specials=[], unknown="", texts=[])
        path = tmp_path_factory.mktemp(kind) / "book.xlsx"
        return write_alone(path, tokenizer, tokenizer=kind, text="7", max_tokens=6)

    return build


@pytest.fixture(scope="module", params=[None, AS_EXCEL_COUNTS], ids=["code points", "as Excel"])
def typists(request, book):
    return {kind: Typist(book(kind), request.param) for kind in VOCABULARIES}


@pytest.mark.parametrize(
    ("kind", "typed", "ids"),
    [
        ("words", "Cat cat", [1, 0]),
        ("words", " \t* \u3000\xa0c?t\r\n=1+1 ", [2, 3, 8]),
        ("words", "007 7 a😀b 😀", [6, 5, 9, 7]),
        ("words", "😀 😀 cat", [7, 7, 0]),
        ("words", "cat" + " " * 32_761 + "Cat", [0, 1]),
        ("words", True, [4]),
        ("words", 7.0, [5]),
        ("words", " ", []),
        ("chars", "Aa~?*", [1, 0, 4, 3, 2]),
        ("chars", "😁\u200d😀 机😁\n", [7, 9, 6, 8, 7]),
        ("chars", 77.0, [5, 5]),
        ("chars", "", []),
        ("prose", "cats, Cats", [2, 4, 1, 3]),
        ("prose", " \tcat*\u3000\n=0077 ", [0, 8, 12, 7, 6]),
        ("prose", "😀😀,😀 😀", [9, 10, 4, 10, 9]),
        ("prose", True, [5, 11]),
        ("prose", 77.0, [5, 6, 6]),
        ("prose", " ", []),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_typing_gives_the_ids(typists, kind, typed, ids):
    blocks = typists[kind].check(typed)
    assert column(blocks["tok_ids"]) == ids
    assert (blocks["tok_count"][0, 0], blocks["tok_problem"][0, 0]) == (len(ids), "")


@pytest.mark.parametrize(
    ("kind", "typed", "problem"),
    [
        ("words", "cat CAT dog", "“CAT”"),
        ("words", "c*t", "“c*t”"),
        ("words", "x" * 32_767, f"“{'x' * 40}”"),
        ("words", "7 " * 16_383, "16383 tokens"),
        ("prose", "cat?", "“?”"),
        ("prose", "cat😂", "“😂”"),
        ("prose", "cat" + "," * 6, "more than 6 tokens"),
        ("prose", "7" * 32_767, "more than 6 tokens"),
        ("words", "😂" * 41, f"“{'😂' * 40}”"),
        ("chars", "a😂", "“😂”"),
        ("chars", "😀" * 6 + "a" * 32_755, "32761 tokens"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_problem_is_named(typists, kind, typed, problem):
    assert problem in typists[kind].check(typed)["tok_problem"][0, 0]


def test_the_simulation_counts_as_excel_does(book):
    """An emoji past the limit is the one place where that shows."""
    counts = [
        Typist(book("chars"), functions).type("aaaaaa😀")["tok_count"][0, 0]
        for functions in (None, AS_EXCEL_COUNTS)
    ]
    assert counts == [7, 8]


@pytest.mark.parametrize("cell", [None, CellError("#N/A")])
def test_a_blank_or_an_error_reads_as_no_text(book, tmp_path, cell):
    with edited(book("words"), tmp_path / "typed.xlsx") as edit:
        edit.type("in_text", cell)
    blocks = Typist(tmp_path / "typed.xlsx").check()
    assert (blocks["tok_count"][0, 0], blocks["tok_problem"][0, 0]) == (0, "")


@pytest.mark.parametrize("kind", VOCABULARIES)
def test_any_text_gives_what_the_reference_does(book, kind):
    typist = Typist(book(kind))
    for text in seeded_texts(15, seed=1, most_bytes=24, extra=VOCABULARIES[kind]):
        assert typist.check(text)["tok_count"][0, 0] <= len(text) + (kind == "prose")


@pytest.mark.libreoffice
@pytest.mark.parametrize(
    ("kind", "typed"),
    [
        ("words", "😀\u3000 a😀b\n007 TRUE CAT"),
        ("chars", "😁?\u200d 😀b"),
        ("prose", "Cats007\n😀😂"),
    ],
)
def test_libreoffice_agrees(book, shared_libreoffice, kind, typed):
    assert check_in_libreoffice(book(kind), typed)["tok_problem"][0, 0]  # the last is unknown
