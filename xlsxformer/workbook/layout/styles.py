"""Colours, fonts and number formats. Nothing sets red against green."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from xlsxformer.graph.blocks import Style
from xlsxformer.workbook.sheet import Edge, Look, Values

INK, MUTED, FADED, LINE, WHITE = "1F2933", "66727F", "D3D8DE", "CBD2D9", "FFFFFF"
HEAT, NEGATIVE, POSITIVE, ALERT = "F59E42", "8DB8E8", "F5B370", "B4480B"


class Hue(NamedTuple):
    dark: str  # bears white text
    pale: str  # bears dark text


HUES = {
    "front": Hue("263445", "E9EDF2"),
    "tokens": Hue("8A6A12", "F8F0D8"),
    "enc": Hue("1F62A8", "DFECFA"),
    "dec": Hue("B5541A", "FCE8D9"),
    "out": Hue("6B44A3", "ECE4F7"),
    "gen": Hue("0F7480", "D9F0F2"),
    "grad": Hue("9C3570", "F8E2EE"),
    "after": Hue("5F5AA8", "E7E6F7"),
    "explore": Hue("35705A", "E0F0E9"),
    "appendix": Hue("66727F", "EEF0F3"),
}

BASE = Look(color=INK, vertical="center")
PROSE = replace(BASE, wrap=True, vertical="top")
EQUATION = replace(BASE, font="Cambria", size=12, italic=True)
SMALL = replace(BASE, size=9, color=MUTED)
NAME = replace(SMALL, bold=True, vertical="bottom")
LINK = replace(BASE, size=10, color="1F62A8", underline=True)
NOTE = replace(PROSE, fill="F3F5F7", vertical="center", indent=1, left=Edge("thick", MUTED))
SIGN = replace(BASE, size=16, color=MUTED, horizontal="center")
ROW_LABEL = replace(BASE, size=10, color=MUTED, horizontal="right", shrink=True)
COLUMN_LABEL = replace(ROW_LABEL, horizontal="center")
COLUMN_TITLE = replace(SMALL, bold=True, horizontal="center", vertical="bottom", wrap=True)


def boxed(look: Look, edge: Edge) -> Look:
    return replace(look, left=edge, right=edge, top=edge, bottom=edge)


_CELL = replace(BASE, size=10, shrink=True)
# By a block's role. A copy repeats a block that lives elsewhere.
CELLS = {
    "input": boxed(replace(_CELL, fill="FFF6C7", locked=False), Edge("thin", "D9B83C")),
    "weight": boxed(replace(_CELL, fill="DCEAFB", color="17467A"), Edge("thin", "B3CDEE")),
    "table": boxed(replace(_CELL, fill="ECEEF1"), Edge("thin", LINE)),
    "result": boxed(_CELL, Edge("thin", "9AA5B1")),
    "copy": boxed(replace(_CELL, color=MUTED, italic=True), Edge("thin", "E4E7EB")),
}

_MASKED = '[<-9999]"−∞";[<0]-0.00;0.00'


@cache
def cell_look(role: str, number_format: str) -> Look:
    is_text = number_format in ("General", "@")
    horizontal = "center" if is_text or number_format == "0" else "right"
    return replace(CELLS[role], number_format=number_format, horizontal=horizontal)  # type: ignore[arg-type]


def number_format(style: Style, role: str, values: Values) -> str:
    """As few digits as tell the block's numbers apart."""
    if style == "text":
        return "@" if role == "input" else "General"
    if role == "input":
        return "General"
    fixed = {"integer": "0", "heat": "0.00", "masked": _MASKED}
    if style in fixed:
        return fixed[style]
    largest = magnitude(values)
    if style == "probability" or 0.01 <= largest < 0.2 or (style == "gradient" and largest >= 0.01):
        return "0.000"
    if 0 < largest < 0.01:
        return "0.0000" if largest >= 0.001 else "0.0E+0;-0.0E+0;0"
    return "0.00" if largest < 1000 else "0"


def magnitude(values: Values) -> float:
    """The largest number, whatever its sign."""
    if values.dtype == object:
        values = np.array([value for value in values.flat if not isinstance(value, str)], float)
    return float(np.abs(values).max(initial=0))
