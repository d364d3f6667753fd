"""A checkpoint's blocks without a workbook, which would take most of a test's time."""

import numpy as np

from xlsxformer.graph.evaluate import needed, run
from xlsxformer.reference.record import Record
from xlsxformer.transformer.checkpoints import load_checkpoint
from xlsxformer.transformer.model.main import build_graph
from xlsxformer.transformer.reference.main import run_reference
from xlsxformer.verify.judging import errors
from xlsxformer.xlsx.format import FORMAT_VERSION

_as_read = np.frompyfunc(lambda cell: cell if isinstance(cell, str) else float(cell), 1, 1)


def computed(source, names):
    """The values of these blocks, for which nothing else is calculated."""
    graph = build_graph(source)
    values = run(needed(graph, names), {})
    return {name: values[name] if graph[name].bands else graph[name].value() for name in names}


def evaluated(folder, typed=None, **settings):
    """The graph's values and constants, once the reference has agreed with all of the values.

    `typed` has texts for input cells, by their names.
    """
    longest = len((settings.get("text", "") + settings.get("other_text", "")).encode())
    room = {"max_bytes": max(longest + 3, 4)} if "text" in settings else {}
    source = load_checkpoint(folder, room | settings)
    graph = build_graph(source)
    cells = {name: np.array([[text]], object) for name, text in (typed or {}).items()}
    values = {name: x for name, x in run(graph.order, cells).items() if name not in cells}
    constants = (x for x in graph.blocks.values() if not x.bands and x.name not in cells)
    given = cells | {x.name: x.value() for x in constants}
    given = {
        name: _as_read(x) if x.dtype == object else x.astype(float) for name, x in given.items()
    }
    record = Record(given | dict.fromkeys(values.keys() - given.keys()), version=FORMAT_VERSION)
    run_reference(record, source.spec)
    assert [x for x in values if (errors(record.noted(x), values[x]) > 1).any()] == []
    return given | values
