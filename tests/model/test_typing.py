"""What happens in a built workbook when a user types into its cells."""

from functools import cache

import numpy as np
import pytest

from tests.model.small import BARE, LLAMA, values_of
from xlsxformer.engines.blockwise import Evaluator
from xlsxformer.graph.evaluate import needed, run
from xlsxformer.load import load_source
from xlsxformer.transformer.model.main import build_graph
from xlsxformer.xlsx.read import CellError, open_book

WORDS = [f"w{n}" for n in range(300)]

NARROW = {"layers": 1, "heads": 2, "d_model": 4, "d_ff": 4}
SETTINGS = {
    "paper": NARROW | BARE | {"heads": 1, "steps": 1},
    "llama": LLAMA,
    "walkthrough": None,
}


@pytest.fixture(scope="module")
def typed(built):
    """`typed("paper", in_text="a")` is every block's value after typing that."""

    @cache
    def evaluator(template):
        return Evaluator(open_book(built(template, settings=SETTINGS[template])))

    return lambda template, **inputs: evaluator(template).run(inputs)


@pytest.mark.parametrize(
    ("template", "inputs", "word"),
    [
        ("paper", {"in_text": "", "in_target": ""}, "empty"),
        ("paper", {"in_text": "   "}, "empty"),
        ("paper", {"in_text": "the zebra"}, "zebra"),
        ("paper", {"in_text": "a " * 7}, "7 tokens"),
        ("paper", {"in_target": "der " * 7}, "7 tokens"),
        ("walkthrough", {"in_target": ""}, "empty"),
        ("walkthrough", {"in_text": "机*"}, "*"),
        ("llama", {"in_text": ""}, "empty"),
    ],
)
def test_bad_input_sets_the_status_and_leaves_no_error(typed, template, inputs, word):
    values = typed(template, **inputs)
    assert word in values["out_status"].item()
    assert not [n for n in values if any(isinstance(v, CellError) for v in values[n].flat)]


def test_a_translator_s_gradients_stay_finite_without_a_text_or_a_target():
    values = values_of("paper", NARROW | {"text": "", "target": "", "steps": 1, "backward": True})
    assert all(np.isfinite(x).all() for x in values.values() if x.dtype != object)


def test_the_start_token_takes_none_of_the_target_s_room(typed):
    values = typed("paper", in_text="a " * 6, in_target="der die den hund katze und")
    assert values["out_status"].item() == "OK"
    assert values["dec_tokens"].ravel()[[0, -1]].tolist() == ["<start>", "und"]
    assert values["out_label_tokens"].ravel()[[0, -1]].tolist() == ["der", "<end>"]


@pytest.mark.parametrize("template", ["paper", "llama"])
def test_padding_changes_nothing(template):
    tight, roomy = (
        values_of(template, NARROW | {"max_tokens": n, "steps": 2, "text": "the cat"})
        for n in (5, 9)
    )
    np.testing.assert_allclose(tight["out_logits"][:2], roomy["out_logits"][:2], atol=1e-12)
    np.testing.assert_allclose(tight["out_loss"], roomy["out_loss"], atol=1e-12)
    np.testing.assert_allclose(tight["gen_logits"], roomy["gen_logits"], atol=1e-12)


def test_generation_equals_typing_its_tokens(typed):
    generated = typed("llama", in_text="the dog", in_temperature=3)
    forced = typed("llama", in_text=" ".join(["the dog", *generated["gen_tokens"].ravel()]))
    np.testing.assert_allclose(generated["gen_logits"], forced["out_logits"][1:4], atol=1e-12)


def test_generation_stops_at_the_end_token(typed):
    values = typed("llama", gen_ids=np.array([[2.0], [10], [1]]))
    assert values["gen_tokens"].ravel().tolist() == ["cat", "<end>", "a"]
    assert values["out_text"].item() == "cat"


def test_a_step_adds_one_row_and_redoes_none():
    sizes = {"layers": 1, "heads": 1}
    graphs = {n: build_graph(load_source("paper", sizes | {"steps": n})) for n in (8, 16, 32)}

    def cells(steps, attention):
        blocks = graphs[steps].blocks.values()
        counted = [b for b in blocks if attention or b.cols.name not in ("key", "age")]
        return sum(b.rows.size * b.cols.size for b in counted)

    assert cells(32, False) - cells(16, False) == 2 * (cells(16, False) - cells(8, False))
    # A row of attention or of the history is as wide as the tokens so far, so these grow faster.
    assert cells(32, True) < 2 * cells(16, True)


@pytest.mark.parametrize("words", [{}, {"vocabulary": WORDS, "text": "w1 w2"}])
def test_draws_follow_the_tempered_probabilities_of_the_best_tokens(words):
    settings = NARROW | {"steps": 1, "temperature": 0.7, "top_k": 4} | words
    graph = build_graph(load_source("llama", settings))
    up_to_logits = needed(graph, ["gen_logits"])
    sampling = [band for band in needed(graph, ["gen_ids"]) if band not in up_to_logits]
    known = run(up_to_logits, {})
    logits = known["gen_logits"]
    best = np.argsort(-logits[0])[:4]
    chances = np.exp(logits[0, best] / 0.7) / np.exp(logits[0, best] / 0.7).sum()
    seeds = np.arange(60.0 if words else 300.0).reshape(-1, 1, 1)
    drawn = np.array([run(sampling, known | {"in_seed": n})["gen_ids"][0, 0] for n in seeds])
    counts, expected = (drawn[:, None] == best).sum(axis=0), chances * len(seeds)
    assert counts.sum() == len(seeds)
    assert ((counts - expected) ** 2 / expected).sum() < 16.27  # χ² of 3 degrees at p = 0.001


def test_temperature_0_and_top_1_are_greedy(typed):
    greedy = typed("llama", in_seed=7)
    assert greedy["gen_ids"].ravel().tolist() == greedy["gen_logits"].argmax(axis=1).tolist()
    assert (typed("llama", in_temperature=5, in_top_k=1)["gen_ids"] == greedy["gen_ids"]).all()


def test_without_positions_the_order_of_words_is_lost(typed):
    def loss(text, **switches):
        return typed("paper", in_text=text, **switches)["out_loss"].item()

    assert loss("cat sees dog") != pytest.approx(loss("dog sees cat"))
    off = {"in_use_positions": 0}
    assert loss("cat sees dog", **off) == pytest.approx(loss("dog sees cat", **off))


def test_without_the_mask_a_token_reads_ahead(typed):
    assert typed("paper")["dec_1_attn_h1_pattern"][0, 1] == 0
    assert typed("paper", in_use_mask=0)["dec_1_attn_h1_pattern"][0, 1] > 0


def test_the_other_switches_take_their_part_out(typed):
    heads = np.array([[1.0, 0.0]])
    values = typed("llama", in_use_scaling=0, in_use_residual=0, in_dec_1_attn_heads=heads)
    assert (values["dec_1_attn_h1_scaled"] == values["dec_1_attn_h1_scores"]).all()
    assert (values["dec_1_attn_add"] == values["dec_1_attn_out"]).all()
    assert values["dec_1_attn_concat"][:, :4].any()
    assert not values["dec_1_attn_concat"][:, 4:].any()


def test_a_small_step_against_the_gradient_lowers_the_loss(typed):
    values = typed("llama", in_learning_rate=0.01)
    assert values["out_loss_after"].item() < values["out_loss"].item()
    still = typed("llama", in_learning_rate=0)
    assert still["out_loss_after"].item() == still["out_loss"].item()
