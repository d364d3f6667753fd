"""`detail = "answer"` leaves out what the answer does not need, and changes nothing that stays."""

from math import prod

import numpy as np
import pytest

from tests.checkpoints.oracle import differences
from tests.checkpoints.tiny import FIXTURES, TASKS, settings_for
from tests.conformance.excel_rules import breaches
from tests.model.small import BARE, values_of
from tests.support import (
    edit_in_libreoffice,
    resave_in_gnumeric,
    run_cli,
    verify_planted,
)
from xlsxformer import XlsxformerError, build_workbook, open_workbook, verify_workbook
from xlsxformer.build import find_source
from xlsxformer.engines import recalculate
from xlsxformer.graph.evaluate import evaluate, run
from xlsxformer.load import load_source
from xlsxformer.spec import weights
from xlsxformer.transformer.model.main import build_graph
from xlsxformer.verify import compare
from xlsxformer.xlsx.read import open_book

pytestmark = pytest.mark.usefixtures("remembered_sheets")

ANSWER = {"detail": "answer"}
WORDS = ["<end>", "<unk>", "the", "cat", "sat"]
TINY = {"d_model": 4, "heads": 2, "d_ff": 4, "layers": 2, "max_tokens": 4, "steps": 3}


def with_tokens(count, **keys):
    """A small decoder with so many tokens. Above 256, it samples as a checkpoint does."""
    vocabulary = WORDS + [f"w{n}" for n in range(count - len(WORDS))]
    ends = {"end_token": "<end>", "unknown_token": "<unk>", "shift_text": False}
    return TINY | ends | {"tokenizer": "words", "vocabulary": vocabulary, "text": "the cat"} | keys


LARGE = with_tokens(300, **ANSWER)
SHALLOW = BARE | ANSWER | {"layers": 1, "heads": 1}  # for what happens after the layers


@pytest.mark.parametrize("name", ["gpt2", "neox_float16", "qwen3", "t5"])
def test_a_checkpoint_gives_the_logits_and_the_tokens_of_transformers(name):
    settings = {key: x for key, x in settings_for(name).items() if key != "target"}
    values = values_of(FIXTURES / name, settings | ANSWER)
    expected = np.load(FIXTURES / name / "expected.npz")
    assert "out_logits" not in values
    kept = {name: expected[name] for name in ("out_next_logits", "gen_ids")}
    assert max(differences(values, kept).values()) < 1e-5


@pytest.mark.parametrize(
    ("source", "settings"),
    [
        ("paper", {"layers": 2, "steps": 2}),
        ("llama", {"layers": 2, "steps": 2, "heads": 2, "qk_norm": True, "window": 2}),
        ("moe", {"layers": 2, "steps": 2}),
        ("gpt", with_tokens(300, steps=2, explain=True)),
        (TASKS / "bert_alike", {}),
    ],
)
def test_it_is_the_full_workbook_less_the_blocks_that_it_can_name(source, settings):
    full = values_of(source, settings | {"skip_padding": True})
    model = load_source(source, settings | ANSWER)
    brief = evaluate(build_graph(model))
    assert brief["out_text"].item() == full["out_text"].item()
    for name in full:
        is_first_layer = name.startswith(("enc_1_", "dec_1_"))
        if is_first_layer or (name.endswith("_pattern") and name.startswith(("enc_", "dec_"))):
            np.testing.assert_allclose(brief[name], full[name], atol=1e-12, err_msg=name)
    left_out = full.keys() - brief.keys()
    assert any(name.endswith("_attn_h1_scores") for name in left_out)
    assert [name for name in left_out if not model.spec.why_missing(name, brief)] == []


def test_only_the_steps_logits_are_as_long_as_the_vocabulary(built):
    settings = with_tokens(16_300, d_model=1, steps=1, **SHALLOW)
    book = open_book(built("gpt", settings=settings))
    formulas = [x for sheet in book.sheets for x in book.cells(sheet).formulas]
    assert sum(prod(x.area.shape) for x in formulas) < 1.2 * 16_300
    assert book.areas["out_next_logits"] == book.areas["gen_logits"]
    report = compare(book, recalculate(book), "formulas")
    assert report.ok and not report.reservations, report


@pytest.mark.parametrize(
    "typed",
    [
        {"in_repetition_penalty": 0.05},
        {"in_repetition_penalty": 0.2, "in_temperature": 0.3, "in_top_p": 0.6, "in_step": 3},
    ],
)
def test_a_typed_penalty_acts_although_the_scores_have_no_cells(built, typed):
    session = open_workbook(built("gpt", settings=LARGE))
    plain = session["pick_probs"]
    for name, value in typed.items():
        session[name] = value
    keys = {name.removeprefix("in_"): value for name, value in typed.items() if name != "in_step"}
    full = values_of("gpt", with_tokens(300, **keys))
    assert "gen_scores" not in session
    assert session["gen_ids"].tolist() == full["gen_ids"].tolist()
    row = typed.get("in_step", 1) - 1
    best = np.sort(full["gen_scores"][row])[::-1][:10]
    np.testing.assert_allclose(session["pick_best"].flat, best, atol=1e-9)
    assert not np.allclose(session["pick_probs"], plain)


def test_a_penalty_at_the_build_gives_the_scores_their_cells():
    assert "gen_scores" in values_of("gpt", LARGE | {"repetition_penalty": 1.2})


def test_many_steps_still_fit_a_formula(tmp_path):
    settings = with_tokens(300, d_model=2, max_tokens=2, steps=17, **SHALLOW)
    path = build_workbook("gpt", tmp_path / "a.xlsx", settings=settings).path
    assert verify_workbook(path, trials=0).ok


