"""Why the first generated token came out: a lens, credits, a patch, and a token's neighbours."""

from xlsxformer.graph.expr import Expr
from xlsxformer.model.forward import Pass
from xlsxformer.model.sequences import Sequence
from xlsxformer.model.tokens.common import Check
from xlsxformer.model.why.credit import credit
from xlsxformer.model.why.lens import lens
from xlsxformer.model.why.neighbours import neighbours
from xlsxformer.model.why.patching import patch
from xlsxformer.model.why.questions import Questions, ask
from xlsxformer.model.why.watching import watch

__all__ = ["Questions", "ask", "explain"]


def explain(
    first: Pass, inputs: list[Sequence], questions: Questions, logits: Expr, chosen: Expr
) -> list[Check]:
    """`first` is the run that gave these logits and chose this token. Returns any problems."""
    s = first.site.topic("why")
    watched = watch(s, inputs, questions.watch, logits, chosen)
    logit = lens(s, first.stacks["dec"], watched)
    credit(s, first, watched)
    problems = patch(s, inputs, questions, watched, logit)
    neighbours(s, questions.neighbour, watched.id)
    return problems
