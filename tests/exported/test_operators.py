"""Operators one at a time, by the standard's own cases, and in random small graphs."""

import re
from pathlib import Path

import pytest

from tests.exported.making import make_model, node, saved
from tests.exported.node_cases import run_case, side_by_side, stored_cases
from tests.exported.random_graphs import run_random_graph
from xlsxformer import build_workbook, verify_workbook
from xlsxformer.onnx import operators
from xlsxformer.xlsx.read import open_book

STORED = list(stored_cases())
# A graph that has no input, or no node, shows only if it has a workbook to itself.
ALONE = [case for case in STORED if case.op in ("Constant", "Identity")]
CASES = [*side_by_side(STORED), *ALONE]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_cases_of_the_standard_pass(case, tmp_path):
    """`benchmarks/onnx_cases.py` runs them all, and stores one for each operator."""
    assert run_case(case, tmp_path) == ""


def test_the_manual_lists_the_operators_that_are_accepted():
    page = (Path(__file__).parents[2] / "docs" / "onnx.md").read_text("utf-8")
    table = page.partition("## Operators")[2].partition("\n## ")[0]
    rows = [line.split("|")[2] for line in table.splitlines() if line.startswith("| ")][1:]
    assert set(re.findall(r"\w+", " ".join(rows))) == operators.ACCEPTED


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_padding_on_one_side_only(op, tmp_path):
    model = make_model([node(op, "x", kernel_shape=[1, 2], pads=[0, 1, 0, 0])], {"x": (1, 1, 2, 2)})
    inputs = {"x": [[-1, -3], [2, 4]]}
    built = build_workbook(saved(model, tmp_path), tmp_path / "pool.xlsx", inputs=inputs)
    expected = [[-1, -1], [2, 4]] if op == "MaxPool" else [[-1, -2], [2, 3]]
    assert open_book(built.path).stored("out_y").tolist() == expected
    assert verify_workbook(built.path, trials=0).failure is None


@pytest.mark.parametrize("seed", range(6))
def test_a_random_graph_gives_what_the_standard_does(seed, tmp_path):
    """`benchmarks/onnx_cases.py` tries more seeds."""
    run_random_graph(seed, tmp_path)
