"""Blank blocks, the waiting of whatever reads them, and the ticks that say how they stand.

For each blank block `x`, `done_x` is 1 once `x` and the exercises before it are full of numbers,
and `right_x` says whether it is right. In an exercise for study, that is a comparison with the
solution, cell by cell. A handout is graded, so there it is a fingerprint, which holds neither the
formula nor the answer. It boils the cells down to one whole number, and compares its remainder, of
four digits, with the expected one. Countless wrong answers share a remainder, so it cannot be
turned back into the right one, while a given wrong answer passes about three times in ten thousand.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial, reduce
from math import prod
from operator import mul

import numpy as np

from xlsxformer.features.exercises.handout import Handout
from xlsxformer.features.exercises.teaching import FEWEST_CELLS, MOST_CELLS, Teaching
from xlsxformer.graph.blocks import FRONT, TICKS, Block, Graph, Stage, blocks_in
from xlsxformer.graph.evaluate import needed, run, value_of
from xlsxformer.graph.expr import ONE, Array, Axis, Expr, add_all, as_expr, below, broadcast
from xlsxformer.graph.functions import ABS, IF, IFERROR, INT, ISNUMBER, MOD, indicator
from xlsxformer.graph.reductions import Count, Total
from xlsxformer.model.scope import ModelScope
from xlsxformer.spec.keys import EXERCISE_TOLERANCE
from xlsxformer.texts import text

EXERCISES = Stage("exercises", "front")
_EXACT = 1e-10  # a relative error that only the order of additions explains
_PRIME = 9973
_MARGIN = 0.0005  # of the last decimal: what keeps a number on the edge of a range outside it

Values = dict[str, Array]
Need = dict[Block, int]  # of each exercise, how many bands from the top must be filled


def leave_blank(
    scope: ModelScope, teaching: Teaching, solved: Values, handout: Handout | None = None
) -> Values:
    """Make an exercise of the graph. Returns its values before anything is filled in."""
    graph = scope.graph
    say = partial(text, scope.spec.lang)
    blanks = [graph[name] for name in scope.spec.exercise]
    has_ticks = not (handout and handout.exam)
    by_pencil = solved
    if handout and handout.kind == "numbers":
        has_ticks &= all(prod(block.shape) >= FEWEST_CELLS for block in blanks)
        by_pencil = _rounding_at_each_step(graph, blanks, handout.decimals)
    done = _make_wait(scope.section("done", TICKS if has_ticks else EXERCISES), teaching, blanks)

    counted = []
    for block in blanks:
        if has_ticks:
            if handout:
                verdict = _graded_verdict(scope, block, handout, solved, by_pencil)
            else:
                verdict = _study_verdict(scope, block)
            if block.waits_for:
                verdict = IF(block.waits_for, verdict, say("exercise.waiting"))
            tick = scope.section("tick", EXERCISES).block(block.name, "", verdict, style="text")
            counted.append(indicator(tick.equals(say("exercise.right"))))
        else:
            state = IF(done[block], say("handout.filled"), say("exercise.to_do"))
            scope.section("state", EXERCISES).block(block.name, "", state, style="text")
            counted.append(done[block])
    words = say("exercise.progress" if has_ticks else "handout.progress")
    progress = words & add_all(counted) & say("exercise.of", count=len(blanks))
    scope.section("out", FRONT).block("exercise", "", progress, style="text")

    return starting_values(graph, solved)


def starting_values(graph: Graph, known: Values) -> Values:
    """The values of an exercise before anything is filled in. `known` ones are not worked out,
    and must include those that wait.
    """
    blanks = [block for block in graph.blocks.values() if block.blank]
    waiting = {
        block.name: _while_waiting(block, known[block.name])
        for block in graph.blocks.values()
        if block.name in known and (block.waits_for or block.rows_wait_for)
    }
    given = known | waiting | {block.name: np.full(block.shape, np.nan) for block in blanks}
    values = run([(block, band) for block, band in graph.order if block.name not in given], given)
    return values | {block.name: np.zeros(block.shape) for block in blanks}  # as a copy shows them


def tick_together(scope: ModelScope, handout: Handout, solved: Values) -> None:
    """For a planted mistake: one tick for all the suspects, which does not say which is wrong."""
    if handout.exam:
        return
    suspects = [scope.graph[name] for name in scope.spec.exercise]
    affected = dependents(scope.graph, suspects)
    reads = dict.fromkeys(read for block in suspects for read in blocks_in(block.expr))
    unaffected = [x for x in reads if x not in affected]
    as_set = _are_exact(scope, "sure_all", unaffected, solved)
    is_mended = _all_close(scope, "right_all", suspects, solved, EXERCISE_TOLERANCE)
    is_mended = scope.section("right", TICKS).block("all", "", is_mended)
    as_set = scope.section("sure", TICKS).block("all", "", as_set)
    say = partial(text, scope.spec.lang)
    verdict = IF(as_set, say("handout.broken"), say("handout.changed"))
    verdict = IF(is_mended, say("handout.mended"), verdict)
    scope.section("out", FRONT).block("exercise", "", verdict, style="text")


def dependents(graph: Graph, blocks: list[Block]) -> set[Block]:
    """These blocks, and all that depend on one of them."""
    reached = set(blocks)
    for block, band in graph.order:
        if not reached.isdisjoint(blocks_in(band)):
            reached.add(block)
    return reached


def _make_wait(scope: ModelScope, teaching: Teaching, blanks: list[Block]) -> dict[Block, Expr]:
    """Let each result wait for the exercises that it reads or could betray. Returns `done_x`.

    In generation, a row feeds the next row of the very blocks that it reads. There each row waits
    by itself, and `done_x` has a cell for each.
    """
    needs = _exercises_before(scope.graph, teaching, blanks)
    done: dict[tuple[Block, int], Expr] = {}  # by an exercise and a number of its bands

    def latest(need: Need) -> list[Expr]:
        """The last of these exercises speak for the others."""
        implied = _joined(needs[block][count - 1] for block, count in need.items())
        return [done[x, need[x]] for x in blanks if need.get(x, 0) > implied.get(x, 0)]

    bands = [(block, index) for block in blanks for index in range(len(block.bands))]
    for block, index in sorted(bands, key=lambda x: sum(needs[x[0]][x[1]].values())):
        rows = block[: sum(band.rows.size for band in block.bands[: index + 1])]
        is_full = reduce(
            mul, latest(needs[block][index]), indicator(Count(rows).equals(prod(rows.shape)))
        )
        growing = Axis("step", len(block.bands)) if len(block.bands) > 1 else None
        done[block, index + 1] = replace(scope, growing=growing).block(block.name, "", is_full)
        block.blank = True
    for block, own in needs.items():
        if own[0]:
            block.waits_for = reduce(mul, latest(own[0]))
        if own[-1] != own[0]:
            ready = [reduce(mul, latest(need)) if need else as_expr(1) for need in own]
            pairs = zip(ready, block.bands, strict=True)
            block.rows_wait_for = below([broadcast(x, band.rows, ONE) for x, band in pairs])
    return {block: done[block, len(block.bands)] for block in blanks}


def _exercises_before(
    graph: Graph, teaching: Teaching, exercises: list[Block]
) -> dict[Block, list[Need]]:
    """For each band of each result, what it depends on. A repeat needs all other exercises."""
    others = {block: len(block.bands) for block in exercises if not teaching.repeats(block)}
    needs: dict[Block, list[Need]] = defaultdict(list)
    for block, band in graph.order:
        parts = [others] if teaching.repeats(block) else []
        for read in [block, *blocks_in(band)]:
            if so_far := needs.get(read):
                parts.append(so_far[-1])
                if read in exercises:
                    parts.append({read: len(so_far)})
        needs[block].append(_joined(parts))
    return dict(needs)


def _joined(needs: Iterable[Need]) -> Need:
    joined: Need = {}
    for need in needs:
        joined |= {block: max(count, joined.get(block, 0)) for block, count in need.items()}
    return joined


def _while_waiting(block: Block, solved: Array) -> Array:
    """A result's values while every exercise is empty."""
    ready = block.rows_wait_for or as_expr(0)
    is_ready = value_of(ready, {done.name: np.zeros(done.shape) for done in blocks_in(ready)})
    return np.where(is_ready > 0, solved, as_expr(block.placeholder).value())


