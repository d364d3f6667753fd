"""What `train` says of a model: its answers, its figures and their baselines."""

import itertools
import math
import random
import string

import pytest
from sacrebleu import corpus_chrf

from tests.support import run_cli
from tests.train.digits import answer
from xlsxformer.build import build_workbook
from xlsxformer.features.tokens.tokenizers.plain import Prose
from xlsxformer.load import load_source
from xlsxformer.train.defaults import choose_vocabulary
from xlsxformer.verify import verify_workbook

TINY = {"d_model": 16, "d_ff": 16, "layers": 1}
WHO = {"Hund": "dog", "Kater": "cat", "Vogel": "bird", "Fisch": "fish", "Bär": "bear"}
DOES = {"schläft": "sleeps", "singt": "sings", "wartet": "waits", "isst": "eats", "ruht": "rests"}
SENTENCES = {
    f"Ja, der {who} {does}{mark}": f'Yes, the "{WHO[who]}" {DOES[does]}{mark}'
    for who, does, mark in itertools.product(WHO, DOES, ".?")
}
PAIRS = "".join(f"{text}\t{target}\n" for text, target in SENTENCES.items())


def noise(length, count=300):
    chance = random.Random(length)
    return ["".join(chance.choices(string.ascii_lowercase, k=length)) for _ in range(count)]


@pytest.mark.parametrize("steps", [12, 100])
def test_the_answers_are_the_workbooks_and_give_chrf(train, steps):
    said = []
    trained = train(PAIRS, train_steps=steps, batch_size=8, settings=TINY, say=said.append)
    texts, expected, answers = zip(*trained.samples, strict=True)
    assert len(texts) == trained.held_out
    assert [*expected] == [SENTENCES[text] for text in texts]
    assert [*answers[:2]] == [answer(trained.folder, text) for text in texts[:2]]
    assert (answers == expected) == (steps == 100)
    assert trained.chrf == pytest.approx(corpus_chrf(answers, [expected]).score)
    assert trained.baseline.chrf >= corpus_chrf(texts, [expected]).score
    assert f"chrF {trained.chrf:.1f} (baseline {trained.baseline.chrf:.1f})" in said[-1]
    assert f"corpus  {expected[0]}\n  model   {answers[0]}" in "".join(said)
    assert ("learned little" in said[-2]) == (steps == 12)


@pytest.mark.parametrize("length", [6, 33])
def test_noise_is_not_matched_and_not_learned(train, length):
    said = []
    content = "\n".join(noise(length))
    trained = train(content, "c.txt", train_steps=60, batch_size=8, settings=TINY, say=said.append)
    assert trained.exact_match < 0.02 and trained.baseline.exact_match < 0.02
    assert "learned little" in said[-2]
    # One token a line, the end, is nearly certain. Each of the others is one letter of 26.
    assert trained.baseline.loss == pytest.approx(math.log(26) * length / (length + 1), rel=0.05)


def test_a_continuation_is_the_workbooks(train):
    trained = train(
        "\n".join(SENTENCES.values()), "c.txt", train_steps=60, batch_size=8, settings=TINY
    )
    text, expected, written = trained.samples[0]
    assert text + expected in SENTENCES.values() or f"{text} {expected}" in SENTENCES.values()
    assert written == answer(trained.folder, text) != ""
    assert trained.chrf is None and not trained.learned_little


def test_two_files_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, lines in (("train.de", SENTENCES), ("train.en", SENTENCES.values())):
        (tmp_path / name).write_text("\n".join(lines), "utf-8")
    result = run_cli("train", "train.de", "train.en", "-o", "m", "--train-steps", 1)
    assert "Read 50 sentence pairs" in result.output
    spec = load_source("m").spec
    assert SENTENCES[spec.text] == spec.target
    assert {" Yes", ",", ' "', "dog", "?"} <= {*spec.target_vocabulary}


def play():
    """Far more words than the vocabulary holds, a few of them common."""
    chance, words = random.Random(0), noise(5, 600)
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    lines = ("{}, «{}» l'{} {}!".format(*chance.choices(words, weights, k=4)) for _ in range(300))
    return list(lines)


def test_prose_leaves_nothing_unknown_where_words_warns(train, tmp_path):
    said, options = [], {"content": "\n".join(play()), "name": "c.txt", "vocabulary_size": 120}
    small = TINY | {"d_model": 4, "d_ff": 4, "heads": 1, "max_tokens": 4, "steps": 1}
    trained = train(**options, settings=small, say=said.append)
    assert trained.spec.tokenizer == "prose" and "unknown" not in "".join(said)
    assert verify_workbook(build_workbook(trained.folder, tmp_path / "m.xlsx").path, trials=0).ok
    train(**options, output="words", settings=small | {"tokenizer": "words"}, say=said.append)
    assert any(line.startswith("Warning") and "tokenizer=prose" in line for line in said)


@pytest.mark.parametrize("size", [40, 120, 4000])
def test_prose_decodes_to_the_text(size):
    lines = [*play(), "नमस्ते, दुनिया। 😀 3.14 -- _so_ (it's)"[: size // 4].strip()]
    vocabulary = choose_vocabulary("prose", lines, size + 10)
    tokenizer = Prose(vocabulary)
    assert len(vocabulary) <= size + 10
    for line in lines:
        assert tokenizer.decode(tokenizer.rows(line.replace(" ", " \t"))) == line
    assert Prose.split("Don't, “tea”!") == [" Don't", ",", " “", "tea", "”", "!"]


def test_a_pair_is_measured_in_words_and_given_room_for_its_pieces(train):
    trained = train(PAIRS + "Ja, " * 40 + "\tYes.\n", settings=TINY, batch_size=1)
    assert trained.spec.max_tokens == 80
