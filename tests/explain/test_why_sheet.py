"""A workbook built with --explain, as a user types into it."""

import numpy as np
import pytest

from tests.checkpoints.tiny import FIXTURES
from tests.conformance.excel_rules import breaches
from tests.model.small import BARE, checked_values
from tests.model.test_every_block_feeds import idle
from tests.support import edited
from xlsxformer import XlsxformerError, build_workbook, open_workbook, verify_workbook
from xlsxformer.build import find_source
from xlsxformer.engines import recalculate
from xlsxformer.engines.blockwise import Evaluator
from xlsxformer.graph.evaluate import evaluate, needed, run
from xlsxformer.load import load_source
from xlsxformer.model.passes import graph_of
from xlsxformer.transformer.model.main import build_graph
from xlsxformer.verify import compare
from xlsxformer.xlsx.read import open_book

pytestmark = pytest.mark.usefixtures("remembered_sheets")

SMALL = {"layers": 1, "steps": 1, "max_tokens": 4, "d_model": 4, "d_ff": 4, "target": "a"}
SMALL |= {"architecture": "decoder-only", "vocabulary": ["a", "b", "B", "c", "*"]}
TEXTS = {"text": "a b c", "other_text": "a c c"}


@pytest.fixture(scope="module")
def path(built):
    return built("paper", explain=True, settings=SMALL, **TEXTS)


@pytest.fixture(scope="module")
def type_in(path):
    """`type_in({"in_watch": "a"})` is every block's value after typing that."""
    return Evaluator(open_book(path)).run


def cell(book, name):
    return np.asarray(book[name]).item()


def test_it_opens_on_the_models_choice_and_on_the_first_difference(type_in):
    book = type_in({})
    assert cell(book, "why_token") == cell(book, "gen_tokens") == book["lens_top"][-1, 0]
    assert cell(book, "in_patch_position") == 1
    # The only token that differs is replaced whole.
    assert cell(book, "out_patched_logit") == pytest.approx(cell(book, "out_other_logit"))
    assert cell(book, "patch_share") == pytest.approx(1)
    assert cell(book, "out_status") == cell(book, "out_checks") == "OK"


@pytest.mark.parametrize("token", ["B", "*", " c"])
def test_a_typed_token_is_watched_and_is_its_own_neighbour(type_in, token):
    book = type_in({"in_watch": token})
    assert cell(book, "why_token") == book["near_tokens"][0, 0] == token.strip()
    row = book["tok_vocab"][:, 0].tolist().index(token.strip())
    assert cell(book, "credit_total") == pytest.approx(book["out_next_logits"][row, 0])


@pytest.mark.parametrize(
    ("name", "typed", "status", "blank"),
    [
        ("in_watch", "a b", "in_watch is not one token", False),
        ("in_watch", "A", "in_watch is not one token", False),
        ("in_neighbour", "?", "in_neighbour is not one token", False),
        ("in_other_text", "a b", "different lengths", True),
        ("in_text", "a b c a", "different lengths", True),
        ("in_other_text", "a b zebra", "zebra", True),
        ("in_patch_position", 3, "past the end", True),
        ("in_other_text", "", "OK", True),
    ],
)
def test_the_status_says_what_is_wrong(type_in, name, typed, status, blank):
    book = type_in({name: typed})
    assert status in cell(book, "out_status")
    assert (cell(book, "out_patched_logit") == "") == blank
    assert cell(book, "out_checks") == "OK"


def test_a_wrong_credit_fails_the_self_check_and_verify(path, tmp_path):
    with edited(path, tmp_path / "wrong.xlsx") as edit:
        edit.formula("credit_heads", "1")
    book = open_book(tmp_path / "wrong.xlsx")
    values = recalculate(book)
    assert "credits add up" in cell(values, "out_checks")
    assert compare(book, values, "formulas").failure.block == "credit_heads"


def test_the_trials_vary_every_new_input(path):
    report = verify_workbook(path)
    varied = {name for trial in report.trials for name in trial.inputs}
    assert report.ok and not report.unchecked_blocks
    assert {"in_watch", "in_neighbour", "in_other_text", "in_dec_1_ffn_network"} <= varied
    assert {"in_patch_layer", "in_patch_position"} <= varied


