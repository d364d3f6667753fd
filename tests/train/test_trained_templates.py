"""The shipped weights do what the docs say of them."""

import runpy
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from xlsxformer.graph.evaluate import run
from xlsxformer.load import load_source
from xlsxformer.train.corpus import read_corpus
from xlsxformer.train.examples import hold_out, make_examples
from xlsxformer.train.job import train_model
from xlsxformer.train.network import Network
from xlsxformer.transformer.model.main import build_graph

FOLDER = Path(__file__).parents[2] / "templates" / "corpora"
CORPORA = {"translate": FOLDER / "translate.tsv", "gpt": FOLDER / "gpt.txt"}


@cache
def graph_of(template, **settings):
    return build_graph(load_source(template, settings))


def typed(template, text, **settings):
    """The values of the sheets, once this text is typed into them."""
    return run(graph_of(template, **settings).order, {"in_text": np.array([[text]], object)})


@cache
def held_out_scores(template):
    source = load_source(template)
    _, held_out = hold_out(make_examples(read_corpus(CORPORA[template]), source), source.spec.seed)
    return Network(source).score(source.weights, held_out)


@pytest.mark.parametrize("template", [*CORPORA, "moe"])
def test_the_corpus_is_what_its_grammar_writes(template):
    grammar = runpy.run_path(FOLDER / f"{template}.py")
    assert grammar["corpus"]() == CORPORA.get(template, FOLDER / "moe.txt").read_text("utf-8")


@pytest.mark.parametrize("template", CORPORA)
def test_the_loss_curve_is_that_of_the_weights(template):
    best = min(held_out for *_, held_out in load_source(template).spec.history)
    assert round(held_out_scores(template).loss, 4) == best


def test_translate_gets_held_out_sentences_right():
    assert held_out_scores("translate").exact_match >= 0.98


def test_the_recorded_command_starts_where_translate_did(tmp_path):
    """benchmarks/translate.py runs all of its 1,500 steps."""
    trained = train_model(CORPORA["translate"], tmp_path, spec="translate", train_steps=1)
    shipped = load_source("translate").spec
    assert trained.spec.history[0] == shipped.history[0]
    assert trained.spec.vocabulary == shipped.vocabulary


@pytest.mark.parametrize(
    ("template", "text", "answer"),
    [
        ("translate", "机器学习", "machine learning"),
        ("translate", "深度学习", "deep learning"),
        ("translate", "我爱苹果", "I love apples"),
        ("translate", "我 爱 苹果。", "I love apples"),
        ("translate", "她在家学习机器学习", "she studies machine learning at home"),
        ("translate", "老师不喜欢喝茶吗？", "does the teacher not like to drink tea"),
        ("gpt", "the old cat is hungry", "so it eats fish"),
        ("gpt", "the cat sat on the", "mat"),
        ("gpt", "the small bird is tired", "so it sleeps on the branch"),
        ("gpt", "the dog chases the birds so", "the birds fly away"),
    ],
)
def test_the_sheets_answer(template, text, answer):
    assert typed(template, text)["out_text"].item() == answer


def test_gpt_keeps_its_weights_for_a_longer_prompt():
    text = "the cats are thirsty so they drink milk and the old dog is hungry"
    assert typed("gpt", text, max_tokens=16)["out_text"].item() == "so it eats meat"


def test_a_larger_gpt_is_seeded_and_says_so():
    sizes = {"d_model": 64, "heads": 4, "layers": 4, "d_ff": 256, "max_tokens": 16}
    source = load_source("gpt", sizes)
    assert "seeded" in source.remarks[0]
    assert source.spec.history == ()


@pytest.mark.parametrize(
    "text", ["two black cats chase one white", "one grey dog hears five brown"]
)
def test_the_experts_divide_the_work_as_the_first_sheet_says(text):
    weights = typed("moe", text)["dec_1_ffn_router_weights"]
    number, colour, _, verb, other_number, other_colour, _ = weights
    assert min(number[0], other_number[0], verb[1], colour[2:].sum(), other_colour[2:].sum()) > 0.9
