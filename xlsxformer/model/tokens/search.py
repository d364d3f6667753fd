"""Looking a whole matrix of candidate pieces up in the index, with a few formulas."""

from dataclasses import dataclass

from xlsxformer.graph.axes import Axis
from xlsxformer.graph.blocks import Block
from xlsxformer.graph.expr import Expr
from xlsxformer.graph.search import Step
from xlsxformer.graph.text import CONTAINS, SCALED_NUMBER_BEFORE
from xlsxformer.model.tokens.common import Reading
from xlsxformer.model.tokens.index import DIGITS, bucket_of, entry_of, index_table
from xlsxformer.tokenizers.pieces import SCORE_UNIT, Pieces

_SCORE_DIGITS = 11


@dataclass(frozen=True)
class Search:
    index: Block
    numbers: Block  # 0, 1, 2, ...: enough for any table here

    def cells(self, r: Reading, pieces: Expr, rows: Axis, cols: Axis) -> tuple[Block, Expr]:
        """The pieces as a block, and the cell of the index that would list each."""
        r, size = r.aside, self.index.rows.size
        candidates = r.texts("candidates", pieces, rows, cols)
        buckets = r.numbers("candidate_buckets", bucket_of(candidates, size), rows, cols)
        return candidates, Step(buckets, self.numbers[:size], self.index)


def is_listed(pieces: Expr, cells: Expr) -> Expr:
    return CONTAINS(cells, entry_of(pieces))


def score_of(pieces: Expr, cells: Expr, missing: Expr) -> Expr:
    back = _SCORE_DIGITS + 1 + DIGITS
    scale = -1 / SCORE_UNIT
    return SCALED_NUMBER_BEFORE(cells, entry_of(pieces), back, _SCORE_DIGITS, scale, missing)


def add_search(r: Reading, pieces: Pieces) -> Search:
    """A Unigram's index has each token's score before its id, as a whole number of units."""
    numbers = {token: f"{id_:0{DIGITS}}" for id_, token in enumerate(pieces.spelled)}
    for token, score in dict(zip(pieces.spelled, pieces.scores, strict=False)).items():
        numbers[token] = f"{round(-score / SCORE_UNIT):0{_SCORE_DIGITS}}:{numbers[token]}"
    index = index_table(r, {t: digits for t, digits in numbers.items() if t and " " not in t}, 3)
    size = max(r.spec.max_bytes, index.rows.size, len(pieces.added) + 1, len(pieces.template))
    table = r.on("tok_index", "appendix").table(
        "numbers", range(size), Axis("tok_bucket", size, first=0), style="integer"
    )
    return Search(index, table)
