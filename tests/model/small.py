"""Small models that several tests share, and models that are run without a file."""

import numpy as np
import pytest

from xlsxformer.graph.evaluate import evaluate
from xlsxformer.load import load_source
from xlsxformer.reference.record import Record
from xlsxformer.transformer.model.main import build_graph
from xlsxformer.transformer.reference.main import run_reference
from xlsxformer.xlsx.format import FORMAT_VERSION

# Settings for the template llama
LLAMA = {"heads": 2, "kv_heads": 1, "d_model": 4, "d_ff": 3, "max_tokens": 5, "steps": 3}
LLAMA |= {"backward": True}
# For any template, where only attention matters: a layer has half as many sheets.
BARE = {"norm": "none", "ffn": "single", "activation": "none"}


def values_of(source, settings):
    return evaluate(build_graph(load_source(source, settings)))


def checked_values(template, settings, **typed):
    """The graph's values after typing into some cells. The reference must agree with them all."""
    source = load_source(template, settings)
    graph = build_graph(source)
    for name, value in typed.items():
        graph[name]._load = np.array([[value]], object if isinstance(value, str) else float).copy
    values = evaluate(graph)
    blocks = {name: x.value() for name, x in graph.blocks.items() if not x.bands} | values
    record = Record(blocks, lambda name, columns: blocks.get(name), FORMAT_VERSION)
    run_reference(record, source.spec)
    assert values.keys() <= set(record.names)
    for name, found in values.items():
        expected = record.noted(name)
        if found.dtype == object:
            cells = [x if isinstance(x, str) else pytest.approx(x, 1e-9, 1e-9) for x in found.flat]
            assert list(expected.flat) == cells, name
        else:
            np.testing.assert_allclose(found, expected, 1e-9, 1e-9, err_msg=name)
    return values
