"""A tokenizer's graph or workbook: alone, or with the smallest model that can stand behind it."""

import json
from unittest.mock import patch

import numpy as np

from xlsxformer.address import Address
from xlsxformer.features.tokens.model import read_text, write_text
from xlsxformer.features.tokens.tokenizers.pretrained import load_pretrained
from xlsxformer.graph.blocks import FRONT, Graph, Stage
from xlsxformer.graph.evaluate import evaluate
from xlsxformer.graph.expr import Axis
from xlsxformer.graph.scope import Scope
from xlsxformer.sheets.contents import write_workbook
from xlsxformer.spec.weights import seeded_weights
from xlsxformer.transformer.model.main import build_graph
from xlsxformer.transformer.sheets.main import BookLayout
from xlsxformer.transformer.source import Source
from xlsxformer.transformer.spec import parse_spec
from xlsxformer.transformer.weights import weight_shapes

SMALLEST = {"d_model": 2, "heads": 1, "d_ff": 1, "norm": "none", "positions": "none"}
READER = SMALLEST | {"architecture": "encoder-only", "pooling": "mean"}  # it has no logits


def rows_of(folder):
    return json.loads((folder / "config.json").read_text())["vocab_size"]


def tokenizer_in(folder):
    return load_pretrained(folder, rows_of(folder))


def spec_for(tokenizer, keys):
    """A checkpoint's tokenizer knows its own kind. Any other needs the key `tokenizer`."""
    return parse_spec(keys if "tokenizer" in keys else keys | {"tokenizer": tokenizer.joining})


def write_book(path, folder, **keys):
    tokenizer = tokenizer_in(folder)
    spec, rows = spec_for(tokenizer, keys), len(tokenizer.vocabulary)
    source = Source(
        spec, tokenizer, tokenizer, weights=seeded_weights(weight_shapes(spec, rows, rows), 0)
    )
    graph = build_graph(source)
    write_workbook(path, source, graph, evaluate(graph))
    return path


def encoding(spec, tokenizer):
    """The graph from `in_text` to the rows of the embedding."""
    graph = Graph()
    read_text(graph, spec, tokenizer, "tok")
    return graph


def decoding(spec, tokenizer):
    """The graph from the inputs `gen_ids` and `gen_alive` to `out_text`."""
    graph, steps = Graph(), Axis("step", spec.steps)
    given = Scope(graph, Stage("text", "gen"), Address("gen"))
    ids = given.constant("ids", [0] * spec.steps, steps, role="input", kind="chosen_ids")
    alive = given.constant("alive", [1] * spec.steps, steps, role="input")
    text = write_text(Scope(graph, given.stage, Address("out")), spec, tokenizer, ids, alive)
    Scope(graph, FRONT, Address("out")).block("text", "", text, kind="answer", style="text")
    return graph


def write_alone(path, tokenizer, /, way=encoding, **keys):
    """The tokenizer's sheets without a model's, which are most of a small workbook."""
    spec = spec_for(tokenizer, keys)
    graph = way(spec, tokenizer)
    with patch.dict(BookLayout.designs):
        del BookLayout.designs["front"]  # its map needs a model, so the ordinary first sheet it is
        write_workbook(path, Source(spec, tokenizer, tokenizer, weights={}), graph, evaluate(graph))
    return path


def constants(graph):
    """A graph's inputs and tables, as the reader of a workbook would hand them over."""
    as_read = np.frompyfunc(lambda cell: cell if isinstance(cell, str) else float(cell), 1, 1)
    return {name: as_read(b.value()) for name, b in graph.blocks.items() if b.role != "result"}