def test_a_patch_that_ignores_its_layer_is_found_by_a_trial(path, tmp_path):
    with edited(path, tmp_path / "deaf.xlsx") as edit:
        edit.array_formula("patched_dec_1_stream", "patched_dec_1_ffn_norm")
    report = verify_workbook(tmp_path / "deaf.xlsx")
    assert report.trials  # which are run only if the file's own inputs give the right values
    assert report.failure.block == "patched_dec_1_stream"


def test_a_workbook_as_the_source_gains_it(built):
    plain = built("paper", text="a b c", settings=SMALL | BARE | {"heads": 1})
    found = find_source(plain, {"explain": True, "other_text": "c b a"}, "utf-8")
    values = evaluate(graph_of(found.source))
    assert cell(values, "patch_ready") == 1
    assert values["other_dec_tokens"][:3, 0].tolist() == ["c", "b", "a"]


def test_a_workbook_as_the_source_keeps_and_loses_it(path, tmp_path):
    book = open_workbook(path)
    book["in_watch"], book["in_patch_layer"], book["in_dec_1_ffn_network"] = "B", 1, 0
    book.save(tmp_path / "2.xlsx")
    again = build_workbook(tmp_path / "2.xlsx", tmp_path / "3.xlsx", lang="zh").path
    rebuilt = open_book(again)
    for name in ("in_other_text", "why_token", "in_patch_layer", "out_patched_logit"):
        assert rebuilt.stored(name).item() == pytest.approx(cell(book, name))
    assert breaches(again) == []
    without = find_source(again, {"explain": False}, "utf-8")
    assert "in_watch" in " ".join([*without.source.remarks, *without.left_behind])


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("linear", {"explain": True}, "generates none"),
        (FIXTURES / "bert", {"explain": True}, "generates none"),
        ("gpt", {"explain": True, "settings": {"steps": 0}}, "generates none"),
        ("gpt", {"explain": True, "settings": {"layout": "compact"}}, "compact"),
        ("gpt", {"explain": True, "exercise": True}, "answers away"),
        ("paper", {"other_text": "a", "settings": SMALL}, "only one text"),
    ],
)
def test_where_it_cannot_work_one_line_says_so(tmp_path, source, options, message):
    with pytest.raises(XlsxformerError, match=message) as refusal:
        build_workbook(source, tmp_path / "no.xlsx", **options)
    assert "\n" not in str(refusal.value) and not list(tmp_path.iterdir())


def test_the_limit_on_cells_counts_the_steps_of_the_second_text_and_of_the_patch():
    many_steps = {"layers": 12, "heads": 8, "d_ff": 1, "steps": 256}
    assert load_source("gpt", many_steps).spec.steps == 256
    with pytest.raises(XlsxformerError, match="computed cells"):
        load_source("gpt", many_steps | {"explain": True})


@pytest.mark.parametrize("template", ["translate", "moe"])
def test_the_answer_is_the_same_and_waits_for_no_explanation(template):
    plain, graph = (
        build_graph(load_source(template, {"explain": x, "steps": 2})) for x in (False, True)
    )
    assert evaluate(graph)["gen_logits"].tolist() == evaluate(plain)["gen_logits"].tolist()
    assert idle(graph) == []
    read = {block for block, _ in needed(graph, ["out_text", "out_status", "pick_drawn"])}
    new = {x.name for x in read if x.name not in plain and x.address.stack != "other"}
    assert new == {"why_watch_id", "why_neighbour_id"}


def explained(template, keys, **cells):
    graph = build_graph(load_source(template, {"explain": True, **keys}))
    return run(graph.order, {name: np.array([[x]], float) for name, x in cells.items()})


