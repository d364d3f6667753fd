"""Compare each block that the reference computes with the workbook's, in the same order."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xlsxformer.engines import recalculate
from xlsxformer.errors import XlsxformerError
from xlsxformer.progress import progress_bar
from xlsxformer.reference.record import Array, Record, UnusableError
from xlsxformer.reference.transformer import run_reference
from xlsxformer.verify import failures
from xlsxformer.verify.agreement import errors, first
from xlsxformer.verify.expectation import as_numbers, is_flipped, record_of
from xlsxformer.verify.report import Failure, Report, StageResult
from xlsxformer.verify.stages import ORDER, stage_of
from xlsxformer.workbook.read import Book, open_book

# A checkpoint's stored results come from its float32 weights, and a recalculation from their
# shortest decimals. These tokenizers are a checkpoint's.
_PRETRAINED = ("bpe", "sentencepiece", "wordpiece")
_FLOAT32_SLACK = 1e7  # times the tolerance; it decides only a remark


class _Outcome(NamedTuple):
    """Of one block."""

    failure: Failure | None
    row: int = 0  # of the failure, as the reference counts rows
    cells: int = 0
    largest_error: float = 0.0


def verify_workbook(path: str | Path, engine: str = "formulas", progress: bool = False) -> Report:
    """Recalculate a workbook with "formulas" or "libreoffice", or take its "saved" values, and
    compare every computed block with the reference. The file is never changed.

    A mismatch is in the report. A file that cannot be checked raises `XlsxformerError`.
    """
    book = open_book(path)
    if book.spec.exercise:
        raise XlsxformerError(
            f"{book.path}: it is an exercise, with blocks left blank. "
            "Mark it with `xlsxformer verify` or `mark_exercises`."
        )
    return compare(book, recalculate(book, engine, progress), engine, progress)


def compare(book: Book, values: Mapping[str, Array], engine: str, progress: bool = False) -> Report:
    """The second half of `verify_workbook`: `values` are the blocks as `engine` calculated them."""
    record, stopped = record_of(book, values), None
    try:
        run_reference(record, book.spec)
    except UnusableError as error:
        stopped = failures.unusable(book, error, values)
    except (LookupError, ValueError) as error:
        raise XlsxformerError(
            f"{book.path}: its vocabulary and tokenizer tables do not fit each other ({error}). "
            "Undo any change to them, or build the workbook again."
        ) from error

    outcomes, stale = {}, []
    with progress_bar("Comparing", len(record.names), " blocks", progress) as bar:
        for name in record.names:
            actual = values.get(name)
            outcomes[name] = _judge(book, record, name, actual, complete=stopped is None)
            if actual is not None and _is_stale(book, name, actual):
                stale.append(name)
            bar.update()

    others = [name for name in book.areas if name not in outcomes and _computes(book, name)]
    unchecked = [name for name in others if stage_of(name) != "other"]
    if failure := _first_failure(record, outcomes) or stopped:
        failure = failures.diagnosed(book, failure)
    remarks = list(_remarks(book, stale, unchecked if failure else [], others))
    if unchecked and not failure:
        failure = failures.unknown(book, unchecked[0])
    return Report(book.path, engine, tuple(_by_stage(outcomes)), failure, tuple(remarks))


def _judge(book: Book, record: Record, name: str, stored: Array | None, complete: bool) -> _Outcome:
    """Unless `complete`, the reference may have stopped before the block's last row."""
    if stored is None:
        return _Outcome(failures.missing(book, name))
    expected = record.noted(name)
    rows, cols = expected.shape
    flipped = is_flipped(stored.shape, cols)

    def upright(cells: Array) -> Array:
        return (cells.T if flipped else cells)[: None if complete else rows]

    actual = upright(stored)
    if actual.shape != expected.shape:
        return _Outcome(failures.misshapen(book, name, f"should be {rows}×{cols}"))
    wrong = errors(expected, actual, book.spec.mask_value) > 1
    dead = np.zeros_like(wrong) if name in record.tables else ~upright(book.live(name))
    with np.errstate(all="ignore"):
        gaps = np.abs(as_numbers(actual) - as_numbers(expected))
    largest = float(gaps.max(initial=0, where=np.isfinite(gaps)))
    if (cell := first(wrong | dead)) is None:
        return _Outcome(None, 0, expected.size, largest)
    describe = failures.not_live if dead[cell] else failures.wrong_value
    place = (cell[1], cell[0]) if flipped else cell
    failure = describe(book, name, place, expected[cell], actual[cell])
    return _Outcome(failure, cell[0], expected.size, largest)


def _first_failure(record: Record, outcomes: Mapping[str, _Outcome]) -> Failure | None:
    """By the order of the notes: in generation, one block's second row follows another's first."""
    for name, row, values in record.notes:
        if outcomes[name].failure and row <= outcomes[name].row < row + len(values):
            return outcomes[name].failure
    return next((outcome.failure for outcome in outcomes.values() if outcome.failure), None)


def _computes(book: Book, name: str) -> bool:
    """Inputs and weights may hold a user's formulas; the reference takes their values."""
    given = name.startswith(("in_", "w_", "nav_"))
    return not given and bool(book.formulas_in(book.areas[name]))


def _is_stale(book: Book, name: str, actual: Array) -> bool:
    stored, slack = book.stored(name), _FLOAT32_SLACK if book.spec.tokenizer in _PRETRAINED else 1
    return stored.shape != actual.shape or bool((errors(actual, stored) > slack).any())


def _remarks(
    book: Book, stale: list[str], unreached: list[str], others: list[str]
) -> Iterator[str]:
    if not any(book.cells(title).has_results for title in book.sheets):
        yield "The file stores no cached values, so previews show none until it is saved again."
    elif stale:
        yield (
            f"The cached values of {_some(stale)} differ from a recalculation. Previews show "
            "them until the file is recalculated and saved."
        )
    if unreached:
        yield f"Not compared, because of the failure: {_some(unreached)}."
    if theirs := [name for name in others if stage_of(name) == "other"]:
        yield f"Not part of the model, so not compared: {_some(theirs)}."


def _some(names: list[str]) -> str:
    more = len(names) - 1
    return names[0] + (f" and {more} more block{'s' * (more > 1)}" if more else "")


def _by_stage(outcomes: Mapping[str, _Outcome]) -> Iterator[StageResult]:
    groups = defaultdict(list)
    for name, outcome in outcomes.items():
        groups[stage_of(name)].append(outcome)
    for stage in sorted(groups, key=ORDER.index):
        group = groups[stage]
        cells, failed = sum(o.cells for o in group), sum(o.failure is not None for o in group)
        largest = None if stage == "gradients" else max(o.largest_error for o in group)
        yield StageResult(stage, len(group), cells, failed, largest)
