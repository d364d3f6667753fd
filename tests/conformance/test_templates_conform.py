"""No workbook that we ship a template or an importer for breaks one of Excel's rules."""

from pathlib import Path

import pytest

from tests.conformance.excel_rules import breaches
from xlsxformer.load import load_source
from xlsxformer.spec.templates import templates

CHECKPOINTS = Path(__file__).parent.parent / "checkpoints" / "fixtures"


@pytest.mark.parametrize("template", templates())
def test_a_template_conforms_in_english(built, template):
    assert breaches(built(template)) == []


@pytest.mark.parametrize("template", templates())
def test_a_template_conforms_in_chinese_with_its_gradients(built, template):
    """Gradients only add sheets, so this covers the plain Chinese workbook too."""
    has_loss = load_source(template).spec.has_logits
    assert breaches(built(template, lang="zh", backward=has_loss)) == []


@pytest.mark.parametrize("family", ["gpt2", "llama_bfloat16", "neox_float16", "t5", "bert"])
def test_a_checkpoint_conforms(built, family):
    assert breaches(built(CHECKPOINTS / family, text="the cat sat on the mat")) == []


def test_awkward_text_conforms(built):
    assert breaches(built("walkthrough", text='="<&_x000D_\x01 😀', target=" \t")) == []
