"""The ONNX standard's own node cases for every operator that is accepted, each as a workbook.

    python -m benchmarks.onnx_cases [--store]

A case passes if the workbook's formulas give the standard's results and `verify` accepts it.
Random small graphs follow.
`--store` keeps one small case of each operator for the tests.
"""

import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from tests.exported.node_cases import all_cases, run_case, store
from tests.exported.random_graphs import run_random_graph

_RANDOM_GRAPHS = 40
_SMALL = 300  # numbers in the inputs of a case that is stored


def sample(passed):
    """For each operator, a seeded choice among its small cases of plain types."""
    by_operator = defaultdict(list)
    for case in passed:
        arrays = [np.asarray(x) for x in (*case.inputs.values(), *case.outputs)]
        is_plain = all(x.dtype.kind in "biuf" for x in arrays)
        if is_plain and sum(map(np.size, case.inputs.values())) <= _SMALL:
            by_operator[case.op].append(case)
    random = np.random.default_rng(0)
    return [cases[random.integers(len(cases))] for _, cases in sorted(by_operator.items())]


def main():
    warnings.simplefilter("ignore")  # the cases themselves overflow and divide by 0
    counts = Counter()
    passed = []
    with tempfile.TemporaryDirectory() as folder:
        for case in all_cases():
            try:
                refusal = run_case(case, Path(folder))
            except AssertionError as error:
                counts["wrong"] += 1
                print(f"{case.name}: WRONG. {error}", flush=True)
                continue
            counts["refused" if refusal else "passed"] += 1
            if refusal:
                print(f"{case.name}: {refusal}", flush=True)
            else:
                passed.append(case)
        print(dict(counts))
        for seed in range(_RANDOM_GRAPHS):
            try:
                run_random_graph(seed, Path(folder))
            except AssertionError as error:
                counts["wrong"] += 1
                print(f"random graph {seed}: WRONG. {error}", flush=True)
    if "--store" in sys.argv:
        store(sample(passed))
    sys.exit(int(counts["wrong"] > 0))


if __name__ == "__main__":
    main()
