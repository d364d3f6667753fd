"""The heads that turn an encoder's output into an answer, one for each `task`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from xlsxformer.errors import XlsxformerError
from xlsxformer.features.tasks.keys import LONGEST_ANSWER, OTHER, SCORE_DIGITS
from xlsxformer.features.tokens.model import Spans, Tokens, read_text
from xlsxformer.features.tokens.model.common import ahead, running_sum
from xlsxformer.features.tokens.tokenizers.base import MARKS
from xlsxformer.graph.blocks import FRONT, Block, Stage
from xlsxformer.graph.expr import ONE, Axis, Expr, Operand, below
from xlsxformer.graph.functions import (
    ABS,
    EXP,
    IF,
    INT,
    MAX,
    MOD,
    SQRT,
    TANH,
    indicator,
    row_argmax,
    row_max,
    row_sum_of_squares,
)
from xlsxformer.graph.lookups import Lookup, Match
from xlsxformer.graph.reductions import Total, row_sum
from xlsxformer.graph.text import REPT, RIGHT, SUBSTITUTE, Join, filled
from xlsxformer.model.status import Check, first_of
from xlsxformer.texts import text as say
from xlsxformer.transformer.model import output
from xlsxformer.transformer.model.embedding import entries
from xlsxformer.transformer.model.feed_forward import ACTIVATIONS
from xlsxformer.transformer.model.forward import forward
from xlsxformer.transformer.model.main import MainRun
from xlsxformer.transformer.model.norm import norm
from xlsxformer.transformer.model.scope import LayerScope
from xlsxformer.transformer.model.sequences import Sequence, arrange

_JOINED_AT_ONCE = 128
# The stage of each measure of similarity.
_MEASURES = {"cosine": "cosine", "dot": "dot", "euclidean": "distance", "manhattan": "distance"}
_BEGINNING = ("B-", "S-", "U-")
_ENDING = ("E-", "L-", "S-", "U-")
_PREFIXES = ("I-", *_BEGINNING, *_ENDING)


class Encoded(NamedTuple):
    """The encoder's output, with the text that it was made from."""

    scope: LayerScope
    x: Expr  # the encoder's output
    sequence: Sequence
    text: Tokens

    @property
    def spans(self) -> Spans:
        if self.text.spans is None:
            raise XlsxformerError(
                f"task: {self.scope.spec.task} needs a tokenizer that formulas can follow, and "
                "they cannot follow this one on this text. Choose another text, task or checkpoint."
            )
        return self.text.spans

    def column(self, scope: LayerScope, part: str, expr: Expr, view: bool = False) -> Expr:
        """Show a whole number for each token."""
        kind = f"task_{part}"
        return scope.block(part, "", expr, kind=kind, style="integer", rows=self.x.rows, view=view)

    def words(self, scope: LayerScope) -> Expr:
        """For each token, the number of its word."""
        return self.column(scope, "words", running_sum(1 - self.spans.continues))


class Answer(NamedTuple):
    """What a head returns, for `after_forward` to show."""

    text: Expr
    kind: str  # of `out_text`, for its title
    scope: LayerScope  # on the head's last sheet
    problems: tuple[Check, ...] = ()
    bars: tuple[Expr, Expr] | None = None  # a column of labels, and one of probabilities
    given: Operand = 1  # 0 where there is no answer, though nothing is wrong
    confidence: Expr | None = None


def retitle(scope: LayerScope, **kinds: str) -> None:
    """Call input cells what they are to this task, such as a question and a passage."""
    for name, kind in kinds.items():
        scope.graph[name].caption = replace(scope.graph[name].caption, kind=kind)


def is_empty(scope: LayerScope, text: Tokens, message: str, second: int = 0) -> list[Check]:
    """The problem of a text that has only the tokens which the tokenizer puts around it."""
    if text.spans is None:  # its ids are stored
        return []
    own = filled(text.labels) * (1 - text.spans.special) * text.spans.second.equals(second)
    return [(Total(own).equals(0), say(scope.spec.lang, f"status.{message}"))]


