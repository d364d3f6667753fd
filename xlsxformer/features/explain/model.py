"""Why a generated token came out: a lens, credits, a patch, and a token's neighbours."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from xlsxformer.address import GENERATION, Address
from xlsxformer.features.sampling.model import Generated
from xlsxformer.features.tokens.model import Tokens, read_text
from xlsxformer.features.tokens.model.common import marked
from xlsxformer.features.tokens.tokenizers import Tokenizer
from xlsxformer.features.tokens.tokenizers.base import Subword
from xlsxformer.features.tokens.tokenizers.plain import Plain
from xlsxformer.graph.blocks import Block, Graph, OneOf, Stage
from xlsxformer.graph.evaluate import needed, run
from xlsxformer.graph.expr import ONE, Axis, Expr, add_all, below, beside, broadcast
from xlsxformer.graph.functions import (
    ABS,
    EXP,
    IF,
    MAX,
    SQRT,
    indicator,
    row_max,
    row_mean,
    row_sum_of_squares,
    row_variance,
)
from xlsxformer.graph.lookups import Entry, Find, Index, Largest, Locate, Lookup, Pick
from xlsxformer.graph.reductions import Total, row_sum
from xlsxformer.graph.text import SUBSTITUTE, TRIM, TYPED, filled
from xlsxformer.texts import text as say
from xlsxformer.transformer.keys import Stack
from xlsxformer.transformer.model.embedding import embedding_table
from xlsxformer.transformer.model.feed_forward import ranks_in_row
from xlsxformer.transformer.model.forward import forward
from xlsxformer.transformer.model.main import MainRun
from xlsxformer.transformer.model.norm import norm
from xlsxformer.transformer.model.output import logits, output_bias, output_weight
from xlsxformer.transformer.model.scope import LayerScope
from xlsxformer.transformer.model.sequences import (
    Rows,
    Sequence,
    output_vocabulary,
    shift_right,
)

WHY = Stage("why", "front")
WATCH = Stage("watch", "why")
LENS = Stage("lens", "why")
CREDIT = Stage("credit", "why")
PATCH = Stage("patch", "why")
NEIGHBOURS = Stage("neighbours", "why")
_HEADS = {"attn": "heads", "cross": "cross"}  # the name of each attention's credits
_DIVISORS = {"layer": "√(σ² + ε)", "rms": "√(mean(X²) + ε)"}
_LEAST_GAP = 0.001  # between the two texts' logits, for a share of it to mean something
NEIGHBOUR_COUNT = 10  # the token itself is the first
ROUNDS = 12  # of the power method
_MARGIN = 1.2  # where the labels stand, as a multiple of the farthest coordinate
_TINY = 1e-12  # keeps a vector of zeros from dividing


def result(scope: LayerScope, part: str, equation: str, expr: Expr, **how: Any) -> Expr:
    """A block that stands on the sheet Why, and not with the arithmetic behind it."""
    scope = scope.section(scope.address.stack, WHY)
    return scope.named_block(part, equation, expr, view=True, **how)


def after_forward(main: MainRun) -> None:
    generated = main.generated
    if not (main.scope.spec.explain and main.text and generated):
        return
    scope = main.scope.section("why")
    for stage in (WATCH, LENS, CREDIT):
        scope.graph.reserve(stage)
    typed_watch = _typed_token(main, "watch")
    typed_neighbour = _typed_token(main, "neighbour")
    asked = ask_for_patch(main, main.text)
    watched = watch(scope, main.inputs, typed_watch, generated)
    logit = lens(scope, watched)
    credit(scope, watched)
    patch(main, asked, generated.read, watched, logit)
    neighbours(scope, typed_neighbour, watched.id)


def _text_cell(scope: LayerScope, part: str, start: str = "") -> Block:
    return scope.inputs(WHY).constant(part, [start], role="input", kind=f"in_{part}", style="text")


def _typed_token(main: MainRun, part: str) -> Expr:
    """Add a cell that takes one token. Returns the token's id, or −1."""
    scope = main.scope.section("why", WATCH)
    cell = _text_cell(scope, part)
    typed = TYPED(cell)
    place = Find(
        output_vocabulary(main.scope), _as_listed(scope.source.output_tokenizer, typed), -1
    )
    found = scope.named_block(f"{part}_id", "", IF(filled(typed), place, -1), style="integer")
    message = say(scope.spec.lang, "why.no_token", cell=cell.name)
    main.text_problems.append((filled(typed) * (found < 0), message))
    return found


