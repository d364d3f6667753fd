"""What some sheets show first: the point of the sheet, ahead of the steps that lead to it."""

from typing import get_args

from xlsxformer.graph.blocks import Block
from xlsxformer.spec.keys import Scoring
from xlsxformer.workbook.layout import figures, forms
from xlsxformer.workbook.layout.page import Page

# By the kind of stage: the blocks to repeat at its top, where the model has them.
_REPEATED = {
    "switches": ("out_text", "out_loss"),
    "update": ("out_loss",),
    "compare": tuple(f"compare_{scoring}_pattern" for scoring in get_args(Scoring)),
    "next": ("out_top_tokens", "out_top_probs"),
    "candidates": ("gen_best_tokens", "gen_best_probs"),
}
_FORM_FIRST = ("switches", "update")


def draw_highlights(page: Page) -> None:
    graph = page.lesson.graph
    blocks = [graph[name] for name in _REPEATED.get(page.stage.kind, ()) if name in graph]
    if blocks:
        page.section(page.lesson.say(f"highlight.{page.stage.kind}"))
        if blocks[0].shape == (1, 1):
            forms.draw_form(page, blocks, copies=True)
        else:
            figures.place(
                page, figures.across([figures.copy(page, block) for block in blocks], gap=1)
            )


def in_reading_order(blocks: list[Block]) -> list[Block]:
    """Where a sheet is for trying things, its single cells come before its matrices."""
    if blocks[0].stage.kind not in _FORM_FIRST:
        return blocks
    return sorted(
        blocks, key=lambda block: block.shape != (1, 1) or block.caption.kind == "use_heads"
    )
