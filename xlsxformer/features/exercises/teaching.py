"""What exercises must know of a kind of model, and the choice of the blocks to leave blank."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from math import prod
from typing import Any, ClassVar, Protocol, runtime_checkable

import numpy as np

from xlsxformer.address import Address
from xlsxformer.errors import XlsxformerError, nearest
from xlsxformer.features.exercises.handout import Handout, Kind
from xlsxformer.graph.blocks import Block, Graph, blocks_in
from xlsxformer.graph.evaluate import value_of
from xlsxformer.graph.expr import Array, Expr
from xlsxformer.kinds import own_version
from xlsxformer.reference.probe import BaseProbe
from xlsxformer.reference.record import Record
from xlsxformer.source import BaseSource
from xlsxformer.spec.keys import BaseSpec

MOST_BLOCKS = 100
MOST_WITH_TWINS = 200
MOST_CELLS = 10_000
MOST_GRADIENT_CELLS = 1_000  # marking runs the model once for each
FEWEST_CELLS = 3  # fewer typed numbers could be found by trying them on their tick
_DEFAULT_BLOCKS = 10

# Gives a block's wrong expression, or None for a block that this mistake cannot be made in.
Mistake = Callable[[Graph, Block], Expr | None]
# A slip's key under `slip` in the catalogue, and what works out the block with that slip in it.
Slip = tuple[str, Callable[[], Array]]


@runtime_checkable
class Lab(Protocol):
    """A spec that names the blocks for students to fill in, and draws their numbers itself."""

    usual_blocks: ClassVar[tuple[str, ...]]

    def numbers(self) -> dict[str, Array]: ...


class Teaching:
    """Defaults that suit a small model. To change any, a kind of model defines a subclass of
    this name in its module `exercises`."""

    probe: type[BaseProbe] = BaseProbe  # what its reference runs on

    def __init__(self, spec: BaseSpec) -> None:
        self.spec = spec

    def prepare(self, source: BaseSource) -> BaseSource:
        """The model as students get it. Raises an error if it cannot be an exercise."""
        return source

    def in_forward_pass(self, block: Block) -> bool:
        """Whether a block lies on the way from the inputs to the result. Handouts keep these."""
        return block.stage.stack == "model"

    def repeats(self, block: Block) -> bool:
        """Whether a block works out numbers of the forward pass again, and so could betray them."""
        return block.stage.stack in ("after", "plain", "summary")

    def can_be_blank(self, block: Block) -> bool:
        return self.in_forward_pass(block) or block.stage.stack in ("grad", "plain")

    def default_blocks(self, graph: Graph, fit: list[Block], kind: Kind) -> list[Block]:
        """The blocks to fill in or to suspect if the teacher names none. `fit` can be blank."""
        forward = [block for block in fit if self.in_forward_pass(block)]
        if isinstance(self.spec, Lab):
            usual = self.spec.usual_blocks
            return [x for x in forward if any(fnmatchcase(x.name, pattern) for pattern in usual)]
        if kind == "numbers":  # one block too small for a tick would take the ticks from all
            forward = [x for x in forward if prod(x.shape) >= FEWEST_CELLS] or forward
        return forward if kind == "bugs" else forward[:_DEFAULT_BLOCKS]

    def family(self, block: Block) -> str:
        """Blocks of one family have the same formula, so an exam leaves them all blank."""
        return block.caption.kind

    def mistakes(self) -> Mapping[str, Mistake]:
        """The classic mistakes for `--kind bugs`. Each has its text under `bug.<name>`."""
        return {}

    def slips(self, record: Record, address: Address, answer: Array) -> Iterator[Slip]:
        """The classic slips to try on a wrong `answer` for a block, from the blocks in `record`.

        One that raises KeyError or ValueError cannot be made in this model.
        """
        yield "turned_weights", partial(_with_turned_weights, record, address)
        yield "turned", lambda: record.noted(address.name).T

    def results(self, graph: Graph) -> list[Block]:
        """The blocks of which a planted mistake must change one, the most telling first."""
        computed = [block for block, _ in graph.order if self.in_forward_pass(block)]
        return [block for block in reversed(computed) if block.caption.style != "text"][:1]

    def point(self, graph: Graph, values: Mapping[str, Array]) -> object:
        """What the lesson shows, and a student's own whole numbers must show too.

        By default it is the model's answer, which is its `out_` blocks of texts or whole numbers,
        and the signs of what that is read from, so that no answer comes to rest on a tie.
        """
        point = []
        for block in graph.blocks.values():
            is_answer = block.address.stack == "out" and block.caption.style in ("text", "integer")
            if is_answer and block.bands and self.in_forward_pass(block):
                point.append(values[block.name].tolist())
                numbers = [x for x in blocks_in(block.expr) if x.caption.style != "text"]
                point += [np.sign(value_of(x, values)).tolist() for x in numbers]
        return point

    def other_inputs(self) -> list[dict[str, Array]]:
        """Further values of the input blocks for which the point must hold."""
        return []

    def is_switch(self, name: str) -> bool:
        """Whether marking keeps this input at 1, so that no student's formula need mention it."""
        return name.startswith("in_use_")

    def without_asides(self) -> dict[str, Any]:
        """The keys to set in a handout that keeps only the forward pass."""
        return {"backward": False}


