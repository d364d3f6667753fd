"""A workbook's spec, names, formulas and stored values."""

from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xlsxformer.errors import XlsxformerError
from xlsxformer.terminal import progress_bar
from xlsxformer.xlsx.format import BLOCKS_NAME, MAP_NAME, SPEC_NAME, VERSION_NAME
from xlsxformer.xlsx.read import limits
from xlsxformer.xlsx.read.archive import Archive
from xlsxformer.xlsx.read.areas import Area, parse_area
from xlsxformer.xlsx.read.cells import Cells
from xlsxformer.xlsx.read.display import Styles
from xlsxformer.xlsx.read.formula import Formula, objection
from xlsxformer.xlsx.read.scan import scan_sheet, shared_strings, unescape
from xlsxformer.xlsx.read.spec_table import check_version, read_spec
from xlsxformer.xlsx.sheet import MAX_COLS, MAX_ROWS, Values

_ROLES = ("input", "weight", "table", "result", "view")
_FOREIGN = "Name a file that `xlsxformer build` wrote."


class Workbook:
    """Any .xlsx file. A sheet is read when it is first needed, and the file is never changed."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.areas: dict[str, Area] = {}  # by defined name, in lower case
        self.deleted: set[str] = set()  # the names whose cells are gone
        self.hidden_sheets: set[str] = set()
        self.calculation: dict[str, str] = {}  # the application's settings, such as calcMode
        self.kept: dict[type, Any] = {}  # what an engine has worked out from the file
        self._archive = Archive(self.path)
        self._parts: dict[str, str] = {}  # by a sheet's title
        self._titles: dict[str, str] = {}  # by a sheet's title in lower case
        self._definitions: dict[tuple[str | None, str], str] = {}  # by scope and name
        self._cells: dict[str, Cells] = {}
        self._loaded = False
        with self._archive.reading(), self._archive.opened():
            self._read_index()
        for (scope, name), definition in self._definitions.items():
            if scope is None and not name.startswith("_xl"):
                if "#REF!" in definition:
                    self.deleted.add(name)
                elif area := self.find(definition, ""):
                    self.areas[name] = area

    @property
    def sheets(self) -> list[str]:
        return list(self._parts)

    @cached_property
    def application(self) -> str:
        """The name of the program that saved the file last, if the file gives it."""
        with self._archive.reading():
            return self._archive.tree("docProps/app.xml").findtext("{*}Application", "")

    @cached_property
    def styles(self) -> Styles:
        with self._archive.reading():
            return Styles(self._archive.tree(self._styles_part))

    def area(self, name: str) -> Area:
        """The cells of a defined name. Raises `XlsxformerError` if they are gone."""
        if name in self.areas:
            return self.areas[name]
        cause = "were deleted" if name in self.deleted else "have lost their name"
        raise self._archive.refusal(
            f"the cells of {name} {cause}. Undo the change, or build the workbook again."
        )

    def stored(self, name: str) -> Values:
        """A block's values as they lie in the sheet, with "" for a blank."""
        return self.read(self.area(name))

    def read(self, area: Area) -> Values:
        """The stored values of any cells, such as a block's labels."""
        return self.cells(area.sheet).read(self.bounded(area))

    def formula_at(self, name: str, r: int, c: int) -> str | None:
        """The formula that fills a block's cell, with its "=". Places count from 0."""
        cell = self.area(name).at(r, c)
        return next((formula.text for formula in self.formulas_in(cell)), None)

    def formulas_in(self, area: Area) -> list[Formula]:
        return self.cells(area.sheet).formulas_in(area)

    def has_formula(self, name: str) -> NDArray[np.bool_]:
        """Which of a block's cells a formula fills."""
        return self._filled_by(name, lambda formula: True)

    def live(self, name: str) -> NDArray[np.bool_]:
        """Which of a block's cells hold a formula that reads other cells. `=0.25` does not."""
        return self._filled_by(name, lambda formula: formula.reads_cells)

    def validates(self, name: str) -> bool:
        """Whether a block's first cell has a data validation, as an input's does."""
        cell = self.areas[name].at(0, 0)
        return bool(self.cells(cell.sheet).display.validation_at(cell))

    def insertion(self, name: str) -> str | None:
        """For a block of the wrong shape: a sentence on the blank row or column inside it."""
        area = self.bounded(self.area(name))
        blank = (self.stored(name).astype(object) == "") & ~self.has_formula(name)
        for word, axis in (("row", 1), ("column", 0)):
            for i in np.flatnonzero(blank.all(axis)[1:-1]).tolist():
                address = area.address(i + 1, 0) if word == "row" else area.address(0, i + 1)
                return (
                    f"A {word} was inserted inside {name}, at {address}. "
                    f"Delete it: new {word}s can go between blocks."
                )
        return None

    def definition(self, name: str, sheet: str) -> str | None:
        """What a name stands for in a formula on a sheet, whose own names come first."""
        name = name.lower()
        return self._definitions.get((sheet, name)) or self._definitions.get((None, name))

    def find(self, reference: str, sheet: str) -> Area | None:
        """The area of an A1 reference on a sheet, if there is such a place."""
        area = parse_area(reference, sheet)
        title = area and self._titles.get(area.sheet.lower())
        return Area(title, *area[1:]) if area and title else None

    def bounded(self, area: Area) -> Area:
        """The area, with whole rows and columns cut to the filled part. Refuses a huge one."""
        if area.height == MAX_ROWS:
            area = area._replace(height=self.cells(area.sheet).last_row)
        if area.width == MAX_COLS:
            area = area._replace(width=self.cells(area.sheet).last_col)
        if area.size > self.range_limit:
            raise self._archive.refusal(
                f"the range {area} has {area.size:,} cells, and the limit for this file is "
                f"{self.range_limit:,}. Use a smaller range."
            )
        return area

    @cached_property
    def range_limit(self) -> int:
        """The most cells that one range may have, in proportion to the size of the file."""
        in_proportion = limits.RANGE_CELLS_PER_BYTE * self._archive.packed_bytes
        return min(max(in_proportion, limits.ANY_FILE_RANGE_CELLS), limits.RANGE_CELLS)

    def cells(self, sheet: str, advance: Callable[[int], object] = int) -> Cells:
        """A sheet's contents. `advance` is told of the bytes read."""
        if sheet not in self._cells:
            with self._archive.reading():
                chunks = _reported(self._archive.chunks(self._parts[sheet]), advance)
                self._cells[sheet] = scan_sheet(sheet, chunks, self._strings)
        return self._cells[sheet]

    def load(self, progress: bool = False) -> None:
        """Read every sheet, and so refuse any formula or range that no engine may see."""
        if self._loaded:
            return
        unread = [sheet for sheet in self._parts if sheet not in self._cells]
        with self._archive.reading(), self._archive.opened():
            total = sum(self._archive.size(self._parts[sheet]) for sheet in unread)
            with progress_bar("Reading", total, "B", progress) as bar:
                for sheet in unread:
                    self.cells(sheet, bar.update)
        self._check_ranges()
        self._loaded = True

    def _check_ranges(self) -> None:
        for area in self.areas.values():
            self.bounded(area)
        for sheet, cells in self._cells.items():
            for formula in cells.formulas:
                self.bounded(formula.area)
            for reference in {text for formula in cells.formulas for text in formula.ranges}:
                if found := self.find(reference, sheet):
                    self.bounded(found)

    @cached_property
    def _strings(self) -> list[str]:
        return shared_strings(self._archive.tree(self._strings_part))

    def _filled_by(self, name: str, wanted: Callable[[Formula], bool]) -> NDArray[np.bool_]:
        area = self.bounded(self.area(name))
        filled = np.zeros(area.shape, bool)
        for formula in filter(wanted, self.formulas_in(area)):
            if part := formula.area.overlap(area):
                filled[part.within(area)] = True
        return filled

    def _read_index(self) -> None:
        archive = self._archive
        starts = dict(archive.relations().values())
        root = archive.tree(starts.get("officedocument", ""))
        if root.find("{*}sheets") is None:
            raise XlsxformerError(f"it is not an .xlsx workbook. {_FOREIGN}")
        relations = archive.relations(starts["officedocument"])
        self._strings_part = dict(relations.values()).get("sharedstrings", "")
        self._styles_part = dict(relations.values()).get("styles", "")
        for settings in root.iterfind("{*}calcPr"):
            self.calculation |= settings.attrib
        titles = []
        for sheet in root.iterfind("{*}sheets/{*}sheet"):
            titles.append(unescape(sheet.attrib["name"]))
            link = [value for key, value in sheet.items() if key.endswith("}id")]
            self._parts[titles[-1]] = relations[link[0]][1]
            if sheet.get("state", "visible") != "visible":
                self.hidden_sheets.add(titles[-1])
        if len({part.lower() for part in self._parts.values()}) < len(titles):
            raise ValueError("two sheets are one")
        self._titles = {title.lower(): title for title in titles}
        for entry in root.iterfind("{*}definedNames/{*}definedName"):
            name = entry.attrib["name"].lower()
            scope = entry.get("localSheetId")
            definition = unescape(entry.text or "").strip().removeprefix("=")
            if reason := objection(definition):
                raise XlsxformerError(f"the defined name {name} {reason}")
            self._definitions[titles[int(scope)] if scope else None, name] = definition


