"""The text's or the target's blocks, as lists."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from xlsxformer.spec import Spec
from xlsxformer.texts import text


class Sheet(Protocol):
    def has(self, name: str) -> bool: ...

    def given(self, name: str) -> NDArray[Any]: ...

    def note(self, name: str, values: Any, row: int = 0) -> Any: ...


class Tokens(NamedTuple):
    count: int  # type: ignore[assignment]
    rows: NDArray[np.int64]  # max_tokens of them
    labels: list[str]
    problem: str
    fits: bool


def as_text(cell: object) -> str:
    """A cell as a formula reads it as text. An error counts as blank."""
    if isinstance(cell, bool | np.bool_):
        return str(cell).upper()
    if isinstance(cell, int | float):
        return f"{cell:.15G}"
    return cell if type(cell) is str else ""


def padded(items: Iterable[Any], size: int, padding: object = "") -> list[Any]:
    return [*items, *[padding] * size][:size]


def as_block(cells: Sequence[Any]) -> NDArray[Any]:
    """A list of rows, or of the cells of one column."""
    block = np.array(cells, object).reshape(len(cells), -1)
    return block if any(isinstance(cell, str) for cell in block.flat) else block.astype(float)


@dataclass(frozen=True)
class Side:
    sheet: Sheet
    spec: Spec
    name: str  # "tok" or "tgt"

    @property
    def cell(self) -> str:
        return "in_text" if self.name == "tok" else "in_target"

    @property
    def kind(self) -> str:
        return (self.spec.target_tokenizer if self.name == "tgt" else None) or self.spec.tokenizer

    @property
    def typed(self) -> str:
        return as_text(self.sheet.given(self.cell)[0, 0])

    def table(self, suffix: str) -> list[Any]:
        """A table of one column. A target without its own shares the text's."""
        name = f"{self.name}_{suffix}"
        return list(self.sheet.given(name if self.sheet.has(name) else f"tok_{suffix}").flat)

    def texts(self, suffix: str) -> list[str]:
        return [as_text(cell) for cell in self.table(suffix)]

    def note(self, suffix: str, cells: Sequence[Any], row: int = 0) -> None:
        self.sheet.note(f"{self.name}_{suffix}", as_block(cells), row)

    def message(self, key: str, **values: object) -> str:
        return text(self.spec.lang, f"tok_problem.{key}", cell=self.cell, **values)

    def conclude(
        self, count: int, rows: list[int], labels: list[str], limit: str = "", other: str = ""
    ) -> Tokens:
        """`limit` is the message of a limit that was passed, `other` that of any other problem."""
        if not limit and count > self.spec.max_tokens:
            limit = self.message("too_long", count=count, limit=self.spec.max_tokens)
        self.note("fits", [int(not limit)])
        self.note("problem", [limit or other])
        return Tokens(count, np.array(rows, np.int64), labels, limit or other, not limit)
