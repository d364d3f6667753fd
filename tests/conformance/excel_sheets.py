"""The rules for a sheet's cells and features, and for charts."""

import re
from collections import Counter
from itertools import pairwise

from tests.conformance.excel_book import COLS, ROWS, units
from tests.conformance.excel_formulas import formula_breaches, is_excel_number, parse

_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_CHINESE = re.compile("[\u4e00-\u9fff]")
_AS_TEXT = "49"  # the number format "@"
_VALIDATION_TEXTS = {"promptTitle": 32, "prompt": 255, "errorTitle": 32, "error": 224}
_EAST_ASIAN = {"DengXian", "Microsoft YaHei", "SimSun"}
_LABEL_PARTS = ("LegendKey", "Val", "CatName", "SerName", "Percent")
_RANGE_ATTRIBUTES = {
    "dimension": "ref",
    "selection": "sqref",
    "mergeCell": "ref",
    "conditionalFormatting": "sqref",
    "dataValidation": "sqref",
    "hyperlink": "ref",
    "ignoredError": "sqref",
    "f": "ref",
}


def sheet_breaches(book, sheet):
    illegal = [
        f"<{tag}> has the illegal range {ref}"
        for tag, attribute in _RANGE_ATTRIBUTES.items()
        for element in sheet.root.iter(tag)
        for ref in element.get(attribute, "A1").split(" ")
        if not sheet.area(ref)
    ]
    rules = (_grid, _cells, _arrays, _forms, _fonts, _view)
    rules += (_conditions, _validations, _links, _printing)
    return illegal or [breach for rule in rules for breach in rule(book, sheet)]


def _grid(book, sheet):
    rows = list(sheet.root.iter("row"))
    if any(a >= b for a, b in pairwise([0, *(int(row.get("r")) for row in rows), ROWS + 1])):
        yield "rows are out of order or off the sheet"
    if any(not 0 <= float(row.get("ht", 0)) <= 409.5 for row in rows):
        yield "a row is higher than 409 points"
    last = 0
    for col in sheet.root.iter("col"):
        if not last < int(col.get("min")) <= (last := int(col.get("max"))) <= COLS:
            yield "columns overlap, or are out of order or off the sheet"
        if not 0 <= float(col.get("width", 0)) <= 255:
            yield "a column is wider than 255 characters"


def _cells(book, sheet):
    formats, previous = book.number_formats, (0, 0)
    extent = sheet.area(sheet.root.find("dimension").get("ref"))
    for row, position, cell in sheet.placed:
        if position[0] != row or position <= previous or position[1] > COLS:
            yield f"cell {cell.get('r')} is out of order or off the sheet"
        elif row > extent.bottom or position[1] > extent.right:
            yield f"cell {cell.get('r')} is outside the stated dimension"
        style = int(cell.get("s", 0))
        if style >= len(formats):
            yield f"cell {cell.get('r')} uses a missing style"
        elif formats[style] == _AS_TEXT and cell.find("f") is not None:
            yield f"the formula in {cell.get('r')} would turn into text as soon as it is edited"
        if (len(cell) or cell.get("t")) and (breach := _value(cell)):
            yield f"cell {cell.get('r')} {breach}"
        previous = position


def _value(cell):
    kind = cell.get("t", "n")
    if kind == "inlineStr":
        pieces = [piece for string in cell.findall("is") for piece in string.iter("t")]
    else:
        pieces = cell.findall("v")
    if not pieces:
        return None if kind == "n" else "has a type but no value"
    text = "".join([piece.text or "" for piece in pieces])
    if kind == "n":
        return None if is_excel_number(text) else f"holds the impossible number {text}"
    if kind == "b":
        return None if text in ("0", "1") else "is neither true nor false"
    if kind not in ("str", "inlineStr"):
        return f"holds an error or an unknown type: {text}"
    for piece in pieces:
        if piece.text and piece.text.strip(" \t\n") != piece.text and not piece.get(_SPACE):
            return "would lose its outer spaces"
    return "is longer than 32767 characters" if units(text) > 32767 else None


