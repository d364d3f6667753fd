"""Reads an .xlsx against the rules that make Excel offer to "repair" a file or miscalculate it.

The rules are from ECMA-376, from Microsoft's notes on where Office departs from it ([MS-OI29500]),
and from "Excel specifications and limits". This shares no code with the writer.
Run it on any file as `python -m tests.conformance.excel_rules FILE`.
"""

import re
import sys

from tests.conformance.excel_book import Book, units
from tests.conformance.excel_formulas import dependency_breaches, formula_breaches
from tests.conformance.excel_package import package_breaches, read_parts
from tests.conformance.excel_sheets import chart_breaches, sheet_breaches

_NAME = re.compile(r"(?:[^\W\d]|\\)[\w.\\]*")
_R1C1 = re.compile(r"(R\d*)?(C\d*)?|(R\d+|R?C\d+)_.*", re.IGNORECASE)
_A1 = re.compile(r"([A-Z]{1,2}|[A-W][A-Z]{2}|X[A-E][A-Z]|XF[A-D])\d{1,7}", re.IGNORECASE)
_BUILT_IN_NAMES = {"_xlnm.Print_Area", "_xlnm.Print_Titles"}
# What a conditional format may not change.
_NOT_CONDITIONAL = ("font/name", "font/sz", "font/vertAlign", "alignment", "protection")


def breaches(path):
    """One line for each broken rule."""
    parts, found = read_parts(path)
    found = found or list(package_breaches(parts))
    if found:
        return found
    book = Book(parts)
    found += [*_sheet_names(book), *_defined_names(book), *_styles(book), *chart_breaches(book)]
    for sheet in book.sheets:
        found += [f"{sheet.title}: {breach}" for breach in sheet_breaches(book, sheet)]
        for area, formula in sheet.formulas:
            found += [f"{area}: {b}" for b in formula_breaches(book, sheet.title, formula)]
    return found or list(dependency_breaches(book))


def _sheet_names(book):
    titles = [sheet.title for sheet in book.sheets]
    for title in titles:
        if not 1 <= units(title) <= 31 or re.search(r"[:\\/?*\[\]\x00-\x1f]|^'|'$", title):
            yield f"illegal sheet name {title}"
        if title.lower() == "history":
            yield f"reserved sheet name {title}"
    if len({title.lower() for title in titles}) < len(titles):
        yield "two sheets have one name"
    entries = book.root.findall("sheets/sheet")
    if len({entry.get("sheetId") for entry in entries}) < len(entries):
        yield "two sheets have one id"
    active = int(book.root.find("bookViews/workbookView").get("activeTab", 0))
    if active >= len(entries) or entries[active].get("state", "visible") != "visible":
        yield "the active sheet is hidden or missing"


def _defined_names(book):
    seen = set()
    for element in book.root.iterfind("definedNames/definedName"):
        name, scope = element.get("name"), element.get("localSheetId")
        is_other = _R1C1.fullmatch(name) or _A1.fullmatch(name) or name.upper() in ("TRUE", "FALSE")
        is_reserved = name.startswith("_xl") and name not in _BUILT_IN_NAMES
        if not _NAME.fullmatch(name) or units(name) > 255 or is_other or is_reserved:
            yield f"illegal name {name}"
        if (name.lower(), scope) in seen:
            yield f"the name {name} is defined twice"
        seen.add((name.lower(), scope))
        if not book.area(element.text) or not re.search(r"!(\$[A-Z\d]+:?)+$", element.text):
            yield f"the name {name} is not a fixed range of a sheet: {element.text}"
        elif scope and book.area(element.text).title != book.sheets[int(scope)].title:
            yield f"the name {name} belongs to another sheet"


def _styles(book):
    styles = book.styles
    limits = {"cellXfs": 65430, "fonts": 512, "fills": 256, "numFmts": 200}
    for table, limit in limits.items():
        if len(styles.findall(f"{table}/*")) > limit:
            yield f"more than {limit} {table}"
    own_formats = {f.get("numFmtId"): f.get("formatCode") for f in styles.iterfind("numFmts/*")}
    sizes = {table: len(styles.find(f"{table}s")) for table in ("font", "fill", "border")}
    for xf in styles.iterfind("cellXfs/xf"):
        for table, size in sizes.items():
            if int(xf.get(f"{table}Id")) >= size:
                yield f"a style uses a missing {table}"
        if int(xf.get("numFmtId")) >= 164 and xf.get("numFmtId") not in own_formats:
            yield "a style uses a missing number format"
    for number_format in styles.iterfind("dxfs/dxf/numFmt"):
        if own_formats.get(number_format.get("numFmtId")) != number_format.get("formatCode"):
            yield "a conditional format's number format is not in the list"
    for number_format in styles.iter("numFmt"):
        code = number_format.get("formatCode")
        bare = re.sub(r'"[^"]*"|[\\_*].|\[[^]]*]|General|E[+-]', "", code)
        too_many = bare.count(";") > 3 or len(re.findall(r"\[[<>=]", code)) > 2
        if units(code) > 255 or too_many or re.search(r'["\[\]A-Za-z]', bare):
            yield f"illegal number format {code}"
    for font in styles.iterfind("fonts/font"):
        name, size = font.find("name").get("val"), float(font.find("sz").get("val"))
        if not (1 <= units(name) <= 31 and 1 <= size <= 409):
            yield f"illegal font {name} of size {size}"
    for path in _NOT_CONDITIONAL:
        if styles.find(f"dxfs/dxf/{path}") is not None:
            yield f"a conditional format sets {path}"
    for fill in styles.iterfind("dxfs/dxf/fill/patternFill"):
        if fill.find("bgColor") is None:
            yield "a conditional fill has no bgColor, which is the one that Excel shows"


if __name__ == "__main__":
    sys.exit("\n".join(breaches(sys.argv[1])) or None)
