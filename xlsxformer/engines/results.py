"""What engines give back."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from xlsxformer.workbook.read import CellError, Values, Workbook

if TYPE_CHECKING:
    from xlsxformer.engines.blockwise import Evaluator


@dataclass(frozen=True)
class Unsupported(CellError):
    """The `formulas` engine cannot calculate this cell, or one that it reads. It may be right."""

    function: str  # such as "OFFSET", or a few words on the syntax that the engine lacks
    address: str  # of the formula that uses it

    def __str__(self) -> str:
        return f"not calculated: the formulas engine lacks {self.function}, used in {self.address}"


@dataclass(frozen=True)
class Circular(CellError):
    """This cell, or one that it reads, depends on itself."""

    address: str  # of a formula on the circle

    def __str__(self) -> str:
        return f"a circular reference through {self.address}"


class Blocks(Mapping[str, Values]):
    """A workbook's blocks, each fetched when it is asked for, so that no weight is held twice."""

    def __init__(
        self, book: Workbook, fetch: Callable[[str], Values], evaluator: "Evaluator | None" = None
    ) -> None:
        self._names, self._fetch = book.areas, fetch
        self.evaluator = evaluator  # that made them, and can run again without parsing again

    def __getitem__(self, name: str) -> Values:
        if name not in self:
            raise KeyError(name)
        return self._fetch(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
