"""All blocks of an ONNX model: its inputs, its nodes in order, its outputs, and its gradients."""

from collections.abc import Callable
from math import prod
from typing import cast

import numpy as np

from xlsxformer.address import Address
from xlsxformer.errors import XlsxformerError
from xlsxformer.features.tokens.model import read_text, vocabulary
from xlsxformer.graph.blocks import FRONT, Between, Block, Graph, Stage, blocks_in, viewed
from xlsxformer.graph.expr import Axis, Expr, below
from xlsxformer.graph.formula import ANYWHERE, GraphError
from xlsxformer.graph.functions import MAX, indicator
from xlsxformer.graph.reductions import Total
from xlsxformer.graph.scope import Scope
from xlsxformer.graph.text import filled
from xlsxformer.model.passes import add_update
from xlsxformer.model.scope import ModelScope
from xlsxformer.model.status import Check, status
from xlsxformer.onnx import contents, operators
from xlsxformer.onnx.inputs import LARGEST, shape_text
from xlsxformer.onnx.model import moves, products, recurrent, rows, windows
from xlsxformer.onnx.model.builder import Builder
from xlsxformer.onnx.model.cells import row_major
from xlsxformer.onnx.model.elementwise import Chains
from xlsxformer.onnx.spec import INFINITY, NEARLY_INFINITE, Port, Source, Spec
from xlsxformer.spec.weights import count_weights
from xlsxformer.texts import text as say
from xlsxformer.transformer.limits import MAX_BACKWARD_WEIGHTS, check_limit

LOSS = Stage("loss", "model")
CONTENTS = Stage("contents", "appendix")
_MODEL_INPUTS = Stage("model_inputs", "tokens")
_LONGEST_FORMULA = 4_000  # characters, before the sheets have names: Excel takes 8,192
_NO_GRADIENT = operators.RECURRENT | {"Mod", "ReduceProd"}
_BLOCKS: dict[str, Callable[[Builder], None]] = {
    **dict.fromkeys(operators.MOVES, moves.move),
    **dict.fromkeys(operators.REDUCTIONS, rows.reduction),
    **dict.fromkeys(operators.SOFTMAXES, rows.softmax),
    **dict.fromkeys(operators.NORMS, rows.norm),
    **dict.fromkeys(operators.RECURRENT, recurrent.recurrence),
    "AveragePool": windows.pool,
    "Conv": windows.convolution,
    "CumSum": products.running_sum,
    "Gemm": products.gemm,
    "MatMul": products.matmul,
    "MaxPool": windows.pool,
}


def build_graph(source: Source) -> Graph:
    scope = ModelScope(Graph(), FRONT, source=source)
    network = source.spec.network
    inputs = {x.tensor: _typed(scope, source, x) for x in network.inputs if not x.from_text}
    problems = _read_text(scope, source, inputs) if source.tokenizer else []
    builder = _run(scope, inputs)
    problems += _hidden_rows(scope, builder)
    if source.spec.backward:
        _backward(scope, builder, inputs)
    _list_contents(scope, builder)
    status(scope, problems, {})
    return scope.graph


def _typed(scope: ModelScope, source: Source, port: Port) -> Block:
    tensor = source.spec.network.tensors[port.tensor]
    accepts = None
    if tensor.kind != "float":
        low = -LARGEST if port.low is None else port.low
        accepts = Between(low, LARGEST if port.high is None else port.high, whole=True)
    elif port.is_infinite:
        accepts = Between(-INFINITY)
    height, width = tensor.matrix_shape
    return scope.inputs().constant(
        port.block,
        source.examples[port.tensor],
        Axis("row", height),
        Axis("column", width),
        kind=_input_kind(port, tensor.kind),
        style="number" if tensor.kind == "float" else "integer",
        accepts=accepts,
        name=port.name,
        shape=shape_text(tensor.shape),
        low=port.low,
        high=port.high,
    )


def _input_kind(port: Port, kind: str) -> str:
    """The key of an input's texts."""
    if port.is_infinite:
        return "in_infinite"
    return "in_range" if kind == "int" and port.high is not None else f"in_{kind}"


def _read_text(scope: ModelScope, source: Source, inputs: dict[str, Block]) -> list[Check]:
    """Add the tokenizer, and the inputs that follow from it. Returns what may be wrong."""
    assert source.tokenizer
    spec = source.spec
    tokens = read_text(scope.graph, spec.tokenizer_spec, source.tokenizer, "tok")
    vocabulary(scope.graph, spec.tokenizer_spec, source.tokenizer, "tok")
    scope = scope.section("text", _MODEL_INPUTS)
    axis = Axis("token", spec.max_tokens, tokens.labels.name, first=0)
    position = scope.constant("position", range(axis.size), axis)
    # An empty text keeps one token, because a softmax over nothing has no value.
    real = indicator(position < MAX(tokens.count, 1))
    scope.block("mask", "mask = [position < count]", real, kind="text_mask", style="integer")
    axis = Axis("token", spec.max_tokens, tokens.labels.name, scope.name("mask"), first=0)
    scope.block("ids", "", tokens.rows, kind="text_ids", style="integer", rows=axis)
    for port in spec.network.inputs:
        if port.from_text:
            inputs[port.tensor] = scope.graph[scope.name(port.from_text)]
    return [
        (filled(tokens.problem), tokens.problem),
        (tokens.count.equals(0), say(spec.lang, "status.no_text")),
    ]


