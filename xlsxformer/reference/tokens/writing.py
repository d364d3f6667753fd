"""From generated rows of the embedding to text."""

import numpy as np
from numpy.typing import ArrayLike

from xlsxformer.reference.tokens.side import Sheet, Side, as_block
from xlsxformer.spec import Spec


def write_text(sheet: Sheet, spec: Spec, prefix: str, rows: ArrayLike, alive: ArrayLike) -> str:
    """The text of the rows that are alive. The names of its blocks start with the prefix."""
    side = Side(sheet, spec, "tgt" if spec.has_target else "tok")
    vocabulary, gap = side.texts("vocab"), " " * (side.kind == "words")
    pairs = zip(np.ravel(rows), np.ravel(alive), strict=True)
    parts = [gap + vocabulary[int(row)] if flag else "" for row, flag in pairs]
    sheet.note(f"{prefix}_text_parts".lstrip("_"), as_block(parts))
    return "".join(parts).removeprefix(gap)
