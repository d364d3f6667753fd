"""Whether a formula computes anything, or only passes on what was typed."""

import re
from collections import defaultdict

from xlsxformer.engines.blockwise import Evaluator
from xlsxformer.engines.blockwise.syntax import Lacking
from xlsxformer.verify.stages import stage_of
from xlsxformer.workbook.read import Area, Book
from xlsxformer.workbook.read.formula import Formula

_OWN_PLACE = re.compile(r"\b(ROW|COLUMN)S?\(", re.IGNORECASE)


class Sources:
    """Follows the formulas of one block back through scratch cells and copies.

    Other weights expose typed numbers in most blocks, but sinusoids depend on no weight.
    """

    def __init__(self, book: Book, evaluator: Evaluator, block: str) -> None:
        self._book, self._evaluator = book, evaluator
        self._blocks: dict[str, list[Area]] = defaultdict(list)
        for name, area in book.areas.items():
            if name != block and (name.startswith(("in_", "w_")) or stage_of(name) != "other"):
                self._blocks[area.sheet].append(area)
        self._sound: set[Area] = set()  # the cells of formulas that are known to reach the model

    def reach_the_model(self, formula: Formula) -> bool:
        """Whether it reads another block, or its own place as a position, however indirectly."""
        waiting, seen = [formula], set()
        while waiting:
            link = waiting.pop()
            try:
                reads = [area for area in self._evaluator.task(link).reads if area not in seen]
            except (Lacking, RecursionError):  # the trials will say that it cannot be judged
                return True
            if link.area in self._sound or _OWN_PLACE.search(link.source) or self._any_block(reads):
                self._sound.add(formula.area)
                return True
            seen.update(reads)
            waiting += [found for area in reads for found in self._book.formulas_in(area)]
        return False

    def _any_block(self, areas: list[Area]) -> bool:
        return any(area.overlap(block) for area in areas for block in self._blocks[area.sheet])
