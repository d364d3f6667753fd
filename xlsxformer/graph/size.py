"""When a workbook is so large that the time to open and edit it comes before small comforts."""

from math import prod

from xlsxformer.graph.blocks import Graph

_LARGE = 1_000_000  # weights


def are_many(weights: int) -> bool:
    return weights > _LARGE


def is_large(graph: Graph) -> bool:
    return are_many(sum(prod(x.shape) for x in graph.blocks.values() if x.role == "weight"))
