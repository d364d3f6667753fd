"""From a workbook as it has been edited, and settings on top of it, to a new source.

Weights and inputs are carried over, by name and shape alone. The new workbook will lack any other
edit, so those are named in remarks.
"""

import re
from collections import ChainMap
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import numpy as np

from xlsxformer.errors import XlsxformerError
from xlsxformer.graph.blocks import Between, Block, Graph, OneOf, blocks_in
from xlsxformer.graph.evaluate import evaluate
from xlsxformer.graph.expr import Array, Expr
from xlsxformer.kinds import own_version
from xlsxformer.lazy_mapping import LazyMapping
from xlsxformer.model.passes import graph_of, with_inputs
from xlsxformer.rebuild.current_values import CurrentValues
from xlsxformer.source import BaseSource, remark_on
from xlsxformer.spec.given import model_keys
from xlsxformer.spec.keys import Use
from xlsxformer.spec.parse import apply_settings, parse_keys, tidy_keys
from xlsxformer.spec.weights import Weights
from xlsxformer.texts import text
from xlsxformer.xlsx.archive import is_untouched
from xlsxformer.xlsx.read import Book, CellError, Values, cell_text, open_book

_OUR_TAB = re.compile(r"\d{2,} .+")
_TOLERANCE = 1e-7
_Source = TypeVar("_Source", bound=BaseSource)


def rebuild(
    path: str | Path, settings: Mapping[str, object], progress: bool = False
) -> tuple[BaseSource, tuple[str, ...]]:
    """The workbook's model with `settings` on top, and remarks on the edits that it will lack."""
    book = open_book(path)
    book.load(progress)
    try:
        rebuilder: type[Rebuilder[Any]] = own_version(book.spec.kind, "rebuild", Rebuilder)
        return rebuilder(book, settings).run()
    except XlsxformerError as error:
        raise XlsxformerError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None