def _as_listed(tokenizer: Tokenizer, typed: Expr) -> Expr:
    """A token's text, as the vocabulary spells it."""
    if isinstance(tokenizer, Subword):
        is_pieces = tokenizer.joining == "sentencepiece"
        return marked(SUBSTITUTE(typed, " ", "▁") if is_pieces else typed)
    return TRIM(typed) if isinstance(tokenizer, Plain) and tokenizer.separator else typed


class Watched(NamedTuple):
    """The token that is explained, with its part of the output layer."""

    id: Expr
    vector: Expr  # its column of the output layer, as a row
    bias: Expr | None
    graph: Graph
    # Which row predicts the token: 1 at the prompt's last token, or at one that generation read.
    last: Expr | None
    step: Expr | None

    def row(self, place: Address, run: str = "", steps_run: str = GENERATION) -> Expr:
        """That row of the block at this place, from the run on the prompt or on the steps."""
        picks = [(self.last, run), (self.step, steps_run)]
        return add_all([x @ self.graph[place._replace(run=name).name] for x, name in picks if x])

    def logit(self, x: Expr) -> Expr:
        product = x @ self.vector.T
        return product + self.bias if self.bias else product


def watch(scope: LayerScope, inputs: list[Sequence], typed: Expr, generated: Generated) -> Watched:
    spec = scope.spec
    vocabulary = output_vocabulary(scope)
    scope = scope.section("why", WATCH)
    row = generated.picked
    token = IF(typed < 0, Lookup(generated.ids, row), typed)
    token = scope.named_block("id", "", token, style="integer", rows=ONE)
    result(scope, "token", "", Lookup(vocabulary, token), style="text")
    result(scope, "logit", "", Entry(generated.logits, row, token), rows=ONE)

    column: Expr = Lookup(output_weight(scope, vocabulary).T, token)
    equation = "w = W_out[id]"
    if spec.scale_output:
        column = column / SQRT(spec.d_model)
        equation = f"{equation} / √d_model"
    vector = scope.named_block("vector", equation, column)
    bias = None
    if spec.output_bias:
        bias = scope.named_block("bias", "b[id]", Pick(output_bias(scope, vocabulary), token))
    last = None
    if not spec.has_two_stacks:
        equation = "[position = length − 1] · [in_step = 1]"
        last = scope.named_block(
            "last", equation, inputs[0].last.T * row.equals(0), style="integer"
        )
    step = None
    if generated.read:
        predicted = scope.graph["gen_step"].T + 1 if last else scope.graph["gen_step"].T
        step = scope.named_block("step", "", indicator(predicted.equals(row)), style="integer")
    return Watched(token, vector, bias, scope.graph, last, step)


def stream_places(scope: LayerScope, stack: Stack, in_detail: bool = False) -> list[Address]:
    """The blocks that hold a stack's input, and what each layer or each sublayer hands on."""
    spec = scope.spec
    part = "norm" if spec.norm == "after" else "add"
    places = [Address("in", stack)]
    for layer in range(1, spec.layers_in(stack) + 1):
        sublayers = spec.sublayers_in(stack) if in_detail else ["ffn"]
        places += [Address(part, stack, layer, sublayer) for sublayer in sublayers]
    return places