class Book(Workbook):
    """A workbook that `build` wrote. Its `areas` are the blocks, and any that users have named."""

    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        with self._archive.reading():
            if not {VERSION_NAME, SPEC_NAME} & (self.areas.keys() | self.deleted):
                raise XlsxformerError(f"it is a workbook, but not one of xlsxformer's. {_FOREIGN}")
            self.version = check_version(self.area(VERSION_NAME), self.stored(VERSION_NAME))
            self.spec = read_spec(self.area(SPEC_NAME), self.stored(SPEC_NAME))
        del self.areas[VERSION_NAME], self.areas[SPEC_NAME]
        self.areas.pop(MAP_NAME, None)
        self._block_table = self.areas.pop(BLOCKS_NAME, None)

    @cached_property
    def listed(self) -> dict[str, str]:
        """The role of each block that the workbook lists. One of format 1 lists none."""
        rows = self.read(self._block_table).tolist() if self._block_table else []
        return {str(row[0]).lower(): row[-1] for row in rows if row[0] and row[-1] in _ROLES}


def open_book(path: str | Path) -> Book:
    return Book(path)


def _reported(chunks: Iterator[bytes], advance: Callable[[int], object]) -> Iterator[bytes]:
    for chunk in chunks:
        yield chunk
        advance(len(chunk))
