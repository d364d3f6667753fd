"""The graph against Transformers' `generate`, and the reference against the graph.

See `make_processors.py`.
"""

from collections import ChainMap
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tests.checkpoints.tiny import FIXTURES
from tests.sampling import sampling_cases as cases
from tests.tokens.books import constants
from xlsxformer.graph.evaluate import evaluate, run
from xlsxformer.load import load_source
from xlsxformer.reference.record import Record
from xlsxformer.transformer.model.main import build_graph
from xlsxformer.transformer.reference.main import run_reference
from xlsxformer.verify.judging import errors

EXPECTED = np.load(cases.EXPECTED)


@cache
def model(name):
    if name in cases.CHECKPOINTS:
        sizes = {"text": cases.TEXT, "max_tokens": 7, "max_bytes": 19, "steps": cases.STEPS}
        return load_source(FIXTURES / name, sizes)
    size = int(name)
    keys = {"architecture": "decoder-only", "layers": 1, "heads": 1, "d_model": 2, "d_ff": 2}
    keys |= {"norm": "none", "positions": "none"}
    keys |= {"vocabulary": [f"w{n}" for n in range(size)], "text": f"w{cases.PROMPT[0]}"}
    keys |= {"end_token": "", "unknown_token": "", "max_tokens": 2, "steps": cases.STEPS}
    source = load_source("paper", keys)
    fixed = {"w_out": np.zeros((2, size)), "w_out_bias": cases.tied_logits(size)[None, :]}
    return replace(source, weights=ChainMap(fixed, source.weights))


def steps_for(name, settings):
    """Fixed logits give every step the same chances, unless the history counts."""
    if name in cases.CHECKPOINTS:
        return 4
    return cases.STEPS if settings.keys() & {"repetition_penalty", "no_repeat_ngram_size"} else 3


def drawn_from(values):
    """Each step's probabilities over the whole vocabulary."""
    if "gen_kept" in values:
        return values["gen_kept"] / values["gen_kept_total"]
    scores = values["gen_scores"]
    last = values["gen_last_score"]
    stays = (scores > last) | (scores == last) & (values["gen_token_ids"] >= values["gen_last_id"])
    odds = np.exp((scores - values["gen_lead"]) / values["gen_temperature"])
    return odds * stays / values["gen_kept_total"]


@pytest.mark.parametrize(("name", "case"), cases.CASES)
def test_every_step(name, case):
    settings = cases.SETTINGS[case]
    steps = steps_for(name, settings)
    spec = model(name).spec.model_copy(update=settings | {"steps": steps})
    graph = build_graph(replace(model(name), spec=spec))
    ids = EXPECTED[f"{name} {case} ids"][:steps]
    probs = EXPECTED[f"{name} {case} probs"][:steps]
    step = {"in_step": np.array([[3.0]])}
    values = run(graph.order, step)
    if "temperature" in settings:  # the draws are Transformers' own, so follow them
        bands = [(block, band) for block, band in graph.order if block.name != "gen_ids"]
        given = {"gen_ids": ids[:, None] * 1.0, "gen_token_ids": graph["gen_token_ids"].value()}
        followed = run(bands, step | given)
        ours = drawn_from(followed)
        if name == "300":  # PyTorch's sort fixes how many of many equals stay, but not which
            ours, probs = np.sort(ours), np.sort(probs)
        np.testing.assert_allclose(ours, probs, atol=1e-5)
        assert followed["gen_left_p"][:, 0].tolist() == (probs > 0).sum(axis=1).tolist()
        listed = np.sort(probs[2])[::-1][:9]
        assert followed["pick_drawn"][:9, 0] == pytest.approx(listed, abs=1e-5)
    else:
        assert values["gen_ids"][:, 0].tolist() == ids.tolist()
        listed = probs[2, values["pick_ids"][:, 0].astype(int)]
        assert values["pick_probs"][:, 1] == pytest.approx(listed, abs=1e-5)

    weights = {
        key: x.value().astype(float) for key, x in graph.blocks.items() if x.role == "weight"
    }
    record = Record(constants(graph) | weights | step, version=3)
    run_reference(record, spec)
    for block in values.keys() - {"gen_best_ids"}:  # which of equals it lists is free
        if block.startswith(("gen_", "pick_")) and values[block].dtype != object:
            assert errors(record.noted(block), values[block], spec.mask_value).max() <= 1, block


def test_the_next_logits_stay_the_models_own():
    source = model("12")
    spec = source.spec.model_copy(update=cases.SETTINGS["everything"] | {"steps": 2})
    values = evaluate(build_graph(replace(source, spec=spec)))
    assert values["out_next_logits"][:, 0].tolist() == cases.tied_logits(12).tolist()
