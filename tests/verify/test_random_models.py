"""Any valid spec, with any text and switches, gives a workbook that verifies.

These seeds give small models. `python -m benchmarks.random_models` tries many more.
"""

import pytest

from tests.verify.random_models import random_workbook
from xlsxformer.verify import verify_workbook


@pytest.mark.parametrize("seed", [0, 4, 9])
def test_a_random_model_verifies(tmp_path, seed):
    path, keys = random_workbook(seed, tmp_path)
    report = verify_workbook(path, trials=1)
    assert report.ok, f"{keys}\n{report}"


@pytest.mark.libreoffice
def test_a_random_model_verifies_in_libreoffice(tmp_path):
    path, keys = random_workbook(20, tmp_path)
    report = verify_workbook(path, "libreoffice", trials=1)
    assert report.ok, f"{keys}\n{report}"
