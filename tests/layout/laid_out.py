"""Sheets as plain data, for tests that need no file."""

from functools import cache
from itertools import product
from pathlib import Path

from openpyxl.utils import range_to_tuple

from xlsxformer.build import find_source
from xlsxformer.features.exercises.editions import exercise_and_key
from xlsxformer.graph.evaluate import evaluate
from xlsxformer.kinds import own_version
from xlsxformer.load import load_source
from xlsxformer.model.passes import graph_of, link_inputs
from xlsxformer.sheets.contents import lay_out
from xlsxformer.sheets.layout import BookLayout
from xlsxformer.xlsx.sheet import Span

CHECKPOINTS = Path(__file__).parent.parent / "checkpoints" / "fixtures"
MANY_WORDS = ("<start>", "<end>", *(f"w{number}" for number in range(16_400)))
SHORT = {"text": "the cat", "max_tokens": 6, "max_bytes": 8}

MODELS = {
    "walkthrough": ("walkthrough", {}),
    "linear": ("linear", {"backward": True}),
    "translate": ("translate", {}),
    "gpt": ("gpt", {"backward": True, "layers": 1, "steps": 2}),
    "scoring": ("scoring", {}),
    "moe": ("moe", {"steps": 1}),
    "tokens": ("tokens", {"max_bytes": 32, "max_tokens": 16, "steps": 1}),
    "deep": ("paper", {"layers": 3, "heads": 8, "steps": 1}),
    "t5": (CHECKPOINTS / "t5", SHORT | {"steps": 1}),
    "pooled": (CHECKPOINTS / "bert_sentence", SHORT | {"task": "none"}),
    "byhand": ("byhand", {}),
    "compact": ("walkthrough", {"layout": "compact"}),
    "compact_scoring": ("scoring", {"layout": "compact"}),
    "compact_llama": (
        "byhand",
        {"positions": "rotary", "norm": "before", "ffn": "gated", "heads": 2, "backward": True}
        | {"attention_bias": True, "steps": 2},
    ),
    "wide": (
        "llama",
        {"vocabulary": MANY_WORDS, "unknown_token": "", "text": "w1 w2", "layers": 1, "steps": 1}
        | {"d_model": 4, "heads": 2, "kv_heads": 1, "d_ff": 4, "max_tokens": 2},
    ),
}


def graph_for(source, settings):
    """The graph that `build` would write."""
    model, _ = find_source(source, settings, "utf-8")
    graph = graph_of(model)
    own_version(model.spec.kind, "model", link_inputs)(graph, model)
    return graph


def lesson_of(source):
    graph = graph_of(source)
    return layout_of(source, graph, evaluate(graph))


def layout_of(source, graph, values):
    return own_version(source.spec.kind, "sheets", BookLayout)(source, graph, values)


def laid_out(model, lang="en"):
    """The lesson, and its sheets by title."""
    return _laid_out(model, lang)  # so that the default and "en" are one entry of the cache


@cache
def _laid_out(model, lang):
    source, settings = MODELS[model]
    lesson = lesson_of(load_source(source, {**settings, "lang": lang}))
    return lesson, {sheet.title: sheet for sheet in lay_out(lesson)}


@cache
def exercise(template, **settings):
    lesson = layout_of(*exercise_and_key(load_source(template, settings))[0])
    return lesson, {sheet.title: sheet for sheet in lay_out(lesson)}


def located(reference):
    """The sheet's title and the span of "'Tokens'!$B$2:$D$7"."""
    title, (left, top, right, bottom) = range_to_tuple(reference)
    return title, Span(top, left, bottom - top + 1, right - left + 1)


def cells_of(span):
    return product(range(span.row, span.bottom), range(span.col, span.right))


def meet(a, b):
    down = max(a.row, b.row) < min(a.bottom, b.bottom)
    return down and max(a.col, b.col) < min(a.right, b.right)


def shown(sheet, span):
    """The values in a span, row by row."""
    found = {}
    for grid in sheet.grids:
        if meet(grid.span, span):
            values = grid.load()
            for row, col in cells_of(span):
                if meet(grid.span, Span(row, col)):
                    found[row, col] = values[row - grid.row, col - grid.col]
    return [found.get(cell) for cell in cells_of(span)]


def texts_on(sheet):
    grids = [grid for grid in sheet.grids if not grid.bulk]
    return [value for grid in grids for value in grid.load().flat if isinstance(value, str)]
