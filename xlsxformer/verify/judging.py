"""Compare each block that the reference computes with the workbook's, in the same order."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from string import digits
from typing import NamedTuple

import numpy as np

from xlsxformer.address import Address
from xlsxformer.errors import XlsxformerError
from xlsxformer.kinds import own_version
from xlsxformer.reference.passes import run_any_reference
from xlsxformer.reference.record import Array, Record, UnusableError, tolerance
from xlsxformer.terminal import progress_bar
from xlsxformer.verify import failures
from xlsxformer.verify.expectation import record_of
from xlsxformer.verify.report import Failure, StageResult
from xlsxformer.xlsx.read import Book, as_numbers, is_flipped

_LAST_DIGITS = 1e-14  # applications save 15 digits
# The report's rows, by a word of a block's address. One that is not here stands for itself.
TITLES = {
    "out": "output",
    "grad": "gradients",
    "grad_w": "gradients",
    "size_grad": "sizes of gradients",
    "size_grad_w": "sizes of gradients",
    "new_w": "update",
    "after": "update",
}


class Outcome(NamedTuple):
    """How one block compares with the reference."""

    failure: Failure | None
    cell: tuple[int, int] = (0, 0)  # of the failure, as the reference counts
    cells: int = 0
    largest_error: float = 0.0


class Judgement(NamedTuple):
    """How all blocks compare, for one set of inputs."""

    record: Record
    outcomes: dict[str, Outcome]
    failure: Failure | None  # the first in the order of computation


def judge(
    book: Book, values: Mapping[str, Array], live: bool = True, progress: bool = False
) -> Judgement:
    """Compare `values` with the reference. With `live`, each cell must also hold a formula."""
    record, stopped = expect(book, values)
    outcomes = {}
    with progress_bar("Comparing", len(record.names), " blocks", progress) as bar:
        for name in record.names:
            outcomes[name] = _judge(book, record, name, values.get(name), not stopped, live)
            bar.update()
    return Judgement(record, outcomes, _first_failure(record, outcomes) or stopped)


def expect(book: Book, values: Mapping[str, Array]) -> tuple[Record, Failure | None]:
    """What the reference computes, and why it stopped early, if it did."""
    record = record_of(book, values)
    try:
        run_any_reference(record, book.spec)
    except UnusableError as error:
        return record, failures.unusable(book, error, values)
    except (LookupError, ValueError) as error:
        raise XlsxformerError(
            f"{book.path}: its fixed tables do not fit each other ({error}). "
            "Undo any change to them, or build the workbook again."
        ) from error
    return record, None


def _judge(
    book: Book, record: Record, name: str, stored: Array | None, complete: bool, live: bool
) -> Outcome:
    """Compare one block. Unless `complete`, the reference may have stopped before its last row."""
    if stored is None:
        return Outcome(failures.missing(book, name))
    expected = record.noted(name)
    rows, cols = expected.shape
    flipped = is_flipped(stored.shape, cols)

    def upright(cells: Array) -> Array:
        return (cells.T if flipped else cells)[: None if complete else rows]

    actual = upright(stored)
    if actual.shape != expected.shape:
        return Outcome(failures.misshapen(book, name, f"should be {rows}×{cols}"))
    wrong = errors(expected, actual, record.mask_value) > 1
    dead = ~upright(book.live(name)) if live and name not in record.tables else np.zeros_like(wrong)
    with np.errstate(all="ignore"):
        gaps = np.abs(as_numbers(actual) - as_numbers(expected))
    largest = float(gaps.max(initial=0, where=np.isfinite(gaps)))
    if (cell := first(wrong | dead)) is None:
        return Outcome(None, (0, 0), expected.size, largest)
    describe = failures.not_live if dead[cell] else failures.wrong_value
    place = (cell[1], cell[0]) if flipped else cell
    failure = describe(book, name, place, expected[cell], actual[cell])
    return Outcome(failure, cell, expected.size, largest)


def _first_failure(record: Record, outcomes: Mapping[str, Outcome]) -> Failure | None:
    """The earliest wrong cell. In generation, one block's second row follows another's first."""
    for name, row, values in record.notes:
        if outcomes[name].failure and row <= outcomes[name].cell[0] < row + len(values):
            return outcomes[name].failure
    return next((outcome.failure for outcome in outcomes.values() if outcome.failure), None)


def errors(expected: Array, actual: Array, mask_value: float = 0.0) -> Array:
    """Each cell's error as a multiple of its tolerance: above 1 is wrong.

    Text must be equal. A masked score is judged by its size without the mask, which would
    otherwise excuse an error of a whole unit.
    """
    wanted = as_numbers(expected)
    found = as_numbers(actual)
    with np.errstate(all="ignore"):
        size = np.minimum(np.abs(wanted), np.abs(wanted - mask_value))
        error = np.abs(found - wanted) / (tolerance(size) + _LAST_DIGITS * np.abs(wanted))
    error[np.isnan(error)] = np.inf
    if expected.dtype == actual.dtype == object:
        error[np.isnan(wanted) & (expected == actual)] = 0
    return np.asarray(error)


def first(wrong: Array) -> tuple[int, int] | None:
    """The first cell that is True, in reading order."""
    return divmod(int(wrong.argmax()), wrong.shape[1]) if wrong.any() else None


def totals(kind: str, judgement: Judgement) -> Iterator[StageResult]:
    """The rows of a report: one for each stage, with all layers together."""
    title_of = own_version(kind, "verify", stage_title)
    stages = defaultdict(list)
    for name, outcome in judgement.outcomes.items():
        stages[title_of(judgement.record.addresses[name])].append(outcome)
    for stage, outcomes in stages.items():
        cells = sum(outcome.cells for outcome in outcomes)
        failed = sum(outcome.failure is not None for outcome in outcomes)
        largest = max(outcome.largest_error for outcome in outcomes)
        yield StageResult(
            stage, len(outcomes), cells, failed, None if stage == "gradients" else largest
        )


def stage_title(address: Address) -> str:
    """The report's row for the block at this address. Numbered steps share one."""
    word = (address.aspect or address.run or address.stack).rstrip(digits)
    return TITLES.get(word, word)