def lens(scope: LayerScope, watched: Watched) -> Expr:
    """The logit lens: the final norm and the output layer, applied after every layer.

    Returns the watched logit after the last one.
    """
    vocabulary = output_vocabulary(scope)
    scope = scope.section("lens", LENS)
    in_detail = scope.spec.has_sublayer_lens
    places = stream_places(scope, "dec", in_detail)
    rows = Axis("sublayer" if in_detail else "layer", len(places), first=0)
    x = scope.named_block("streams", "", below([watched.row(at) for at in places]), rows=rows)
    if scope.spec.ends_in_norm:
        x = norm(replace(scope, address=Address("", "dec", run="lens")), x)
    every = logits(scope, x, vocabulary)
    best = scope.named_block("best", "mᵢ = maxⱼ logitsᵢⱼ", row_max(every))
    ids = scope.named_block("ids", "argmaxⱼ logitsᵢⱼ", Locate(every, best), style="integer")
    total = scope.named_block("sum", "sᵢ = Σⱼ exp(logitsᵢⱼ − mᵢ)", row_sum(EXP(every - best)))

    result(scope, "top", "", Lookup(vocabulary, ids), style="text")
    logit = result(scope, "watch", "X·w + b", watched.logit(x), cols=ONE)
    result(scope, "prob", "exp(logit − m) / s", EXP(logit - best) / total, style="probability")
    return logit[-1]


def credit(scope: LayerScope, watched: Watched) -> None:
    """The watched logit as a sum of what each part of the decoder adds to it.

    With its divisor held fixed, a norm is linear. So the logit is a direction times the stream,
    plus biases, and that direction can be carried back through every norm and sum to each sublayer.
    """
    spec = scope.spec
    streams = stream_places(scope, "dec")
    scope = scope.section("credit", CREDIT)
    direction = watched.vector
    at_output = [watched.bias] if watched.bias else []
    if spec.ends_in_norm:
        spread = _divisor(scope, watched.row(streams[-1]))
        divisor = scope.named_block("divisor", _DIVISORS[spec.norm_kind], spread)
        carried = _back_through_norm(scope.enter("dec", "stack_out"), direction, divisor, at_output)
        direction = scope.named_block("direction", "", carried)
    biases = {say(spec.lang, "why.part.output"): at_output}
    direction, terms = _back_through_layers(scope, watched, direction, biases)

    layers = Axis("layer", spec.layers_in("dec"))
    parts: dict[str, Expr] = {"embeddings": direction * watched.row(streams[0])}
    for kind, rows in terms.items():
        if kind == "ffn":
            table = scope.named_block("ffn_terms", "F ⊙ u", below(rows), rows=layers)
            parts["ffn"] = result(scope, "ffn", "", row_sum(table))
        else:
            name = _HEADS[kind]
            table = scope.named_block(f"{name}_terms", "C ⊙ (u·W_Oᵀ)", below(rows), rows=layers)
            parts[name] = _by_head(scope, name, table)
    if added := {place: add_all(shifts) for place, shifts in biases.items() if shifts}:
        places = Axis("sublayer", len(added), tuple(added))
        parts["biases"] = scope.named_block("biases", "", below([*added.values()]), rows=places)

    names = Axis("part", len(parts), tuple(say(spec.lang, f"why.part.{x}") for x in parts))
    sums = result(scope, "parts", "", below([*map(Total, parts.values())]), rows=names)
    result(scope, "total", "", Total(sums))


def _back_through_layers(
    scope: LayerScope, watched: Watched, direction: Expr, biases: dict[str, list[Expr]]
) -> tuple[Expr, dict[str, list[Expr]]]:
    """The direction at the decoder's input, and each kind of sublayer's credits, a row a layer.

    `biases` gains what each sublayer's biases add to the logit, under the sublayer's label.
    """
    spec = scope.spec
    terms: dict[str, list[Expr]] = {kind: [] for kind in spec.sublayers_in("dec")}
    layers = range(spec.layers_in("dec"), 0, -1)
    backwards = [scope.enter("dec", "add", n, kind) for n in layers for kind in reversed(terms)]
    places = Axis("sublayer", len(backwards), tuple(map(_label, backwards)))
    divisors = None
    if spec.norm == "after":
        column = below([_divisor(scope, watched.row(x.address / "add")) for x in backwards])
        divisors = scope.named_block("divisors", _DIVISORS[spec.norm_kind], column, rows=places)
    for row, here in enumerate(backwards):
        kind = here.address.sublayer
        shifts = biases.setdefault(_label(here), [])
        if divisors:
            direction = _back_through_norm(here, direction, divisors[row], shifts)
        direction = replace(scope, growing=places).named_block("reach", "u", direction)
        if kind == "ffn":
            own = here.switches("network", ONE) * watched.row(here.address / "out") * direction
        else:
            joined = watched.row(here.address / "concat")
            own = joined * (direction @ here.weight("o", joined.cols, scope.features, "w_o").T)
            if spec.biases_attention_output:
                bias = here.weight("o_bias", ONE, scope.features, "w_bias")
                shifts.append(Total(direction * bias))
        terms[kind].insert(0, own)
        if kind == "attn" or not spec.parallel_residual:
            direction = scope.switch("use_residual") * direction
    return direction, terms


