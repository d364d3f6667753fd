"""A workbook as the source of another: its spec, vocabulary, weights and inputs, as edited."""

from xlsxformer.carry.source import carry_over, remark_on

__all__ = ["carry_over", "remark_on"]
