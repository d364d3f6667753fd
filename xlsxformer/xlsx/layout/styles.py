"""Colours, fonts and number formats. Nothing sets red against green."""

import re
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from xlsxformer.graph.blocks import Style
from xlsxformer.xlsx.sheet import Edge, Look, Rich, TextRun, Values

INK = "1F2933"
MUTED = "66727F"
FADED = "C9CFD6"
LINE = "CBD2D9"
WHITE = "FFFFFF"
HEAT = "F59E42"
NEGATIVE = "8DB8E8"
POSITIVE = "F5B370"
ALERT = "B4480B"


class Hue(NamedTuple):
    """The two colours of a group of sheets."""

    dark: str  # bears white text
    pale: str  # bears dark text

    @property
    def mid(self) -> str:
        """For links, which LibreOffice writes in dark blue whatever their font says."""
        return blend(self.pale, self.dark, 0.27)


def blend(start: str, end: str, share: float) -> str:
    pairs = zip(bytes.fromhex(start), bytes.fromhex(end), strict=True)
    return bytes(round(a + share * (b - a)) for a, b in pairs).hex().upper()


BASE = Look(color=INK, vertical="center")
PROSE = replace(BASE, wrap=True, vertical="top")
EQUATION = replace(BASE, font="Cambria", size=12, italic=True)
SMALL = replace(BASE, size=9, color=MUTED)
NAME = replace(SMALL, vertical="bottom")
STRONG_NAME = replace(NAME, bold=True, color=INK)
LINK = replace(BASE, size=10, color="1F62A8", underline=True)
NOTE = replace(
    BASE, wrap=True, horizontal="left", indent=1, fill="F3F5F7", left=Edge("thick", MUTED)
)
SIGN = replace(BASE, size=20, color=MUTED, horizontal="center")
COLUMN_LABEL = replace(BASE, size=10, color=MUTED, horizontal="center", shrink=True)
ROW_LABEL = replace(COLUMN_LABEL, horizontal="right", number_format="0_);-0_);0_);@_)")
# A token with its meaning fits these, so that no label need shrink more than its neighbour.
LONG_LABEL_SIZE = 9  # points
LONG_LABEL_WIDTH = 9.0  # digits
COLUMN_TITLE = replace(SMALL, bold=True, horizontal="center", vertical="bottom", wrap=True)
GAP = Edge("medium", WHITE)  # between filled boxes


@cache
def head_label(hue: Hue) -> Look:
    return replace(ROW_LABEL, bold=True, color=hue.dark)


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

_MANY = 2_500  # among more probabilities than this, most would show as 0.000
NOISE = 1e-12  # what rounding leaves of a 0
_MASKED = '[<-9999]"−∞";[<0]-0.00;0.00'


@cache
def cell_look(role: str, number_format: str) -> Look:
    if "." not in number_format:
        return replace(CELLS[role], number_format=number_format, horizontal="center")
    padded = ";".join(f"{section}_)" for section in number_format.split(";"))
    return replace(CELLS[role], number_format=padded, horizontal="right")


def number_format(style: Style, role: str, values: Values) -> str:
    """As few digits as tell the block's numbers apart."""
    if style == "text":
        return "@" if role == "input" else "General"
    if role == "input" and not _are_long(values):
        return "General"
    fixed = {"integer": "0", "heat": "0.00", "masked": _MASKED}
    if style in fixed:
        return fixed[style]
    if style == "probability" and values.size > _MANY:
        return "[<0.0005]0.0E+0;0.000"
    largest = _magnitude(values)
    if values.size == 1 and style != "gradient":
        return "[>=100000]0.00E+0;[<0]-0.00##;0.00##"  # a perplexity can be of any size
    if style == "gradient" and NOISE < largest < 0.001:
        return "0.0E+0;-0.0E+0;0"
    if NOISE < largest < 0.01 and style != "probability":
        return "0.0000"
    if largest < 0.2 or style in ("probability", "gradient") or (len(values) == 1 and largest < 10):
        return "0.000"
    return "0.00" if largest < 1000 else "0"


def _are_long(values: Values) -> bool:
    """Whether a matrix has more decimals than anyone would type, and so than its cells can show."""
    return values.size > 1 and values.dtype != object and bool((values.round(5) != values).any())


def _magnitude(values: Values) -> float:
    """The largest number, whatever its sign."""
    if values.dtype == object:
        values = np.array([value for value in values.flat if not isinstance(value, str)], float)
    return float(np.abs(values).max(initial=0))


_SUBSCRIPT = re.compile(r"(?<![A-Za-z_][A-Za-z])(?<=[A-Za-zπ])_([A-Za-z0-9]+)")


def equation_text(text: str, look: Look) -> Rich:
    """The equation, with `W_out` drawn as a W with a subscript."""
    parts = _SUBSCRIPT.split(text)
    return Rich(
        *(TextRun(part, look, subscript=index % 2 == 1) for index, part in enumerate(parts))
    )
