"""Why the first generated token came out: a lens, credits, a patch, and a token's neighbours."""

from xlsxformer.reference.inputs import Sequence
from xlsxformer.reference.probe import Probe
from xlsxformer.reference.why.credit import credit
from xlsxformer.reference.why.neighbours import neighbours
from xlsxformer.reference.why.patching import patch
from xlsxformer.reference.why.watching import ask, lens, watch

__all__ = ["ask", "explain"]


def explain(model: Probe, inputs: list[Sequence]) -> str:
    """Returns any problem."""
    asked = ask(model)
    watched = watch(model, inputs, asked.watch)
    logit = lens(model, watched)
    credit(model.topic("credit"), watched)
    problem = patch(model, inputs, asked.other, watched, logit)
    neighbours(model.topic("near"), watched.id if asked.neighbour < 0 else asked.neighbour)
    return problem