def class_logits(scope: LayerScope, x: Expr, symbol: str) -> tuple[Expr, Expr]:
    """The names of the classes, and a score for each in every row of x."""
    classes = Axis("class", len(scope.spec.labels), first=0)
    names = scope.constant("classes", scope.spec.labels, classes, style="text")
    classes = replace(classes, labels=names.name)
    product = scope.section("head").linear("", x, classes, "w_classes", bias=True)
    return names, scope.block("logits", f"logits = {symbol}·W + b", product, kind="class_logits")


def softmax(scope: LayerScope, logits: Expr, kind: str = "class_probs") -> Expr:
    largest = scope.block("max", "m = max(logits)", row_max(logits), kind="task_max")
    exp = scope.block("exp", "e = exp(logits − m)", EXP(logits - largest), kind="task_exp")
    total = scope.block("sum", "s = Σ e", row_sum(exp), kind="task_sum")
    return scope.block("probs", "P = e / s", exp / total, kind=kind, style="probability", view=True)


def best_class(scope: LayerScope, logits: Expr) -> Expr:
    best = row_argmax(logits)
    return scope.block("ids", "argmax(logits)", best, kind="class_ids", style="integer")


def score_as_text(scope: LayerScope, score: Expr) -> Expr:
    """A number as text. It is put together from whole numbers, which no locale writes otherwise."""
    scale = 10**SCORE_DIGITS
    units = INT(ABS(score) * scale + 0.5)
    units = scope.block("units", "", units, kind="score_units", style="integer", rows=ONE, cols=ONE)
    decimals = RIGHT("0" * SCORE_DIGITS & MOD(units, scale), SCORE_DIGITS)
    return REPT("-", (score < 0) * (units > 0)) & INT(units / scale) & "." & decimals


def after_forward(main: MainRun) -> None:
    """Add the task's head and `out_text`, which is empty while there is a problem."""
    text = main.text
    if not (text and main.scope.spec.has_task):
        return
    scope = main.scope.enter("out", "pool")
    answer = _HEADS[scope.spec.task](Encoded(scope, main.teacher_forced.out, main.inputs[0], text))
    problems = [*is_empty(scope, text, "no_text"), *answer.problems]
    unfit = [filled(text.problem), *(condition for condition, _ in problems)]
    ready = first_of([(condition, 0) for condition in unfit], answer.given)
    last = answer.scope
    ready = last.block("ready", "", ready, kind="task_ready", style="integer")
    if answer.bars:
        labels, shares = answer.bars
        last.block("bar_labels", "", IF(ready > 0, labels, ""), style="text", view=True)
        last.block("bars", "", shares * ready, style="probability", view=True)
    if answer.confidence:
        equation = "P_start[first] · P_end[last] · ready"
        chance = answer.confidence * ready
        last.block("confidence", equation, chance, style="probability", cols=ONE, view=True)
    shown = IF(ready > 0, answer.text, "")
    scope.section("out", FRONT).block("text", "", shown, kind=answer.kind, style="text")
    main.answer_problems += problems


def fill_mask(given: Encoded) -> Answer:
    """fill-mask: the words that fit where the first mask stands."""
    scope = given.scope.on_stage("mask_head")
    sequence = given.sequence
    spec = scope.spec
    vocabulary = sequence.vocabulary
    if spec.mask_token not in scope.source.tokenizer.vocabulary:
        message = f"the vocabulary has lost the token {spec.mask_token}. Type it in again."
        raise XlsxformerError(message)
    mask = scope.constant("mask_id", scope.source.tokenizer.vocabulary.index(spec.mask_token))
    masks = given.column(scope, "masks", sequence.ids.equals(mask) * sequence.real)
    row = scope.block("mask_row", "", Match(masks, 1, 0), style="integer")
    x = scope.block("mask_vector", "x = X_enc[position]", Lookup(given.x, row))
    hidden = _transform(scope.section("head"), x)

    scope = scope.on_stage("mask_words")
    logits = _logits(scope, hidden, vocabulary)
    output.likeliest(scope / "top", logits.T, vocabulary, output.TOP_TOKENS)
    words, shares = (scope.graph[scope.name(f"top_{part}")] for part in ("tokens", "probs"))
    output.pool(replace(scope, stage=Stage("vector", "explore")), given.x, sequence)

    lacking = Total(masks).equals(0), say(spec.lang, "status.no_mask", mask=spec.mask_token)
    several = Total(masks) > 1, say(spec.lang, "status.masks", mask=spec.mask_token)
    hint = first_of([lacking, several], "") if spec.mask_optional else IF(*several, "")
    scope.section("out", FRONT).block("hint", "", hint, style="text")
    problems = () if spec.mask_optional else (lacking,)
    found = indicator(Total(masks) > 0)
    word = SUBSTITUTE(words[0], MARKS[" "], " ") if spec.tokenizer == "bpe" else words[0]
    return Answer(word, "mask_answer", scope, problems, (words, shares), found)


