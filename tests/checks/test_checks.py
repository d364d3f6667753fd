from functools import cache

import pytest

from tests.support import edited
from xlsxformer.engines import recalculate
from xlsxformer.engines.blockwise import Evaluator
from xlsxformer.texts import text
from xlsxformer.xlsx.read import CellError, open_book

SIZES = {"steps": 2, "max_tokens": 4, "heads": 2, "kv_heads": 1, "d_model": 4, "d_ff": 3}
OPTIONS = {
    "llama": {"settings": SIZES | {"text": "the cat sat"}},
    "scoring": {"settings": {"unit_length": True, "compare_scoring": False}},
    "linear": {"backward": True},
}


@pytest.fixture(scope="module")
def evaluator(built):
    return cache(lambda template: Evaluator(open_book(built(template, **OPTIONS[template]))))


@pytest.mark.parametrize(
    ("template", "block", "wrong", "tested", "rule"),  # `wrong` is a value, or another block
    [
        ("llama", "dec_1_attn_h2_sum", 5.0, "dec_1_attn_h2_pattern", "softmax"),
        ("llama", "dec_1_attn_h2_exp", CellError("#DIV/0!"), "dec_1_attn_h2_pattern", "softmax"),
        ("llama", "gen_1_attn_h2_sum", 5.0, "gen_1_attn_h2_pattern", "softmax"),
        ("llama", "dec_mask", 0.0, "dec_1_attn_h1_pattern", "mask"),
        ("llama", "dec_causal", 1.0, "dec_1_attn_h1_pattern", "mask"),
        ("llama", "dec_sin", "dec_cos", "dec_1_attn_h1_q_turned", "turn"),
        ("llama", "dec_1_attn_norm_unit", "dec_in", "dec_1_attn_norm_unit", "size"),
        ("llama", "dec_out", "oops", "dec_out", "numbers"),
        ("llama", "out_probs", "out_exp", "out_probs", "probs"),
        ("llama", "out_token_loss", -1.0, "out_token_loss", "loss"),
        ("scoring", "enc_1_attn_norm_mean", 0.0, "enc_1_attn_norm_unit", "mean"),
        ("scoring", "enc_1_attn_norm_variance", 7.0, "enc_1_attn_norm_unit", "size"),
        ("linear", "grad_out_logits", "out_probs", "grad_out_logits", "grad"),
        ("scoring", "out_length", 2.0, "out_vector", "length"),
    ],
)
def test_a_broken_block_is_named_on_the_front(evaluator, template, block, wrong, tested, rule):
    book = evaluator(template).book
    assert book.stored("out_checks").item() == "OK"
    values = evaluator(template).run({block: book.stored(wrong) if wrong in book.areas else wrong})
    assert values["out_checks"].item() == f"{tested} fails a check: {text('en', f'check.{rule}')}"
    assert values["check_counts"][list(values["check_rules"].flat).index(rule)] >= 1


@pytest.mark.parametrize(
    "typed",
    [{"in_use_mask": 0.0}, {"in_use_residual": 0.0}, {"in_text": ""}, {"in_text": "a " * 9}],
    ids=str,
)
def test_no_switch_and_no_text_raises_a_false_alarm(evaluator, typed):
    assert evaluator("llama").run(typed)["out_checks"].item() == "OK"


@pytest.mark.libreoffice
def test_libreoffice_shows_a_failure_and_not_the_error_value(built, tmp_path, shared_libreoffice):
    path = built("scoring", lang="zh", settings={"layout": "compact"})
    with edited(path, tmp_path / "broken.xlsx") as edit:
        edit.array_formula("compare_concat_sum", "=1/0")
    verdict = recalculate(open_book(tmp_path / "broken.xlsx"), "libreoffice")["out_checks"].item()
    assert verdict == "compare_concat_pattern 未通过检查：注意力权重每行之和为 1"
