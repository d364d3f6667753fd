"""Mark returned exercises: run each student's formulas on right inputs, and on other numbers."""

from xlsxformer.verify.marking.folder import is_exercise, mark_exercises
from xlsxformer.verify.marking.marks import Mark, Marks, Submission

__all__ = ["Mark", "Marks", "Submission", "is_exercise", "mark_exercises"]