def _label(scope: LayerScope) -> str:
    """As in "2 · FFN"."""
    sublayer = say(scope.spec.lang, f"sublayer.{scope.address.sublayer}.short")
    return f"{scope.address.layer} · {sublayer}"


def _divisor(scope: LayerScope, x: Expr) -> Expr:
    is_rms = scope.spec.norm_kind == "rms"
    spread = row_sum_of_squares(x) / x.cols.size if is_rms else row_variance(x)
    return SQRT(spread + scope.spec.norm_eps)


def _back_through_norm(at: LayerScope, direction: Expr, divisor: Expr, shifts: list[Expr]) -> Expr:
    """The direction before a norm. `shifts` gains what the norm's bias adds, if it has one."""
    scaled = direction * at.weight("norm_gain", ONE, at.features, "w_gain")
    if at.spec.norm_kind == "rms":
        return scaled / divisor
    shifts.append(Total(direction * at.weight("norm_bias", ONE, at.features, "w_bias")))
    return (scaled - row_mean(scaled)) / divisor


def _by_head(scope: LayerScope, name: str, terms: Expr) -> Expr:
    size = scope.spec.head_size
    heads = Axis("head", scope.spec.heads)
    sums = [row_sum(terms[:, h * size : (h + 1) * size]) for h in range(heads.size)]
    return result(scope, name, "", beside(sums), cols=heads)


class Asked(NamedTuple):
    """What the reader types for the patch."""

    other: Tokens
    is_own: Expr  # whether the reader wrote it. Of an example, the status does not complain
    same_length: Expr  # whether it has as many tokens as the first
    layer: Block
    position: Block


def ask_for_patch(main: MainRun, text: Tokens) -> Asked:
    """Add the cells for the second text, and for the layer and the position of the patch."""
    scope = main.scope.section("patch", PATCH)
    spec = scope.spec
    stack = spec.stacks[0]
    typed = _text_cell(scope, "other_text", spec.other_text)
    other = read_text(scope.graph, spec, scope.source.tokenizer, "other")
    main.text_problems.append((filled(other.problem), other.problem))
    if not spec.other_text:
        typed.value()[0, 0] = _closest_example(scope, text, other)
    start = _first_difference(scope, text, other) + spec.text_shifted if typed.value().item() else 0
    layer = _drop_down(main, "layer", spec.layers_in(stack) + 1, 0)
    position = _drop_down(main, "position", spec.rows_in(stack), start)
    is_own = filled(TYPED(typed))
    if examples := spec.examples:
        rows = Axis("example", len(examples))
        listed = scope.constant("examples", examples, rows, kind="patch_examples", style="text")
        is_own = is_own * (Find(listed, TYPED(typed), -1) < 0)
    return Asked(other, is_own, other.count.equals(text.count), layer, position)


def _closest_example(scope: LayerScope, text: Tokens, other: Tokens) -> str:
    """The example that has as many tokens as the text and differs in the fewest, or nothing."""
    own = run(needed(scope.graph, [text.rows.name, text.count.name]), {})
    reading = needed(scope.graph, [other.rows.name, other.count.name, other.problem.name])
    differences = {}
    for example in scope.spec.examples:
        read = run(reading, {"in_other_text": np.array([[example]], object)})
        fits = (
            read[other.count.name] == own[text.count.name] and not read[other.problem.name].item()
        )
        count = (read[other.rows.name] != own[text.rows.name]).sum()
        if fits and count:
            differences[example] = count
    return min(differences, key=differences.__getitem__, default="")


