"""cl100k_base as formulas, beside tiktoken. `benchmarks/bpe.py` tries many more texts.

Most tests use only its first 3,000 ranks, which are an encoding too.
"""

from unittest.mock import patch

import pytest

from tests.support import edited
from tests.tokens.books import SMALLEST, write_alone
from tests.tokens.ranks import first_ranks
from tests.tokens.texts import seeded_texts
from tests.tokens.typist import AS_EXCEL_COUNTS, InMemory, Typist, check_in_libreoffice, column
from xlsxformer import build_workbook
from xlsxformer.features.tokens.tokenizers import make_tokenizer
from xlsxformer.verify import verify_workbook
from xlsxformer.xlsx.read import open_book

BYTES, PIECE_BYTES, TOKENS = 12, 8, 10
KIND = {"tokenizer": "cl100k_base", "unknown_token": "<unk>"}


@pytest.fixture(scope="module")
def get_encoding():
    return first_ranks()


@pytest.fixture(scope="module")
def encode(get_encoding):
    return get_encoding().encode_ordinary


@pytest.fixture(scope="module")
def tokenizer(get_encoding):
    with patch("tiktoken.get_encoding", get_encoding):
        return make_tokenizer("cl100k_base", [], specials=[], unknown="<unk>", texts=["subword"])


@pytest.fixture(scope="module")
def build(tmp_path_factory, get_encoding):
    def build(text="subword", target=None, **settings):
        path = tmp_path_factory.mktemp("bpe") / "book.xlsx"
        settings |= SMALLEST | {"steps": 0}
        with patch("tiktoken.get_encoding", get_encoding):
            build_workbook("tokens", path, text=text, target=target, settings=settings)
        return path

    return build


@pytest.fixture(scope="module")
def small(build):
    return build(max_bytes=BYTES, max_piece_bytes=PIECE_BYTES, max_tokens=TOKENS)


@pytest.fixture(scope="module")
def typist(small):
    return Typist(small, AS_EXCEL_COUNTS)


def test_the_template_shows_one_character_over_three_tokens(built):
    book = open_book(built("tokens"))
    ids = [56235, 59563, 165, 118, 240, 165, 118, 253, 163, 241, 250]
    assert column(book.stored("tok_ids")) == ids
    assert column(book.stored("tok_tokens"))[:5] == ["海", "南", "‹E9›", "‹BA›", "‹92›"]
    assert column(book.stored("tok_part_of")) == [*"麒麒麒麟麟麟瓜瓜瓜"]
    assert book.stored("tok_back_text")[0, 0] == "海南麒麟瓜"
    assert book.path.stat().st_size < 5e6


@pytest.mark.libreoffice
def test_libreoffice_takes_hostile_bytes(tokenizer, encode, shared_libreoffice, tmp_path):
    text = "=1 * TRUE 007'LL👨\u200d½1234!\n \n aaaa%E9|␣ 麒ï  "
    size = len(text.encode())
    path = write_alone(tmp_path / "book.xlsx", tokenizer, **KIND, max_bytes=size, max_tokens=size)
    assert column(check_in_libreoffice(path, text)["tok_ids"]) == encode(text)


def test_a_learner_sees_subword_become_two_tokens(typist):
    blocks = typist.check("subword")
    assert column(blocks["tok_merge_token"]) == ["or", "ub", "ord", "word", "sub"]
    assert column(blocks["tok_merges"][5]) == ["sub", "word"]
    assert column(blocks["tok_pair_ranks"][5]) == ["–", "|"]


def test_seeded_texts_get_tiktokens_ids(tokenizer, encode):
    ours = InMemory(tokenizer, **KIND, max_bytes=16, max_tokens=18)  # more tokens than bytes
    for text in ["", "'ſa'Sa'llama'l", "a \n \n  b!\r\n\n ", *seeded_texts(6, 2, 16)]:
        assert ours.ids(text) == encode(text), ascii(text)
        assert ours.values["tok_back_text"][0, 0] == text


def test_the_ids_are_the_same_as_excel_counts_characters(typist, encode):
    for text in ["", "𠮷'ſa'S", "😀!\r\n \n b"]:
        blocks = typist.type(text)
        assert column(blocks["tok_ids"]) == encode(text), ascii(text)
        assert blocks["tok_back_text"][0, 0] == text


@pytest.mark.parametrize(
    ("typed", "problem"),
    [
        ("ab " * 4, ""),
        ("a" * PIECE_BYTES + "." * 4, ""),
        ("ab " * 4 + "c", "12 bytes"),
        ("😀 " * 3, "12 bytes"),
        ("😀" * 16_383, "12 bytes"),
        ("a" * (PIECE_BYTES + 1), "8 bytes"),
        ("麒麒,麒,", "11 tokens"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_past_a_limit_the_status_says_so_and_no_id_is_wrong(typist, encode, typed, problem):
    blocks = typist.check(typed)
    status = blocks["out_status"][0, 0]
    assert problem in status if problem else status == "OK"
    assert column(blocks["tok_ids"]) == ([] if "bytes" in problem else encode(typed)[:TOKENS])


def test_an_id_without_a_row_reads_the_unknown_token(typist):
    blocks = typist.check("sub the")
    assert blocks["tok_unknown"].ravel()[:3].tolist() == [0, 1, 0]
    assert blocks["tok_vocab"][int(blocks["tok_rows"][1, 0]), 0] == "<unk>"


def test_verify_checks_the_index_against_the_rank_table(small, tmp_path):
    index = open_book(small).stored("tok_index").ravel().tolist()
    [row] = [row for row, cell in enumerate(index) if "0002008→" in cell]
    with edited(small, tmp_path / "edited.xlsx") as edit:
        edit.type("tok_index", index[row].replace("0002008→", "0002009→"), row)
    assert verify_workbook(tmp_path / "edited.xlsx").failure.block == "tok_new_ranks"


def test_each_side_may_have_its_own_encoding_and_other_encodings_are_stored(build, encode):
    keys = {"architecture": "encoder-only", "max_tokens": 3}
    # The package that brings the ranks also registers them under a name that is not live.
    kinds = {"tokenizer": "cl100k_base_offline", "target_tokenizer": "cl100k_base", "max_bytes": 7}
    path = build("麒", "subword", **keys, **kinds)
    book = open_book(path)
    assert column(book.stored("tok_ids")) == encode("麒")
    assert column(book.stored("tgt_ids")) == encode("subword")
    assert (book.live("tok_ids").any(), book.live("tgt_ids").all()) == (False, True)
    assert verify_workbook(path, trials=0).ok