def test_the_steps_after_the_end_token_multiply_nothing():
    ends_at_once = {"steps": 3, "forced_bos_token_id": 0, "text": "the", "max_tokens": 2}
    values = values_of("gpt", with_tokens(9, **ends_at_once, **ANSWER))
    assert values["gen_running"].ravel().tolist() == [1, 0, 0]
    assert values["gen_logits"].any(axis=1).tolist() == [True, False, False]
    assert not values["gen_2_ffn_up"].any()


def test_a_step_that_was_not_calculated_has_no_chances():
    settings = with_tokens(9, forced_bos_token_id=0, text="the", steps=2, **SHALLOW)
    graph = build_graph(load_source("gpt", settings))
    assert evaluate(graph)["pick_own"].sum() == pytest.approx(1)
    assert not run(graph.order, {"in_step": np.array([[2.0]])})["pick_probs"].any()


def test_a_rebuild_keeps_a_typed_penalty_and_takes_it_for_no_edit(built, tmp_path):
    session = open_workbook(built("gpt", settings=with_tokens(300, steps=1, **SHALLOW)))
    assert "gen_scores" not in session
    session["in_repetition_penalty"] = 1.7
    again = build_workbook(session.save(tmp_path / "typed.xlsx"), tmp_path / "again.xlsx")
    assert again.remarks == ()
    assert open_book(again.path).stored("gen_penalty").item() == 1.7


def test_it_verifies_on_other_inputs_and_keeps_excels_rules(built):
    path = built("gpt", settings=LARGE)
    report = verify_workbook(path, trials=2)
    assert report.ok and not report.reservations, report
    assert breaches(path) == []


def test_a_wrong_inlined_step_is_named_by_the_block_that_holds_it(built):
    def unscaled(edit):
        formula = edit.book.formula_at("dec_2_attn_h1_masked", 0, 0)
        assert "/attn_divisor" in formula
        edit.formula("dec_2_attn_h1_masked", formula.replace("/attn_divisor", ""))

    report = verify_planted(built("gpt", settings=LARGE), unscaled)
    assert report.failure.block == "dec_2_attn_h1_masked"


@pytest.mark.libreoffice
def test_the_first_edits_in_libreoffice_reach_every_block(built, tmp_path):
    typed = {"in_text": '.String = "cat sat the"', "in_step": ".Value = 2"}
    typed |= {"in_repetition_penalty": ".Value = 0.2", "in_temperature": ".Value = 0.5"}
    cell = 'book.NamedRanges.getByName("{}").ReferredCells.getCellByPosition(0, 0){}'
    statements = "\n".join(cell.format(*item) for item in typed.items())
    source = built("gpt", settings=LARGE)
    saved = edit_in_libreoffice(source, tmp_path / "a.xlsx", statements, recalculate=False)
    book = open_book(saved)
    assert book.stored("in_step").item() == 2
    assert open_book(source).stored("dec_1_attn_q").any(axis=1).tolist() == [1, 1, 0, 0]
    assert book.stored("dec_1_attn_q").any(axis=1).tolist() == [1, 1, 1, 0]  # one more row woke
    assert compare(book, recalculate(book, "saved"), "saved").ok


@pytest.mark.gnumeric
def test_gnumeric_agrees(built, tmp_path):
    saved = resave_in_gnumeric(built("gpt", settings=LARGE), tmp_path / "saved.xlsx")
    assert verify_workbook(saved, "saved", trials=0).ok


def test_a_block_that_was_left_out_names_the_remedy(built):
    path = built("gpt", settings=LARGE)
    session = open_workbook(path)
    for name in ("out_logits", "dec_2_attn_h1_scores"):
        assert "--set detail=full" in run_cli("show", path, name).output
        with pytest.raises(XlsxformerError, match="--set detail=full"):
            session[name]
    for misspelt in ("out_logit", "dec_3_attn_h1_scores", "dec_2_attn_h3_q", "dec_2_ffn_open"):
        assert "The nearest is" in run_cli("show", path, misspelt).output


@pytest.mark.parametrize("settings", [{"detail": "full"}, {"backward": True}])
def test_a_rebuild_brings_the_loss_back(built, settings):
    small = built("gpt", settings=with_tokens(300, steps=1, **SHALLOW))
    again, left_behind = find_source(small, settings, "utf-8")
    assert "out_loss" in build_graph(again)
    assert (again.spec.detail, again.remarks, left_behind) == ("full", (), ())


def test_the_limit_on_cells_counts_only_the_logits_that_are_kept():
    long = with_tokens(70_000, max_tokens=512, heads=1, layers=1)
    assert load_source("gpt", long | ANSWER).spec.max_tokens == 512
    with pytest.raises(XlsxformerError, match="computed cells"):
        load_source("gpt", long)


def test_a_target_implies_the_loss():
    assert load_source("paper", ANSWER | {"target": "der"}).spec.has_loss


@pytest.mark.parametrize(
    ("name", "settings", "detail"),
    [
        ("gpt2", {}, "answer"),
        ("gpt2", {"explain": True}, "answer"),
        ("bert_masked", {}, "answer"),
        ("gpt2", {"detail": "full"}, "full"),
        ("gpt2", {"backward": True}, "full"),
        ("gpt2", {"skip_padding": False}, "full"),
        ("t5", {"target": "a dog"}, "full"),
    ],
)
def test_only_a_large_checkpoint_has_it_by_default(monkeypatch, name, settings, detail):
    assert load_source(FIXTURES / name, settings).spec.detail == "full"
    monkeypatch.setattr(weights, "_MANY", 0)
    assert load_source(FIXTURES / name, settings).spec.detail == detail
    assert load_source("gpt", {}).spec.detail == "full"
