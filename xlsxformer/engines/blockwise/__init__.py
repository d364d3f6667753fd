"""The `formulas` engine: that package's parser and functions, run on whole blocks.

Its own `ExcelModel` makes a graph node of every cell, which costs 5 KB and half a millisecond for
each weight. Here a range is one array, and the only nodes are the formulas.
"""

from xlsxformer.engines.blockwise.evaluator import Evaluator

__all__ = ["Evaluator"]
