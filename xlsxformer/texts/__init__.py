"""Every text that a workbook shows. A language's catalogue is the folder of its name."""

import tomllib
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal

Language = Literal["en", "zh"]


def text(language: Language, key: str, /, **values: object) -> str:
    """The text under a dotted key, with its `{placeholders}` filled in."""
    return catalogue(language)[key].format(**values)


@cache
def catalogue(language: Language) -> Mapping[str, str]:
    files = sorted((Path(__file__).parent / language).glob("*.toml"))
    return dict(
        entry for file in files for entry in _entries(tomllib.loads(file.read_text("utf-8")))
    )


def _entries(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _entries(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
