"""Each importer against Transformers, which `verify` cannot do: it reads the imported weights."""

import numpy as np
import pytest

from tests.checkpoints.in_memory import computed
from tests.checkpoints.oracle import differences
from tests.checkpoints.tiny import (
    FIXTURES,
    NAMES,
    TEXT,
    copy_of,
    edit_json,
    edit_tensors,
    settings_for,
)
from xlsxformer.engines import recalculate
from xlsxformer.transformer.checkpoints import load_checkpoint
from xlsxformer.verify import compare
from xlsxformer.xlsx.read import open_book

# Even a float64 model of Transformers' works out RMSNorm, rotations and the loss in float32.
TOLERANCE = 1e-5
# Each has something that generation must follow too. The others differ only in what is imported.
GENERATING = ["gpt2", "llama3", "mixtral", "neox_float16", "qwen3", "t5_gated"]


def expected_of(name, generates=False):
    left_out = ["out_text"] if generates else ["out_text", "gen_ids"]
    stored = np.load(FIXTURES / name / "expected.npz")
    return {block: stored[block] for block in stored if block not in left_out}


def distances(folder, generates=False):
    """How far each block is from what Transformers computed for the fixture of that name."""
    expected = expected_of(folder.name, generates)
    source = load_checkpoint(folder, settings_for(folder.name) | {"steps": 4 if generates else 0})
    return differences(computed(source, expected), expected)


def assert_close(distances):
    assert {name: x for name, x in distances.items() if not x < TOLERANCE} == {}


@pytest.mark.parametrize("name", NAMES)
def test_the_model_computes_what_transformers_does(name):
    assert_close(distances(FIXTURES / name, generates=name in GENERATING))


def test_the_workbook_verifies_and_holds_what_transformers_computes(built):
    settings = settings_for("t5_gated") | {"steps": 0, "max_tokens": 7}
    book = open_book(built(FIXTURES / "t5_gated", settings=settings))
    blocks = recalculate(book, "formulas")
    assert_close(differences(blocks, expected_of("t5_gated")))
    assert compare(book, blocks, "formulas").failure is None


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("gpt2", {"activation_function": "gelu"}),
        ("t5", {"relative_attention_max_distance": 20}),
        ("mistral", {"sliding_window": 4}),
        ("bert", {"layer_norm_eps": 1e-3}),
    ],
)
def test_the_comparison_notices_a_slightly_different_model(tmp_path, name, keys):
    folder = copy_of(name, tmp_path)
    edit_json(folder / "config.json", **keys)
    assert max(distances(folder).values()) > TOLERANCE


def test_a_tied_table_may_be_stored_as_the_output(tmp_path):
    folder = copy_of("gpt2", tmp_path)
    edit_tensors(folder, lambda t: {k.replace("wte", "lm_head"): t[k] for k in t})
    assert_close(distances(folder))


def test_a_shared_embedding_may_be_stored_three_times(tmp_path):
    folder = copy_of("t5", tmp_path)
    names = ["encoder.embed_tokens.weight", "decoder.embed_tokens.weight"]
    edit_tensors(folder, lambda t: t | dict.fromkeys(names, t["shared.weight"]))
    assert_close(distances(folder))


@pytest.mark.parametrize("name", NAMES)
def test_the_weights_are_the_float32_matrices_that_the_spec_calls_for(name):
    source = load_checkpoint(FIXTURES / name, {})
    assert {key: weight.shape for key, weight in source.weights.items()} == source.shapes
    assert {weight.dtype for weight in source.weights.values()} == {np.dtype("float32")}


def test_defaults():
    spec = load_checkpoint(FIXTURES / "gpt2", {}).spec
    assert (spec.name, spec.max_tokens, spec.steps) == ("gpt2", 16, 4)
    assert (spec.start_token, spec.end_token) == ("", "<|endoftext|>")


def test_the_example_target_goes_only_with_the_example_text():
    example = load_checkpoint(FIXTURES / "t5", {}).spec
    assert (example.start_token, example.end_token) == ("<pad>", "</s>")
    assert example.target
    assert load_checkpoint(FIXTURES / "t5", {"text": TEXT}).spec.target == ""


@pytest.mark.parametrize("before", [[], [0, 5]])
def test_generation_stops_at_any_end_token_of_the_generation_config(tmp_path, before):
    name = "llama_bfloat16"
    folder = copy_of(name, tmp_path)
    third = int(np.load(folder / "expected.npz")["gen_ids"][2])
    edit_json(folder / "generation_config.json", eos_token_id=[*before, third])
    source = load_checkpoint(folder, settings_for(name) | {"max_tokens": 6})
    assert computed(source, ["gen_alive"])["gen_alive"].ravel().tolist() == [1, 1, 0, 0]


def test_what_is_left_out_or_chosen_for_the_user_is_remarked_on():
    heads, pooling = load_checkpoint(FIXTURES / "bert_masked", {"task": "none"}).remarks
    assert "cls.*" in heads
    assert "no pooler" in pooling
    assert load_checkpoint(FIXTURES / "bert_sentence", {}).remarks == ()
