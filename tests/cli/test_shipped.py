"""The workbooks in `examples/` must be what the code builds now."""

import re
from zipfile import ZipFile

import numpy as np

from docs.refresh import EXAMPLES, build_shipped

NUMBER = re.compile(rb"(?<=v>)-?[0-9.]+(?:[eE][-+]?[0-9]+)?(?=</)")


def test_the_shipped_workbooks_are_current(tmp_path):
    for fresh in build_shipped(tmp_path):
        stale = f"examples/{fresh.name} is out of date: run python docs/refresh.py"
        with ZipFile(fresh) as new, ZipFile(EXAMPLES / fresh.name) as old:
            assert new.namelist() == old.namelist(), stale
            for part in new.namelist():
                texts = new.read(part), old.read(part)
                same_but_for_numbers = NUMBER.sub(b"", texts[0]) == NUMBER.sub(b"", texts[1])
                assert same_but_for_numbers, stale
                # Processors differ in the last digits of a matrix product.
                numbers = [[float(n) for n in NUMBER.findall(text)] for text in texts]
                np.testing.assert_allclose(*numbers, rtol=1e-10, atol=1e-10, err_msg=stale)
