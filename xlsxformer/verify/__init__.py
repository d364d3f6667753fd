"""Prove a workbook right: recalculate it, and compare every block with the NumPy reference."""

from xlsxformer.verify.comparison import compare, verify_workbook
from xlsxformer.verify.paths import find_workbooks
from xlsxformer.verify.report import Failure, Report, StageResult, Trial

__all__ = [
    "Failure",
    "Report",
    "StageResult",
    "Trial",
    "compare",
    "find_workbooks",
    "verify_workbook",
]
