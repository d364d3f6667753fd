"""The symbols of the forward sheets, as their equations give them.

"Q = X·W_Q + b" gives the block its symbol, and says what that step calls its operands.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from xlsxformer.graph.blocks import Block, blocks_in

_INDICES = re.compile("[ᵢⱼₑ]")
_ROW = re.compile(r"\[[ij]\]")
_SYMBOL = re.compile("σ²|(?:sin|cos) θ|[A-Za-zΑ-ω][A-Za-z_\u0302]*[′″]?[ᵢⱼₑ]*")
_OF_MATRIX = re.compile("[A-VX-Z](_[a-z]+)?[′″]?")
_OF_WEIGHT = re.compile("W.*|[a-zβγ]")
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def symbol_of(block: Block) -> str:
    """The left side of its equation. "" if it has none."""
    return _INDICES.sub("", block.caption.equation.partition(" = ")[0])


def operand_symbols(reader: Block) -> dict[Block, str]:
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
        if x.role == "input":
            return "on"  # a switch, which the forward equations leave out
        if x.role == "weight":
            return next(weights, "W")
        is_nameless = own[x].removesuffix("ᵀ") not in taken and x.cols.size > 1
        return (next(matrices, "") if is_nameless else "") or own[x] or x.address.part

    return {x: symbol(x) for x in operands}


def told_apart(symbols: Iterable[tuple[Block, str]]) -> dict[Block, str]:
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
    return {
        block: symbol + str(numbers[block] or "").translate(_LOWERED) * (counts[symbol] > 1)
        for block, symbol in symbols.items()
    }
