"""Any valid spec, with any text and switches, gives a workbook that verifies."""

import pytest

from tests.verify.random_models import random_workbook
from xlsxformer.verify import verify_workbook


@pytest.mark.parametrize("seed", range(10))
def test_a_random_model_verifies(tmp_path, seed):
    path, keys = random_workbook(seed, tmp_path)
    report = verify_workbook(path, trials=1)
    assert report.ok, f"{keys}\n{report}"


@pytest.mark.libreoffice
@pytest.mark.parametrize("seed", range(20, 22))
def test_a_random_model_verifies_in_libreoffice(tmp_path, seed):
    path, keys = random_workbook(seed, tmp_path)
    report = verify_workbook(path, "libreoffice", trials=1)
    assert report.ok, f"{keys}\n{report}"