class Rebuilder(Generic[_Source]):
    """A kind whose source has more than keys and weights has its own version, in `rebuild`."""

    restored_inputs: Collection[str] = ()  # input blocks that `stored_model` takes care of

    def __init__(self, book: Book, settings: Mapping[str, object]) -> None:
        self.book = book
        self.contents = CurrentValues(book)
        self.settings = tidy_keys(settings)

    def stored_model(self) -> _Source:
        """The model as the workbook has it, but for its weights."""
        values = self.book.spec.model_dump() | self.typed_keys()
        return cast(_Source, BaseSource(parse_keys(type(self.book.spec), values), weights={}))

    def typed_keys(self) -> dict[str, Any]:
        """The spec's keys that only input cells hold, as far as a spec can take what they hold."""
        spec = self.book.spec
        stored = spec.model_dump()
        keys = {}
        for key in sorted(spec.keys_for(Use.CELL, Use.PROSE)):
            if f"in_{key}" in self.contents:
                cells = self.contents[f"in_{key}"]
                if isinstance(stored[key], str):
                    value: object = cell_text(cells[0, 0])
                else:
                    value = cells[0].tolist() if isinstance(stored[key], tuple) else cells[0, 0]
                try:
                    keys[key] = getattr(parse_keys(type(spec), stored | {key: value}), key)
                except XlsxformerError:
                    continue  # it is carried over as any other input is, or a remark says why not
        return keys

    def with_settings(self, old: _Source) -> tuple[_Source, Mapping[str, object]]:
        """The new model, but for its weights; and the former value of each changed key."""
        spec, changed = apply_settings(type(old.spec), old.spec.model_dump(), self.settings)
        return replace(old, spec=spec), changed

    def is_table_edited(self, table: Block, graph: Graph) -> bool:
        cells = self.contents.upright(table.name, table.shape)
        return cells is None or not _agree(cells, table.value())

    def run(self) -> tuple[_Source, tuple[str, ...]]:
        old = self._with_stored_weights(self.stored_model())
        new = self._with_kept_weights(old, *self.with_settings(old))
        graph = graph_of(old)
        typed, unfit = self._edited_inputs(graph)
        overridden = {f"in_{key}" for key in self.settings}
        kept = {name: value for name, value in typed.items() if name not in overridden}
        inputs = _fitting_inputs(kept, graph, graph_of(new)) if kept else {}
        if "seed" not in self.settings:
            inputs = _same_seeded_inputs(old, new) | inputs
        lost = {
            "unfit": [name for name in unfit if name not in overridden],
            "no_place": [name for name in kept if name not in inputs],
        }
        if self.book.spec.exercise:
            lost["answers"] = list(_answered_blocks(self.book))
        if not is_untouched(self.book.path):
            lost["sheets"] = _added_sheets(self.book, graph)
            if not self.book.spec.exercise:
                with_inputs(graph, replace(old, inputs=typed))
                lost["formulas"] = list(self._changed_blocks(graph, unfit))
        remarks = [remark_on(new.spec.lang, kind, names) for kind, names in lost.items() if names]
        return replace(new, inputs=inputs), tuple(remarks)

    def _with_stored_weights(self, model: _Source) -> _Source:
        shapes = model.shapes
        weights = LazyMapping(shapes, lambda name: self.contents.weight(name, shapes[name]))
        for name in weights:
            weights[name]  # a damaged one is refused now, and not halfway through the writing
        return replace(model, weights=weights)

    def _with_kept_weights(
        self, old: _Source, new: _Source, changed: Mapping[str, object]
    ) -> _Source:
        """Every weight that still has its shape is kept, since the user may have typed it."""
        spec = new.spec
        remarks = new.remarks
        if keys := model_keys(spec, changed):
            remarks += (text(spec.lang, "carry.other_model", keys=", ".join(keys)),)
        missing = {name: x for name, x in new.shapes.items() if old.shapes.get(name) != x}
        if missing:
            counts = {"count": len(missing), "total": len(new.shapes)}
            remarks += (text(spec.lang, "carry.some_seeded", **counts),)
        weights: Weights = ChainMap(spec.seeded_weights(missing), old.weights)  # type: ignore[arg-type]
        return replace(new, weights=weights, remarks=remarks, as_is="seed" not in changed)

    def _edited_inputs(self, graph: Graph) -> tuple[dict[str, Array], list[str]]:
        """The inputs that differ from the spec's values; and those that the model cannot take."""
        edited = {}
        unfit = []
        for name, block in graph.blocks.items():
            if block.role == "input" and name in self.contents and name not in self.restored_inputs:
                value = _as_input(block, self.contents.upright(name, block.shape))
                if value is None:
                    unfit.append(name)
                elif value.tolist() != block.value().tolist():
                    edited[name] = value
        return edited, unfit

    def _changed_blocks(self, graph: Graph, unfit: Collection[str]) -> Iterator[str]:
        """The tables that were changed, and the results that do not follow from what they read.

        Each result is worked out from the workbook's own values, so one edit names one block.
        `unfit` are the inputs that hold what the graph cannot take.
        """
        contents = self.contents
        ours = evaluate(graph)
        same_words = self.book.version > 1  # format 1 had other messages and other tables

        @cache
        def theirs(block: Block) -> Array | None:
            return _like(contents.upright(block.name, block.shape), ours[block.name])

        def is_spoilt(block: Block) -> bool:
            is_result = bool(block.bands) and block.name in contents
            return block.name in unfit or (is_result and theirs(block) is None)

        def value(expr: Expr) -> Array:
            if not (isinstance(expr, Block) and expr.bands):
                return expr.value(*map(value, expr.operands))
            if expr.name in contents:
                return cast(Array, theirs(expr))
            has_operands = all(read.name in contents for read in blocks_in(expr.expr))
            return value(expr.expr) if has_operands else ours[expr.name]

        def is_changed(block: Block) -> bool:
            if not self.book.has_formula(block.name).all():
                return True
            if any(is_spoilt(read) for read in blocks_in(block.expr) if read is not block):
                return False  # an error spreads, and only its start is anyone's doing
            if (cells := theirs(block)) is None:
                return True
            if cells.dtype == object and not same_words:
                return False
            try:
                with np.errstate(all="ignore"):
                    return not _agree(cells, value(block.expr))
            except (ArithmeticError, LookupError, TypeError, ValueError):
                return False  # it reads a block that was changed beyond its use

        for name in filter(contents.__contains__, graph.blocks):
            block = graph[name]
            if block.role == "table" and same_words and self.is_table_edited(block, graph):
                yield name
            if block.bands and is_changed(block):
                yield name


