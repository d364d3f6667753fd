"""Ways to fill in an exercise. The key's sheets have other names, so formulas are translated."""

import re
from contextlib import contextmanager

import numpy as np

from tests.support import edited
from xlsxformer.xlsx.read import open_book


def key_of(exercise):
    return open_book(exercise.with_stem(f"{exercise.stem}-key"))


@contextmanager
def student(exercise, path, solved=(), key=None):
    """An editor of a copy in which some blocks already hold the key's formulas."""
    if solved:
        key = open_book(key) if key else key_of(exercise)
    with edited(exercise, path) as edit:
        book = edit.book
        for name in solved:
            area = key.areas[name]
            edit.fill(name, np.full(area.shape, None))
            for formula in key.formulas_in(area):
                moved = _moved(formula.area, area, book.areas[name])
                text = _translated(formula.text, key, book, area.sheet)
                if formula.array:
                    edit.array_formula(moved, text)
                else:
                    edit.formula(moved, text)
        yield edit


def _moved(part, old, new):
    return part._replace(
        sheet=new.sheet, row=part.row - old.row + new.row, col=part.col - old.col + new.col
    )


def _translated(formula, key, book, sheet):
    def translate(reference):
        part = key.find(reference[0], sheet)
        name = next(name for name, area in key.areas.items() if area.overlap(part) == part)
        return str(_moved(part, key.areas[name], book.areas[name]))

    cell = r"\$?[A-Z]{1,3}\$?\d+"
    return re.sub(rf"(?:'[^']+'!)?(?<![\w.$]){cell}(?::{cell})?", translate, formula)
