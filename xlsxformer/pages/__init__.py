"""The sheets that know a Transformer. They are drawn with `workbook.layout`, which does not."""

import sys
from math import prod
from pathlib import Path

from xlsxformer.graph.blocks import Graph
from xlsxformer.graph.expr import Array
from xlsxformer.pages.contents import lay_out
from xlsxformer.pages.lesson import Lesson
from xlsxformer.source import Source
from xlsxformer.spec.weights import count_weights
from xlsxformer.workbook.cost import expected_cost
from xlsxformer.workbook.layout import styles
from xlsxformer.workbook.package import save

_LONG = 10e6  # bytes; from here on, a build is long enough to announce its cost
_KEPT = 4000  # tokens


def write_workbook(
    path: str | Path, source: Source, graph: Graph, values: dict[str, Array], progress: bool = False
) -> None:
    """`values` are those of the graph's results, and become the cells' cached values."""
    lesson = Lesson(source, graph, values)
    sheets = lay_out(lesson)
    if progress and (cost := expected_cost(sheets)).size > _LONG:
        print(cost, *_advice(source), file=sys.stderr)
    save(path, sheets, lesson.names, base=styles.BASE, title=source.spec.name, progress=progress)


def _advice(source: Source) -> list[str]:
    """Name `keep_tokens` where it would take away a quarter of a checkpoint's weights or more."""
    tokens = len(source.output_tokenizer.vocabulary)
    in_tables = sum(prod(shape) for shape in source.shapes.values() if tokens in shape)
    share = in_tables * (1 - _KEPT / tokens) / count_weights(source.shapes)
    if source.spec.vocabulary or share < 0.25:
        return []
    return [f"With --set keep_tokens={_KEPT} it would have {share:.0%} fewer weights."]