def _same_seeded_inputs(old: BaseSource, new: BaseSource) -> dict[str, Array]:
    """Those that still have their shape, although other keys might draw other numbers."""
    shapes = {name: x.shape for name, x in new.spec.seeded_inputs().items()}
    return {name: x for name, x in old.spec.seeded_inputs().items() if shapes.get(name) == x.shape}


def _fitting_inputs(edited: Mapping[str, Array], old: Graph, new: Graph) -> dict[str, Array]:
    """Those that have a place in the new graph."""
    return {
        name: _translated(edited[name], old[name], old, new)
        for name, block in new.blocks.items()
        if block.role == "input" and name in edited and edited[name].shape == block.shape
    }


def _like(cells: Values | None, model: Array) -> Array | None:
    """Cells in the type of the model's values. None for an error, or a text among numbers."""
    if cells is None:
        return None
    refused = CellError if model.dtype == object else CellError | str
    if cells.dtype == object and any(isinstance(cell, refused) for cell in cells.flat):
        return None
    return cells.astype(object if model.dtype == object else float)


def _as_input(block: Block, cells: Values | None) -> Array | None:
    """An input's cells as the model takes them. None if it cannot."""
    value = _like(cells, block.value())
    if value is None:
        return None
    if block.caption.style == "text":
        return np.array([cell_text(cell) for cell in value.flat], object).reshape(block.shape)
    if value.dtype == object:  # numbers, some of which may be blank
        return None if any(isinstance(cell, str) and cell for cell in value.flat) else value
    return value if _within(value, block.accepts) else None


def _within(numbers: Array, accepts: Between | OneOf | None) -> bool:
    if isinstance(accepts, OneOf) and not isinstance(accepts.choices, str):
        return bool(np.isin(numbers, accepts.choices).all())
    if not isinstance(accepts, Between):
        return True
    high = np.inf if accepts.high is None else accepts.high
    whole = not accepts.whole or not (numbers % 1).any()
    return bool(whole and accepts.low <= numbers.min() and numbers.max() <= high)


def _translated(value: Array, block: Block, old: Graph, new: Graph) -> Array:
    """A choice from a fixed list of texts keeps its place when the list changes its language."""
    choices = block.accepts.choices if isinstance(block.accepts, OneOf) else None
    if not isinstance(choices, str) or old[choices].role != "table" or choices not in new:
        return value
    before, after = (graph[choices].value().ravel().tolist() for graph in (old, new))
    if value.size == 1 and value.item() in before and len(before) == len(after):
        return np.array([[after[before.index(value.item())]]], value.dtype)
    return value


def _answered_blocks(book: Book) -> Iterator[str]:
    """The blocks of an exercise that the student has begun."""
    for name in filter(book.areas.__contains__, book.spec.exercise):
        if book.has_formula(name).any() or (book.stored(name).astype(object) != "").any():
            yield name


def _added_sheets(book: Book, graph: Graph) -> list[str]:
    ticks = bool(book.spec.exercise)  # an exercise has blocks that the model's graph lacks
    known = {*graph.blocks, *book.listed}
    ours = {area.sheet for name, area in book.areas.items() if name in known or ticks}
    return [title for title in book.sheets if title not in ours and not _OUR_TAB.fullmatch(title)]


def _agree(cells: Array, expected: Array) -> bool:
    expected = np.broadcast_to(expected, cells.shape)
    if object not in (cells.dtype, expected.dtype):
        return np.allclose(cells, expected, rtol=_TOLERANCE, atol=_TOLERANCE)
    return all(map(_same, cells.ravel().tolist(), expected.ravel().tolist()))


def _same(cell: object, expected: object) -> bool:
    if isinstance(cell, float) and isinstance(expected, int | float):
        return abs(cell - expected) <= _TOLERANCE * (1 + abs(expected))
    return not isinstance(cell, CellError) and cell_text(cell) == cell_text(expected)