def _transform(scope: LayerScope, x: Expr) -> Expr:
    equation, activate = ACTIVATIONS[scope.spec.activation]
    up = scope.linear("", x, scope.features, "w_mask", bias=True)
    up = scope.block("up", "U = x·W + b", up, kind="mask_up")
    return norm(scope, scope.block("hidden", f"H = {equation.format('U')}", activate(up)))


def _logits(scope: LayerScope, hidden: Expr, vocabulary: Block) -> Expr:
    """The logits as a column. The table is not transposed, as that takes a spreadsheet long."""
    tokens = entries(vocabulary)
    table = output.output_weight(scope, vocabulary).T
    column = table @ hidden.T + output.output_bias(scope, vocabulary).T
    symbol = "W_embed" if scope.spec.tied_embeddings else "W_outᵀ"
    equation = f"logits = {symbol}·X_normᵀ + bᵀ"
    return scope.block("next_logits", equation, column, kind="mask_logits", rows=tokens, cols=ONE)


def classify(given: Encoded) -> Answer:
    """text-classification: a class for a text or a pair of texts, or a single score."""
    scope = given.scope.on_stage("class_vector")
    if scope.spec.reads_pair:
        retitle(scope, in_other_text="in_pair_text")
    vector = output.pool(scope, given.x, given.sequence)

    scope = scope.on_stage("classes")
    bars = None
    names, logits = class_logits(scope, vector, "v")
    if scope.spec.class_scores == "softmax":
        bars = names, softmax(scope, logits).T
    elif scope.spec.class_scores == "sigmoid":  # by way of TANH, which cannot overflow
        equation = "P = σ(logits) = (1 + tanh(logits/2)) / 2"
        shares = (1 + TANH(logits / 2)) / 2
        shares = scope.block("probs", equation, shares, kind="own_probs", style="probability")
        bars = names, shares.T
    if len(scope.spec.labels) == 1 and scope.spec.sigmoid_answer:
        return Answer(score_as_text(scope, shares), "share_answer", scope, bars=bars)
    if len(scope.spec.labels) == 1:
        return Answer(score_as_text(scope, logits), "score_answer", scope, bars=bars)
    return Answer(Lookup(names, best_class(scope, logits)), "class_answer", scope, bars=bars)


