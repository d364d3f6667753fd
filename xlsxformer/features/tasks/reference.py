"""The heads of an encoder: a masked word, a class, entities, a span, or two texts compared."""

from collections.abc import Callable
from itertools import accumulate, product
from typing import NamedTuple

import numpy as np

from xlsxformer.address import Address
from xlsxformer.features.tasks.keys import LONGEST_ANSWER, OTHER, SCORE_DIGITS
from xlsxformer.features.tokens.reference import Spans, Tokens, read_text
from xlsxformer.features.tokens.reference.common import as_text
from xlsxformer.reference.record import Array, UnusableError, tolerance
from xlsxformer.texts import text as say
from xlsxformer.transformer.reference import core
from xlsxformer.transformer.reference.inputs import arrange
from xlsxformer.transformer.reference.main import MainRun
from xlsxformer.transformer.reference.probe import TOP_TOKENS, Probe, best_of, choose, likeliest

_JOINED_AT_ONCE = 128


class Encoded(NamedTuple):
    x: Array  # [n, d]
    length: int  # of the rows that are not padding
    text: Tokens

    @property
    def spans(self) -> Spans:
        if self.text.spans is None:
            raise UnusableError("tok_alphabet", "is missing")
        return self.text.spans

    def own(self, second: int = 0) -> list[int]:
        """The rows of the tokens that were typed in the first text, or in the second."""
        rows = range(min(self.text.count, len(self.x)))
        spans = self.spans
        return [row for row in rows if not spans.special[row] and spans.second[row] == second]

    def if_empty(self, out: Probe, message: str, second: int = 0) -> str:
        is_empty = self.text.spans and not self.own(second)
        return say(out.spec.lang, f"status.{message}") if is_empty else ""


class Answer(NamedTuple):
    text: str | None  # None where there is none
    problem: str = ""
    bars: tuple[Array, Array] | None = None
    confidence: float | None = None


def after_forward(main: MainRun) -> str:
    """Note the task's head and `out_text`. Returns any problem."""
    if not (main.text and main.model.spec.has_task):
        return ""
    out = main.model.enter("out")
    given = Encoded(main.teacher_forced.out, main.inputs[0].length, main.text)
    answer = _HEADS[out.spec.task](out, given)
    problem = given.if_empty(out, "no_text") or answer.problem
    ready = not (given.text.problem or problem or answer.text is None)
    out("ready", ready)
    if answer.bars:
        out("bar_labels", np.where(ready, answer.bars[0], ""))
        out("bars", answer.bars[1] * ready)
    if answer.confidence is not None:
        out("confidence", answer.confidence * ready)
    out("text", np.array([answer.text if ready else ""], object))
    return problem


def _fill_mask(out: Probe, given: Encoded) -> Answer:
    spec = out.spec
    head = out.section("head")
    mask = out.table("mask_id", out.token_id(spec.mask_token, "mask")).item()
    masks = out("masks", (given.text.rows == mask) & (np.arange(len(given.x)) < given.length))
    row = int(out("mask_row", masks.argmax()).item())
    up = head("up", core.linear(head, "", out("mask_vector", given.x[[row]]), bias=True))
    hidden = core.norm(head, head("hidden", core.ACTIVATIONS[spec.activation](up)))
    own = Address("", "out")
    table = out.w(spec.embedding_of("enc")).T if spec.tied_embeddings else out.w(own)
    logits = hidden @ table + out.w(own / "bias")
    best = likeliest(out / "top", out("next_logits", logits.T).T, TOP_TOKENS)
    core.pool(out, given.x, given.length)

    lacking = "" if masks.any() else say(spec.lang, "status.no_mask", mask=spec.mask_token)
    several = say(spec.lang, "status.masks", mask=spec.mask_token) if masks.sum() > 1 else ""
    out("hint", np.array([lacking if lacking and spec.mask_optional else several], object))
    word = as_text(out.vocabulary[best]) if masks.any() else None
    if word and spec.tokenizer == "bpe":
        word = word.replace("␣", " ")
    bars = out.noted("top_tokens"), out.noted("top_probs")
    return Answer(word, "" if spec.mask_optional else lacking, bars)