def _study_verdict(scope: ModelScope, block: Block) -> Expr:
    """It goes by the reader's own earlier blocks, and counts the right cells."""

    def say(key: str) -> str:
        return text(scope.spec.lang, f"exercise.{key}", count=prod(block.shape))

    is_close = ABS(block - block.expr) <= EXERCISE_TOLERANCE * (1 + ABS(block))
    cells = IFERROR(is_close * ISNUMBER(block), 0)
    right = Total(scope.section("right", TICKS).block(block.name, "", cells))
    verdict = IF(right.equals(prod(block.shape)), say("right"), say("partly") & right & say("of"))
    return IF(Count(block, "COUNTA").equals(0), say("to_do"), verdict)


def _graded_verdict(
    scope: ModelScope, block: Block, handout: Handout, solved: Values, expected: Values
) -> Expr:
    """Marking credits what follows from a slip, which a fingerprint cannot know. So a block is
    called wrong only while all that it reads is exactly as `expected`."""
    say = partial(text, scope.spec.lang)
    if handout.kind == "numbers":
        answers = [solved[block.name], value_of(block.expr, expected)]
        fits = _all_rounded(scope, block, answers, handout.decimals)
    else:
        fits = _all_close(scope, f"right_{block.name}", [block], solved, EXERCISE_TOLERANCE)
    has_numbers = Count(block).equals(prod(block.shape))
    right = scope.section("right", TICKS).block(block.name, "", IF(has_numbers, fits, 0))
    is_sure = _are_exact(scope, f"sure_{block.name}", blocks_in(block.expr), expected)
    is_sure = scope.section("sure", TICKS).block(block.name, "", is_sure)
    verdict = IF(is_sure, say("handout.wrong"), say("handout.unsure"))
    if handout.kind == "numbers":
        verdict = IF(has_numbers, verdict, say("handout.no_number"))
    verdict = IF(right, say("exercise.right"), verdict)
    return IF(Count(block, "COUNTA") < prod(block.shape), say("exercise.to_do"), verdict)


