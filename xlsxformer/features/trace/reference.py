"""One attention weight, followed from its query and its key."""

import numpy as np

from xlsxformer.features.tokens.reference.common import as_text
from xlsxformer.reference.record import Array, UnusableError
from xlsxformer.transformer.reference.core import Attention, Attentions
from xlsxformer.transformer.reference.inputs import Sequence
from xlsxformer.transformer.reference.main import MainRun
from xlsxformer.transformer.reference.probe import Probe


def after_forward(main: MainRun) -> None:
    if main.inputs:
        _trace(main.model.section("trace"), main.inputs, main.teacher_forced.attentions)


def _trace(at: Probe, inputs: list[Sequence], made: Attentions) -> None:
    spec = at.spec
    size = len(inputs[-1].labels)
    attention = _listed(at, "attention", len(spec.attentions))
    head = _listed(at, "head", spec.heads)
    at.table("positions", np.arange(size))
    chosen = spec.attentions[attention]
    asking = inputs[spec.stacks.index(chosen.stack)]
    i = _token(at, "query", asking, size)
    j = _token(at, "key", inputs[0] if chosen.sublayer == "cross" else asking, size)
    line = int(at("line", attention * spec.heads + head).item())

    layers = [at.enter(x.stack, x.layer, x.sublayer) for x in spec.attentions]
    heads = [(layer, h) for layer in layers for h in range(spec.heads)]

    def of_head(table: str, lines: list[Array]) -> Array:
        return at(f"all_{table}", np.vstack(lines))[[line]]

    def of_layer(table: str, lines: list[Array]) -> Array:
        return at(f"all_{table}", np.vstack(lines))[[attention]]

    def query_rows(part: str, width: int | None = None) -> list[Array]:
        return [_row(layer.head(h).noted(part), i, width) for layer, h in heads]

    def key_row(layer: Probe, h: int) -> Array:
        if spec.scoring == "concat":  # it is shown as one product, of the keys as they were
            return _row(at.record.basis(layer.head(h).name("score_k")), j)
        return _row(made[layer.place].keys[h], j)

    plain = [_row(made[layer.place].queries[h], i) for layer, h in heads]
    q = of_head("q", query_rows("score_q") if spec.scoring in ("bilinear", "additive") else plain)
    k = of_head("k", [key_row(layer, h * spec.key_heads // spec.heads) for layer, h in heads])
    if spec.scoring == "concat":
        left = at("pair", np.hstack([q, k]))
        weights = [np.vstack([x.w("score_q"), x.w("score_k")]).T for x in layers]
        right = at("w", of_layer("w", weights))
    elif spec.scoring == "additive":
        left = at("pair", np.tanh(at("q", q) + at("k", k)))
        right = at("w", of_layer("w", [layer.w("score_v").T for layer in layers]))
    else:
        left = at("q", q)
        right = at("k", k)

    score = at("score", at("products", left * right).sum())
    total = at("scaled", score / at("divisor", at.divisor()))
    if spec.positions == "relative":
        biases = [_bias(made[layer.place], h, i, j) for layer, h in heads]
        total = total + at("bias", of_head("bias", biases))
    # A mask of one row serves every query.
    masks = [_cell(x.mask, i if len(x.mask) > 1 else 0, j) for x in made.values()]
    masked = at("masked", total + at("mask", of_layer("mask", masks)))
    at("exp", np.exp(masked - at("max", of_head("max", query_rows("max")))))
    rows = [_row(_exponentials(layer.head(h)), i, size) for layer, h in heads]
    exps = at("exps", of_head("exp", rows))
    at("weights", of_head("pattern", query_rows("pattern", size)))
    at("sum", exps.sum())
    # The sheet says that the two agree. A step of the model that the trace leaves out fails here.
    in_the_model = layers[attention].head(head).noted("pattern")[i, j]
    at("weight", in_the_model)
    at("cell", in_the_model)


def _exponentials(head: Probe) -> Array:
    return np.asarray(np.exp(head.noted("masked") - head.noted("max")))


def _listed(at: Probe, what: str, count: int) -> int:
    """Which entry of its list a drop-down holds. Anything else means the first."""
    entries = [as_text(cell) for cell in at.record.given(f"trace_{what}_list").flat]
    if len(entries) != count:
        raise UnusableError(f"trace_{what}_list", f"should have {count} entries")
    typed = as_text(at.record.given(f"in_trace_{what}")[0, 0])
    at.record.faults[f"in_trace_{what}"] = typed not in entries
    return int(at(what, entries.index(typed) if typed in entries else 0).item())


def _token(at: Probe, what: str, sequence: Sequence, size: int) -> int:
    """The position that a drop-down's text starts with, but no further than the last token."""
    tokens = sequence.labels[: sequence.length]
    entries = [f"{position} · {as_text(token)}" for position, token in enumerate(tokens)]
    at(f"{what}_list", np.array(entries + [""] * (size - len(entries)), object))
    number = as_text(at.record.given(f"in_trace_{what}")[0, 0]).split(" ")[0]
    astray = number not in map(str, range(size))
    at.record.faults[f"in_trace_{what}"] = astray
    place = 0 if astray else min(int(number), len(entries) - 1)
    at(what, place)
    at(f"{what}_token", entries[place])
    at(f"{what}_pick", np.eye(size)[[place]])
    return place


def _row(block: Array, row: int, width: int | None = None) -> Array:
    """One row of a block, padded with zeros: another head may be a row or a column short."""
    found = np.zeros(width or block.shape[1])
    if row < len(block):
        found[: block.shape[1]] = block[row]
    return found


def _cell(block: Array, i: int, j: int) -> Array:
    return _row(_row(block, i)[:, None], j)


def _bias(made: Attention, head: int, i: int, j: int) -> Array:
    return _cell(made.biases[head], i, j) if made.biases else np.zeros(1)
