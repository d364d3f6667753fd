"""A cut vocabulary still reads any text, and its logits are the whole model's."""

import sys

import numpy as np
import openpyxl
import pytest

from tests.checkpoints.tiny import FIXTURES
from tests.tokens.books import rows_of
from tests.tokens.folders import write_folder
from tests.tokens.small import saved, unigram, word_piece
from tests.tokens.test_checkpoint_tokenizers import byte_level
from tests.tokens.texts import seeded_texts
from xlsxformer import verify_workbook
from xlsxformer.build import find_source
from xlsxformer.errors import XlsxformerError
from xlsxformer.features.tokens.tokenizers.pretrained import load_pretrained
from xlsxformer.graph.evaluate import evaluate, run
from xlsxformer.load import load_source
from xlsxformer.transformer.model.main import build_graph

TINY = {"max_bytes": 4, "max_tokens": 2, "steps": 0, "detail": "answer"}


def cut(folder, count, rows=None):
    whole = load_pretrained(folder, rows or rows_of(folder))
    return whole, *whole.commonest(count, [])


@pytest.mark.parametrize("name", ["gpt2", "neox_serial", "t5_gated"])
def test_the_kept_logits_are_the_whole_models(name):
    settings = {"text": "the cat sat", "target": "the cat", "steps": 0, "max_bytes": 12}
    small = load_source(FIXTURES / name, settings | {"keep_tokens": 3})
    whole = load_source(FIXTURES / name, settings | {"max_tokens": small.spec.max_tokens})
    kept = np.array([*map(whole.tokenizer.vocabulary.index, small.tokenizer.vocabulary)])
    assert len(kept) < len(whole.tokenizer.vocabulary) - 3

    ours, given = evaluate(build_graph(small)), {}
    for side in filter(lambda side: f"{side}_rows" in ours, ("tok", "tgt")):
        given[f"{side}_rows"] = kept[ours[f"{side}_rows"].astype(int)].astype(float)
        given[f"{side}_count"] = ours[f"{side}_count"]
    theirs = run([band for band in build_graph(whole).order if band[0].name not in given], given)
    assert ours["out_logits"] == pytest.approx(theirs["out_logits"][:, kept], abs=1e-12)


@pytest.mark.parametrize("make", [word_piece, unigram, lambda: byte_level("pythia")])
def test_a_rare_word_is_split_and_no_text_is_lost(tmp_path, make):
    whole, small, kept = cut(saved(make(), tmp_path), 4)
    assert small.vocabulary == [whole.vocabulary[id_] for id_ in kept]
    assert small.merges or small.pieces
    assert len(small.encode("subword 007")) > len(whole.encode("subword 007"))
    for text in [
        "[MASK] <|im_start|>",
        "subword 海南 😀",
        *seeded_texts(20 * bool(small.merges), seed=2),
    ]:
        assert small.decode(small.encode(text)) == whole.decode(whole.encode(text))


def test_each_kind_keeps_its_commonest(tmp_path):
    def longer(tokenizer):
        return [token for token in tokenizer.vocabulary if len(token.removeprefix("##")) > 1]

    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[MASK]2"]
    assert longer(cut(saved(word_piece(), tmp_path), 2)[1]) == [*specials, "the", "sub"]
    best = ["<pad>", "</s>", "<unk>", "▁sub", "▁aa", "[MASK]"]
    assert longer(cut(saved(unigram(), tmp_path), 2)[1]) == best
    llama = cut(write_folder(tmp_path, "llama", {}), 3, rows=400)[1]
    assert llama.vocabulary[-3:] == ["▁t", "he", "▁the"]
    assert llama.decode(llama.encode("the cat 麒")) == "<s> the cat 麒"


def test_scores_of_many_digits_stay_exact_and_so_live(tmp_path):
    def as_t5s(description):
        for at, entry in enumerate(description["model"]["vocab"]):
            entry[1] = float(np.float32(-2 - at / 7))

    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "T5Tokenizer"}')
    assert cut(saved(unigram(), tmp_path, as_t5s), 9, rows=300)[1].pieces


def test_the_first_sheet_says_so_also_when_the_workbook_is_the_source(built, monkeypatch):
    path = built(FIXTURES / "gpt2", text="a", settings=TINY | {"keep_tokens": 3})
    for module in ("transformers", "tokenizers"):  # only the checkpoint needs them
        monkeypatch.setitem(sys.modules, module, None)
    assert verify_workbook(path, trials=0).ok
    front = [*openpyxl.load_workbook(path, read_only=True).worksheets[0].values]
    source, _ = find_source(path, {}, "utf-8")
    for said in (str(front), str(source.remarks)):  # the first sheet shows a source's remarks
        assert all(words in said for words in ("cut to 260 tokens", "smaller pieces", "shares of"))


def test_the_example_still_fits_and_a_large_number_cuts_nothing():
    small = load_source(FIXTURES / "neox_serial", {"keep_tokens": 1})
    assert len(small.tokenizer.encode(small.spec.text)) == small.spec.max_tokens > 16
    whole = load_source(FIXTURES / "neox_serial", {"keep_tokens": 5000})
    assert (whole.spec.keep_tokens, whole.remarks) == (0, ())


def test_a_template_is_refused():
    with pytest.raises(
        XlsxformerError, match="keep_tokens: it cuts the vocabulary of a checkpoint"
    ):
        load_source("translate", {"keep_tokens": 10})
