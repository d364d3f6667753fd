"""Running the reference of a model of any kind, and what all of them end with."""

from collections.abc import Callable, Iterable
from typing import cast

import numpy as np

from xlsxformer.kinds import required
from xlsxformer.reference.gradients import Loss, backward
from xlsxformer.reference.probe import BaseProbe
from xlsxformer.reference.record import Array, Note, Record, UnusableError, as_matrix
from xlsxformer.spec.keys import BaseSpec
from xlsxformer.texts import text as say

_NONSENSE = "nonsense"  # planted where no input accepts it, to see that the status can fail


@np.errstate(all="ignore")  # an overflow is a mismatch to report, not a warning to print
def run_any_reference(record: Record, spec: BaseSpec, gradients: bool = True) -> Loss | None:
    """Note what each computed block must hold. Returns the loss as a function, if there is one."""
    loss: Loss | None = required(spec.kind, "reference", "run_reference")(record, spec, gradients)
    return loss


def check_single_pass(
    record: Record, spec: BaseSpec, gradients: bool, forward: Callable[[BaseProbe], Array | None]
) -> Loss | None:
    """The whole reference of a model that is one forward pass.

    `forward` notes the model's blocks, and returns the loss if there is one. To check gradients it
    is also run on complex numbers, so it must compare only their real parts.
    """
    model = BaseProbe(record, spec)
    loss = None if forward(model) is None else cast(Loss, forward)
    if loss and spec.backward:
        backward(model, loss, gradients, has_dead_ends=True)
    status(model, [])
    return loss


def status(model: BaseProbe, problems: list[str], repeated: Iterable[str] = ()) -> None:
    """Expect `out_status`: an input cell that cannot be used, or the first problem, or OK.

    `repeated` names the blocks whose message it must pass on, where the model has them.
    """
    at = model.section("input")
    out = model.section("out")
    record = model.record
    if not any([*problems, *record.faults.values()]):
        for name in filter(record.addresses.__contains__, repeated):
            record.alarm({name: _NONSENSE}, Note(out.name("status"), 0, as_matrix(_NONSENSE)))
    if record.version >= 2 and record.faults:  # format 1 does not test its input cells
        problems = [_input_problem(at, out), *problems]
    verdict = next(filter(None, problems), "OK")
    if record.has(at.name("verdict")):
        at("verdict", verdict)
    out("status", verdict)


def _input_problem(at: BaseProbe, out: BaseProbe) -> str:
    """Expect the tests of the input cells. Returns what is wrong with the first that fails."""
    record = at.record
    # A weight that holds anything but numbers has been refused before now.
    record.faults |= dict.fromkeys(at.spec.checked_weights, False)
    names = sorted(record.faults)
    advice = record.given("input_advice")
    if advice.shape != (len(names), 1):
        raise UnusableError("input_advice", f"should be {len(names)}×1", None)
    unusable = say(at.spec.lang, "status.unusable")
    messages = [f"{name}{unusable}{advice[row, 0]}" for row, name in enumerate(names)]

    record.alarm(
        dict.fromkeys(names, _NONSENSE),
        Note(at.name("faults"), 0, as_matrix([1] * len(names))),
        Note(out.name("status"), 0, as_matrix(messages[0])),
    )
    only_the_last = as_matrix([name == names[-1] for name in names])
    record.alarm(
        {at.name("faults"): only_the_last}, Note(out.name("status"), 0, as_matrix(messages[-1]))
    )

    at.table("names", names)
    faults = at("faults", [record.faults[name] for name in names])
    first = int(at("first", np.argmax(faults)).item())
    return messages[first] if faults.any() else ""