def _classify(out: Probe, given: Encoded) -> Answer:
    spec = out.spec
    bars = None
    names, logits = _class_logits(out, core.pool(out, given.x, given.length))
    if spec.class_scores != "none":
        shares = _softmax(out, logits) if spec.class_scores == "softmax" else core.sigmoid(logits)
        bars = names, out("probs", shares).T
    if len(spec.labels) == 1:
        score = core.sigmoid(logits) if spec.sigmoid_answer else logits
        return Answer(_score_as_text(out, score.item()), bars=bars)
    return Answer(spec.labels[best_of(out, "ids", logits).item()], bars=bars)


def _find_entities(out: Probe, given: Encoded) -> Answer:
    """A word has the tag of its first token. B-X begins an entity, and I-X goes on with one.

    E-X or L-X ends it, and S-X or U-X is a whole one, except in a workbook of format 2.
    """
    labels = out.spec.labels
    spans = given.spans
    rows = range(len(given.x))
    _, logits = _class_logits(out, given.x)
    out("probs", _softmax(out, logits))
    ids = best_of(out, "ids", logits)
    own = given.own()
    is_own = [row in own or row == given.text.count == 0 for row in rows]  # one row is always real
    out("tags", np.array([labels[ids[row]] if is_own[row] else "" for row in rows], object))

    has_ends = out.record.has(out.name("closes"))
    opening = ("B-", "S-", "U-") if has_ends else ("B-",)
    closing = ("E-", "L-", "S-", "U-") if has_ends else ()
    bare = [x[2:] if x[:2] in ("I-", *opening, *closing) and x[2:] else x for x in labels]
    types = ["O", *(x for x in dict.fromkeys(bare) if x != "O")]
    out.table("types", np.array(types, object))
    out.table("type_of", [types.index(x) for x in bare])
    out.table("begins", [x[:2] in opening for x in labels])
    words = _words(out, spans)
    tags = [ids[words.index(word)] for word in words]
    kinds = [types.index(bare[tags[row]]) if is_own[row] else 0 for row in rows]
    closes = [labels[tag][:2] in closing for tag in tags]
    if has_ends:
        out.table("ends", [x[:2] in closing for x in labels])
        out("closes", closes)
    entities: list[list[int]] = []
    for row in (row for row in rows if kinds[row]):
        goes_on = row and kinds[row] == kinds[row - 1] and not closes[row - 1]
        if spans.continues[row] or (goes_on and labels[tags[row]][:2] not in opening):
            entities[-1].append(row)
        else:
            entities.append([row])

    numbers = {row: number for number, entity in enumerate(entities, 1) for row in entity}
    sizes = {entity[0]: len(entity) for entity in entities}
    named = {x[0]: f"{spans.excerpt(x[0], x[-1])} ({types[kinds[x[0]]]})" for x in entities}
    out("word_ids", tags)
    out("word_tags", np.array([labels[tags[row]] if is_own[row] else "" for row in rows], object))
    out("type_ids", kinds)
    out("opens", [row in sizes for row in rows])
    out("entity", [numbers.get(row, 0) for row in rows])
    out("sizes", [sizes.get(row, 0) for row in rows])
    out("entities", np.array([named.get(row, "") for row in rows], object))
    separated = {row: f"; {name}" if numbers[row] > 1 else name for row, name in named.items()}
    parted = [separated.get(row, "") for row in rows]
    out("parted", np.array(parted, object))
    groups = ["".join(parted[row : row + _JOINED_AT_ONCE]) for row in rows[::_JOINED_AT_ONCE]]
    out("joined", np.array(groups, object))
    return Answer("; ".join(named.values()) or say(out.spec.lang, "task.no_entities"))


