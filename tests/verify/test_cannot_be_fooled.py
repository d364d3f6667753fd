"""What `verify` must refuse, what it must accept, and where it must point."""

import json
from pathlib import Path

import pytest

from tests.support import edited, make_workbook, resave_in_libreoffice, resave_in_openpyxl
from tests.verify.mutations import blamed, broken, computed_blocks
from xlsxformer.errors import XlsxformerError
from xlsxformer.verify import Report, verify_workbook
from xlsxformer.verify.paths import find_workbooks
from xlsxformer.xlsx.read import CellError, open_book


def assert_fails(report, block, kind, cell=None):
    assert not report.ok
    assert (report.failure.block, report.failure.kind) == (block, kind)
    if cell:
        area = open_book(report.path).area(block)
        assert (report.failure.sheet, report.failure.cell) == (area.sheet, area.cell(*cell))


def test_every_block_with_a_formula_is_compared_and_the_file_is_left_alone(backward, generating):
    for path in (backward, generating):
        before, report = path.read_bytes(), verify_workbook(path, trials=0)
        assert report.ok and not report.remarks
        book = open_book(path)
        assert report.cells >= sum(book.area(name).size for name in computed_blocks(path))
        assert path.read_bytes() == before


def test_a_wrong_formula_under_right_cached_values_is_described_in_full(after, tiny):
    report = after(
        lambda edit: edit.formula("dec_1_attn_h1_scaled", "=dec_1_attn_h1_scores/2"), tiny
    )
    assert_fails(report, "dec_1_attn_h1_scaled", "value", (0, 0))
    failure, score = report.failure, open_book(tiny).stored("dec_1_attn_h1_scores")[0, 0]
    assert failure.formula == "=dec_1_attn_h1_scores/2"
    assert (failure.expected, failure.actual) == pytest.approx((score / 2**0.5, score / 2))
    for part in (failure.sheet, failure.cell, failure.formula, f"{failure.actual:.15g}", "FAILED"):
        assert part in str(report)
    data = json.loads(json.dumps(report.as_json(), allow_nan=False))
    assert (data["ok"], data["failure"]["block"]) == (False, failure.block)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("tiny", "tok_rest"),
        ("translator", "dec_1_cross_h1_masked"),
        ("tiny", "out_ids"),
        ("generating", "gen_1_attn_k"),
        ("generating", "gen_weights"),
        ("generating", "gen_drawn"),
    ],
)
def test_a_slight_error_in_a_block_s_last_formula_is_blamed_on_it(request, tmp_path, model, name):
    book = request.getfixturevalue(model)
    report = verify_workbook(broken(book, tmp_path / "copy.xlsx", name, -1))
    assert_fails(report, name, "value")


def test_a_wrong_round_of_byte_pair_merging_is_blamed_on_its_block(built, tmp_path):
    checkpoint = Path(__file__).parents[1] / "checkpoints" / "fixtures" / "gpt2"
    book = built(checkpoint, text="the cat", settings={"max_tokens": 4, "steps": 0, "max_bytes": 8})
    report = verify_workbook(broken(book, tmp_path / "copy.xlsx", "tok_merge_at", 1))
    assert_fails(report, "tok_merge_at", "value", (1, 0))


def test_an_early_step_is_blamed_before_the_blocks_that_its_token_feeds(generating, tmp_path):
    report = verify_workbook(broken(generating, tmp_path / "copy.xlsx", "gen_ids", 0))
    assert_fails(report, "gen_ids", "value", (0, 0))


@pytest.mark.parametrize(
    "name", ["grad_dec_1_attn_h1_max", "grad_w_dec_embed", "new_w_out", "out_loss_after"]
)
def test_a_slight_error_in_the_backward_pass_is_blamed_on_its_block(backward, tmp_path, name):
    assert blamed(backward, tmp_path / "copy.xlsx", name) == name


def test_one_cell_of_a_gradient_that_is_off_by_a_ten_millionth_is_found(after, built):
    backward = built("linear", backward=True)
    stored, name = open_book(backward), "grad_w_out"
    area = stored.area(name)
    here = f"(ROW({name})={area.row + 1})*(COLUMN({name})={area.col + 2})"
    formula = f"=MMULT(TRANSPOSE(dec_out),grad_out_logits)+1E-7*{here}"
    report = after(lambda edit: edit.array_formula(name, formula), backward)
    assert_fails(report, name, "value", (1, 2))
    assert report.failure.expected == pytest.approx(stored.stored(name)[1, 2], abs=1e-13)


def test_pasted_values_fail_though_they_are_right(after, tiny):
    report = after(lambda edit: edit.paste_values("dec_1_ffn_hidden"), tiny)
    assert_fails(report, "dec_1_ffn_hidden", "constant", (0, 0))
    assert sum(stage.failed for stage in report.stages) == 1


@pytest.mark.parametrize("as_formula", [False, True])
def test_one_pasted_cell_fails(after, tiny, as_formula):
    value = float(open_book(tiny).stored("dec_embed")[2, 1])

    def paste(edit):
        (edit.formula if as_formula else edit.type)(
            "dec_embed", f"={value}" if as_formula else value, 2, 1
        )

    assert_fails(after(paste, tiny), "dec_embed", "constant", (2, 1))


def test_a_cleared_cell_fails(after):
    report = after(lambda edit: edit.type("out_loss", None))
    assert_fails(report, "out_loss", "constant")
    assert "blank" in report.failure.message


def test_an_error_cell_fails(after):
    report = after(lambda edit: edit.formula("out_perplexity", "=out_loss/0"))
    assert_fails(report, "out_perplexity", "error")
    assert report.failure.actual == "#DIV/0!"