def _are_exact(scope: ModelScope, name: str, blocks: list[Block], expected: Values) -> Expr:
    """1 if these blocks hold the expected numbers. Texts and very large blocks are not tested."""
    small = [block for block in blocks if prod(block.shape) <= MOST_CELLS]
    tested = [x for x in small if not any(isinstance(c, str) for c in value_of(x, expected).flat)]
    return _all_close(scope, name, tested, expected, _EXACT) if tested else as_expr(1)


def _rounding_at_each_step(graph: Graph, blanks: list[Block], decimals: int) -> Values:
    """The values of a student who rounds each answer, halves away from zero, and goes on."""
    values: Values = {}
    for block, band in needed(graph, [block.name for block in blanks]):
        values = run([(block, band)], values)
        if block in blanks:
            values[block.name] = np.round(values[block.name] * (1 + 1e-12), decimals)
    return values


def _all_close(
    scope: ModelScope, name: str, blocks: list[Block], expected: Values, tolerance: float
) -> Expr:
    """1 if every cell of the blocks is within `tolerance` · (1 + |value|) of the expected one.

    `name` is the test's. It compares weighted sums, so a somewhat larger error in a few cells
    passes too.
    """
    sums = []
    target = 0.0
    window = 0.0
    for block in blocks:
        factors = _factors(scope, block)
        # Each cell counts between −1 and 1, so that a mask's huge number drowns no other.
        total = Total(block / (1 + ABS(block)) * factors)
        sums.append(scope.section("sum", TICKS).shared_block(block.name, "", IFERROR(total, 0)))
        target += value_of(total, expected).item()
        window += tolerance * value_of(factors, {}).sum()
    lowest = _remainder(scope, name, (np.floor(target / window) - 1) % _PRIME)
    return indicator(MOD(INT(add_all(sums) / window) - lowest, _PRIME) <= 2)


def _all_rounded(scope: ModelScope, block: Block, answers: list[Array], decimals: int) -> Expr:
    """1 if every cell is less than one unit of the last decimal outside the range of `answers`.

    The number line is cut into equal pieces, so that one of them is the cell's range. The sheet
    holds the pieces' width and offset, and only a fingerprint of which piece it is.
    """
    scale = 10**decimals
    units = np.round(np.array(answers) * scale, 6)
    low = np.floor(units.min(axis=0)) - 1
    high = np.ceil(units.max(axis=0)) + 1
    axes = block.rows, block.cols
    width = scope.section("width", TICKS).constant(block.name, high - low, *axes)
    offset = scope.section("offset", TICKS).constant(block.name, low % (high - low), *axes)
    position = block * scale - offset
    piece = INT((position - _MARGIN) / width) + INT((position + _MARGIN) / width)
    remainder = MOD(Total(MOD(piece, _PRIME) * _factors(scope, block)), _PRIME)
    expected = value_of(remainder, {block.name: answers[0]}).item()
    expected = _remainder(scope, f"right_{block.name}", expected)
    return IFERROR(indicator(remainder.equals(expected)), 0)


def _remainder(scope: ModelScope, name: str, number: float) -> Block:
    """It stands in a cell, so that every student's handout has the same formulas."""
    return scope.section("remainder", TICKS).constant(name, number)


def _factors(scope: ModelScope, block: Block) -> Expr:
    """A whole number for each cell, so that cells which change places change the sum."""

    def column(name: str, size: int, seed: int) -> Block:
        numbers = np.random.default_rng(seed).integers(1000, 2000, size)
        return scope.section(name, TICKS).constant(f"factors_{size}", numbers, Axis("one", size))

    return column("row", block.rows.size, 1) * column("column", block.cols.size, 2).T
