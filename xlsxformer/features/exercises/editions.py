"""The student's and the teacher's edition of one model."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from xlsxformer.errors import XlsxformerError
from xlsxformer.features.exercises import ticks
from xlsxformer.features.exercises.handout import HANDOUT, Handout, Student, fingerprint
from xlsxformer.features.exercises.own_numbers import with_own_numbers
from xlsxformer.features.exercises.sheets import distinct_titles
from xlsxformer.features.exercises.teaching import Teaching, choose_blocks, teaching_of
from xlsxformer.graph.blocks import FRONT, TICKS, Block, Graph, blocks_in
from xlsxformer.graph.evaluate import evaluate, run
from xlsxformer.graph.expr import Array
from xlsxformer.kinds import own_version
from xlsxformer.model.passes import graph_of
from xlsxformer.model.scope import ModelScope
from xlsxformer.sheets.layout import BookLayout
from xlsxformer.source import BaseSource
from xlsxformer.spec.weights import LARGE_WEIGHT
from xlsxformer.texts import Language, text

_VISIBLE = 0.02  # a change that shows in two decimals
_LONGEST_RECORD = 16_000  # characters: half of Excel's limit, where an emoji counts twice


class Edition(NamedTuple):
    """What a workbook is written from."""

    source: BaseSource
    graph: Graph
    values: dict[str, Array]


def exercise_and_key(source: BaseSource) -> tuple[Edition, Edition]:
    """An exercise for study, whose spec lists the blank blocks, and the ordinary workbook."""
    language = source.spec.lang
    teaching = teaching_of(source.spec)
    source = with_own_numbers(teaching.prepare(source), teaching)
    whole = graph_of(source)
    names = tuple(block.name for block in choose_blocks(whole, teaching))
    solved = evaluate(whole)
    remark = text(language, "exercise.key", names=", ".join(names))
    key = Edition(_changed(source, remark, exercise=()), whole, solved)

    # A note may quote numbers that the student is to work out.
    source = _changed(source, text(language, "exercise.remark"), exercise=names, notes={})
    scope = ModelScope(graph_of(source), FRONT, source=source)
    for part in ("text", "target"):  # the reader may try other texts, and marking goes by these
        cell = scope.graph.blocks.get(f"in_{part}")
        if cell and cell.caption.style == "text":
            scope.section("exercise", TICKS).constant(part, cell.value(), style="text")
    return Edition(source, scope.graph, ticks.leave_blank(scope, teaching, solved)), key


def handout_and_key(source: BaseSource, handout: Handout) -> tuple[Edition, Edition]:
    """A handout, whose spec lists the blocks that are marked, and the ordinary workbook."""
    language = source.spec.lang
    teaching = teaching_of(source.spec)
    if handout.kind == "bugs" and not teaching.mistakes():
        raise XlsxformerError(
            f"--kind bugs: the model {source.spec.name} names no classic mistakes to plant. "
            "Use --kind formulas or --kind numbers."
        )
    if source.inputs:  # of what a teacher typed, switches and other settings are not passed on
        stages = {name: block.stage.stack for name, block in graph_of(source).blocks.items()}
        inputs = {name: x for name, x in source.inputs.items() if stages[name] == "model"}
        source = replace(source, inputs=inputs)
    source = with_own_numbers(teaching.prepare(source), teaching)
    whole = graph_of(source)
    solved = evaluate(whole)
    chosen = _with_repeats(whole, teaching, choose_blocks(whole, teaching, handout), solved)
    names = tuple(block.name for block in chosen)
    layout = own_version(source.spec.kind, "sheets", BookLayout)(source, whole, solved)
    handout = handout.model_copy(update={"titles": tuple(distinct_titles(layout, chosen))})

    scope = _student_scope(source, teaching, handout, chosen)
    _add_heading(scope, handout)
    if handout.kind == "bugs":
        mistake, spoiled = _plant(scope, teaching)
        ticks.tick_together(scope, handout, solved)
        values = evaluate(scope.graph)
        words = {"bug": text(language, f"bug.{mistake}"), "names": ", ".join(spoiled)}
        remark = text(language, "handout.bug_key", student=handout.student, **words)
    else:
        kept = {name: cells for name, cells in solved.items() if name in scope.graph}
        values = ticks.leave_blank(scope, teaching, kept, handout)
        remark = text(language, "handout.key", student=handout.student, names=", ".join(names))
    key = Edition(_changed(source, remark, exercise=()), whole, solved)
    students = scope.source
    if handout.one_file:  # the seed is one student's
        students = replace(students, spec=students.spec.model_copy(update={"seed": 0}))
    return Edition(students, scope.graph, values), key


def personal_blocks(graph: Graph, source: BaseSource) -> list[Block]:
    """The blocks that hold a student's own numbers: weights, and inputs that stand in for them."""
    return [
        block
        for block in graph.blocks.values()
        if block.role == "weight" or (block.name in source.inputs and block.caption.style != "text")
    ]


