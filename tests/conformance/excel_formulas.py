"""The rules for formulas."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter

import numpy as np

from tests.conformance.excel_book import units

# Functions of Excel 2016 that are not volatile, by their least and greatest number of arguments,
# spelled as a file must spell them. Check Microsoft's documentation before adding one.
_BY_ARGUMENTS = {
    (0, 0): "PI NA TRUE FALSE",
    (0, 1): "ROW COLUMN",
    (1, 1): (
        "ABS CHAR CLEAN CODE COLUMNS COS COUNTBLANK EXP INT ISBLANK ISERR ISERROR ISLOGICAL ISNA "
        "ISNONTEXT ISNUMBER ISTEXT LEN LN LOG10 LOWER N NORMSDIST NOT ROWS SIGN SIN SQRT T TANH "
        "TRANSPOSE TRIM UPPER VALUE HEX2DEC _xlfn.UNICHAR _xlfn.UNICODE _xlfn.ISFORMULA "
        "_xlfn.FORMULATEXT"
    ),
    (1, 2): "LEFT LOG RIGHT TRUNC DEC2HEX HYPERLINK",
    (1, 3): "FIXED",
    (1, 255): "AND AVERAGE CONCATENATE COUNT COUNTA MAX MIN OR PRODUCT SUM SUMPRODUCT SUMSQ VARP",
    (2, 2): (
        "CEILING COUNTIF EXACT FLOOR IFERROR LARGE MMULT MOD POWER QUOTIENT REPT ROUND ROUNDDOWN "
        "ROUNDUP SMALL SUMXMY2 TEXT _xlfn.IFNA _xlfn.BITAND _xlfn.BITXOR"
    ),
    (2, 3): "FIND IF LOOKUP MATCH RANK SEARCH SUMIF",
    (2, 4): "INDEX",
    (2, 255): "CHOOSE",
    (3, 3): "MID",
    (3, 4): "HLOOKUP SUBSTITUTE VLOOKUP",
    (4, 4): "REPLACE",
}
_FUNCTIONS = {name: counts for counts, names in _BY_ARGUMENTS.items() for name in names.split()}
_READS_NO_VALUES = {"ROW", "COLUMN", "ROWS", "COLUMNS"}
# The argument that must be a reference, and not a computed array.
_NEEDS_REFERENCE = {"ROW": 0, "COLUMN": 0, "COUNTIF": 0, "SUMIF": 0, "COUNTBLANK": 0, "RANK": 1}

_NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_TOKEN = re.compile(
    r"""(?P<text>"(?:[^"]|"")*")
    | (?P<array>\{(?:"[^"]*"|[^"{}])+\})
    | (?P<call>[\w.]+)\(
    | (?P<value>(?:\d+\.?\d*|\.\d+)(?:[Ee][+-]?\d+)?(?![\w:])|(?:TRUE|FALSE)\b)
    | (?P<reference>(?:'(?:[^']|'')+'!|[\w.]+!)?[\w.$]+(?::\$?[A-Z]*\$?\d*(?![\w(]))?)
    | (?P<operator><>|<=|>=|[-+*/^&=<>:])
    | (?P<mark>\S)""",
    re.VERBOSE,
)
# Bytes for a token once Excel has compiled it. A formula may have 16,384.
_COMPILED = {
    "text": 3,
    "array": 15,
    "call": 4,
    "value": 9,
    "reference": 7,
    "operator": 1,
    "mark": 0,
}


@dataclass
class _Call:
    name: str  # empty for plain parentheses
    arguments: list = field(default_factory=lambda: [[]])  # the tokens at the top of each


@dataclass
class Parsed:
    tokens: list
    calls: list = field(default_factory=list)
    depth: int = 0
    read: list = field(default_factory=list)  # the references whose values count
    well_formed: bool = True


@lru_cache(20_000)  # three rules read each formula
def parse(formula):
    parsed = Parsed([(m.lastgroup, m[m.lastgroup]) for m in _TOKEN.finditer(formula)])
    stack, after_operand = [_Call("")], False
    for kind, text in parsed.tokens:
        call = stack[-1]
        if text == ")" and len(stack) > 1:
            parsed.well_formed &= after_operand or (bool(call.name) and call.arguments == [[]])
            parsed.calls += [call] if stack.pop().name else []
            after_operand = True
            continue
        if text == "," and call.name:
            call.arguments.append([])
            parsed.well_formed, after_operand = parsed.well_formed and after_operand, False
            continue
        call.arguments[-1].append((kind, text))
        if kind == "operator":
            parsed.well_formed &= after_operand or text in "+-"
            after_operand = False
        elif kind == "call" or text == "(":
            stack.append(_Call(text if kind == "call" else ""))
            parsed.well_formed &= not after_operand
            parsed.depth = max(parsed.depth, sum(bool(c.name) for c in stack))
        else:
            parsed.well_formed &= not after_operand and kind != "mark"
            after_operand = True
            if kind == "reference" and call.name not in _READS_NO_VALUES:
                parsed.read.append(text)
    parsed.well_formed &= after_operand and len(stack) == 1
    return parsed


def formula_breaches(book, title, formula):
    parsed = parse(formula)
    if not parsed.well_formed:
        yield f"malformed formula {formula[:200]}"
        return
    if units(formula) + 1 > 8192:
        yield "a formula is longer than 8192 characters"
    if parsed.depth > 64:
        yield "functions are nested more than 64 deep"
    size = sum(_COMPILED[k] + (2 * units(t[1:-1]) if k == "text" else 0) for k, t in parsed.tokens)
    if size > 16384:
        yield "a formula compiles to more than 16384 bytes"
    for kind, text in parsed.tokens:
        if kind == "text" and units(text[1:-1].replace('""', '"')) > 255:
            yield "a string in a formula is longer than 255 characters"
        if kind == "value" and text[0] not in "TF" and not is_excel_number(text):
            yield f"a formula holds the impossible number {text}"
        if kind == "reference" and not book.area(text, title):
            yield f"{text} is neither a name nor cells of this workbook"
    for call in parsed.calls:
        yield from _call_breaches(call)


def _call_breaches(call):
    if call.name not in _FUNCTIONS:
        lacks_prefix = f"_xlfn.{call.name}" in _FUNCTIONS
        yield f"{call.name} " + ("needs _xlfn." if lacks_prefix else "is not an allowed function")
        return
    least, most = _FUNCTIONS[call.name]
    count = len(call.arguments) if call.arguments[0] else 0
    if not least <= count <= most:
        yield f"{call.name} cannot take {count} arguments"
    elif count and call.name in _NEEDS_REFERENCE:
        for kind, text in call.arguments[_NEEDS_REFERENCE[call.name]]:
            if kind != "reference" and text not in ("INDEX", ":"):
                yield f"{call.name} takes a reference, not an array"


def is_excel_number(text):
    if not _NUMBER.fullmatch(text or ""):
        return False
    size = abs(float(text))
    return size == 0 or 2.2250738585072014e-308 <= size < np.inf


def dependency_breaches(book):
    """Where Excel is stricter than LibreOffice about what formulas read."""
    reads, multiplied, filled = defaultdict(set), set(), {}
    for sheet in book.sheets:
        filled[sheet.title] = np.array([area[1:] for area, _ in sheet.formulas]).reshape(-1, 4)
        for index, (_, formula) in enumerate(sheet.formulas):
            parsed = parse(formula)
            reads[sheet.title, index] = {book.area(text, sheet.title) for text in parsed.read}
            operands = [a for call in parsed.calls if call.name == "MMULT" for a in call.arguments]
            operands = [a[0][1] for a in operands if [kind for kind, _ in a] == ["reference"]]
            multiplied |= {book.area(text, sheet.title) for text in operands}

    for area in multiplied:
        cells = map(book.by_title[area.title].cells.get, area.cells())
        if any(c is None or c.get("t", "n") != "n" or c.find("v") is None for c in cells):
            yield f"{area}: MMULT gives #VALUE! on a range with text or blanks"

    # To Excel, a formula depends on all of a range, even if INDEX picks one cell of it.
    for area in set().union(*reads.values()):
        top, left, bottom, right = filled[area.title].T
        meets = (top <= area.bottom) & (bottom >= area.top)
        meets &= (left <= area.right) & (right >= area.left)
        reads[area] = {(area.title, index) for index in np.flatnonzero(meets).tolist()}
    try:
        TopologicalSorter(reads).prepare()
    except CycleError as error:
        yield "circular reference through " + ", ".join(str(n) for n in error.args[1] if n[2:])
