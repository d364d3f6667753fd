"""Trace one number: one attention weight, worked out again from its query and its key."""

from xlsxformer.model.lessons.trace.steps import trace

__all__ = ["trace"]