def _run(scope: ModelScope, inputs: dict[str, Block]) -> Builder:
    """One pass through the graph, with the weights that the scope has."""
    builder = Builder(scope)
    network = builder.network
    for port in network.inputs:
        block = inputs[port.tensor]
        ids = builder.cells.ids_of(block)
        builder.tensors[port.tensor] = ids.reshape(builder.shape(port.tensor))
        if port.low is not None and port.low >= 0:
            builder.never_negative.add(block)
        if port.is_infinite:
            builder.masked.add(port.tensor)
    chains = Chains(builder)
    for node in network.nodes:
        builder.node = node
        if node.outputs[0] not in builder.tensors:  # a bias has been added with its product
            _BLOCKS.get(node.op, chains.add)(builder)
    is_rerun = bool(scope.address.run)
    judged = cast(Spec, scope.spec).judged_output
    for port in [judged] if judged and is_rerun else network.outputs:
        _output(builder, port, builder.stage() if is_rerun else FRONT)
    return builder


def _output(builder: Builder, port: Port, stage: Stage) -> None:
    ids = builder.read(port.tensor)
    cells = builder.cells.matrix(row_major(ids.ndim).pieces(ids)[0])
    sources = blocks_in(cells)
    style = builder.style(port.tensor)
    if {block.caption.style for block in sources} in ({"heat"}, {"probability"}):
        style = sources[0].caption.style
    _in_run(builder.scope, "out", stage).block(
        port.block,
        f"Y = {sources[0].name}" if viewed(cells) else "Y = X[…]",
        cells,
        kind="output",
        style=style,
        view=True,
        name=port.name,
        shape=shape_text(ids.shape),
        source=sources[0].any_head,
    )


def _in_run(scope: ModelScope, prefix: str, stage: Stage) -> Scope:
    return Scope(scope.graph, stage, Address("", prefix, run=scope.address.run))


def _hidden_rows(scope: ModelScope, builder: Builder) -> list[Check]:
    """ONNX gives NaN for a row that is all minus infinity, which the status says instead."""
    maxima = [x for name in builder.network.unguarded for x in builder.row_maxima[name]]
    if not maxima:
        return []
    counts = below([Total(indicator(largest < -NEARLY_INFINITE)) for largest in maxima])
    place = scope.section("input", Stage("inputs", "explore"))
    axis = Axis("softmax", len(maxima))
    hidden = place.block("hidden", "", counts, kind="hidden_rows", style="integer", rows=axis)
    return [(Total(hidden) > 0, say(scope.spec.lang, "onnx.status.hidden_row"))]


def _loss(scope: ModelScope, stage: Stage) -> Expr:
    """The model's own output `loss`, or else the mean squared error of its first output."""
    port = cast(Spec, scope.spec).judged_output
    assert port
    out = _in_run(scope, "out", stage)
    output = scope.graph[out.name(port.block)]
    if port.block == "loss":
        return output
    zeros = np.zeros(output.shape)
    wanted = scope.section("in", LOSS).matrix_input("wanted", "T", zeros, output.rows, output.cols)
    at = _in_run(scope, "loss", stage)
    errors = at.block("errors", "E = Y − T", output - wanted, kind="loss_errors", output=port.name)
    count = prod(errors.shape)
    return out.block("loss", f"L = Σ E² / {count}", Total(errors * errors) / count)


def _backward(scope: ModelScope, builder: Builder, inputs: dict[str, Block]) -> None:
    _check_differentiable(builder)

    def loss_after(after: ModelScope) -> Expr:
        return _loss(after, _run(after, inputs).stage())

    loss = _loss(scope, LOSS)
    assert isinstance(loss, Block)
    add_update(scope, loss, loss_after)
    for block in scope.graph.blocks.values():
        origin = block.caption.named_after
        if block.address.aspect.startswith("grad") and origin:
            _check_formulas(builder, block, origin)


def _check_differentiable(builder: Builder) -> None:
    spec = cast(Spec, builder.scope.spec)
    moved = {weight.tensor for weight in builder.network.weights}
    for node in builder.network.nodes:
        if moved.intersection(node.inputs):
            if node.op in _NO_GRADIENT or (node.op == "Pow" and node.inputs[1] in moved):
                raise node.refusal("has no formula for its gradient. Leave out --backward.")
            tensors = builder.network.tensors
            moved.update(x for x in node.outputs if x and tensors[x].kind == "float")
    if not (spec.judged_output and spec.judged_output.tensor in moved):
        raise XlsxformerError(
            "backward: the model's output depends on no weight. Leave out --backward."
        )
    remedy = "Leave out --backward, or use a smaller model"
    weights = count_weights(builder.scope.source.shapes)
    check_limit(weights, MAX_BACKWARD_WEIGHTS, "weights to differentiate", remedy)


def _check_formulas(builder: Builder, gradient: Block, of: Block) -> None:
    """A gradient may need a sum over cells that lie apart, or a formula too long for a cell."""
    try:
        fits = all(len(tile.formula) < _LONGEST_FORMULA for tile in gradient.tiles(ANYWHERE))
    except GraphError:
        fits = False
    if not fits:
        node = next(node for block, node in builder.origins.items() if of in blocks_in(block.expr))
        raise node.refusal("has a gradient that no single formula gives. Leave out --backward.")


def _list_contents(scope: ModelScope, builder: Builder) -> None:
    cells = [[str(field) for field in content] for content in builder.contents] or [[""] * 4]
    labels = tuple(say(scope.spec.lang, f"onnx.contents.{column}") for column in contents.COLUMNS)
    axes = Axis("block", len(cells)), Axis("column", len(labels), labels)
    scope.section("", CONTENTS).constant(contents.TABLE, cells, *axes, style="text")