def _arrays(book, sheet):
    covered, in_arrays = Counter(), set()
    for area, _ in sheet.formulas:
        covered.update(area.cells())
    for position, cell, formula in sheet.with_formula:
        if formula.get("t") == "array":
            area = sheet.area(formula.get("ref"))
            if not area or (area.top, area.left) != position:
                yield f"the array formula in {cell.get('r')} is not in its range's first cell"
            else:
                in_arrays.update(area.cells())
    if overlaps := _twice(covered):
        yield f"formulas overlap at row and column {overlaps[0]}"
    if bare := [p for p in covered if p not in sheet.cells or sheet.cells[p].find("v") is None]:
        yield f"no cached value at row and column {bare[0]}"
    merged = Counter(p for m in sheet.root.iter("mergeCell") for p in _covered(sheet, m.get("ref")))
    if overlaps := _twice(merged):
        yield f"merged cells overlap at row and column {overlaps[0]}"
    if both := in_arrays & merged.keys():
        yield f"an array formula is in merged cells at row and column {min(both)}"


def _forms(book, sheet):
    for _, cell, formula in sheet.with_formula:
        where = cell.get("r")
        if formula.get("t") == "shared":
            yield f"{where} holds a shared formula, which may not read another sheet"
        elif formula.get("t") != "array":
            if ("call", "INDEX") in parse(formula.text or "").tokens:
                yield f"Excel 365 would show @INDEX in {where}, which is no array formula"
            if cell.get("t", "n") == "n":
                yield f"LibreOffice would keep the number of the plain formula in {where}"


def _fonts(book, sheet):
    if not _CHINESE.search("".join(sheet.root.itertext())):
        return
    fonts = [font.find("name").get("val") for font in book.styles.find("fonts")]
    for cell in sheet.root.iter("c"):
        if "t" not in cell.attrib or not _CHINESE.search("".join(cell.itertext())):
            continue
        for piece in cell.findall("is/r") or [cell]:
            texts = (text.text or "" for text in piece.iter() if text.tag in ("t", "v"))
            if _CHINESE.search("".join(texts)):
                own = piece.find("rPr/rFont")
                style = book.cell_styles[int(cell.get("s", 0))]
                font = fonts[int(style.get("fontId"))] if own is None else own.get("val")
                if font not in _EAST_ASIAN:
                    yield f"the Chinese text in {cell.get('r')} has no East Asian font"


def _view(book, sheet):
    view = sheet.root.find("sheetViews/sheetView")
    if not 10 <= int(view.get("zoomScale", 100)) <= 400:
        yield "the zoom is not between 10 and 400"
    panes = [selection.get("pane", "topLeft") for selection in view.iter("selection")]
    if _twice(Counter(panes)) or (view.find("pane") is None and set(panes) - {"topLeft"}):
        yield "the selections do not match the panes"
    for pane in view.iter("pane"):
        rows, cols = int(pane.get("ySplit", 0)), int(pane.get("xSplit", 0))
        for ref in (merge.get("ref") for merge in sheet.root.iter("mergeCell")):
            area = sheet.area(ref)
            if area.top <= rows < area.bottom or area.left <= cols < area.right:
                yield f"Google Sheets allows no merge across the frozen edge, as in {ref}"


def _conditions(book, sheet):
    rules = list(sheet.root.iter("cfRule"))
    priorities = [int(rule.get("priority")) for rule in rules]
    if _twice(Counter(priorities)) or min(priorities, default=1) < 1:
        yield "conditional formats need distinct priorities from 1"
    for rule in rules:
        if int(rule.get("dxfId", -1)) >= len(book.styles.findall("dxfs/dxf")):
            yield "a conditional format uses a missing style"
        needed = {"expression": 1, "cellIs": 1 + ("etween" in rule.get("operator", ""))}
        if len(rule.findall("formula")) != needed.get(rule.get("type"), 0):
            yield "a conditional format has the wrong number of formulas"
        for formula in rule.iter("formula"):
            yield from _restricted(book, sheet, formula.text, "conditional format")
        limits = [point.get("val") for point in rule.iter("cfvo")]
        for formula in [formula.text for formula in rule.iter("formula")] + limits:
            for _, text in parse(formula or "").tokens:
                if (area := book.names.get(text.lower())) and area.title != sheet.title:
                    yield f"a conditional format reaches another sheet through {text}"
        points, colors = len(rule.findall("*/cfvo")), len(rule.findall("*/color"))
        allowed = {"colorScale": [(2, 2), (3, 3)], "dataBar": [(2, 1)]}
        if (points, colors) not in allowed.get(rule.get("type"), [(0, 0)]):
            yield f"a {rule.get('type')} has {points} points and {colors} colours"
        for point in rule.iter("cfvo"):
            if point.get("type") not in ("min", "max"):
                yield from _restricted(book, sheet, point.get("val"), "colour scale")
                if re.search(r"(?<![\w$])([A-Z]+\$?|\$[A-Z]+)\d+\b", point.get("val", "")):
                    yield "a colour scale uses a relative reference"


