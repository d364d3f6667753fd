"""`build WORKBOOK.xlsx`. What the two files compute is compared by recalculating both."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.checkpoints.tiny import FIXTURES, TEXT
from tests.conformance.workbooks import checkpoint_workbook, with_few_ranks
from tests.exercises.students import student
from tests.support import edited, resave_in_openpyxl
from xlsxformer import XlsxformerError, build_workbook, show_block, verify_workbook
from xlsxformer.build import find_source
from xlsxformer.graph.evaluate import evaluate
from xlsxformer.model.passes import graph_of
from xlsxformer.xlsx.read import open_book

pytestmark = pytest.mark.usefixtures("remembered_sheets")

SMALL = {"max_tokens": 4, "steps": 0, "max_bytes": 12}


@pytest.fixture
def mine(tmp_path):
    return tmp_path / "mine.xlsx"


@pytest.fixture
def rebuild(tmp_path):
    return lambda source, **options: build_workbook(source, tmp_path / "new.xlsx", **options)


def calculated(path, name):
    return show_block(path, name).values


def rebuilt_in_memory(path, **settings):
    """The values of the new workbook's blocks, and the remarks, without writing it."""
    source, left_behind = find_source(path, settings, "utf-8")
    graph = graph_of(source)
    given = {name: block.value() for name, block in graph.blocks.items() if not block.bands}
    return given | evaluate(graph), (*source.remarks, *left_behind)


def assert_same_logits(old, new):
    """Also the cached values, which the new file shows before anything is recalculated."""
    name = "out_logits" if open_book(old).spec.has_logits else "out_vector"
    expected = calculated(old, name)
    np.testing.assert_allclose(calculated(new, name), expected, rtol=0, atol=1e-9)
    np.testing.assert_allclose(open_book(new).stored(name), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("template", ["linear", "scoring"])
def test_an_untouched_workbook_builds_itself_again(built, rebuild, template):
    again = rebuild(built(template))
    assert again.path.read_bytes() == built(template).read_bytes() and not again.remarks


def test_a_trained_translator_builds_itself_again(translator, rebuild):
    assert open_book(translator).formula_at("in_target", 0, 0) == "=out_text"
    again = rebuild(translator)
    assert again.path.read_bytes() == translator.read_bytes() and not again.remarks


def test_edits_outlast_a_new_language(translator, mine):
    third = open_book(translator).stored("trace_attention_list")[2, 0]
    with edited(translator, mine) as edit:
        edit.type("in_text", "我爱苹果")
        edit.type("in_target", "I love tea")
        edit.type("in_enc_1_attn_heads", 0, 0, 1)
        edit.type("in_use_scaling", 0)
        edit.type("in_seed", 7)
        edit.formula("in_temperature", "=1/4")
        edit.type("w_out", 0.125, 2, 3)
        edit.formula("w_enc_1_attn_k", "=in_seed/10", 1, 1)
        edit.type("tok_vocab", "汤", 18)
        edit.type("in_trace_attention", third)
    before = mine.read_bytes()
    new, remarks = rebuilt_in_memory(mine, lang="zh")
    assert mine.read_bytes() == before and not remarks
    np.testing.assert_allclose(new["out_logits"], calculated(mine, "out_logits"), rtol=0, atol=1e-9)
    assert new["w_enc_1_attn_k"][1, 1] == 0.7 and new["tok_vocab"][18, 0] == "汤"
    assert (new["in_temperature"].item(), new["in_seed"].item()) == (0.25, 7)
    assert new["in_trace_attention"].item() == new["trace_attention_list"][2, 0] != third


def test_edits_and_the_learning_rate_outlast_a_new_view(built, rebuild, mine):
    with edited(built("linear", settings={"learning_rate": 0.01}), mine) as edit:
        edit.type("in_vector", 2.5)
        edit.type("w_out", 0.125, 1, 2)
    new = rebuild(mine, backward=True)
    assert_same_logits(mine, new.path)
    assert open_book(new.path).stored("in_learning_rate").item() == 0.01 and not new.remarks


def test_flags_and_settings_go_on_top(one_page, rebuild, mine):
    with edited(one_page, mine) as edit:
        edit.type("in_text", "学习")
        edit.type("w_out", 3.0)
        edit.type("in_use_scaling", 0)
    new = rebuild(mine, text="机器", settings={"norm": "after", "seed": 4})
    book = open_book(new.path)
    assert (book.stored("in_text").item(), book.stored("w_out")[0, 0]) == ("机器", 3.0)
    assert book.stored("in_use_scaling").item() == 0
    assert "Changing norm" in new.remarks[0] and "10 of the 28" in new.remarks[1]
    assert verify_workbook(new.path, trials=0).ok


def test_what_is_not_carried_over_is_named(one_page, rebuild, mine, tmp_path):
    with edited(one_page, tmp_path / "step.xlsx") as edit:
        edit.array_formula("enc_1_attn_h1_scaled", "=enc_1_attn_h1_scores")
        edit.paste_values("enc_in")
        edit.type("in_enc_1_attn_heads", 0)
    resave_in_openpyxl(tmp_path / "step.xlsx", mine, lambda book: book.create_sheet("My notes"))
    new = rebuild(mine, settings={"heads": 1})
    remarks = " ".join(new.remarks)
    assert "changes to enc_in, enc_1_attn_h1_scaled are not" in remarks
    assert "My notes" in remarks and "typed in in_enc_1_attn_heads" in remarks
    assert verify_workbook(new.path, trials=0).ok


def test_an_input_that_the_model_cannot_use_is_named(one_page, mine):
    with edited(one_page, mine) as edit:
        edit.type("in_use_mask", "off")
        edit.type("in_plot_x", 99)
        edit.array_formula("enc_1_attn_q", "=2*enc_in")
    _, (inputs, formulas) = rebuilt_in_memory(mine)
    assert "has in in_use_mask, in_plot_x, so" in inputs and "to enc_1_attn_q are" in formulas


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda edit: edit.type("w_out", "x", 1, 2), r"\(w_out\) holds 'x', where a number"),
        (lambda edit: edit.formula("w_out", "=1/0"), r"\(w_out\) holds '#DIV/0!'"),
        (lambda edit: edit.define("w_out", "#REF!"), "w_out were deleted"),
        (lambda edit: edit.formula("tgt_vocab", "=1/0"), "where a text belongs"),
    ],
)
def test_a_damaged_source_is_refused_by_its_cell(built, rebuild, mine, spoil, words):
    with edited(built("linear"), mine) as edit:
        spoil(edit)
    with pytest.raises(XlsxformerError, match=f"^{mine}: .*{words}"):
        rebuild(mine)
    assert list(mine.parent.iterdir()) == [mine]


