"""`out_status`: OK, or the first thing that is wrong with the input."""

from xlsxformer.graph.blocks import FRONT
from xlsxformer.graph.expr import Operand, as_expr
from xlsxformer.graph.functions import IF
from xlsxformer.model.site import Site
from xlsxformer.model.tokens import Tokens
from xlsxformer.texts import text as say


def status(s: Site, text: Tokens | None, target: Tokens | None) -> None:
    spec = s.spec
    message: Operand = "OK"
    # A model that generates needs a target only for its loss, so that may stay empty.
    for tokens, empty in ((target, None if spec.generates else "no_target"), (text, "no_text")):
        if tokens and empty:
            message = IF(tokens.count.equals(0), say(spec.lang, f"status.{empty}"), message)
        if tokens:
            message = IF(tokens.problem.equals(""), message, tokens.problem)
    s.at("out", FRONT).block("status", "", as_expr(message), style="text")
