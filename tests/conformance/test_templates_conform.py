"""No workbook that we ship a template or an importer for breaks one of Excel's rules."""

import pytest

from tests.conformance.excel_rules import breaches
from tests.conformance.workbooks import checkpoint_workbook, of_an_exercise, small_workbook
from xlsxformer.spec.templates import templates


@pytest.mark.parametrize("template", templates())
def test_a_template_conforms(built, template):
    assert breaches(small_workbook(built, template)) == []


@pytest.mark.parametrize("family", ["neox_float16", "llama_bfloat16", "t5_gated"])
def test_a_checkpoint_conforms(built, family):
    """Each has another kind of tokenizer. `tests/checkpoints` has workbooks with BERT's."""
    assert breaches(checkpoint_workbook(built, family)) == []


@pytest.mark.parametrize("template", ["byhand", "linear"])
def test_an_exercise_conforms(built, template):
    assert of_an_exercise(breaches(built(template, exercise=True))) == []


def test_awkward_text_conforms(built):
    assert breaches(built("byhand", text='="<&_x000D_\x01 😀')) == []
    assert breaches(built("linear", target=" \t")) == []