def _drop_down(main: MainRun, part: str, count: int, start: int) -> Block:
    """A cell that offers the numbers from 0 to `count` − 1."""
    name = f"patch_{part}"
    tables = main.scope.section("patch", PATCH)
    offered = tables.constant(f"{part}s", range(count), Axis(part, count, first=0), kind=f"{name}s")
    cell = tables.inputs(WHY).constant(name, start, kind=f"in_{name}", accepts=OneOf(offered.name))
    main.faults[cell] = indicator(Total(indicator(offered.equals(cell))).equals(0))
    return cell


def _first_difference(scope: LayerScope, text: Tokens, other: Tokens) -> int:
    """Where a patch first has something to show."""
    values = run(needed(scope.graph, [text.rows.name, other.rows.name]), {})
    return int((values[text.rows.name] != values[other.rows.name]).argmax())


def patch(main: MainRun, asked: Asked, steps: Rows | None, watched: Watched, logit: Expr) -> None:
    """Activation patching: run the second text, then the first with one row of the second's.

    The row is of the residual stream, in the stack that reads the text. Both runs go on with the
    `steps` of the first text's answer, so that all three predict a token at the same place.
    """
    scope = main.scope.section("patch", PATCH)
    read = main.inputs[0]
    here = indicator(read.position.equals(asked.position))
    here = scope.named_block("row", "[position = p]", here, style="integer")

    run = scope.rerun("other", "other", "why")
    other_end = _predicting_row(run, _other_rows(run, read, asked.other), steps, watched)
    places = stream_places(scope, read.stack)

    def borrow(depth: int, at: LayerScope, own: Expr) -> Expr:
        taken = here * asked.layer.equals(depth)
        theirs = scope.graph[places[depth]._replace(run="other").name]
        at = at.enter(read.stack, "stream", depth or None)
        mixed = own * (1 - taken) + theirs * taken
        return at.block("stream", "X′ = X ⊙ (1 − P) + X_other ⊙ P", mixed, kind="patched_stream")

    patches = {place: partial(borrow, depth) for depth, place in enumerate(places)}
    run = replace(scope.rerun("patched", "patched", "why"), patches=patches)
    patched_end = _predicting_row(run, read, steps, watched)

    main.answer_problems += [
        (asked.is_own * (1 - asked.same_length), say(scope.spec.lang, "why.lengths")),
        (asked.is_own * (asked.position >= read.length), say(scope.spec.lang, "why.past_end")),
    ]
    has_other = filled(TYPED(scope.graph["in_other_text"]))
    usable = has_other * asked.same_length * (1 - filled(asked.other.problem))
    ready = scope.named_block("ready", "", usable * (asked.position < read.length), style="integer")
    _compare(scope, watched, logit, [other_end, patched_end], ready)


def _other_rows(run: LayerScope, read: Sequence, other: Tokens) -> Rows:
    """The texts are of one length, so they share their positions and their mask."""
    scope = run.enter(read.stack, "sequence")
    ids: Expr = other.rows
    labels: Expr = other.labels
    if scope.spec.text_shifted:
        ids, labels = shift_right(scope, ids, labels)
    rows = replace(read.ids.rows, labels=scope.name("tokens"))
    scope.block("tokens", "", labels, style="text", rows=replace(rows, labels=None))
    ids = scope.block("ids", "", ids, style="integer", rows=rows)
    return replace(read, ids=ids, keys=replace(rows, name="key"))


def _predicting_row(run: LayerScope, text: Rows, steps: Rows | None, watched: Watched) -> Expr:
    """The decoder's output at the watched place, when the generated tokens follow this text."""
    name = run.address.run
    out = Address("out", "dec")
    if steps and run.spec.has_two_stacks:
        forward(run, [text, steps])
        return watched.row(out, steps_run=name)
    made = forward(run, [text])
    if steps:
        onward = replace(run, address=Address(run=f"{name}_next"), patches={})
        forward(onward, [steps], cache=made.attentions)
    return watched.row(out, name, f"{name}_next")