def _with_turned_weights(record: Record, address: Address) -> Array:
    """X·Wᵀ for a block that is X·W, where W is the weight of the block's own name."""
    weight = address.weight().name
    if record.has(weight):
        w = record.given(weight)
        right = record.noted(address.name)
        for x in map(record.noted, record.names[: record.names.index(address.name)]):
            if x.dtype != object and x.shape == (len(right), len(w)) and np.allclose(x @ w, right):
                return np.asarray(x @ w.T)
    raise ValueError("it is no such product")


def teaching_of(spec: BaseSpec) -> Teaching:
    return own_version(spec.kind, "exercises", Teaching)(spec)


def fitting_slips(
    spec: BaseSpec, record: Record, name: str, answer: Array, slack: Array | float
) -> list[str]:
    """The slips that turn the record's earlier blocks into the `answer`, within the `slack`."""

    def fits(values: Array) -> bool:
        is_close = np.abs(values - answer) <= slack
        both_fail = ~np.isfinite(values) & np.isnan(answer)  # as in a column of padding
        return bool(is_close.any() and np.all(is_close | both_fail))

    fitting = []
    for slip, make in teaching_of(spec).slips(record, record.addresses[name], answer):
        # This model may lack a block that the slip reads, or the shapes may not fit.
        with suppress(KeyError, ValueError), np.errstate(all="ignore"):
            values = make()
            if values.shape == answer.shape and fits(values):
                fitting.append(slip)
    return fitting


def choose_blocks(graph: Graph, teaching: Teaching, handout: Handout | None = None) -> list[Block]:
    """The blocks that the key `exercise` names, or else the usual ones, in the model's order."""
    kind = handout.kind if handout else "formulas"
    fit = [block for block in graph.blocks.values() if not _objection(block, teaching)]
    if patterns := teaching.spec.exercise:
        wanted = {
            x for pattern in patterns for x in _matches(pattern.lower(), graph, fit, teaching)
        }
    else:
        wanted = set(teaching.default_blocks(graph, fit, kind))
    if not wanted:
        raise XlsxformerError("exercise: this model has no block to fill in. Use another model.")
    if len(wanted) > MOST_BLOCKS:
        raise XlsxformerError(
            f"exercise: that is {len(wanted)} blocks, and the limit is {MOST_BLOCKS}. "
            f"Use narrower patterns, or names such as {fit[0].name}."
        )
    if handout and handout.exam and kind != "numbers":  # no worked twin may show the formula
        families = {teaching.family(block) for block in wanted}
        wanted |= {x for x in fit if teaching.in_forward_pass(x) and teaching.family(x) in families}
        if len(wanted) > MOST_WITH_TWINS:
            raise XlsxformerError(
                f"--exam: with their twins in other heads and layers that is {len(wanted)} blocks, "
                f"and the limit is {MOST_WITH_TWINS}. Use a smaller model, or --kind numbers."
            )
    return [block for block in graph.blocks.values() if block in wanted]


def _matches(pattern: str, graph: Graph, fit: list[Block], teaching: Teaching) -> list[Block]:
    if found := [block for block in fit if fnmatchcase(block.name, pattern)]:
        return found
    cause = "matches no block to fill in"
    if pattern in graph:
        cause = _objection(graph[pattern], teaching)
    closest = nearest(pattern, [block.name for block in fit])
    raise XlsxformerError(f"exercise: {pattern} {cause}. The nearest that can be one is {closest}.")


def _objection(block: Block, teaching: Teaching) -> str:
    """Why a block cannot be an exercise, or nothing."""
    if not block.bands:
        return "is given, not computed"
    if block.caption.style in ("text", "integer") or block.caption.kind == "divisor":
        return "is bookkeeping, not a matrix of the model"
    if not teaching.can_be_blank(block):
        return "only repeats or shows what other blocks compute"
    most = MOST_GRADIENT_CELLS if block.stage.stack == "grad" else MOST_CELLS
    if prod(block.shape) > most:
        return f"has over {most:,} cells"
    return ""
