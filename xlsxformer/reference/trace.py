"""One attention weight, followed from its query and its key."""

from collections.abc import Sequence

import numpy as np

from xlsxformer.reference.probe import Probe
from xlsxformer.reference.record import Array, UnusableError
from xlsxformer.reference.tokens.side import as_text


def trace(at: Probe) -> None:
    spec = at.spec
    attention = _listed(at, "attention", len(spec.attentions))
    head = _listed(at, "head", spec.heads)
    size = max(map(spec.rows_in, spec.stacks))
    at.record.table("trace_positions", np.arange(size))
    chosen = at.at(spec.attentions[attention])
    i = _token(at, "query", chosen.prefix[:3], size)
    j = _token(at, "key", _key_stack(chosen), size)
    line = int(at.note("line", attention * spec.heads + head).item())

    layers = [at.at(name) for name in spec.attentions]
    heads = [(layer, h) for layer in layers for h in range(spec.heads)]

    def of_head(table: str, lines: Sequence[Array]) -> Array:
        return at.note(f"all_{table}", np.vstack(lines))[[line]]

    def of_layer(table: str, lines: Sequence[Array]) -> Array:
        return at.note(f"all_{table}", np.vstack(lines))[[attention]]

    def query_rows(part: str, width: int | None = None) -> list[Array]:
        return [_row(layer.noted(f"h{h + 1}_{part}"), i, width) for layer, h in heads]

    own_q = "score_q" if spec.scoring in ("bilinear", "additive") else "q"
    own_k = "score_k" if spec.scoring == "additive" else "k"
    group = spec.heads // spec.key_heads
    q = of_head("q", [_row(_scored(layer, h, own_q), i) for layer, h in heads])
    k = of_head("k", [_row(_scored(layer, h // group, own_k), j) for layer, h in heads])
    if spec.scoring == "concat":
        left = at.note("pair", np.hstack([q, k]))
        weights = [np.vstack([x.weight("score_q"), x.weight("score_k")]).T for x in layers]
        right = at.note("w", of_layer("w", weights))
    elif spec.scoring == "additive":
        left = at.note("pair", np.tanh(at.note("q", q) + at.note("k", k)))
        right = at.note("w", of_layer("w", [layer.weight("score_v").T for layer in layers]))
    else:
        left, right = at.note("q", q), at.note("k", k)

    score = at.note("score", at.note("products", left * right).sum())
    total = at.note("scaled", score / at.note("divisor", at.record.noted("attn_divisor")))
    if spec.positions == "relative":
        total = total + at.note("bias", of_head("bias", [_bias(*x, i, j) for x in heads]))
    masks = [_mask(layer, i, j) for layer in layers]
    masked = at.note("masked", total + at.note("mask", of_layer("mask", masks)))
    exp = at.note("exp", np.exp(masked - at.note("max", of_head("max", query_rows("max")))))
    exps = at.note("exps", of_head("exp", query_rows("exp", size)))
    at.note("weights", of_head("pattern", query_rows("pattern", size)))
    at.note("weight", exp / at.note("sum", exps.sum()))
    at.note("cell", chosen.noted(f"h{head + 1}_pattern")[i, j])


def _listed(at: Probe, what: str, count: int) -> int:
    """Which entry of its list a drop-down holds. Anything else means the first."""
    entries = [as_text(cell) for cell in at.record.given(f"trace_{what}_list").flat]
    if len(entries) != count:
        raise UnusableError(f"trace_{what}_list", f"should have {count} entries")
    typed = as_text(at.record.given(f"in_trace_{what}")[0, 0])
    return int(at.note(what, entries.index(typed) if typed in entries else 0).item())


def _token(at: Probe, what: str, stack: str, size: int) -> int:
    """The position that a drop-down's text starts with, but no further than the last token."""
    tokens = at.record.noted(f"{stack}_tokens")[: int(at.record.noted(f"{stack}_length").item()), 0]
    entries = [f"{position} · {as_text(token)}" for position, token in enumerate(tokens)]
    at.note(f"{what}_list", np.array(entries + [""] * (size - len(entries)), object))
    number = as_text(at.record.given(f"in_trace_{what}")[0, 0]).split(" ")[0]
    place = min(int(number), len(entries) - 1) if number in map(str, range(size)) else 0
    at.note(what, place)
    at.note(f"{what}_token", entries[place])
    at.note(f"{what}_pick", np.eye(size)[[place]])
    return place


def _key_stack(layer: Probe) -> str:
    return "enc" if layer.prefix.endswith("cross") else layer.prefix[:3]


def _scored(layer: Probe, head: int, part: str) -> Array:
    """Queries or keys as they are scored: only self-attention turns them."""
    turns = layer.spec.positions == "rotary" and layer.prefix.endswith("attn") and part in "qk"
    return layer.noted(f"h{head + 1}_{part}{'_turned' if turns else ''}")


def _row(block: Array, row: int, width: int | None = None) -> Array:
    """Another head than the chosen one may be a row or a column short. It gives zeros there."""
    found = np.zeros(width or block.shape[1])
    if row < len(block):
        found[: block.shape[1]] = block[row]
    return found


def _cell(block: Array, i: int, j: int) -> Array:
    return _row(_row(block, i)[:, None], j)


def _bias(layer: Probe, head: int, i: int, j: int) -> Array:
    if layer.prefix.endswith("cross"):
        return np.zeros(1)
    return _cell(layer.record.noted(f"{layer.prefix[:3]}_h{head + 1}_bias"), i, j)


def _mask(layer: Probe, i: int, j: int) -> Array:
    """The encoder's mask is one row, which serves every query."""
    stack = _key_stack(layer)
    return _cell(layer.record.noted(f"{stack}_mask"), i if stack == "dec" else 0, j)
