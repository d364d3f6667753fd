"""Small tokenizers of each kind that checkpoints bring, beside Hugging Face's own package."""

import random
import re
from functools import cache

import pytest
from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre

from tests.support import edited
from tests.tokens.books import SMALLEST, decoding, tokenizer_in, write_alone, write_book
from tests.tokens.small import saved
from tests.tokens.texts import seeded_texts
from tests.tokens.typist import AS_EXCEL_COUNTS, InMemory, Typist, column
from xlsxformer.engines import recalculate
from xlsxformer.errors import XlsxformerError
from xlsxformer.features.tokens.tokenizers.pretrained import load_pretrained
from xlsxformer.verify import verify_workbook
from xlsxformer.xlsx.read import open_book

CORPUS = [*seeded_texts(300, seed=0)]
SPECIALS = ["<|endoftext|>", "<|im_start|>", "<|im"]
LIMITS = {"max_bytes": 16, "max_tokens": 16}


@cache
def byte_level(kind):
    """Trained here, and set up like the tokenizer of GPT-2, SmolLM2 or Pythia."""
    tokenizer, split = Tokenizer(models.BPE()), pre.ByteLevel(add_prefix_space=False)
    tokenizer.pre_tokenizer, tokenizer.decoder = split, decoders.ByteLevel()
    alphabet = [] if kind == "smol" else pre.ByteLevel.alphabet()  # it lacks some bytes
    trainer = trainers.BpeTrainer(
        vocab_size=700, special_tokens=SPECIALS, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(CORPUS, trainer)
    if kind == "smol":
        tokenizer.pre_tokenizer = pre.Sequence([pre.Digits(individual_digits=True), split])
    if kind == "pythia":
        tokenizer.normalizer = normalizers.NFC()
        tokenizer.add_tokens([AddedToken(" " * length) for length in (4, 3, 2)])
    return tokenizer


def sentencepiece():
    pieces = ["<unk>", "</s>", "▁the", "▁cat", "s", "▁", "<0xE9>", "<0xBA>", "<0x92>"]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], 0, True))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre.Metaspace(), decoders.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing("$A </s>", None, [("</s>", 1)])
    return tokenizer


@pytest.mark.parametrize("kind", ["gpt2", "smol", "pythia"])
def test_live_ids_are_hugging_faces_or_the_text_is_refused(tmp_path, kind):
    theirs = byte_level(kind)
    ours, refused = InMemory(tokenizer_in(saved(theirs, tmp_path)), **LIMITS), []
    fixed = [
        "a \n<|im_start|>'s<|im_",
        "1234  5\n\n6 ½",
        "😀'<|im     b'LL ",
        "e\u0301",
        "\U00040000",
    ]
    for text in [*fixed, *seeded_texts(2, seed=3, most_bytes=16, extra=SPECIALS)]:
        if ours.read(text).problem:
            refused.append(text)
        expected = [] if text in refused else theirs.encode(text).ids
        assert column(ours.values["tok_ids"]) == expected, ascii(text)
    unsupported = {"gpt2": [], "smol": ["\U00040000"], "pythia": ["e\u0301"]}[kind]
    assert [text for text in fixed if text in refused] == unsupported
    assert len(refused) <= 3


def test_added_tokens_are_found_as_excel_counts_characters(tmp_path):
    """It also has room for more tokens than bytes."""
    theirs, text = byte_level("pythia"), "😀<|im     1'll"
    tokenizer = tokenizer_in(saved(theirs, tmp_path))
    path = write_alone(tmp_path / "book.xlsx", tokenizer, max_bytes=11, max_tokens=12)
    assert column(Typist(path, AS_EXCEL_COUNTS).check(text)["tok_ids"]) == theirs.encode(text).ids


def list_a_pair_that_never_meets(description):
    vocabulary = {"a": 3, "b": 4, "c": 5, "ab": 6, "bc": 7, "abc": 8}
    specials = {token: id_ for id_, token in enumerate(SPECIALS)}
    merges = [["a", "b"], ["b", "c"], ["a", "bc"]]
    description["model"].update(vocab=specials | vocabulary, merges=merges)


@pytest.mark.parametrize(
    "change",
    [
        list_a_pair_that_never_meets,
        lambda description: description.update(normalizer={"type": "Lowercase"}),
        lambda description: description["model"]["vocab"].update(qqzzq=700),
        lambda description: description["added_tokens"][0].update(rstrip=True),
        lambda description: description["added_tokens"][0].update(content="<" * 256),
    ],
)
def test_what_formulas_would_get_wrong_is_not_live(tmp_path, change):
    tokenizer = load_pretrained(saved(byte_level("gpt2"), tmp_path, change), 702)
    assert tokenizer.merges is None


