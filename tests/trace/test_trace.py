import itertools

import numpy as np
import pytest

from tests.model.small import BARE, checked_values
from tests.support import edited
from xlsxformer.engines import recalculate
from xlsxformer.engines.blockwise import Evaluator
from xlsxformer.graph.evaluate import evaluate, run
from xlsxformer.graph.formula import Place
from xlsxformer.load import load_source
from xlsxformer.transformer.model import attention as model_attention
from xlsxformer.transformer.model.main import build_graph
from xlsxformer.transformer.reference import core
from xlsxformer.verify import compare
from xlsxformer.xlsx.read import open_book

SMALL = BARE | {"steps": 0, "layers": 1, "max_tokens": 3, "d_model": 4}
PAIR = SMALL | {"vocabulary": ["a", "b"], "target_vocabulary": [], "examples": []}
PAIR |= {"tokenizer": "words", "target_tokenizer": "words", "text": "a b a", "target": "b b a"}
MODELS = {
    "rotary, grouped": ("llama", SMALL | {"text": "the cat the"}),
    "relative": ("paper", PAIR | {"positions": "relative", "decoder_layers": 2}),
    "bilinear": ("paper", PAIR | {"scoring": "bilinear", "positions": "rotary"}),
    "concat": ("paper", PAIR | {"scoring": "concat", "positions": "rotary", "kv_heads": 1}),
    "additive": ("paper", PAIR | {"scoring": "additive", "kv_heads": 1, "lang": "zh"}),
}


@pytest.fixture(scope="module")
def book(built):
    relative = {"positions": "relative", "relative_buckets": 8, "layout": "compact"}
    return open_book(built("paper", settings=PAIR | relative))


def after_typing(graph, cells):
    given = {
        name: np.array([[x]], object if isinstance(x, str) else float) for name, x in cells.items()
    }
    return run(graph.order, given)


@pytest.mark.parametrize("model", MODELS)
def test_the_steps_end_in_the_chosen_cell_of_the_pattern(model):
    source = load_source(*MODELS[model])
    graph, random = build_graph(source), np.random.default_rng(0)
    names = zip(source.spec.attentions, graph["trace_attention_list"].value().flat, strict=True)
    for (attention, words), head in itertools.product(names, range(1, source.spec.heads + 1)):
        rows, cols = graph[f"{attention}_h{head}_pattern"].shape
        i, j = rows - 1 - random.integers(2), random.integers(cols)
        choice = {"attention": words, "head": head, "query": f"{i} · x", "key": f"{j} · x"}
        typed = {f"in_trace_{name}": value for name, value in choice.items()}
        values = after_typing(graph, typed)
        scores, pattern = (values[f"{attention}_h{head}_{x}"] for x in ("scores", "pattern"))
        assert values["trace_products"].sum() == pytest.approx(scores[i, j])
        assert values["trace_weight"].item() == pytest.approx(pattern[i, j])
        assert values["trace_cell"].item() == pytest.approx(pattern[i, j])
    checked_values(*MODELS[model], **typed)


def test_a_step_of_the_model_that_the_trace_leaves_out_fails(monkeypatch):
    softmax, attend = model_attention.softmax, core.attend

    def hotter_softmax(head, raw, by, *rest, **options):
        return softmax(head, raw, by * 2, *rest, **options)

    monkeypatch.setattr(model_attention, "softmax", hotter_softmax)
    monkeypatch.setattr(core, "attend", lambda at, raw, by, *rest: attend(at, raw, by * 2, *rest))
    with pytest.raises(AssertionError, match=r"trace_weight\b"):
        checked_values(*MODELS["rotary, grouped"])


def test_the_steps_follow_the_switches():
    graph = build_graph(load_source(*MODELS["rotary, grouped"]))
    choice = {"in_trace_query": "1 · cat", "in_trace_key": "2 · the"}
    assert after_typing(graph, choice)["trace_weight"].item() == 0
    weights = set()
    for switch in ("in_use_mask", "in_use_scaling", "in_use_positions"):
        choice[switch] = 0.0
        values = after_typing(graph, choice)
        weights.add(weight := values["trace_weight"].item())
        assert weight == pytest.approx(values["dec_1_attn_h1_pattern"][1, 2])
    assert len(weights - {0}) == 3


def test_the_lists_tell_repeats_apart_and_follow_the_sublayer(book):
    assert book.stored("trace_query_list").ravel().tolist() == ["0 · a", "1 · b", "2 · a", ""]
    cross = {"in_trace_attention": "Decoder layer 1, cross-attention", "in_text": "b b"}
    values = Evaluator(book).run(cross)
    assert values["trace_query_list"].ravel().tolist() == ["0 · <start>", "1 · b", "2 · b", "3 · a"]
    assert values["trace_key_list"].ravel().tolist() == ["0 · b", "1 · b", "", ""]


def test_a_stale_choice_falls_back_on_a_real_token(book):
    evaluator = Evaluator(book)
    for typed, text in itertools.product(["2 · a", "99 · a", "", "cat", -1.0, 1.5], ["b", ""]):
        cells = {f"in_trace_{name}": typed for name in ("attention", "head", "query", "key")}
        values = evaluator.run(cells | {"in_text": text})
        assert values["trace_query_token"].item() == f"0 · {text}"
        assert values["trace_weight"].item() == values["trace_cell"].item() == 1


@pytest.mark.libreoffice
def test_libreoffice_reads_the_drop_downs(book, tmp_path, shared_libreoffice):
    choice = {"attention": "Decoder layer 1, cross-attention", "head": 2, "query": "3 · a"}
    with edited(book.path, tmp_path / "chosen.xlsx") as edit:
        for name, value in (choice | {"key": "3 · stale"}).items():
            edit.type(f"in_trace_{name}", value)
    chosen = open_book(tmp_path / "chosen.xlsx")
    values = recalculate(chosen, "libreoffice")
    assert values["trace_weight"].item() == pytest.approx(values["dec_1_cross_h2_pattern"][3, 2])
    assert compare(chosen, values, "libreoffice").ok


def test_formulas_stay_short_with_more_heads_than_choose_takes():
    sizes = {"layers": 30, "heads": 9, "kv_heads": 3, "d_head": 2, "max_tokens": 2, "steps": 0}
    graph = build_graph(load_source("llama", BARE | sizes | {"text": "the cat"}))
    values = evaluate(graph)
    assert len(values["trace_all_q"]) == 270
    assert values["trace_weight"].item() == pytest.approx(values["dec_1_attn_h1_pattern"][1, 0])
    places = dict.fromkeys(graph.blocks, Place("A sheet", 1, 1))
    mine = [b for b in graph.blocks.values() if b.bands and b.name.startswith(("trace", "check"))]
    assert max(len(tile.formula) for block in mine for tile in block.tiles(places)) < 400
