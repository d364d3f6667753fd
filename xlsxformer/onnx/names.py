"""From the names that a model's author gave to names that a workbook can hold."""

import re
from collections.abc import Container
from itertools import count

_LONGEST_NAME = 150  # a defined name may have 255 characters, with all its prefixes
# A module's blocks may not start as those of the workbook itself do, or as a cell in R1C1 style.
_TAKEN_START = re.compile(
    r"\d|[rc]\d|rc\d*$|"
    r"(after|done|exercise|grad|graph|in|input|loss|new|out|size|text|tick|ticks|tok|w)(_|$)"
)


def readable(name: str | bytes) -> str:
    """One line of printable characters, and not a long one."""
    text = name.decode(errors="replace") if isinstance(name, bytes) else name
    return "".join(x if x.isprintable() else " " for x in text[-2 * _LONGEST_NAME :])


def identifier(name: str) -> str:
    """Lower-case words joined by `_`: "h.0.LayerNorm" gives "h_0_layernorm"."""
    return "_".join(re.findall("[a-z0-9]+", name.lower()))[-_LONGEST_NAME:].lstrip("_")


def block_prefix(module: str) -> str:
    """What the names of a module's blocks start with."""
    prefix = identifier(module) or "model"
    return f"model_{prefix}" if _TAKEN_START.match(prefix) else prefix


def unused(name: str, taken: Container[str]) -> str:
    """The name itself, or else with the first number from 2 that makes it new."""
    numbered = (f"{name}_{number}" for number in count(2))
    return name if name not in taken else next(x for x in numbered if x not in taken)