def _compare(scope: LayerScope, watched: Watched, own: Expr, runs: list[Expr], ready: Expr) -> None:
    """Show the watched logit of each run. They are blank until a second text fits."""
    names = tuple(say(scope.spec.lang, f"why.run.{run}") for run in ("other", "patched"))
    ends = scope.named_block("ends", "", below(runs), rows=Axis("run", 2, names))
    logits = scope.named_block("logits", "X·w + b", watched.logit(ends), cols=ONE)
    other = logits[0]
    patched = logits[1]
    out = scope.section("out")
    result(out, "other_logit", "", IF(ready, other, ""), rows=ONE)
    result(out, "patched_logit", "", IF(ready, patched, ""), rows=ONE)
    share = IF(ready * (ABS(other - own) > _LEAST_GAP), (patched - own) / (other - own), "")
    result(scope, "share", "", share, rows=ONE)


def neighbours(scope: LayerScope, typed: Expr, watched: Expr) -> None:
    """The tokens whose embeddings have the largest cosine with one token's, and their plot."""
    vocabulary = output_vocabulary(scope)
    scope = scope.section("near", NEIGHBOURS)
    table = embedding_table(scope, "dec", vocabulary)
    token = scope.named_block("id", "", IF(typed < 0, watched, typed), style="integer")
    # A product with a column of ones takes one formula, and SUMSQ would take one for each token.
    squares = (table * table) @ (0 * table[0].T + 1)
    lengths = scope.named_block("lengths", "‖e‖ = √Σ e²", SQRT(squares + _TINY), cols=ONE)
    unit = scope.named_block("unit", "ê = e / ‖e‖", Lookup(table, token) / Lookup(lengths, token))
    cosines = scope.named_block("all", "cos = W_embed·ê / ‖e‖", table @ unit.T / lengths).T

    ranks = Axis("rank", min(NEIGHBOUR_COUNT, vocabulary.rows.size), first=0)
    best = result(scope, "cosines", "", Largest(cosines, Index(ranks, first=1).T).T, rows=ranks)
    ids = scope.named_block("ids", "", Locate(cosines, best.T).T, style="integer")
    tokens = result(scope, "tokens", "", Lookup(vocabulary, ids), style="text")
    named = replace(ranks, name="token", labels=scope.name("tokens"))
    units = Lookup(table, ids) / Lookup(lengths, ids)
    _project_to_plane(scope, scope.named_block("units", "", units, rows=named), tokens)


def _project_to_plane(scope: LayerScope, units: Expr, tokens: Expr) -> None:
    """Coordinates along the two directions in which the neighbours differ most."""
    centre = scope.named_block("centre", "", row_mean(units.T).T)
    centred = units - centre
    gram = scope.named_block("gram", "G = (Ê − centre)·(Ê − centre)ᵀ", centred @ centred.T)
    x = _principal_axis(scope / "x", gram)
    y = _principal_axis(scope / "y", scope.named_block("rest", "G′ = G − xᵀ·x", gram - x.T @ x))
    axis = Axis("coordinate", 2, ("x", "y"))
    result(scope, "points", "", beside([x.T, y.T]), rows=tokens.rows, cols=axis)
    _place_labels(scope, x, y)


def _place_labels(scope: LayerScope, x: Expr, y: Expr) -> None:
    """A line from each point to its label. The labels stand evenly on the right, in order of y."""
    count = y.cols.size
    rank = scope.named_block("rank", "", ranks_in_row(y), style="integer")
    reach = scope.named_block("reach", "r = max |x|, |y|", MAX(row_max(ABS(x)), row_max(ABS(y))))
    ends = Axis("line_end", 2)
    across = beside([x.T, broadcast(reach * _MARGIN, x.cols, ONE)])
    scope.named_block("lines_x", "", across, cols=ends, view=True)
    heights = reach * (count + 1 - 2 * rank.T) / count
    scope.named_block("lines_y", "", beside([y.T, heights]), cols=ends, view=True)


def _principal_axis(scope: LayerScope, gram: Expr) -> Expr:
    """The power method: each product with G turns a vector towards G's first eigenvector."""
    growing = replace(scope, growing=Axis("round", ROUNDS))
    v = gram[0]
    for _ in range(ROUNDS):
        turned = v @ gram / SQRT(row_sum_of_squares(v) + _TINY)
        v = growing.named_block("search", "v′ = v·G / ‖v‖", turned)
    scaled = v @ gram / SQRT(Total(v @ gram * v) + _TINY)
    return scope.named_block("", "v·G / √(v·G·vᵀ)", scaled, rows=ONE)
