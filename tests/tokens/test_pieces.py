"""WordPiece and Unigram as formulas, beside Hugging Face's package. The benchmark tries more."""

from functools import cache
from pathlib import Path

import pytest

from tests.checkpoints.tiny import FIXTURES
from tests.tokens.books import READER, SMALLEST, tokenizer_in, write_alone, write_book
from tests.tokens.small import KINDS, saved, unigram, word_piece
from tests.tokens.texts import seeded_texts
from tests.tokens.typist import AS_EXCEL_COUNTS, InMemory, Typist, check_in_libreoffice, column
from xlsxformer import build_workbook
from xlsxformer.build import find_source
from xlsxformer.errors import XlsxformerError
from xlsxformer.features.tokens import reference
from xlsxformer.features.tokens.model import read_pair
from xlsxformer.features.tokens.tokenizers import make_tokenizer
from xlsxformer.features.tokens.tokenizers.pretrained import load_pretrained
from xlsxformer.graph.blocks import Graph
from xlsxformer.graph.evaluate import evaluate, value_of
from xlsxformer.graph.expr import as_expr
from xlsxformer.transformer.model.main import build_graph
from xlsxformer.transformer.spec import parse_spec
from xlsxformer.verify import verify_workbook
from xlsxformer.xlsx.read import open_book

LIMITS = {"max_bytes": 28, "max_tokens": 30}
ORDINARY = (
    "The Café’s “ＡＢ” 海南!",
    "cafe\u0301 naïve 안녕 Ελλάδα",
    "😀[MASK]2𠮷a [MASK]😀😀→ 😂",
    "subwordba aaaaaaa abababa",
    "tokenization unbelievablell",
    " \ta* ~? ##ab 007\n\u200b…½ ",
    "aqλλ ＜ｕｎｋ＞λ ＜／ｓ＞</s>",
    "1\ufe0f\u20e3 ❤\ufe0f\ue000\ufffd◆␣",
    "\U0002b81f\U0002b82f\U0002b921\u9fffa\u4dbf\u4dc1a",  # where blocks of ideographs end
    "",
)
# For the tests that need a file: emoji, added tokens, accents, wildcards and the sheets' marks.
TYPED = "😀[MASK]2𠮷e\u0301 Ａ→~*aa😂"


class Pair(InMemory):
    """The graph of a pair's tokens."""

    def __init__(self, folder):
        super().__init__(tokenizer_in(folder), self._graph, **LIMITS)

    def _graph(self, spec, tokenizer):
        graph = Graph()
        self.spans = read_pair(graph, spec, tokenizer).spans
        return graph

    def read(self, first, second=""):
        texts = {"in_text": first, "in_other_text": second}
        return self.check(lambda sheet: reference.read_pair(sheet, self.spec), **texts)


@pytest.fixture(scope="module")
def pair_of(tmp_path_factory):
    return cache(lambda kind: Pair(saved(KINDS[kind](), tmp_path_factory.mktemp(kind))))


@pytest.fixture(scope="module", params=["cased", "unigram"])
def book(request, tmp_path_factory):
    """An uncased alphabet has 14,000 more rows of the same sort, most of them for Korean."""
    theirs, folder = KINDS[request.param](), tmp_path_factory.mktemp("book")
    tokenizer = tokenizer_in(saved(theirs, folder))
    return theirs, write_alone(
        folder / "book.xlsx", tokenizer, text="a", max_bytes=19, max_tokens=16
    )


@pytest.mark.parametrize("kind", KINDS)
def test_ids_and_segments_are_hugging_faces_or_the_text_is_refused(pair_of, kind):
    theirs, extra = KINDS[kind](), ("[MASK]", "</s>", "\u0301", "\u0323\u0302", "e", "´", "ab")
    seeded = [*seeded_texts(16, seed=1, most_bytes=12, extra=extra)]
    cases = [*((text, "") for text in ORDINARY), *zip(seeded[::2], seeded[1::2], strict=True)]
    refused = []
    for first, second in [*cases, ("", "the"), ("the", " ")]:
        tokens, expected = pair_of(kind).read(first, second), theirs.encode(first, second or None)
        if tokens.problem:
            refused.append(first)
        else:
            assert tokens.rows[: tokens.count].tolist() == expected.ids, ascii((first, second))
            assert tokens.segments[: tokens.count] == expected.type_ids
            assert tokens.spans.special[: tokens.count] == expected.special_tokens_mask
    assert len(refused) <= 3 and not {*refused} & {*ORDINARY}


@pytest.mark.parametrize("kind", KINDS)
def test_tokens_know_where_they_stand_in_the_typed_text(pair_of, kind):
    texts = "😀 a", "海 [MASK] subword  Café."
    tokens, expected = pair_of(kind).read(*texts), KINDS[kind]().encode(*texts)
    spans, words = tokens.spans, [*zip(expected.sequence_ids, expected.word_ids, strict=True)]
    assert [*zip(spans.starts, spans.ends, strict=True)][: tokens.count] == expected.offsets
    goes_on = [at > 0 and None not in word == words[at - 1] for at, word in enumerate(words)]
    assert spans.continues[: tokens.count] == goes_on and any(goes_on)
    excerpt = texts[1][expected.offsets[5][0] : expected.offsets[6][1]]
    ours = value_of(pair_of(kind).spans.excerpt(as_expr(5), as_expr(6)), pair_of(kind).values)
    assert ours.item() == spans.excerpt(5, 6) == excerpt != ""


