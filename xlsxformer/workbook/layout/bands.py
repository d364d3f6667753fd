"""Which blocks of a stage are shown together. A sheet is a list of bands, read downwards."""

from dataclasses import dataclass, field
from typing import Literal

from xlsxformer.graph.blocks import Block, blocks_in
from xlsxformer.workbook.layout import diagrams, words
from xlsxformer.workbook.layout.lesson import Lesson

Heads = list[Block]  # blocks that differ only in their head; mostly just one


@dataclass
class Band:
    """A "matrix" is followed by the columns that sum up its rows. "Columns" do so for a matrix
    that is shown as a copy. A "table" is columns over the same rows; a "form" is single cells."""

    kind: Literal["matrix", "columns", "table", "form"]
    steps: list[Heads]
    weights: dict[Block, list[Block]] = field(default_factory=dict)  # by the block that uses them

    @property
    def blocks(self) -> list[Block]:
        return [block for heads in self.steps for block in heads]


def bands_of(lesson: Lesson, blocks: list[Block]) -> list[Band]:
    weights = _weights_by_first_use(blocks)
    housed = {weight for used in weights.values() for weight in used}
    steps: dict[str, Heads] = {}
    for block in blocks:
        if block not in housed:
            is_variant = isinstance(block.caption.head, str)
            key = block.caption.kind if is_variant else words.any_head(block.name)
            steps.setdefault(key, []).append(block)
    bands: list[Band] = []
    for heads in steps.values():
        used = {block: weights[block] for block in heads if block in weights}
        alone = used or heads[0] in lesson.annexed
        if not alone and bands and _continues(lesson, bands[-1], heads):
            bands[-1].steps.append(heads)
        else:
            bands.append(Band("matrix" if alone else _kind(heads), [heads], used))
    return bands


def _weights_by_first_use(blocks: list[Block]) -> dict[Block, list[Block]]:
    waiting = {block for block in blocks if block.role == "weight"}
    uses = {}
    for block in blocks:
        if waiting and block.bands and (used := [x for x in blocks_in(block.expr) if x in waiting]):
            uses[block] = used
            waiting.difference_update(used)
    return uses


def _kind(heads: Heads) -> Literal["matrix", "columns", "table", "form"]:
    block = heads[0]
    if (matrix := diagrams.reduced(block)) and block.rows.size > 1 and diagrams.is_small(matrix):
        return "columns"
    if len(heads) > 1 or block.cols.size > 1:
        return "matrix"
    return "table" if block.rows.size > 1 else "form"


def _continues(lesson: Lesson, band: Band, heads: Heads) -> bool:
    block, first = heads[0], band.steps[0][0]
    if block.cols.size > 1 or len(heads) != len(band.steps[0]) or first in lesson.annexed:
        return False
    if band.kind == "form":
        return block.rows.size == 1
    if band.kind == "matrix":
        roomy = diagrams.is_plain(first) and diagrams.is_small(first) and not band.weights
        return roomy and diagrams.reduced(block) is first
    if band.kind == "columns":
        return diagrams.reduced(block) is diagrams.reduced(first)
    return (block.rows.size, block.rows.name) == (first.rows.size, first.rows.name) and (
        block.rows.labels in (first.rows.labels, None, *(x.name for x in band.blocks))
    )