def find_entities(given: Encoded) -> Answer:
    """token-classification: a tag for each token, and the entities that neighbouring tags make.

    The grouping is that of Transformers' pipeline with `aggregation_strategy="first"`. That knows
    only B- and I-. Here S- or U- is also an entity by itself, and E- or L- ends one.
    """
    scope = given.scope.on_stage("tags")
    spans = given.spans
    sequence = given.sequence
    names, logits = class_logits(scope, given.x, "X")
    softmax(scope, logits)
    ids = best_class(scope, logits)
    own = sequence.real * (1 - spans.special)
    scope.block("tags", "", IF(own > 0, Lookup(names, ids), ""), style="text", view=True)

    scope = scope.on_stage("entities")
    types, type_of, begins = _tag_scheme(scope, logits.cols)

    column = partial(given.column, scope)
    words = given.words(scope)
    tag = column("word_ids", Lookup(ids, Match(words, words, 0)))
    scope.block("word_tags", "", IF(own > 0, Lookup(names, tag), ""), style="text", view=True)
    kind = column("type_ids", own * Lookup(type_of, tag))
    is_new = Lookup(begins, tag) + (1 - kind.equals(ahead(kind, -1))) > 0
    ends = [label.startswith(_ENDING) for label in scope.spec.labels]
    if any(ends):
        ending = scope.constant("ends", ends, logits.cols, kind="tag_ends")
        closes = column("closes", Lookup(ending, tag))
        is_new = is_new + ahead(closes, -1) > 0
    opens = column("opens", (kind > 0) * (1 - spans.continues) * is_new)
    entity = column("entity", (kind > 0) * running_sum(opens))
    tokens = given.x.rows
    rows = range(tokens.size)
    sizes = column("sizes", opens * below([Total(entity.equals(entity[r]) * 1) for r in rows]))
    excerpt = spans.excerpt(sequence.position, sequence.position + sizes - 1)
    listed = IF(opens > 0, excerpt & " (" & Lookup(types, kind) & ")", "")
    listed = scope.block("entities", "", listed, style="text", rows=tokens)

    parted = REPT("; ", opens * (entity > 1)) & listed
    parted = scope.block("parted", "", parted, kind="entities_parted", style="text", rows=tokens)
    groups = below([Join(parted[r : r + _JOINED_AT_ONCE]) for r in rows[::_JOINED_AT_ONCE]])
    joined = Join(scope.block("joined", "", groups, kind="entities_joined", style="text"))
    answer = IF(filled(joined), joined, say(scope.spec.lang, "task.no_entities"))
    return Answer(answer, "entities_answer", scope)


def _tag_scheme(scope: LayerScope, classes: Axis) -> tuple[Expr, Expr, Expr]:
    """The types of entity, with O first; and for each tag its type, and whether it begins one."""
    labels = scope.spec.labels
    bare = [label[2:] or label if label.startswith(_PREFIXES) else label for label in labels]
    types = list(dict.fromkeys(["O", *bare]))
    begins = [label.startswith(_BEGINNING) for label in labels]
    return (
        scope.constant("types", types, Axis("type", len(types), first=0), style="text"),
        scope.constant("type_of", [*map(types.index, bare)], classes),
        scope.constant("begins", begins, classes, kind="tag_begins"),
    )


def answer_question(given: Encoded) -> Answer:
    """question-answering: the span of the passage whose first and last token score best."""
    scope = given.scope.on_stage("edges")
    spans = given.spans
    position = given.sequence.position
    retitle(scope, in_text="in_question", in_other_text="in_passage")
    edges = Axis("edge", 2, tuple(say(scope.spec.lang, f"task.{x}") for x in ("start", "end")))
    product = scope.section("head").linear("", given.x, edges, "w_edges", bias=True)
    logits = scope.block("logits", "logits = X·W + b", product, kind="edge_logits")
    passage = given.column(scope, "passage", (spans.second > 0) * spans.special.equals(0))
    probs = _start_and_end_probs(scope, logits, passage + position.equals(0))

    scope = scope.on_stage("spans")
    first, last = _best_span(scope, logits, passage, position)
    chance = Lookup(probs[:, 0], first) * Lookup(probs[:, 1], last)

    words = given.words(scope)
    start = _place(scope, "from", Match(words, Lookup(words, first), 0))
    end = _place(scope, "to", Total(given.sequence.real * (words <= Lookup(words, last))) - 1)
    given.column(scope, "marked", passage * (position >= start) * (position <= end), view=True)
    problems = tuple(is_empty(scope, given.text, "no_passage", second=1))
    return Answer(spans.excerpt(start, end), "span_answer", scope, problems, confidence=chance)


def _start_and_end_probs(scope: LayerScope, logits: Expr, open_to: Expr) -> Expr:
    """A softmax down each column. As in Transformers, the first token takes part in it."""
    masked = _masked(scope, logits, open_to)
    masked = scope.block("masked", "L = logits + M", masked, kind="edge_masked", style="masked")
    largest = scope.block("max", "m = max(L)", row_max(masked.T).T, kind="edge_max")
    exp = scope.block("exp", "e = exp(L − m)", EXP(masked - largest), kind="task_exp")
    total = scope.block("sum", "s = Σ e", row_sum(exp.T).T, kind="task_sum")
    return scope.block("probs", "P = e / s", exp / total, kind="edge_probs", style="probability")