def numbers_of(handout: Edition) -> float:
    """The fingerprint of a student's own numbers. Large weights are the same for everybody."""
    blocks = personal_blocks(handout.graph, handout.source)
    return fingerprint(x.value() for x in blocks if np.prod(x.shape) <= LARGE_WEIGHT)


def _changed(source: BaseSource, remark: str, **keys: object) -> BaseSource:
    spec = source.spec.model_copy(update=keys)
    return replace(source, spec=spec, remarks=(remark, *source.remarks))


def _student_scope(
    source: BaseSource, teaching: Teaching, handout: Handout, chosen: list[Block]
) -> ModelScope:
    """The model as a handout has it: the forward pass, the chosen blocks and what those read."""
    beyond = [x.name for x in chosen if not teaching.in_forward_pass(x) and x.stage.kind != "loss"]
    if beyond and (handout.exam or handout.kind == "bugs"):
        raise XlsxformerError(
            f"exercise: {beyond[0]} is no part of the forward pass, and an exam or a planted "
            "mistake keeps only that. Choose other blocks."
        )
    # Notes and a description may quote answers, and examples invite to change the input.
    keys = {"exercise": tuple(block.name for block in chosen), "notes": {}, "description": ""}
    if "examples" in type(source.spec).model_fields:
        keys["examples"] = ()
    if not beyond:
        keys |= teaching.without_asides()
    spec = source.spec.model_copy(update=keys)
    source = replace(source, spec=spec, remarks=_instructions(handout, spec.lang))
    whole = graph_of(source)
    shown = _shown(whole, teaching, [whole[block.name] for block in chosen])
    _refuse_second_runs(shown, {whole[block.name] for block in chosen}, handout)
    graph = Graph()
    for stage in whole.stages:
        graph.reserve(stage)
    for block in whole.blocks.values():
        if block in shown:
            graph.add(block)
        elif beyond and not block.bands:  # the reference reads it on its way to a chosen block
            block.stage = TICKS
            graph.add(block)
    graph.order = [(block, band) for block, band in whole.order if block in shown]
    return ModelScope(graph, FRONT, source=source)


def _refuse_second_runs(shown: set[Block], blank: set[Block], handout: Handout) -> None:
    """Generation works the forward pass out again, so each shows numbers of the other."""
    by_address = {block.address: block for block in shown if block.bands}
    for again in sorted(by_address.values(), key=lambda block: block.name):
        first = by_address.get(again.address.place) if again.address.run else None
        if first and (first in blank or (again in blank and handout.kind == "numbers")):
            raise XlsxformerError(
                f"exercise: {again.name} repeats {first.name}, so the handout would give an answer "
                "away. Hand out the forward pass and generation apart, and generation's own pass "
                "only with --kind formulas."
            )


def _instructions(handout: Handout, language: Language) -> tuple[str, ...]:
    """The task with what to hand in, and how to work in each application."""
    task = text(language, f"handout.task.{handout.kind}", decimals=handout.decimals)
    how = "handout.how.numbers" if handout.kind == "numbers" else "handout.how.formulas"
    return f"{task}\n{text(language, 'handout.hand_in')}", text(language, how)