def _validations(book, sheet):
    validations = list(sheet.root.iter("dataValidation"))
    if _twice(Counter(p for v in validations for p in _covered(sheet, v.get("sqref")))):
        yield "a cell has two validations"
    for validation in validations:
        for attribute, limit in _VALIDATION_TEXTS.items():
            if units(validation.get(attribute)) > limit:
                yield f"a validation's {attribute} is longer than {limit} characters"
        kind, operator = validation.get("type", "none"), validation.get("operator", "between")
        needed = {"none": 0, "list": 1, "custom": 1}.get(kind, 1 + ("etween" in operator))
        if len(validation) != needed:
            yield "a validation has the wrong number of formulas"
        for formula in validation:
            yield from _restricted(book, sheet, formula.text, "validation")
            source = book.area(formula.text or "", sheet.title)
            if kind == "list" and source and min(source.shape) > 1:
                yield "a validation's list is neither a row nor a column"


def _restricted(book, sheet, formula, where):
    """A formula outside a cell reaches other sheets only by name, and has no array constant."""
    yield from (f"{where}: {b}" for b in formula_breaches(book, sheet.title, formula or ""))
    for kind, text in parse(formula or "").tokens:
        if kind == "array" or (kind == "reference" and "!" in text):
            yield f"a {where} may not use {text}"


def _links(book, sheet):
    links = list(sheet.root.iter("hyperlink"))
    if len(links) > 65530:
        yield "more than 65530 links"
    for link in links:
        if not book.area(link.get("location", ""), sheet.title):
            yield f"a link leads nowhere: {link.get('location')}"
        if units(link.get("tooltip")) > 255:
            yield "a link's tip is longer than 255 characters"


def _printing(book, sheet):
    breaks = [int(brk.get("id")) for brk in sheet.root.iterfind("rowBreaks/brk")]
    if len(breaks) > 1023 or any(a >= b for a, b in pairwise([0, *breaks, ROWS + 1])):
        yield "page breaks are too many, out of order or off the sheet"
    if any(units(text.text) > 255 for text in sheet.root.iterfind("headerFooter/*")):
        yield "a header or footer is longer than 255 characters"


def chart_breaches(book):
    for name, chart in book.parts.items():
        if chart.tag == "chartSpace":
            yield from (f"{name}: {breach}" for breach in _chart(book, chart))


def _chart(book, chart):
    for reference in chart.iter("f"):
        if "!" not in reference.text or not book.area(reference.text):
            yield f"a series shows {reference.text}, which is not cells of a sheet"
    for value in chart.iterfind(".//numCache/pt/v"):
        if not is_excel_number(value.text):
            yield f"a series holds the impossible number {value.text}"
    indices = [index.get("val") for index in chart.iterfind(".//ser/idx")]
    if len(indices) > 255 or _twice(Counter(indices)):
        yield "series are too many or share an index"
    axes = [*chart.iter("catAx"), *chart.iter("valAx")]
    used = {element.get("val") for element in (*chart.iter("axId"), *chart.iter("crossAx"))}
    if used != {axis.find("axId").get("val") for axis in axes}:
        yield "an axis is missing"
    if any(axis.find("delete") is None for axis in axes):
        yield "Excel hides an axis that does not say whether it is deleted"
    if any(set(f.attrib) != {"formatCode", "sourceLinked"} for f in chart.iter("numFmt")):
        yield "a number format lacks its code, or does not say whether it is linked"
    for labels in chart.iter("dLbls"):
        if any(labels.find(f"show{part}") is None for part in _LABEL_PARTS):
            yield "labels do not say which parts to show, so Excel shows them all"


def _covered(sheet, refs):
    return [position for ref in refs.split() for position in sheet.area(ref).cells()]


def _twice(counts):
    return [item for item, count in counts.items() if count > 1]