def _answer_question(out: Probe, given: Encoded) -> Answer:
    size = len(given.x)
    hidden = out.spec.mask_value
    passage = given.own(second=1)
    logits = out("logits", core.linear(out.section("head"), "", given.x, bias=True))  # [n, 2]
    out("passage", np.isin(range(size), passage))
    masked = out("masked", np.where(np.isin(range(size), [0, *passage])[:, None], logits, hidden))
    exp = out("exp", np.exp(masked - out("max", masked.max(axis=0, keepdims=True))))
    probs = out("probs", exp / out("sum", exp.sum(axis=0, keepdims=True)))

    scores = np.full((size, size), hidden)
    for i, j in product(passage, repeat=2):
        if i <= j < i + LONGEST_ANSWER:
            scores[i, j] = logits[i, 0] + logits[j, 1]
    first = best_of(out, "first", out("span_best", out("spans", scores).max(axis=1)).T).item()
    last = best_of(out, "last", out("span_row", scores[[first]])).item()

    words = _words(out, given.spans)[: given.length]
    whole = [row for row, word in enumerate(words) if words[first] <= word <= words[last]]
    out("from", whole[0])
    out("to", whole[-1])
    out("marked", [row in whole and row in passage for row in range(size)])
    problem = given.if_empty(out, "no_passage", second=1)
    chance = probs[first, 0] * probs[last, 1]
    return Answer(given.spans.excerpt(whole[0], whole[-1]), problem, confidence=chance)


def _compare_texts(out: Probe, given: Encoded) -> Answer:
    u = core.pool(out, given.x, given.length)
    text = read_text(out.record, out.spec, "other")
    run = out.rerun(OTHER)
    (sequence,) = arrange(run, text, None)
    other = Encoded(core.forward(run, [sequence.rows]).out, sequence.length, text)
    v = core.pool(run.enter("out"), other.x, other.length)
    score = out("similarity", _similarity(out, u, v))
    problem = text.problem or other.if_empty(out, "no_other_text")
    return Answer(_score_as_text(out, score.item()), problem)


def _similarity(out: Probe, u: Array, v: Array) -> Array:
    measure = out.spec.similarity
    if measure in ("euclidean", "manhattan"):
        order = 2 if measure == "euclidean" else 1
        return np.asarray(-np.linalg.norm(out("gaps", u - v)[0], order))
    dot = np.asarray(out("products", u * v).sum())
    if measure == "dot":
        return dot
    sizes = out("sizes", np.linalg.norm(u) * np.linalg.norm(v))
    return np.asarray(out("dot", dot) / np.maximum(sizes, 1e-12))


def _class_logits(out: Probe, x: Array) -> tuple[Array, Array]:
    names = out.table("classes", np.array(out.spec.labels, object))
    return names, out("logits", core.linear(out.section("head"), "", x, bias=True))


def _softmax(out: Probe, logits: Array) -> Array:
    _, exp, total = core.exponentials(out, logits)
    return np.asarray(exp / total)


def _words(out: Probe, spans: Spans) -> list[int]:
    words = list(accumulate(1 - goes_on for goes_on in spans.continues))
    out("words", words)
    return words


def _score_as_text(out: Probe, score: float) -> str:
    """A score with four decimals. Halfway between two such, the workbook's choice holds."""
    scale = 10**SCORE_DIGITS
    exact = np.array([[abs(score) * scale]])
    slack = scale * tolerance(score)
    rounded = choose(out, "units", np.floor(exact + 0.5), lambda x: abs(x - exact) <= 0.5 + slack)
    units = rounded.item()
    sign = "-" if score < 0 < units else ""
    return f"{sign}{units // scale}.{units % scale:0{SCORE_DIGITS}}"


_HEADS: dict[str, Callable[[Probe, Encoded], Answer]] = {
    "fill-mask": _fill_mask,
    "text-classification": _classify,
    "token-classification": _find_entities,
    "question-answering": _answer_question,
    "sentence-similarity": _compare_texts,
}
