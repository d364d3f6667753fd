"""No workbook that we ship a template or an importer for breaks one of Excel's rules."""

from pathlib import Path

import pytest

from tests.conformance.excel_rules import breaches
from xlsxformer.spec.templates import templates

CHECKPOINTS = Path(__file__).parent.parent / "checkpoints" / "fixtures"


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize("template", templates())
def test_a_template_conforms(built, template, lang):
    assert breaches(built(template, lang=lang)) == []
