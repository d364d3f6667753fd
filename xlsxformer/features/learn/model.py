"""A workbook that trains itself: its pairs, their batch, and `updates` steps of Adam.

The pairs stand one below the other as one long input, whose masks keep each pair to itself. So a
batch takes one pass. The first update is written step by step, and the others in fewer blocks.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from xlsxformer.address import Address, update_run
from xlsxformer.features.learn.keys import MAX_RATE
from xlsxformer.features.tokens.model import Side, Tokens
from xlsxformer.features.tokens.model.common import TextScope, ahead
from xlsxformer.features.tokens.model.plain import read_plain
from xlsxformer.features.tokens.tokenizers.plain import Plain
from xlsxformer.graph.backward import add_gradients
from xlsxformer.graph.blocks import FRONT, Between, Block, Caption, Stage, Style
from xlsxformer.graph.expr import ONE, Axis, Expr, Operand, add_all, as_expr, below, broadcast
from xlsxformer.graph.folding import Products, fold, replay
from xlsxformer.graph.functions import IF, MAX, MIN, POWER, SQRT, indicator
from xlsxformer.graph.lookups import Index, Lookup
from xlsxformer.graph.reductions import Total
from xlsxformer.graph.text import TYPED, filled
from xlsxformer.model.status import Check, first_of
from xlsxformer.texts import text as say
from xlsxformer.transformer.keys import Stack
from xlsxformer.transformer.model.forward import forward
from xlsxformer.transformer.model.output import Answers, loss_of, show_answers
from xlsxformer.transformer.model.positions import encode_positions
from xlsxformer.transformer.model.scope import LayerScope
from xlsxformer.transformer.model.sequences import (
    Sequence,
    decoder_masks,
    input_vocabulary,
    mask_block,
    meanings_of,
    output_vocabulary,
    shift_right,
    show_meanings,
    special_id,
)

PAIRS = Stage("pairs", "batch")
HALVES = ("text", "target")
BATCH = Stage("batch", "batch")
ADAM = Stage("adam", "after")
LATER = Stage("later", "after")
CHOSEN = Stage("chosen", "after")
_EQUATIONS = {
    "m": "m_W ← 0.9·m_W + 0.1·∂L/∂W",
    "v": "v_W ← 0.999·v_W + 0.001·(∂L/∂W)²",
    "new": "W′ = W − η · (m_W / (1 − 0.9ᵗ)) / (√(v_W / (1 − 0.999ᵗ)) + 10⁻⁸)",
}


class Pair(NamedTuple):
    text: Tokens
    target: Tokens
    used: Expr  # 1 if both are there and can be read


@dataclass(frozen=True)
class _Half(TextScope):
    """Tokenizes one cell of `in_pairs`, with the tables of `in_text` or of `in_target`."""

    number: int = 1
    half: str = "text"

    @property
    def cell(self) -> str:
        return say(self.spec.lang, f"pair.{self.half}_of", number=self.number)

    def start(self, suffix: str, rows: Axis, cols: Axis = ONE, style: Style = "text") -> Block:
        address = Address(suffix, self.half, run=f"pair{self.number}")
        caption = Caption(f"tok_{suffix}", "", style, {"cell": self.cell}, view=True)
        return self.graph.add(Block(address, rows, cols, self.stage, caption))


def read_pairs(scope: LayerScope) -> tuple[list[Pair], list[Check]]:
    """The pairs, and what may be wrong with them."""
    spec = scope.spec
    rows = Axis("pair", len(scope.spec.pairs))
    halves = Axis("half", 2, tuple(say(spec.lang, f"pair.{half}") for half in HALVES))
    typed = scope.inputs()
    cells = typed.constant("pairs", spec.pairs, rows, halves, kind="in_pairs", style="text")
    read = [[_read(scope, cells, row, col) for col in range(2)] for row in range(rows.size)]

    scope = scope.section("batch", PAIRS)
    found = below([_problem(scope, number, *pair) for number, pair in enumerate(read, 1)])
    problems = scope.block("problems", "", found, kind="pair_problems", style="text", rows=rows)
    fine = indicator(below([text.count for text, _ in read]) > 0) * (1 - filled(problems))
    used = scope.block("used", "", fine, kind="pair_used", style="integer", rows=rows)
    checks: list[Check] = [(filled(problems[row]), problems[row]) for row in range(rows.size)]
    checks.append((Total(used).equals(0), say(spec.lang, "status.no_pairs")))
    return [Pair(text, target, used[row]) for row, (text, target) in enumerate(read)], checks


def _read(scope: LayerScope, cells: Expr, row: int, col: int) -> Tokens:
    side: Side = "tgt" if col and scope.spec.has_target else "tok"
    tokenizer = scope.source.output_tokenizer if col else scope.source.tokenizer
    assert isinstance(tokenizer, Plain)
    half = _Half(scope.graph, scope.spec, side, PAIRS, number=row + 1, half=HALVES[col])
    return read_plain(half, tokenizer, TYPED(cells[row, col]))


def _problem(scope: LayerScope, number: int, text: Tokens, target: Tokens) -> Expr:
    spec = scope.spec
    halves = indicator(text.count > 0) + indicator(target.count > 0)
    cases: list[Check] = [(filled(x.problem), x.problem) for x in (text, target)]
    cases.append((halves.equals(1), say(spec.lang, "status.half_pair", number=number)))
    if not spec.has_target:  # a lone decoder reads the target behind the text
        message = say(spec.lang, "status.long_pair", number=number, limit=spec.max_tokens)
        cases.append((text.count + target.count > spec.max_tokens, message))
    return first_of(cases, "")


class _Text(NamedTuple):
    """One pair's rows in one stack."""

    ids: Expr
    labels: Expr
    length: Expr