@pytest.mark.parametrize(
    ("kind", "texts", "status"),
    [
        ("uncased", ["a" * 29], "longer than 28 characters"),
        ("uncased", ["a" * 14, "a" * 14], "in_text + in_other_text is longer than 28"),
        ("uncased", ["안" * 10], "longer than 28 characters"),
        ("uncased", ["." * 14, "." * 13], ""),
        ("uncased", ["\U0001d16d\U0001d165"], "code point 119149"),
        ("unigram", ["Ａ\u0301"], "code point 65313"),
        ("unigram", ["e\u0323\u0302"], "code point 101"),
        ("unigram", ["</s>\u0338"], "code point 62"),
    ],
)
def test_what_formulas_cannot_follow_gives_a_status_and_no_ids(pair_of, kind, texts, status):
    tokens = pair_of(kind).read(*texts)
    assert status in tokens.problem and bool(status) == bool(tokens.problem) == (not tokens.count)


def test_the_formulas_count_characters_as_excel_does_too(book):
    theirs, path = book
    blocks = Typist(path, AS_EXCEL_COUNTS).check(TYPED)
    assert column(blocks["tok_ids"]) == theirs.encode(TYPED).ids


@pytest.mark.libreoffice
def test_libreoffice_agrees(book, shared_libreoffice):
    theirs, path = book
    assert column(check_in_libreoffice(path, TYPED)["tok_ids"]) == theirs.encode(TYPED).ids


def test_a_text_past_the_limit_leaves_no_error_in_a_cell(book):
    """A graph's value is never an error, so only a file can show one."""
    assert "longer than" in Typist(book[1]).check("a" * 20)["tok_problem"][0, 0]


def test_a_long_table_keeps_the_sheet_that_explains_it(book):
    tabs = [title.partition(" ")[2] for title in open_book(book[1]).sheets]
    assert {"Alphabet", "tok_alphabet"} < {*tabs}


@pytest.mark.parametrize("kind", ["cased", "unigram"])
def test_a_workbook_as_the_source_reads_any_text(tmp_path, kind):
    theirs, text = KINDS[kind](), "😀[MASK]e\u0301→😂"
    keys = READER | {"text": "a", "max_bytes": 11, "max_tokens": 9, "detail": "answer"}
    path = write_book(tmp_path / "book.xlsx", saved(theirs, tmp_path), **keys)
    source, left_behind = find_source(path, {"text": text}, "utf-8")
    assert column(evaluate(build_graph(source))["tok_ids"]) == theirs.encode(text).ids
    assert not (source.remarks or left_behind)


def test_a_first_release_workbook_verifies_and_its_names_keep_their_values(tmp_path):
    """Its ids are stored. Today's workbook of the same text works them out."""
    old = Path(__file__).parents[1] / "stored" / "1" / "stored_ids.xlsx"
    assert verify_workbook(old, trials=0).ok
    new = build_workbook(
        FIXTURES / "bert",
        tmp_path / "new.xlsx",
        text="the cats",
        settings={"max_tokens": 6, "max_bytes": 10},
    )
    old, new = open_book(old), open_book(new.path)
    names = [name for name in old.areas if name.startswith("tok_")]
    assert {"tok_made_from", "tok_ids", "tok_checked", "tok_wrong"} < {*names}
    for name in names:
        assert new.stored(name).tolist() == old.stored(name).tolist(), name


def test_a_target_gets_no_special_tokens(tmp_path):
    keys = SMALLEST | {"architecture": "encoder-only", "max_bytes": 4, "max_tokens": 3}
    path = write_book(
        tmp_path / "book.xlsx", saved(unigram(), tmp_path), **keys, text="a", target="the"
    )
    assert column(open_book(path).stored("tok_tokens")) == ["▁", "a", "</s>"]
    assert column(open_book(path).stored("tgt_tokens")) == ["▁the"]
    assert verify_workbook(path, trials=0).ok


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (word_piece, lambda d: d["added_tokens"][5].update(normalized=True, content="a😂")),
        (word_piece, lambda d: d["added_tokens"][4].update(single_word=True)),
        (word_piece, lambda d: d["added_tokens"][5].update(content="sub")),
        (word_piece, lambda d: d.update(normalizer={"type": "NFKC"})),
        (word_piece, lambda d: d.update(pre_tokenizer={"type": "Whitespace"})),
        (unigram, lambda d: d["model"].update(byte_fallback=True)),
        (unigram, lambda d: d["model"]["vocab"].append(["zz", -0.1])),
    ],
)
def test_what_formulas_would_get_wrong_is_not_live(tmp_path, make, change):
    assert load_pretrained(saved(make(), tmp_path, change), 200).pieces is None


def test_a_pair_needs_such_a_tokenizer():
    words = make_tokenizer("words", ["a"], specials=[], unknown="", texts=[])
    with pytest.raises(XlsxformerError, match="a pair of texts needs"):
        read_pair(Graph(), parse_spec({}), words)
