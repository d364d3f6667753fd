"""The teacher-forced loss under a change by name, as marking asks for it."""

from dataclasses import replace

from xlsxformer.reference import core
from xlsxformer.reference.gradients import Rerun
from xlsxformer.reference.inputs import arrange, right_answers
from xlsxformer.reference.probe import Probe
from xlsxformer.reference.tokens import Tokens


def forward(model: Probe, text: Tokens | None, target: Tokens | None) -> None:
    record = model.record
    assert isinstance(record, Rerun)
    run = replace(model, patch=lambda place, x: record.change(place.name, x))
    inputs, out = arrange(model, text, target) if text else [], run.enter("out")
    rows = [sequence.rows for sequence in inputs]
    x = core.forward(run, rows).out if rows else record.numbers("in_vector", run.spec.d_model)
    answers = right_answers(model.enter("out"), inputs[-1] if inputs else None, target)
    out("loss", core.cross_entropy(out, core.logits(out, x), *answers))