def pack(scope: LayerScope, pairs: list[Pair]) -> tuple[list[Sequence], Answers]:
    """The batch: each stack's input for all pairs together, and what its rows should predict."""
    scope = replace(scope, address=Address(run="batch"), fold=lambda _: BATCH)
    inputs: list[Sequence] = []
    whose = []
    for stack in scope.spec.stacks:
        here = scope.enter(stack, "batch")
        size = scope.spec.rows_in(stack)
        labels = "glossed" if meanings_of(scope, _vocabulary(scope, stack)) else "tokens"
        rows = Axis("token", len(pairs) * size, here.name(labels), here.name("real"), first=0)
        texts = [_text(scope, stack, x) for x in pairs]
        whose.append(here.constant("pair", np.arange(rows.size) // size + 1, rows, kind="row_pair"))
        inputs.append(_stacked(here, stack, texts, whose[-1]))
    if scope.spec.has_two_stacks:
        hidden = (1 - whose[1].equals(whose[0].T) * inputs[0].real.T) * scope.spec.mask_value
        mask = here.block("cross_mask", "", hidden, style="masked", cols=inputs[0].keys)
        inputs[1] = replace(inputs[1], cross_mask=mask)
    return inputs, _answers(scope.enter("out", "batch"), pairs, inputs[-1])


def _text(scope: LayerScope, stack: Stack, pair: Pair) -> _Text:
    spec = scope.spec
    text, target, _ = pair
    if not spec.has_target:  # a lone decoder reads the target behind the text
        past = Index(text.rows.rows) - text.count
        ids = IF(past < 0, text.rows, Lookup(target.rows, past))
        labels = IF(past < 0, text.labels, Lookup(target.labels, past))
        count = text.count + target.count
    else:
        tokens = target if stack == "dec" else text
        ids = tokens.rows
        labels = tokens.labels
        count = tokens.count
    count = MIN(count, spec.max_tokens)
    if spec.rows_in(stack) == spec.max_tokens:
        return _Text(ids, labels, MAX(count, 1))
    return _Text(*shift_right(scope, ids, labels), count + 1)


def _each_row(cells: Iterable[Operand], size: int) -> Expr:
    """A number of each pair's, repeated for each of its rows."""
    return below([broadcast(as_expr(cell), Axis("token", size), ONE) for cell in cells])


def _stacked(scope: LayerScope, stack: Stack, texts: list[_Text], pair: Expr) -> Sequence:
    rows = pair.rows
    size = texts[0].ids.rows.size
    labels = below([x.labels for x in texts])
    labels = scope.block("tokens", "", labels, style="text", rows=replace(rows, labels=None))
    position = scope.constant("position", np.arange(rows.size) % size, rows)
    ids = scope.block("ids", "", below([x.ids for x in texts]), style="integer", rows=rows)
    length = _each_row((x.length for x in texts), size)
    length = scope.block("length", "", length, kind="pair_length", style="integer", rows=rows)
    real = scope.block("real", "", indicator(position < length), style="integer")

    keys = replace(rows, name="key")
    positions = encode_positions(scope, position, position.T, keys)
    visible = pair.equals(pair.T) * real.T
    if stack == "dec":
        visible = visible * (1 - scope.switch("use_mask") * (position < position.T))
        distance = (position - position.T) * real
        masks = decoder_masks(scope, visible, "visible", distance, keys, "batch_mask")
    else:
        masks = mask_block(scope, "mask", "batch_mask", "visible", visible, keys), None
    known = _vocabulary(scope, stack)
    if gloss := meanings_of(scope, known):
        show_meanings(scope, gloss, known, ids, labels)
    return Sequence(stack, known, ids, positions, keys, *masks, labels, length, real)


def _vocabulary(scope: LayerScope, stack: Stack) -> Block:
    return output_vocabulary(scope) if stack == "dec" else input_vocabulary(scope)


def _answers(scope: LayerScope, pairs: list[Pair], last: Sequence) -> Answers:
    spec = scope.spec
    rows = last.ids.rows
    position = last.position
    size = rows.size // len(pairs)
    if spec.has_target and not spec.shifted:  # each row answers with the target's token there
        ids = below([pair.target.rows for pair in pairs])
        scored = last.real * (position < _each_row((x.target.count for x in pairs), size))
    else:  # each row predicts the next, and a pair's last row the end
        goes_on = position + 1 < last.length
        ids = IF(goes_on, ahead(last.ids), special_id(scope, "end") if spec.end_token else 0)
        scored = last.real if spec.end_token else indicator(goes_on)
        if not spec.has_target:  # the text itself is given
            given = _each_row((pair.text.count for pair in pairs), size)
            scored = scored * ((position if spec.text_shifted else position + 1) >= given)
    return show_answers(scope, ids, scored * _each_row((pair.used for pair in pairs), size), rows)


class State(NamedTuple):
    """A weight between two updates, with Adam's moments of it."""

    weight: Expr
    m: Expr | None = None  # Adam's moments start at 0
    v: Expr | None = None


def before_forward(scope: LayerScope) -> list[Check]:
    """Add the updates, and return what may be wrong with the pairs.

    Every later run of the model has the weights of the update that `in_update` chooses.
    """
    graph = scope.graph
    updates = scope.spec.updates
    if not updates:
        return []
    pairs, problems = read_pairs(scope)
    inputs, answers = pack(scope, pairs)
    run = scope.rerun(update_run(1), "first", "batch")
    mean = loss_of(run, forward(run, inputs).out, answers)
    loss = run.enter("out", "loss").block("loss", "L = Σ ℓ / n", mean)
    assert isinstance(loss, Block)
    gradients = add_gradients(graph, loss)

    typed = scope.setting("learning_rate", scope.spec.learning_rate, Between(0))
    rate = MIN(MAX(typed, 0), MAX_RATE)
    rate = scope.section("train", ADAM).block("rate", "η", rate, most=MAX_RATE)
    states = [{w: _adam(scope, 1, w, State(w), grad, rate) for w, grad in gradients.items()}]

    products = _products(scope, loss)
    losses = list[Expr]([loss])
    whole = fold(graph, gradients, [loss, *gradients.values()], products) if updates > 1 else {}
    for t in range(2, updates + 2):  # after the last update, only the loss is wanted
        recipe = whole if t <= updates else fold(graph, gradients, [loss], products)
        before = states[-1]
        made = replay(graph, recipe, {w: x.weight for w, x in before.items()}, _twin_in(t))
        losses.append(made[loss])
        if t <= updates:
            after = {w: _adam(scope, t, w, before[w], made[g], rate) for w, g in gradients.items()}
            states.append(after)

    rows = Axis("updates", updates + 1, first=0)
    scope.section("train", FRONT).named_block("loss", "", below(losses), rows=rows)
    _choose(scope, {w: [w, *(state[w].weight for state in states)] for w in gradients})
    return problems


def _adam(scope: LayerScope, t: int, weight: Block, state: State, grad: Expr, rate: Expr) -> State:
    """Update number t of one weight, as in Kingma and Ba 2015, with their constants."""

    def block(aspect: str, expr: Expr) -> Block:
        address = weight.address._replace(run=update_run(t)).derived(aspect)
        style: Style = "number" if aspect == "new" else "gradient"
        shown = weight.successor(address, ADAM, f"adam_{aspect}", _EQUATIONS[aspect], style)
        return scope.graph.add(shown if t == 1 else _twin_in(t)(shown), expr)

    m = block("m", 0.9 * state.m + 0.1 * grad if state.m else 0.1 * grad)
    v = block("v", 0.999 * state.v + 0.001 * grad * grad if state.v else 0.001 * grad * grad)
    step = m / (1 - POWER(0.9, t)) / (SQRT(v / (1 - POWER(0.999, t))) + 1e-8)
    return State(block("new", state.weight - rate * step), m, v)


def _products(scope: LayerScope, loss: Block) -> Products:
    run = loss.address.run
    longest = max(max(x.shape) for x in scope.graph.blocks.values() if x.address.run == run)
    scope = scope.section("train", LATER)
    entries = Axis("position", longest, first=0)
    return Products(
        scope.constant("counting", np.arange(longest), entries, view=True),
        scope.constant("ones", np.ones(longest), entries, view=True),
    )


def _twin_in(t: int) -> Callable[[Block], Block]:
    """A block's counterpart in a later update, with no labels and no colours."""

    def twin(block: Block) -> Block:
        rows, cols = (Axis(axis.name, axis.size) for axis in (block.rows, block.cols))
        style: Style = "masked" if block.caption.style == "masked" else "number"
        caption = replace(block.caption, equation="", style=style)
        return Block(block.address._replace(run=update_run(t)), rows, cols, LATER, caption)

    return twin


def _choose(scope: LayerScope, histories: Mapping[Block, list[Expr]]) -> None:
    """Add each weight as it was after the update that `in_update` names."""
    chosen = scope.setting("update", scope.spec.updates, Between(0, scope.spec.updates, whole=True))
    for weight, history in histories.items():
        address = weight.address.derived("chosen")
        equation = "W = Σₜ [t = in_update] · Wₜ"
        block = weight.successor(address, CHOSEN, "chosen_weight", equation)
        scope.graph.add(block, add_all([chosen.equals(t) * then for t, then in enumerate(history)]))