def test_a_text_that_formulas_would_refuse_is_built_with_stored_ids(tmp_path):
    theirs, text = byte_level("pythia"), "cafe\u0301"
    ours = InMemory(tokenizer_in(saved(theirs, tmp_path)), text=text, max_tokens=6)
    assert not ours.read(text).problem
    assert column(ours.graph["tok_ids"].value()) == theirs.encode(text).ids


def test_generated_bytes_are_decoded_as_python_does(tmp_path):
    theirs = byte_level("gpt2")
    tokenizer = tokenizer_in(saved(theirs, tmp_path))
    ours, labels = InMemory(tokenizer, decoding, steps=6), tokenizer.vocabulary
    edges = re.findall("..", "7F808F909FA0BFC1C2E0EDEFF0F4F5")  # where UTF-8's ranges end
    bytes_, rng = [labels.index(f"‹{byte}›") for byte in edges], random.Random(0)
    for choices in [bytes_] * 40 + [range(len(labels))] * 8:
        rows = rng.choices(choices, k=rng.randint(1, 6))
        assert ours.write(rows) == theirs.decode(rows, False).replace("\0", "\ufffd")

    typist = Typist(write_alone(tmp_path / "book.xlsx", tokenizer, decoding, steps=6))
    assert typist.write(theirs.encode("𠀀\n").ids) == "𠀀\n"
    for broken in ("ED A0 80 E0 9F C2", "F4 90 F0 9F 80 7F", "C1 80 C2 80 EF BF"):
        rows = [labels.index(f"‹{byte}›") for byte in broken.split()]
        assert typist.write(rows) == theirs.decode(rows, False)


@pytest.mark.parametrize(
    "engine", ["formulas", pytest.param("libreoffice", marks=pytest.mark.libreoffice)]
)
def test_a_token_too_long_for_lookup_is_decoded(shared_libreoffice, tmp_path, engine):
    long = "-" * 300
    theirs = sentencepiece()
    theirs.add_tokens([long])
    path = write_alone(
        tmp_path / "book.xlsx", tokenizer_in(saved(theirs, tmp_path)), decoding, steps=3
    )
    with edited(path, tmp_path / "typed.xlsx") as edit:
        for row, label in enumerate(["‹›", long, "s"]):  # the first has no bytes at all
            edit.type("out_text_parts", label, row)
    assert recalculate(open_book(tmp_path / "typed.xlsx"), engine)["out_text"][0, 0] == long + "s"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = saved(sentencepiece(), tmp_path_factory.mktemp("sentencepiece"))
    keys = SMALLEST | {"architecture": "encoder-only", "max_tokens": 5}
    return Typist(write_book(folder / "book.xlsx", folder, **keys, text="the cats", target="cat"))


def test_stored_ids_have_special_tokens_except_in_the_target(stored):
    assert column(stored.book.stored("tok_ids")) == [2, 3, 4, 1]
    assert column(stored.book.stored("tgt_ids")) == [3]
    assert verify_workbook(stored.book.path, trials=1).ok


@pytest.mark.parametrize(
    ("cells", "status"),
    [
        ({"tok_ids": [3.0, "2", "", "", ""]}, "OK"),
        ({"in_text": "the cat"}, "not the text that the ids were made from"),
        ({"in_text": "the cat", "tok_made_from": "the cat"}, "OK"),
        *(({"tok_ids": [3.0, bad, 1.0, "", ""]}, "Row 1") for bad in ("", "x", 1.5, -1.0, 11.0)),
    ],
)
def test_stored_ids_may_be_edited(stored, cells, status):
    assert status in stored.check(**cells)["out_status"][0, 0]


def test_sentencepiece_is_decoded_live(tmp_path):
    tokenizer = tokenizer_in(saved(sentencepiece(), tmp_path))
    typist = Typist(write_alone(tmp_path / "book.xlsx", tokenizer, decoding, steps=6))
    assert typist.write([2, 3, 4, 6, 7, 8]) == "the cats麒"


@pytest.mark.parametrize(
    ("file", "rows", "message"),
    [(None, 9, "there is no tokenizer"), ("{", 9, "cannot be read"), ("sound", 8, "only 8 rows")],
)
def test_unusable_files_are_refused(tmp_path, file, rows, message):
    (tmp_path / "config.json").write_text("{}")
    if file:
        content = sentencepiece().to_str() if file == "sound" else file
        (tmp_path / "tokenizer.json").write_text(content, "utf-8")
    with pytest.raises(XlsxformerError, match=message):
        load_pretrained(tmp_path, rows)


def test_a_damaged_settings_file_is_the_one_named(tmp_path):
    (tmp_path / "vocab.txt").write_text("[UNK]\n[CLS]\n[SEP]\n", "utf-8")
    (tmp_path / "tokenizer_config.json").write_text("{", "utf-8")
    with pytest.raises(XlsxformerError, match=r"^tokenizer_config\.json cannot be read"):
        load_pretrained(tmp_path, 3)