def _shown(graph: Graph, teaching: Teaching, chosen: list[Block]) -> set[Block]:
    """The forward pass, the tokenizer, the chosen blocks, and what they read or are labelled by."""
    wanted = [x for x in graph.blocks.values() if teaching.in_forward_pass(x)]
    wanted += [x for x in graph.blocks.values() if x.stage.stack == "tokens"] + chosen
    kept: set[Block] = set()
    while wanted:
        block = wanted.pop()
        if block not in kept:
            kept.add(block)
            for axis in (block.rows, block.cols):
                wanted += [graph[x] for x in (axis.labels, axis.real) if isinstance(x, str)]
            wanted += [read for band in block.bands for read in blocks_in(band)]
    return kept


def _with_repeats(
    graph: Graph, teaching: Teaching, chosen: list[Block], solved: dict[str, Array]
) -> list[Block]:
    """A side lesson may repeat a step of the forward pass. Then both are blank, or neither."""
    shown = {block for block in _shown(graph, teaching, chosen) if block.bands}

    def repeats(block: Block, other: Block) -> bool:
        return (
            block.address.part == other.address.part
            and block.stage != other.stage
            and not (teaching.in_forward_pass(block) and teaching.in_forward_pass(other))
            and not (block.address.aspect or other.address.aspect)
            and block.shape == other.shape
            and np.allclose(solved[block.name], solved[other.name])
        )

    blank = {*chosen, *(x for x in shown if any(repeats(x, other) for other in chosen))}
    return [block for block in graph.blocks.values() if block in blank]


def _add_heading(scope: ModelScope, handout: Handout) -> None:
    """Show whose handout this is, and record for marking what it asks and with which inputs."""
    source = scope.source
    inputs = {x.name: x.value().tolist() for x in scope.graph.blocks.values() if x.role == "input"}
    handout = handout.model_copy(update={"inputs": inputs})
    if handout.one_file:
        personal = tuple(block.name for block in personal_blocks(scope.graph, source))
        shared = {name: cells for name, cells in inputs.items() if name not in personal}
        nobodys = {"student": Student(name=""), "inputs": shared, "personal": personal}
        handout = handout.model_copy(update=nobodys)
    elif handout.kind == "numbers":
        shown = sorted(source.shapes.keys() & scope.graph.blocks.keys())
        small = [name for name in shown if np.prod(source.shapes[name]) <= LARGE_WEIGHT]
        weights = fingerprint(source.weights[name] for name in small)
        handout = handout.model_copy(update={"weights": weights})
    if len(handout.to_cell()) > _LONGEST_RECORD:
        raise XlsxformerError(
            f"A handout records its inputs in up to {_LONGEST_RECORD:,} characters, and this "
            "model's take more. Use a shorter text or smaller inputs."
        )
    heading = {
        "assignment": handout.title,
        "student": handout.student.name,
        "student_id": handout.student.detail,
    }
    for part, cell in heading.items():
        if cell:
            scope.section("exercise").constant(part, cell, style="text", view=True)
    record = scope.section("exercise", ticks.EXERCISES)
    record.constant(HANDOUT.part, handout.to_cell(), style="text")


def _plant(scope: ModelScope, teaching: Teaching) -> tuple[str, list[str]]:
    """Plant a mistake that changes the model's result. Returns its name and its blocks' names."""
    graph = scope.graph
    right = evaluate(graph)
    suspects = [graph[name] for name in scope.spec.exercise]
    mistakes = list(teaching.mistakes().items())
    order = np.random.default_rng(scope.spec.seed).permutation(len(mistakes))
    for result, index in product(teaching.results(graph), order):
        name, mistake = mistakes[index]
        wrong = {block: expr for block in suspects if (expr := mistake(graph, block))}
        bands = [(block, wrong.get(block, band)) for block, band in graph.order]
        values = run(bands, {})
        if not all(np.isfinite(x).all() for x in values.values() if x.dtype != object):
            continue  # an error value would point the way
        change = np.abs(values[result.name] - right[result.name])
        if result.rows.real:
            change *= right[result.rows.real].reshape(-1, 1)  # padding does not count
        if change.max() >= _VISIBLE:
            graph.order = bands
            for block, expr in wrong.items():
                block.mistake = expr
            return name, [block.name for block in wrong]
    raise XlsxformerError(
        "--kind bugs: no mistake in these blocks would change this model's result. "
        "Use a model with attention, such as byhand, and leave the key exercise unset."
    )
