"""Write a Transformer as a spreadsheet of live formulas, and prove it right.

The names here are the public interface; `docs/reference/api.md` describes them. Each is imported
when it is first used, so that a command loads only the libraries that it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from xlsxformer.build import Built as Built
    from xlsxformer.build import build_workbook as build_workbook
    from xlsxformer.course.assigning import Assigned as Assigned
    from xlsxformer.course.assigning import assign_exercises as assign_exercises
    from xlsxformer.course.grades import Grades as Grades
    from xlsxformer.course.marking import mark_class as mark_class
    from xlsxformer.errors import XlsxformerError as XlsxformerError
    from xlsxformer.features.exercises.marking import mark_exercises as mark_exercises
    from xlsxformer.features.exercises.marks import Marks as Marks
    from xlsxformer.session import Session as Session
    from xlsxformer.session import open_workbook as open_workbook
    from xlsxformer.show import draw_block as draw_block
    from xlsxformer.show import list_blocks as list_blocks
    from xlsxformer.show import show_block as show_block
    from xlsxformer.spec.templates import list_templates as list_templates
    from xlsxformer.train.job import Trained as Trained
    from xlsxformer.train.job import train_model as train_model
    from xlsxformer.verify import verify_workbook as verify_workbook
    from xlsxformer.verify.report import Report as Report

__version__ = "0.3.0"

_HOMES = {
    "Built": "build",
    "build_workbook": "build",
    "Assigned": "course.assigning",
    "assign_exercises": "course.assigning",
    "mark_class": "course.marking",
    "Grades": "course.grades",
    "XlsxformerError": "errors",
    "Session": "session",
    "open_workbook": "session",
    "draw_block": "show",
    "list_blocks": "show",
    "show_block": "show",
    "list_templates": "spec.templates",
    "Trained": "train.job",
    "train_model": "train.job",
    "Report": "verify.report",
    "verify_workbook": "verify",
    "Marks": "features.exercises.marks",
    "mark_exercises": "features.exercises.marking",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
