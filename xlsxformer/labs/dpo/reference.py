"""DPO in plain NumPy, after equation 7 of its paper and the gradient that follows it."""

import numpy as np

from xlsxformer.labs.dpo.spec import BETAS, LARGEST_RATE, LOGPROBS, MOST_PROBABLE, Spec
from xlsxformer.labs.reference import compare, softmax
from xlsxformer.labs.spec import LARGEST
from xlsxformer.reference.passes import status
from xlsxformer.reference.probe import BaseProbe
from xlsxformer.reference.record import Array, Record
from xlsxformer.texts import text


def run_reference(record: Record, spec: Spec, gradients: bool) -> None:
    probe = BaseProbe(record, spec)
    logprobs = record.bounded("in_logprobs", (2, 2), *LOGPROBS)
    policy = logprobs[:1]  # of the chosen and of the rejected answer
    reference = logprobs[1:]
    beta = record.setting("in_beta", *BETAS)
    rate = record.setting("in_learning_rate", 0, LARGEST_RATE)
    implicit = probe.step("implicit")
    first_rewards = implicit("rewards", beta * implicit("ratios", policy - reference))
    out = probe.step("out")
    first_loss = loss = loss_of(out, first_rewards)

    history = [np.hstack([first_rewards, loss])]
    for number in range(1, spec.updates + 1):
        # The policy is a softmax of three logits: the two answers, and all others as one.
        step = probe.step(f"update{number}")
        push = step("push", -rate * beta * np.expm1(-loss))  # η β σ(−margin)
        logits = step("logits", policy + push * [1, -1])
        rest = step("rest", max(1 - np.exp(policy).sum(), 0.0))
        policy = step("policy", logits - np.log(rest + np.exp(logits).sum()))
        after = probe.step(f"after{number}")
        rewards = after("rewards", beta * (policy - reference))
        loss = loss_of(after, rewards)
        history.append(np.hstack([rewards, loss]))

    # The Bradley-Terry model. It comes last, since a handout has no cell for its offset.
    plain = probe.step("plain")
    scores = plain("scores", first_rewards + record.setting("in_offset", -LARGEST, LARGEST))
    plain("wins", softmax(scores))
    plain_loss = plain("loss", np.logaddexp(*scores[0]) - scores[0, 0])

    compare(out, plain_loss, first_loss)
    out.table("models", [[4, 3], [2, 1]])
    out("history", np.vstack(history))

    is_impossible = np.exp(logprobs).sum(axis=1).max() > MOST_PROBABLE
    status(probe, [text(spec.lang, "dpo.status.impossible")] if is_impossible else [])


def loss_of(step: BaseProbe, rewards: Array) -> Array:
    margin = step("margin", rewards[0, 0] - rewards[0, 1])
    return step("loss", np.logaddexp(0, -margin))