def test_a_function_that_the_engine_lacks_is_reported_as_such(after):
    report = after(lambda edit: edit.formula("out_perplexity", "=EXP(OFFSET(out_loss,0,0))"))
    assert_fails(report, "out_perplexity", "unsupported")
    assert "libreoffice" in report.failure.message


@pytest.mark.parametrize("definition", [None, "#REF!"])
@pytest.mark.parametrize("name", ["out_logits", "w_out", "in_target", "out_uniform_loss"])
def test_a_missing_block_fails(after, name, definition):
    report = after(lambda edit: edit.define(name, definition))
    assert_fails(report, name, "missing")
    assert name == "out_uniform_loss" or name in report.failure.formula


def test_a_missing_gradient_fails(after, built):
    backward = built("linear", backward=True)
    assert_fails(after(lambda e: e.define("grad_w_out", None), backward), "grad_w_out", "missing")


@pytest.mark.parametrize(
    ("model", "name"), [("tiny", "out_probs"), ("generating", "gen_tokens"), ("linear", "w_out")]
)
def test_a_block_that_lost_a_row_fails(after, request, model, name):
    def shrink(edit):
        area = edit.book.area(name)
        edit.define(name, str(area._replace(height=area.height - 1)))

    assert_fails(after(shrink, request.getfixturevalue(model)), name, "shape", (0, 0))


@pytest.mark.parametrize("value", ["0,5", None, True, CellError("#N/A")])
def test_a_weight_that_is_no_number_is_named_with_its_address(after, value):
    report = after(lambda edit: edit.type("w_out", value, 1, 3))
    assert_fails(report, "w_out", "input", (1, 3))


@pytest.mark.parametrize(
    ("name", "value"), [("in_temperature", "hot"), ("in_use_mask", "off"), ("in_plot_x", 99)]
)
def test_an_unusable_input_is_named(after, generating, name, value):
    assert_fails(after(lambda edit: edit.type(name, value), generating), name, "input", (0, 0))


@pytest.mark.parametrize("name", ["pos_pair", "dec_position", "dec_end_id"])
def test_a_changed_table_fails(after, generating, name):
    assert_fails(after(lambda edit: edit.type(name, 3), generating), name, "value", (0, 0))


def test_a_vocabulary_that_fits_no_embedding_gets_a_message(after, tiny):
    def widen(edit):
        edit.define("tok_vocab", str(edit.book.area("tok_vocab")._replace(width=2)))
        edit.type("in_text", "branch")

    with pytest.raises(XlsxformerError, match="do not fit each other"):
        after(widen, tiny)


def test_nothing_compared_fails(tmp_path):
    report = verify_workbook(make_workbook(tmp_path / "spec only.xlsx"))
    assert (report.ok, report.cells) == (False, 0)
    assert not Report(report.path, "formulas", stages=(), failure=None).ok


def test_wrong_cached_values_under_right_formulas_pass_with_a_remark(after):
    report = after(lambda edit: edit.spoil_cached("out_probs"))
    assert report.ok
    assert len(report.remarks) == 1 and "out_probs differ" in report.remarks[0]


def test_a_file_without_cached_values_passes(built, tmp_path):
    report = verify_workbook(resave_in_openpyxl(built("linear"), tmp_path / "copy.xlsx"), trials=0)
    assert report.ok and "no cached values" in report.remarks[0]


def test_edited_weights_texts_and_settings_pass(after, translator):
    def change(edit):
        edit.type("w_enc_1_attn_k", 2.5, 1, 1)
        edit.formula("w_out_bias", "=in_seed/7")
        edit.type("in_text", "a dog sleeps")
        edit.type("in_target", None)
        edit.type("in_temperature", 1.5)
        edit.type("in_top_k", None)
        edit.type("in_seed", 11)
        edit.type("in_use_residual", 0)
        edit.type("in_dec_1_cross_heads", 0, 0, 1)

    assert after(change, translator).ok


@pytest.mark.libreoffice
def test_the_other_engines_see_through_cached_values_too(built, tmp_path):
    book = built("linear")
    wrong = broken(book, tmp_path / "错 wrong.xlsx", "out_max", 0)
    assert_fails(verify_workbook(wrong, "libreoffice"), "out_max", "value", (0, 0))
    with pytest.raises(XlsxformerError, match="prove nothing"):
        verify_workbook(book, "saved")
    saved = resave_in_libreoffice(book, tmp_path / "saved.xlsx")
    assert verify_workbook(saved, "saved", trials=0).ok
    with edited(saved, tmp_path / "miscalculated.xlsx") as edit:
        edit.spoil_cached("out_exp")
    assert_fails(verify_workbook(tmp_path / "miscalculated.xlsx", "saved"), "out_exp", "value")


def test_folders_give_their_workbooks_but_no_lock_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(XlsxformerError, match="no workbook to check in out"):
        find_workbooks()
    (tmp_path / "out").mkdir()
    for name in ("~$a.xlsx", ".~lock.a.xlsx#", "notes.txt"):
        (tmp_path / "out" / name).touch()
    with pytest.raises(XlsxformerError, match="no workbook"):
        find_workbooks(["out"])
    for name in ("b.XLSX", "a.xlsx"):
        (tmp_path / "out" / name).touch()
    assert [path.name for path in find_workbooks()] == ["a.xlsx", "b.XLSX"]
    assert [path.name for path in find_workbooks(["out/b.XLSX", "out"])] == ["b.XLSX", "a.xlsx"]
