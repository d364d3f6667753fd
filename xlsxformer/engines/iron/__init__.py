"""IronCalc, for what students write and `formulas` lacks: LET, LAMBDA, OFFSET and their kin.

It never opens a file. It is handed, cell by cell, what our reader has accepted.
"""

from xlsxformer.engines.iron.calculation import calculate

__all__ = ["calculate"]