def test_the_source_is_never_replaced(built, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = build_workbook("linear").path
    before = source.read_bytes()
    (tmp_path / "link.xlsx").hardlink_to(source)
    for output in (source, tmp_path / "link.xlsx"):
        with pytest.raises(XlsxformerError, match="never changed"):
            build_workbook(source, output, backward=True, force=True)
    assert build_workbook(source, backward=True).path == Path("out/linear-new.xlsx")
    key = Path(shutil.copy(source, "mine-key.xlsx"))
    with pytest.raises(XlsxformerError, match="never changed"):
        build_workbook(key, "mine.xlsx", exercise=True)
    assert source.read_bytes() == key.read_bytes() == before


def test_tiktoken_stays_live_without_its_files(built, rebuild, monkeypatch):
    source = with_few_ranks(built)
    monkeypatch.setattr("tiktoken.get_encoding", None)
    assert rebuild(source).path.read_bytes() == source.read_bytes()


@pytest.mark.parametrize("family", ["llama_bfloat16", "t5_gated", "bert"])
def test_a_checkpoints_workbook_needs_no_checkpoint(built, family):
    source = checkpoint_workbook(built, family)
    old = open_book(source)
    new, remarks = rebuilt_in_memory(source, lang="zh")
    name = "out_logits" if old.spec.has_logits else "out_vector"
    np.testing.assert_allclose(new[name], calculated(source, name), rtol=0, atol=1e-9)
    assert old.areas.keys() == new.keys() and not remarks
    hint = "".join(new["out_hint"].flat) if "out_hint" in new else ""
    assert ("[MASK]" in hint) == (family == "bert")
    for name in (x for x in old.areas if x.startswith("tok_") and not old.has_formula(x).any()):
        assert new[name].tolist() == old.stored(name).tolist(), name


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"tokenizer": "chars"}, "tokenizer is fixed by the checkpoint"),
        ({"max_tokens": 400}, "weights cover only"),
    ],
)
def test_what_a_checkpoint_has_fixed_stays_fixed(built, rebuild, settings, words):
    with pytest.raises(XlsxformerError, match=words):
        rebuild(checkpoint_workbook(built, "bert"), settings=settings)


def test_stored_ids_come_over_as_edited(built, rebuild, mine):
    # Formulas cannot put this accent into the form that the tokenizer wants, so ids are stored.
    with edited(built(FIXTURES / "neox_serial", text="e\u0301", settings=SMALL), mine) as edit:
        edit.type("tok_ids", 5)
        edit.type("in_text", "another")
    new = rebuild(mine)
    assert_same_logits(mine, new.path)
    assert new.status == calculated(mine, "out_status").item() != "OK"
    with pytest.raises(XlsxformerError, match=r"no tokenizer.*build from the checkpoint"):
        rebuild(mine, text=TEXT)


def test_an_exercise_and_its_key_keep_their_numbers(tmp_path, mine):
    first = build_workbook("linear", tmp_path / "a.xlsx", exercise=True, settings={"seed": 3})
    with student(first.path, mine, solved=["out_logits"]):
        pass
    again = build_workbook(mine, tmp_path / "b.xlsx")
    assert "answers in out_logits are not" in again.remarks[-1]
    assert open_book(again.path).spec.exercise == open_book(first.path).spec.exercise
    assert_same_logits(first.key, again.key)
    assert_same_logits(first.key, build_workbook(first.key, tmp_path / "c.xlsx", exercise=True).key)
    other = build_workbook(first.key, tmp_path / "d.xlsx", exercise=True, settings={"seed": 4})
    assert not np.allclose(*(calculated(key, "out_logits") for key in (first.key, other.key)))


@pytest.mark.libreoffice
def test_a_file_that_libreoffice_saved(one_page, saved_by_libreoffice, rebuild):
    new = rebuild(saved_by_libreoffice)
    assert not new.remarks and new.path.read_bytes() == one_page.read_bytes()
