"""The loss of DPO beside that of a reward model, and updates of the policy."""

from typing import cast

from xlsxformer.graph.blocks import Between, Graph, Stage
from xlsxformer.graph.expr import ONE, Expr, below, beside
from xlsxformer.graph.functions import ABS, EXP, LN, MAX, row_max
from xlsxformer.graph.reductions import Maximum, row_sum
from xlsxformer.labs.dpo.spec import BETAS, LARGEST_RATE, LOGPROBS, MOST_PROBABLE, Spec
from xlsxformer.labs.model import NUMBER, SUMMARY, LabScope, softmax
from xlsxformer.source import BaseSource
from xlsxformer.texts import text


def build_graph(source: BaseSource) -> Graph:
    scope = LabScope.start(source)
    spec = cast(Spec, source.spec)
    answers = scope.named("answer", "chosen", "rejected")
    models = scope.named("model", "policy", "reference")

    given = scope.step("implicit", "rewards")
    logprobs = given.seeded_input("logprobs", "ln π, ln π_ref", models, answers, Between(*LOGPROBS))
    beta = given.number_input("beta", "β", spec.beta, Between(*BETAS))
    policy = logprobs[0]
    reference = logprobs[1]
    ratios = given.block("ratios", "d = ln π − ln π_ref", policy - reference, rows=ONE)
    rewards = given.block("rewards", "r = β × d", beta * ratios)

    plain = scope.step("plain", Stage("plain", "plain"))
    offset = plain.number_input("offset", "c", 3, NUMBER)
    scores = plain.block("scores", "R = r + c", rewards + offset)
    plain.block("wins", "P = softmax(R)", softmax(scores), style="heat", view=True)
    shifted = scores - row_max(scores)  # −ln P itself would fail where P is too small for a cell
    plain_loss = LN(row_sum(EXP(shifted))) - shifted[:, 0]
    plain_loss = plain.block("loss", "L = −ln P_w", plain_loss, cols=ONE)

    loss = loss_of(scope.step("out", Stage("direct", "model", beside="plain")), rewards)
    direct_loss = loss
    history = [beside([rewards, loss])]

    rates = Between(0, LARGEST_RATE)
    for number in range(1, spec.updates + 1):
        step = scope.step(f"update{number}", Stage("step", "model", number))
        rate = step.number_input("learning_rate", "η", spec.learning_rate, rates)
        push = step.block("push", "g = η × β × (1 − exp(−L))", rate * beta * (1 - EXP(-loss)))
        moved = beside([policy[:, 0] + push, policy[:, 1] - push])
        logits = step.block("logits", "z = ln π + (g, −g)", moved, rows=ONE, cols=answers)
        rest = step.block("rest", "o = 1 − Σ π", MAX(1 - row_sum(EXP(policy)), 0), rows=ONE)
        total = rest + row_sum(EXP(logits))
        policy = step.block("policy", "ln π = z − ln(o + Σ exp z)", logits - LN(total))

        after = scope.step(f"after{number}", Stage("effect", "model", number))
        rewards = beta * (policy - reference)
        rewards = after.block("rewards", "r = β × (ln π − ln π_ref)", rewards, rows=ONE)
        loss = loss_of(after, rewards)
        history.append(beside([rewards, loss]))

    summary = scope.step("out", SUMMARY)
    summary.compare(plain_loss, direct_loss)
    ways = scope.named("way", "rlhf", "dpo")
    counts = scope.named("count", "held", "trained")
    summary.constant("models", [[4, 3], [2, 1]], ways, counts, view=True)
    times = scope.numbered("update", spec.updates + 1, first=0)
    columns = scope.named("answer", "chosen", "rejected", "loss")
    summary.block("history", "", below(history), rows=times, cols=columns, view=True)

    likely = EXP(logprobs)
    is_impossible = Maximum(likely[:, 0] + likely[:, 1]) > MOST_PROBABLE
    return scope.finish((is_impossible, text(spec.lang, "dpo.status.impossible")))


def loss_of(step: LabScope, rewards: Expr) -> Expr:
    """−ln σ of the margin, in a form that cannot overflow."""
    margin = rewards[:, 0] - rewards[:, 1]
    margin = step.block("margin", "m = r_w − r_l", margin, rows=ONE, cols=ONE)
    loss = MAX(-margin, 0) + LN(1 + EXP(-ABS(margin)))
    return step.block("loss", "L = −ln σ(m) = ln(1 + exp(−m))", loss)
