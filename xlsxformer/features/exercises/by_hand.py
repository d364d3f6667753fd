"""Judging numbers that were worked out by hand, so that one slip costs one mark."""

import unicodedata
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from xlsxformer.address import Address
from xlsxformer.engines.blockwise import Evaluator
from xlsxformer.errors import XlsxformerError
from xlsxformer.features.exercises.handout import Handout, fingerprint, has_moved
from xlsxformer.features.exercises.marks import Finding, Numbers
from xlsxformer.features.exercises.teaching import fitting_slips
from xlsxformer.features.exercises.trials import Trial, run_as_far_as_needed
from xlsxformer.reference.record import Array, Record, as_matrix
from xlsxformer.spec.weights import LARGE_WEIGHT
from xlsxformer.texts import text
from xlsxformer.verify.judging import first
from xlsxformer.xlsx.read import Book


class NumberJudge:
    """A number is right if it is near the true one, or follows from the student's earlier ones."""

    def __init__(self, book: Book, evaluator: Evaluator, trial: Trial, handout: Handout) -> None:
        self._book = book
        self._trial = trial
        self._handout = handout
        shown = sorted(book.spec.weight_shapes().keys() & book.areas.keys())
        small = [name for name in shown if book.areas[name].size <= LARGE_WEIGHT]
        weights = fingerprint(map(trial.record.given, small))
        if not handout.one_file and has_moved(weights, handout.weights):
            raise XlsxformerError(
                f"{book.path}: its weights are not those that were handed out. Compare it with "
                "the student's key, and mark it by hand."
            )
        cells = evaluator.run()  # a student may use a cell as a calculator, as in =EXP(-1)
        self._changed = [x for x, as_set in trial.given.items() if np.any(cells[x] != as_set)]
        self._cells = {
            name: cells[name]
            for name in book.spec.exercise
            if name in book.areas and book.areas[name].shape == trial.shape(name)
        }
        read = np.vectorize(self._number, otypes=[float])
        self._typed = {name: read(x) for name, x in self._cells.items()}
        self._worked = {name: x for name, x in self._typed.items() if not self._is_filler(name)}
        self._followed = self._following(self._worked).results

    def judge(self, name: str) -> Finding:
        cells = self._cells[name]
        typed = self._typed[name]
        empty = cells.astype(object) == ""
        if empty.all():
            return Finding("blank")
        if cell := first(self._book.live(name)):
            return Finding("formula", self._say("formula"), cell)
        if cell := first(empty):
            return Finding("blank", self._say("empty", count=empty.sum(), size=empty.size), cell)
        if cell := first(np.isnan(typed)):
            value = str(cells[cell])
            key = "number_as_text" if np.isfinite(_number_in(value)) else "no_number"
            return Finding("wrong", self._say(key, value=repr(value)), cell)
        true = self._trial.expected(name)
        followed = self._followed.get(name, true)
        slack = self._handout.slack
        off = ~((np.abs(typed - true) <= slack) | (np.abs(typed - followed) <= slack))
        if not (cell := first(off)):
            return Finding("right")
        right, own = (f"{x[cell]:z.{self._handout.decimals}f}" for x in (true, followed))
        reason = self._say("has", value=f"{typed[cell]:.15g}", right=right)
        if own not in (right, "nan"):
            reason += self._say("or_followed", own=own)
        if off.sum() > 1:
            reason += self._say("cells_off", count=off.sum())
        if self._changed:
            reason += self._say("changed", names=", ".join(self._changed))
        return Finding("wrong", reason, cell, self._slip(name))

    def _say(self, key: str, /, **values: object) -> str:
        return text(self._book.spec.lang, f"reason.{key}", **values)

    def _slip(self, name: str) -> str:
        """The classic slip that gives these numbers from the student's earlier ones, if any."""
        typed = self._typed[name]
        slack = self._handout.slack
        if name not in self._followed:
            return ""
        others = {other: x for other, x in self._worked.items() if other != name}
        for record in (self._following(others), self._trial.record):
            if slips := fitting_slips(self._book.spec, record, name, typed, slack):
                return slips[0]
        # Rounding to whole numbers is not tried: too many slips of the pen would pass for it.
        for decimals in range(1, self._handout.decimals):
            earlier = {other: x.round(decimals) for other, x in others.items()}
            if np.all(np.abs(typed - self._following(earlier).noted(name)) <= slack):
                return "rounded"
            is_short = np.array_equal(typed, typed.round(decimals))
            if is_short and np.all(np.abs(typed - self._followed[name]) <= 0.501 / 10**decimals):
                return "rounded"
        return ""

    def _following(self, typed: Mapping[str, Array]) -> "_Following":
        following = _Following(self._trial.record, typed)
        run_as_far_as_needed(following, self._book)
        return following

    def _number(self, cell: object) -> float:
        """NaN for what is none. A tick points out a text, but an exam has no ticks. There, a
        number that a decimal comma or a printed minus sign has made a text of still counts."""
        if self._handout.exam and isinstance(cell, str):
            return _number_in(cell)
        return cell if isinstance(cell, float) else np.nan

    def numbers(self) -> dict[str, Numbers]:
        return {name: Numbers(x, self._trial.expected(name)) for name, x in self._typed.items()}

    def _is_filler(self, name: str) -> bool:
        """Whether a wrong block holds about 0, or one number throughout. Later blocks would follow
        from that without any work, so it is no slip."""
        typed = self._typed[name]
        near = min(2.5 * 10.0**-self._handout.decimals, 0.25)
        is_flat = np.abs(typed).max() < near or (typed.size > 1 and np.ptp(typed) < near)
        return bool(is_flat and np.abs(typed - self._trial.expected(name)).max() > near)


def _number_in(typed: str) -> float:
    """The number that a text means, even with a printed minus sign or a decimal comma; or NaN."""
    plain = unicodedata.normalize("NFKC", typed).translate(str.maketrans("−–,", "--."))
    try:
        return float(plain)
    except ValueError:
        return np.nan


class _Following(Record):
    """A record with which the reference goes on from the student's numbers instead of its own."""

    def __init__(self, true: Record, typed: Mapping[str, Array]) -> None:
        super().__init__(true.givens, true.calculated, true.version)
        self._typed = typed
        self.results: dict[str, Array] = {}  # what follows for a block from the earlier ones

    def note(
        self, address: Address, values: ArrayLike, row: int = 0, basis: Array | None = None
    ) -> Array:
        if address.name in self._typed:
            result = as_matrix(values)
            above = self.results.get(address.name, result[:0])
            self.results[address.name] = np.concatenate([above, result])
            own = self._typed[address.name][row : row + len(result)]
            values = np.where(np.isfinite(own), own, result)
        return super().note(address, values, row, basis)