def test_a_later_step_is_explained_as_the_first_step_of_a_longer_prompt():
    texts = {"text": "the cat is hungry", "other_text": "the dog is hungry"}
    later = explained("gpt", texts | {"steps": 4}, in_step=4, in_patch_layer=1)
    answer = " ".join(later["gen_tokens"][:3, 0])
    longer = {key: f"{text} {answer}" for key, text in texts.items()}
    first = explained("gpt", longer | {"steps": 1}, in_patch_layer=1)
    for name in ("why_id", "lens_watch", "credit_heads", "credit_parts", "patch_logits"):
        assert later[name] == pytest.approx(first[name]), name
    assert later["out_other_logit"].item() != pytest.approx(later["why_logit"].item())


def test_a_translators_later_step_reads_the_first_texts_answer_in_every_run():
    later = explained("translate", {"steps": 3}, in_step=3)
    assert later["why_token"].item() == "machine"
    assert later["credit_total"].item() == pytest.approx(later["gen_logits"][2].max())
    forced = explained("translate", {"steps": 1, "text": "我在家学习深度学习"})
    expected = forced["out_logits"][2, int(later["why_id"].item())]
    assert later["out_other_logit"].item() == pytest.approx(expected)


def test_the_default_workbook_opens_on_something_to_see():
    graph = build_graph(load_source("translate", {"explain": True, "steps": 1}))
    values = evaluate(graph)
    assert len(values["lens_watch"]) == 4
    assert values["patch_share"].item() > 0.9
    assert np.diff(np.sort(values["near_lines_y"][:, 1])).min() > 0.19 * values["near_reach"].item()
    # The second text is only an example, so a text of another length is no mistake.
    shorter = run(graph.order, {"in_text": np.array([["我爱苹果"]], object)})
    assert "length" not in shorter["out_status"].item()
    assert shorter["patch_share"].item() == ""


def test_the_plot_keeps_nearly_as_much_spread_as_any_flat_picture_can():
    values = evaluate(build_graph(load_source("translate", {"explain": True, "steps": 1})))
    best = np.linalg.svd(values["near_units"] - values["near_centre"], compute_uv=False)[:2]
    assert np.square(values["near_points"]).sum() == pytest.approx(np.square(best).sum(), rel=0.02)


@pytest.mark.parametrize(
    "keys",
    [
        {"parallel_residual": True, "norm": "none", "final_norm": True, "scoring": "concat"},
        {"architecture": "decoder-only", "shift_text": True, "positions": "rotary", "window": 4},
    ],
)
def test_the_reference_agrees_on_a_later_step(keys):
    texts = {"text": "the cat sleeps", "other_text": "the dog sleeps"}
    settings = texts | keys | {"explain": True, "steps": 3, "heads": 1, "detail": "answer"}
    typed = {"in_step": 3, "in_patch_layer": 1, "in_watch": "<unk>", "in_use_residual": 0}
    values = checked_values("paper", settings, **typed)
    assert values["out_other_logit"].item() != pytest.approx(values["why_logit"].item())


def test_the_reference_agrees_on_a_patch_past_the_end():
    values = checked_values("paper", SMALL | TEXTS | {"explain": True}, in_patch_position=3)
    assert "past the end" in values["out_status"].item()


def test_the_reference_agrees_on_a_watched_space_and_a_second_end_token():
    keys = {"tokenizer": "chars", "vocabulary": ["a", " ", "b"], "other_end_tokens": ["b"]}
    values = checked_values("paper", SMALL | keys | {"text": "a a", "explain": True}, in_watch=" ")
    assert values["why_watch_id"].item() == 1


def test_a_translator_verifies_on_other_inputs(built):
    """benchmarks/explain.py tries random models."""
    keys = {"architecture": "encoder-decoder", "heads": 1, "steps": 2, "detail": "answer"}
    settings = SMALL | BARE | keys
    del settings["target"]  # which would imply full detail
    path = built("paper", explain=True, settings=settings, **TEXTS)
    report = verify_workbook(path, trials=1)
    assert report.ok and not report.unchecked_blocks, report


@pytest.mark.libreoffice
def test_libreoffice_computes_every_block(path, shared_libreoffice):
    report = verify_workbook(path, "libreoffice", trials=0)
    assert report.ok and not report.unchecked_blocks, report
