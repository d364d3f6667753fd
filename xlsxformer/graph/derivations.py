"""What is written beside a gradient: its equation, where each term comes from, and a key.

The symbols are read from the forward equations: "Q = X·W_Q + b" gives its block the symbol Q, and
says what that step calls its operands.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import NamedTuple

from xlsxformer.graph.blocks import Block, Caption, OneOf, blocks_in
from xlsxformer.graph.expr import Expr, Pad, add_all
from xlsxformer.graph.notation import DERIVATIVE, Text, added, written

_MOST_TERMS = 6
_INDICES = re.compile("[ᵢⱼₑ]")
_ROW = re.compile(r"\[[ij]\]")
_SYMBOL = re.compile("σ²|(?:sin|cos) θ|[A-Za-zΑ-ω][A-Za-z_\u0302]*(?:(?<=_)[0-9]+)?[′″]?[ᵢⱼₑ]*")
_OF_MATRIX = re.compile("[A-VX-Z](_[a-z]+)?[′″]?")
_OF_WEIGHT = re.compile("W.*|[a-zβγ]")
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


class Path(NamedTuple):
    """One route by which the loss depends on a block, and so one term of the block's gradient."""

    through: tuple[Block, ...]  # the block that reads it; or all the steps that a rule stands for
    flow: Expr  # its share of the gradient
    why: str  # `block.gradient_<why>` has the sentence
    is_rule: bool = False


class Derivation(NamedTuple):
    """A gradient's equation, in the parts that its sheet shows."""

    symbol: str  # as in "∂L/∂Q"
    terms: list[tuple[str, list[Block]]]  # each with the blocks that it comes back from
    key: dict[str, Block]  # what each symbol stands for; the first is the block itself


def caption_of(block: Block, paths: list[Path]) -> Caption:
    """The caption of the block's gradient. Its `derivation` is among the values."""
    found = _derivation(block, paths)
    terms = [text for text, _ in found.terms]
    if len(terms) > _MOST_TERMS:
        terms = [*terms[: _MOST_TERMS - 2], "…", terms[-1]]
    if len(terms) > 1:
        why = "paths"
    else:
        _, readers = found.terms[0]
        why = "parts" if len(readers) > 1 else paths[0].why
    head = block.caption.head  # the heads of a sublayer are shown under one text
    of, reader = (x.any_head if head else x.name for x in (block, paths[0].through[0]))
    values = {"of": of, "reader": reader, "count": len(found.terms), "derivation": found}
    equation = f"{found.symbol} = {added(terms)}"
    return Caption(f"gradient_{why}", equation, "gradient", values, head, True, named_after=block)


def derivation_of(block: Block) -> Derivation | None:
    """None unless the block is a gradient."""
    found = block.caption.values.get("derivation")
    return found if isinstance(found, Derivation) else None


def _derivation(block: Block, paths: list[Path]) -> Derivation:
    def forward(x: Block) -> Block:
        """The block that `x` is the gradient of, or else `x`."""
        return x.caption.named_after if x.caption.named_after and derivation_of(x) else x

    steps = dict.fromkeys(step for path in reversed(paths) for step in path.through)
    called = {step: symbol_of(step) or step.address.part for step in steps}
    for step in steps:
        called = _operand_symbols(step) | called
    terms = _terms(paths)
    read = [forward(x) for flow, _ in terms for x in blocks_in(flow)]
    others = [(x, called.get(x) or symbol_of(x) or x.address.part) for x in read if x is not block]
    own = symbol_of(block)
    if not own or own in (symbol for _, symbol in others):
        own = called[block]
    symbols = _told_apart([(block, own), *others])
    key = {}

    def name(x: Block) -> Text:
        symbol = symbols[forward(x)]
        text = Text(symbol) if forward(x) is x else Text(f"∂L/∂{symbol}", DERIVATIVE)
        key[text.text] = x
        return text

    symbol = f"∂L/∂{name(block).text}"
    return Derivation(symbol, [(written(flow, name).text, by) for flow, by in terms], key)


def _terms(paths: list[Path]) -> list[tuple[Expr, list[Block]]]:
    """One term for each reader, in the forward order. Parts that fill the block are one term."""
    terms = []
    for reader, group in groupby(paths, lambda path: path.through[0]):
        terms.append((add_all([path.flow for path in group]), [reader]))
    terms.reverse()
    parts = [term for term in terms if isinstance(term[0], Pad)]
    if len(parts) > 1:
        whole = add_all([flow for flow, _ in parts]), [by[0] for _, by in parts]
        terms = [*(term for term in terms if not isinstance(term[0], Pad)), whole]
    return terms


def symbol_of(block: Block) -> str:
    """The left side of its equation. "" if it has none."""
    return _INDICES.sub("", block.caption.equation.partition(" = ")[0])


def _operand_symbols(reader: Block) -> dict[Block, str]:
    """What a block's equation calls the blocks that it reads.

    An operand keeps its own symbol if that is there. The others take what is left, in order.
    """
    operands = blocks_in(reader.expr)
    found = _SYMBOL.findall(_ROW.sub("", reader.caption.equation.rpartition(" = ")[2]))
    own = {x: symbol_of(x) for x in operands}
    used = {_INDICES.sub("", symbol) for symbol in found}
    taken = {symbol.removesuffix("ᵀ") for symbol in own.values()} & used
    left = [symbol for symbol in dict.fromkeys(found) if symbol not in taken]
    matrices, weights = (filter(kind.fullmatch, left) for kind in (_OF_MATRIX, _OF_WEIGHT))

    def symbol(x: Block) -> str:
        if isinstance(x.accepts, OneOf):
            return "on"  # a switch, which the forward equations leave out
        if x.role == "weight":
            return next(weights, "W")
        is_nameless = own[x].removesuffix("ᵀ") not in taken and x.cols.size > 1
        unused = next(matrices, "") if is_nameless else ""
        return unused or own[x] or x.address.part

    return {x: symbol(x) for x in operands}


def _told_apart(symbols: Iterable[tuple[Block, str]]) -> dict[Block, str]:
    """Blocks of one symbol get their heads' or experts' numbers, or else are numbered in order."""
    first: dict[Block, str] = {}
    for block, symbol in symbols:
        first.setdefault(block, symbol)
    by_head = _numbered(first, {x: x.address.head or x.caption.values.get("expert") for x in first})
    counts: Counter[str] = Counter()
    order = {}
    for block, symbol in by_head.items():
        counts[symbol] += 1
        order[block] = counts[symbol]
    return _numbered(by_head, order)


def _numbered(symbols: dict[Block, str], numbers: Mapping[Block, object]) -> dict[Block, str]:
    counts = Counter(symbols.values())
    numbered = dict(symbols)
    for block, symbol in symbols.items():
        if counts[symbol] > 1 and numbers[block]:
            numbered[block] += str(numbers[block]).translate(_LOWERED)
    return numbered
