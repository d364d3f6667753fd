"""A workbook that a program changes and reads, as a user would by typing and looking."""

from collections.abc import Iterator
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from xlsxformer.engines import Circular, Unsupported
from xlsxformer.engines.blockwise.calculation import IncrementalCalculation
from xlsxformer.errors import XlsxformerError
from xlsxformer.files import replacing, stamp
from xlsxformer.kinds import own_version
from xlsxformer.show import Shown, block_named, labelled
from xlsxformer.spec.given import fitted_matrix
from xlsxformer.spec.keys import BaseSpec
from xlsxformer.xlsx.archive import is_untouched
from xlsxformer.xlsx.cells import cell_end
from xlsxformer.xlsx.patch import Edit, PatchableBook
from xlsxformer.xlsx.read import Area, Book, Values

_FEW_CELLS = 300_000  # so many are calculated on opening; more, only when they are read


class Session:
    """An open workbook. `book[name]` reads a block, and `book[name] = values` changes one.

    Values are what the file's own formulas compute. The file changes only through `save`.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._saved: dict[Path, tuple[int, int]] = {}  # each file as this session left it
        self._open(self.path.resolve())

    def _open(self, path: Path) -> None:
        self._book = book = PatchableBook(path)
        self._calculation = IncrementalCalculation(book)
        self._typed: dict[Area, Values] = {}
        self._formulas = [x for sheet in book.sheets for x in book.cells(sheet).formulas]
        if sum(formula.area.size for formula in self._formulas) <= _FEW_CELLS:
            self._calculation.settle(self._formulas)

    @property
    def spec(self) -> BaseSpec:
        return self._book.spec

    def __repr__(self) -> str:
        return f"<Session of {self.path}: {len(self)} blocks, {len(self._typed)} changed>"

    def __iter__(self) -> Iterator[str]:
        return iter(self._book.areas)

    def __len__(self) -> int:
        return len(self._book.areas)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name.strip().lower() in self._book.areas

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def __getitem__(self, name: str) -> Any:
        """A copy of the block as a two-dimensional array, or the value of its only cell."""
        name, area = block_named(self._book, name)
        values = self._calculation.block(area)
        for cell in values.flat if values.dtype == object else ():
            if isinstance(cell, Unsupported | Circular):
                raise XlsxformerError(
                    f"{name}: {cell}. Change that formula, or use a spreadsheet application."
                )
        return values.item() if values.size == 1 else values

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        name, area = block_named(self._book, name)
        if (role := self._role(name)) == "weight":
            cells = fitted_matrix(name, values, area.shape)
        elif role == "input":
            cells = self._typed_cells(name, area, values)
        else:
            raise XlsxformerError(
                f"{name} is {'a fixed table' if role == 'table' else 'computed by formulas'}. "
                "Set an input (in_...) or a weight (w_...) instead."
            )
        self._calculation.change(area, cells)
        self._typed[area] = cells

    def show(self, name: str) -> Shown:
        """A block with its row and column labels. It prints as a table, also in a notebook."""
        return labelled(self._book, name, self._calculation.block, self._typed)

    def save(self, path: str | Path, force: bool = False) -> Path:
        """Write the workbook with these changes, and all else that it holds.

        A file at `path` is replaced only if nobody has edited it since `build` or this session
        wrote it, or with `force`.
        """
        path = Path(path)
        if path.suffix.lower() != ".xlsx":
            raise XlsxformerError(f"{path} does not end in .xlsx. Give a name that does.")
        remedy = "another name, or replace it with force=True"
        with replacing([path], self._is_ours, force=force, remedy=remedy) as (draft,):
            self._calculation.settle(self._formulas)
            results = self._calculation.block
            edits = [Edit(x.area, _cached(results(x.area)), False) for x in self._formulas]
            edits += [Edit(area, cells, True) for area, cells in self._typed.items()]
            self._book.save_copy(draft, edits, results)
        self._saved[path.resolve()] = stamp(path)
        if path.resolve() == self._book.path:
            self._open(self._book.path)
        return path

    def _is_ours(self, path: Path) -> bool:
        return self._saved.get(path.resolve()) == stamp(path) or is_untouched(path)

    def _role(self, name: str) -> str:
        book = self._book
        if name in book.listed:
            return book.listed[name]
        return own_version(book.spec.kind, "first_release", role_of)(book, name)

    def _typed_cells(self, name: str, area: Area, values: ArrayLike) -> Values:
        if name not in self.spec.text_inputs and self._book.read(area).dtype == float:
            return fitted_matrix(name, values, area.shape)
        cells = np.array(values, object)
        zeros = fitted_matrix(name, np.zeros(cells.shape), area.shape)  # checks the shape
        typed = [_typed_cell(name, cell) for cell in cells.flat]
        return np.array(typed, object).reshape(zeros.shape)


def open_workbook(path: str | Path) -> Session:
    """Open a workbook that `build` wrote, whatever has been done to it since."""
    return Session(path)


def role_of(book: Book, name: str) -> str:
    """The role of a block that the workbook does not list, such as one that a user has named."""
    if book.has_formula(name).any():
        return "result"
    return "input" if book.validates(name) else "table"


def _typed_cell(name: str, cell: object) -> float | str:
    if isinstance(cell, Real) and np.isfinite(float(cell)):
        return float(cell)
    if cell is not None and not isinstance(cell, str):
        raise XlsxformerError(f"{name} cannot hold {cell!r:.40}. Give a str, a number or None.")
    try:
        text = str(cell or "").encode().decode()
        cell_end(text, None)
    except UnicodeError:
        raise XlsxformerError(
            f"{name}: the text has half of a character. Decode it anew."
        ) from None
    except ValueError as cause:
        raise XlsxformerError(f"{name}: {cause}.") from None
    return text


def _cached(values: Values) -> Values:
    """What our engine cannot calculate is left for the application to."""
    if values.dtype != object:
        return values
    unknown = np.frompyfunc(lambda cell: isinstance(cell, Unsupported | Circular), 1, 1)(values)
    return np.where(np.asarray(unknown, bool), np.array(None), values)