def _best_span(scope: LayerScope, logits: Expr, passage: Expr, position: Expr) -> tuple[Expr, Expr]:
    length = position.T - position
    starts = replace(logits.rows, name="start")
    allowed = passage * passage.T * (length >= 0) * indicator(length < LONGEST_ANSWER)
    scores = _masked(scope, logits[:, 0] + logits[:, 1].T, allowed)
    scores = scope.block(
        "spans",
        "Sᵢⱼ = startᵢ + endⱼ + Mᵢⱼ",
        scores,
        style="masked",
        rows=starts,
        cols=replace(starts, name="end"),
        longest=LONGEST_ANSWER,
    )
    best = scope.block("span_best", "bᵢ = maxⱼ Sᵢⱼ", row_max(scores), style="masked")
    first = _place(scope, "first", row_argmax(best.T))
    row = scope.block("span_row", "S[first]", Lookup(scores, first), style="masked")
    return first, _place(scope, "last", row_argmax(row))


def _masked(scope: LayerScope, scores: Expr, allowed: Expr) -> Expr:
    return scores * allowed + (1 - allowed) * scope.spec.mask_value


def _place(scope: LayerScope, part: str, position: Expr) -> Expr:
    return scope.block(part, "", position, kind=f"span_{part}", style="integer", rows=ONE, cols=ONE)


def compare_texts(given: Encoded) -> Answer:
    """sentence-similarity: the model run again on a second text, and how alike the vectors are."""
    scope = given.scope
    one = output.pool(scope, given.x, given.sequence)

    text = read_text(scope.graph, scope.spec, scope.source.tokenizer, "other")
    retitle(scope, in_text="in_first_text")
    run = scope.rerun(OTHER, "second", "second")
    (sequence,) = arrange(run, text, None)
    x = forward(run, [sequence]).out
    other = output.pool(replace(run.enter("out", "pool"), fold=None), x, sequence)

    stage = _MEASURES[scope.spec.similarity]
    scope = scope.on_stage(stage)
    score = _similarity(scope, one, other)
    problems = ((filled(text.problem), text.problem), *is_empty(scope, text, "no_other_text"))
    return Answer(score_as_text(scope, score), f"{stage}_answer", scope, problems)


def _similarity(scope: LayerScope, u: Expr, v: Expr) -> Expr:
    """As in Sentence Transformers, a distance gets a minus sign, so that higher is more alike."""
    measure = scope.spec.similarity
    if _MEASURES[measure] == "distance":
        gaps = scope.block("gaps", "u − v", u - v, kind="distance_gaps")
        if measure == "euclidean":
            equation = "−‖u − v‖ = −√Σ (u − v)²"
            distance = SQRT(row_sum_of_squares(gaps))
        else:
            equation = "−Σ |u − v|"
            distance = row_sum(ABS(gaps))
        return scope.block("similarity", equation, -distance, kind="distance_score")
    products = scope.block("products", "u ⊙ v", u * v, kind="cosine_products")
    part = "similarity" if measure == "dot" else "dot"
    dot = scope.block(part, "u·v = Σ u ⊙ v", row_sum(products), kind="cosine_dot")
    if measure == "dot":
        return dot
    sizes = SQRT(row_sum_of_squares(u)) * SQRT(row_sum_of_squares(v))
    sizes = scope.block("sizes", "‖u‖ · ‖v‖", sizes, kind="cosine_sizes")
    return scope.block("similarity", "cos = u·v / (‖u‖ · ‖v‖)", dot / MAX(sizes, 1e-12))


_HEADS: dict[str, Callable[[Encoded], Answer]] = {
    "fill-mask": fill_mask,
    "text-classification": classify,
    "token-classification": find_entities,
    "question-answering": answer_question,
    "sentence-similarity": compare_texts,
}
