"""The vision Transformer's blocks: patches and a class token in front of the ordinary encoder."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple, cast

import numpy as np

from xlsxformer.address import Address
from xlsxformer.graph.blocks import FRONT, Between, Block, Graph, OneOf, Stage
from xlsxformer.graph.expr import ONE, Axis, Expr, Function, below, beside
from xlsxformer.graph.functions import IF, INT, LN, MAX, MIN, indicator, row_argmax, row_mean
from xlsxformer.graph.lookups import Find, Index, Lookup, Pick
from xlsxformer.graph.reductions import Total
from xlsxformer.graph.text import each, filled
from xlsxformer.labs.digits.spec import DIGITS, SIDE, Spec, cells_of
from xlsxformer.model.passes import add_update
from xlsxformer.model.status import Check, status
from xlsxformer.source import BaseSource
from xlsxformer.texts import text as say
from xlsxformer.transformer import spec as transformer
from xlsxformer.transformer.model import output
from xlsxformer.transformer.model.attention import Attention, AttentionContext, attention
from xlsxformer.transformer.model.feed_forward import feed_forward
from xlsxformer.transformer.model.forward import add_residual
from xlsxformer.transformer.model.norm import norm
from xlsxformer.transformer.model.scope import LayerScope
from xlsxformer.transformer.source import Source

ROWS = Axis("row", SIDE)
COLUMNS = Axis("column", SIDE)
CLASSES = Axis("digit", DIGITS, first=0)
LOOK = Stage("look", "out")


def ink_of(cell: float | str) -> float:
    """A number is itself, and a mark is 1. People erase with the space bar, so a space is 0."""
    return float(bool(cell.strip(" \u3000"))) if isinstance(cell, str) else cell


INK = Function(
    'IF(ISNUMBER({0}),{0},IFERROR((LEN(TRIM(SUBSTITUTE({0}&"","\u3000","")))>0)*1,1))',
    each(ink_of, float),
)


class VisionScope(LayerScope):
    """The Transformer's layers find the encoder's keys in `spec`. All others are in `keys`."""

    @property
    def keys(self) -> Spec:
        return cast(Spec, self.source.spec)

    @property
    def spec(self) -> transformer.Spec:
        return self.keys.encoder


class Pass(NamedTuple):
    attention: Attention  # of the last layer
    odds: output.Odds
    loss: Expr


def build_graph(source: BaseSource) -> Graph:
    scope = VisionScope(Graph(), FRONT, source=cast(Source, source))
    ink, problems, faults = read_image(scope)
    patches = cut(scope.enter("enc", "patches"), ink)
    main = forward(scope, patches)
    probs = output.probabilities(scope.enter("out", "probs"), main.odds)
    loss = scope.enter("out", "loss").block("loss", "L = m + ln s − r", main.loss)
    if source.spec.backward:
        add_update(scope, cast(Block, loss), lambda after: forward(after, patches).loss)
    status(scope, problems, faults)

    is_ok = indicator(scope.graph["out_status"].equals("OK"))
    show_answer(scope.enter("out", "predict"), main.odds.logits, probs, is_ok)
    show_look(scope.section("out", LOOK), main.attention, is_ok)
    dots = IF(ink >= 0.5, "●", IF(ink > 0, "·", ""))
    scope.section("image", FRONT).block("dots", "", dots, style="text", view=True)
    return scope.graph


def read_image(scope: VisionScope) -> tuple[Expr, list[Check], dict[Block, Expr]]:
    """The ink [8, 8] of the drawing or the picked example, and the tests for the status."""
    spec = scope.keys
    inputs = scope.inputs()
    image = inputs.constant("image", cells_of(spec.image), ROWS, COLUMNS, style="text")
    here = scope.section("image", Stage("ink", "enc"))
    chosen = here.block("drawn", "", INK(image))

    faults = {}
    if spec.examples:
        store = scope.section("example", Stage("examples", "explore"))
        choices = Axis("choice", len(spec.choices), first=0)
        names = store.constant("names", spec.choices, choices, kind="example_names", style="text")
        stacked = [ink_of(x) for picture in spec.examples for row in cells_of(picture) for x in row]
        rows = Axis("row", SIDE * len(spec.examples))
        table = store.constant("ink", stacked, rows, COLUMNS, kind="example_ink", style="number")
        picked = inputs.constant(
            "example", spec.choices[0], style="text", accepts=OneOf(names.name)
        )
        number = store.block("number", "", Find(names, picked, 0), style="integer")
        example = Lookup(table, SIDE * (number - 1) + Index(ROWS))
        chosen = here.block("chosen", "", IF(number.equals(0), chosen, example))
        notice = IF(number.equals(0), "", say(spec.lang, "digits.notice"))
        scope.section("example").block("notice", "", notice, style="text", view=True)
        faults[picked] = filled(picked) * (Find(names, picked, -1) < 0)

    ink = here.block("ink", "I = min(max(cell, 0), 1)", MIN(MAX(chosen, 0), 1))
    is_out_of_range = Total(indicator(chosen < 0) + indicator(chosen > 1)) > 0
    problems: list[Check] = [
        (is_out_of_range, say(spec.lang, "digits.status.range")),
        (Total(ink).equals(0), say(spec.lang, "digits.status.empty")),
    ]
    return ink, problems, faults


def cut(scope: VisionScope, ink: Expr) -> Expr:
    """One row [patch²] for each patch, in reading order."""
    size = scope.keys.patch
    across = scope.keys.across
    names = tuple(f"p{number}" for number in range(1, across**2 + 1))
    rows = []
    for top, left in product(range(0, SIDE, size), repeat=2):
        rows.append(beside([ink[top + down, left : left + size] for down in range(size)]))
    patches = Axis("patch", len(names), names)
    return scope.block("patches", "P", below(rows), rows=patches, cols=Axis("cell", size**2))


def forward(run: VisionScope, patches: Expr) -> Pass:
    x = embed(run.enter("enc", "embedding"), patches)
    keys = replace(x.rows, name="key")
    # A picture has no padding and no future, so the mask hides nothing.
    shared = run.section("enc", Stage("learned_positions", "enc"))
    mask = shared.constant("mask", np.zeros(keys.size), ONE, keys, style="masked", symbol="M")

    for layer in range(1, run.spec.layers + 1):
        scope = run.enter("enc", "norm", layer, "attn")
        seen = norm(scope, x)
        attended = attention(scope, seen, seen, AttentionContext(keys, mask))
        x = add_residual(scope, x, attended.out)
        scope = run.enter("enc", "norm", layer, "ffn")
        x = add_residual(scope, x, feed_forward(scope, norm(scope, x)))
    scope = run.enter("enc", "stack_out")
    x = scope.block("out", "X_enc", norm(scope, x), kind="stack_out")

    scope = run.enter("out", "linear")
    vector = scope.block("class", "c = X_enc[class]", x[0], kind="class_vector", rows=ONE)
    scores = scope.linear("", vector, CLASSES, "w_out", bias=True)
    odds = output.exponentials(scope, scope.block("logits", "logits = c·W_out + b", scores))

    scope = scope.on_stage("loss")
    digit = scope.setting("digit", run.keys.digit, Between(0, 9, whole=True), scope.stage)
    within = INT(MIN(MAX(digit, 0), DIGITS - 1))  # the status reports any other number
    right = scope.block("label_logit", "r = logits[digit]", Pick(odds.logits, within))
    return Pass(attended, odds, odds.largest + LN(odds.total) - right)


def embed(scope: VisionScope, patches: Expr) -> Expr:
    """From the patches to the encoder's input [1 + patches, d_model]."""
    product = scope.linear("patch", patches, scope.features, "w_patch", bias=True)
    vectors = scope.block("embed", "E = P·W_patch + b", product)

    scope = scope.on_stage("class_token")
    tokens = Axis("token", 1 + patches.rows.size, ("class", *(patches.rows.labels or ())))
    token = scope.weight("class", ONE, scope.features, "w_class")
    x = scope.block("sequence", "E′ = [W_class ; E]", below([token, vectors]), rows=tokens)

    scope = scope.on_stage("learned_positions")
    positions = scope.weight(Address("pos"), tokens, scope.features, "w_pos")
    return scope.block("in", "X = E′ + W_pos", x + scope.switch("use_positions") * positions)


