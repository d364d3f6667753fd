"""Whether a number format prints a cell's value, or something else."""

import re
from functools import cache

_PIECE = re.compile(r'"[^"]*"|\\.|[_*].|\[[^\]]*\]|General|.', re.IGNORECASE | re.DOTALL)
_SAMPLES = (1.5, -1.5, 0.0, "text")


def can_mislead(code: str) -> bool:
    return any(misleads(code, value) for value in _SAMPLES)


def misleads(code: str, value: object) -> bool:
    """Rounding does not, nor a sign that stands for 0, nor "−∞" for a masked score."""
    sections = _sections(code)
    if not isinstance(value, float):
        return len(sections) == 4 and "@" not in sections[3]
    numeric = sections[:3]
    if not any(piece[:2] in ("[<", "[>", "[=") for section in numeric for piece in section):
        index = 1 if value < 0 else 2 if value == 0 else 0
        numeric = [numeric[index if index < len(numeric) else 0]]
    return not all(_prints(section, value) for section in numeric)


@cache
def _sections(code: str) -> list[list[str]]:
    """For positive numbers, negative ones, zero and text, unless they have conditions."""
    sections: list[list[str]] = [[]]
    for piece in _PIECE.findall(code):
        if piece == ";":
            sections.append([])
        else:
            sections[-1].append(piece)
    return sections


def _prints(section: list[str], value: float) -> bool:
    shown = [piece for piece in section if piece[0] not in "[_*"]
    places = [piece for piece in shown if piece.lower() in ("0", "#", "?", "@", "general")]
    literal = "".join(piece for piece in shown if piece not in places)
    if not places and value == 0:
        return not re.search("[1-9]", literal)
    in_thousands = re.search(r",(?![,0#?])", "".join(p for p in shown if len(p) == 1))
    if re.search(r"\d", literal) or in_thousands:
        return False
    return bool(places) or ("∞" in literal and any(piece[:3] == "[<-" for piece in section))
