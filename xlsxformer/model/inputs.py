"""Input cells that start with what a user typed into another workbook."""

from xlsxformer.graph.blocks import Graph
from xlsxformer.source import Source


def with_inputs(graph: Graph, source: Source) -> Graph:
    for name, cells in source.inputs.items():
        graph[name]._load = cells.copy
    return graph