def show_answer(scope: VisionScope, logits: Expr, probs: Expr, is_ok: Expr) -> None:
    """The digit and its ten bars. An input that cannot be used gets no guess."""
    best = scope.block("ids", "argmaxⱼ logitsⱼ", row_argmax(logits), kind="best", style="integer")
    digits = scope.constant("digits", range(DIGITS), CLASSES, view=True)
    scope.block("bars", "", is_ok * probs.T, style="probability", rows=digits.rows, view=True)
    answer = IF(is_ok.equals(1), best & "", "")
    scope.section("out", FRONT).block("text", "", answer, kind="answer", style="text")


def show_look(scope: VisionScope, last: Attention, is_ok: Expr) -> None:
    """The class token's attention to each patch in the last layer, laid back over the picture."""
    size = scope.keys.patch
    across = scope.keys.across
    rows = [head.softmax.weights[0] for head in last.heads]
    heads = Axis("head", len(rows))
    each_head = scope.block("class_rows", "", below(rows), style="heat", rows=heads)
    mean = scope.block("class_mean", "", row_mean(each_head.T).T, style="heat", rows=ONE)
    cells = [
        beside([mean[:, 1 + row // size * across + col // size] for col in range(SIDE)])
        for row in range(SIDE)
    ]
    scope.block("look", "", is_ok * below(cells), rows=ROWS, cols=COLUMNS, view=True)
