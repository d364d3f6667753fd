"""The two ways in which a workbook writes bytes: as a token's label, and as symbols to merge."""

import re

_MARKS = str.maketrans(" \n\t\r", "␣↵⇥␍")
_BLANKS = str.maketrans("␣↵⇥␍", " \n\t\r")


def shown(text: str) -> str:
    return text.translate(_MARKS)


def lists_bytes(label: str) -> bool:
    return label.startswith("‹")


def label_bytes(label: str) -> bytes:
    if lists_bytes(label):
        return bytes(int(digits, 16) for digits in re.findall("[0-9A-F]{2}", label))
    return label.translate(_BLANKS).encode()


def symbols(data: bytes) -> str:
    return "".join(shown(chr(b)) if 32 <= b < 127 and b != ord("%") else f"%{b:02X}" for b in data)
