"""Blank blocks, the ticks that judge them, and the waiting of whatever reads them.

For each blank block `x`, a hidden sheet has `right_x`, with a 1 for each cell that agrees with
the student's own earlier blocks, and `done_x`, which is 1 once `x` and the exercises that it
reads are full of numbers. Neither holds an answer.
"""

from collections import defaultdict
from functools import cache, reduce
from operator import mul

import numpy as np

from xlsxformer.graph.blocks import FRONT, TICKS, Block, Stage, blocks_in
from xlsxformer.graph.evaluate import run
from xlsxformer.graph.expr import Array, Expr, as_expr
from xlsxformer.graph.functions import ABS, IF, indicator
from xlsxformer.graph.guards import IFERROR, ISNUMBER, Count
from xlsxformer.graph.joins import add_all
from xlsxformer.graph.reductions import Total
from xlsxformer.model.site import Site
from xlsxformer.spec.address import Address
from xlsxformer.spec.keys import EXERCISE_TOLERANCE
from xlsxformer.texts import text

EXERCISES = Stage("exercises", "front")

BlockSet = frozenset[Block]


def leave_blank(s: Site, solved: dict[str, Array]) -> dict[str, Array]:
    """Make an exercise of the graph. Returns its values before anything is filled in."""
    graph, blanks = s.graph, [s.graph[name] for name in s.spec.exercise]
    before, start = _exercises_before(s, blanks), len(graph.order)
    for part in ("text", "target"):  # to mark on, later
        if cell := graph.blocks.get(Address(part, aspect="in").name):
            s.topic("exercise", TICKS).constant(part, cell.value(), style="text")

    @cache
    def done(block: Block) -> Expr:
        full = indicator(Count(block).equals(block.rows.size * block.cols.size))
        return s.topic("done", TICKS).block(block.name, "", reduce(mul, ready(before[block]), full))

    @cache
    def ready(exercises: BlockSet) -> list[Expr]:
        """The `done` cells of the last of these exercises, which speak for the others."""
        implied = frozenset().union(*(before[block] for block in exercises))
        return [done(block) for block in blanks if block in exercises - implied]

    for block, exercises in list(before.items()):
        if exercises:
            block.waits_for = reduce(mul, ready(exercises))
    ticked = [_tick(s, block) for block in blanks]
    count = text(s.spec.lang, "exercise.of", count=len(blanks))
    progress = text(s.spec.lang, "exercise.progress") & add_all(ticked) & count
    s.topic("out", FRONT).block("exercise", "", progress, style="text")

    waiting = {x.name: _placeholder(x) for x, exercises in before.items() if exercises}
    empty = {block.name: np.full(block.shape, np.nan) for block in blanks}
    values = run(graph.order[start:], solved | waiting | empty)
    return values | {block.name: np.zeros(block.shape) for block in blanks}  # as a copy shows them


def _exercises_before(s: Site, blanks: list[Block]) -> dict[Block, BlockSet]:
    """For each result, the exercises that it depends on, or whose answers it could give away."""
    originals = frozenset(block for block in blanks if not _repeats(s, block))
    before: dict[Block, BlockSet] = defaultdict(frozenset)
    for block, band in s.graph.order:
        read = blocks_in(band)
        before[block] = before[block].union(
            originals if _repeats(s, block) else (),
            (x for x in read if x in blanks),
            *(before[x] for x in read),
        )
    return before


def _repeats(s: Site, block: Block) -> bool:
    """Whether a block works out again, on its own, some numbers of the main pass."""
    stage = block.stage
    return (
        stage.stack in ("gen", "after")
        or stage.kind in ("next", "trace", "trace_tables", "compare", "compare_inputs")
        or (stage.kind == "single" and s.spec.heads == 1)
    )


def _placeholder(block: Block) -> Array:
    return np.broadcast_to(as_expr(block.meanwhile).value(), block.shape)


def _tick(s: Site, block: Block) -> Expr:
    """Leave the block blank and add its tick. Returns 1 once that is earned."""
    block.blank, size = True, block.rows.size * block.cols.size
    near = ABS(block - block.expr) <= EXERCISE_TOLERANCE * (1 + ABS(block))
    cells = IFERROR(near * ISNUMBER(block), 0)
    right = Total(s.topic("right", TICKS).block(block.name, "", cells))

    def say(key: str) -> str:
        return text(s.spec.lang, f"exercise.{key}", count=size)

    verdict = IF(right.equals(size), say("right"), say("partly") & right & say("of"))
    verdict = IF(Count(block, "COUNTA").equals(0), say("to_do"), verdict)
    if block.waits_for:
        verdict = IF(block.waits_for, verdict, say("waiting"))
    tick = s.topic("tick", EXERCISES).block(block.name, "", verdict, style="text")
    return indicator(tick.equals(say("right")))
