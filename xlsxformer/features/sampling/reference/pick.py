"""The step that `in_step` picks: its best tokens, and their chances after each stage."""

import numpy as np

from xlsxformer.features.sampling.reference.sampler import inlines_scores, is_greedy, ranking
from xlsxformer.reference.record import Array, tied
from xlsxformer.texts import text as say
from xlsxformer.transformer.keys import LARGE_VOCABULARY
from xlsxformer.transformer.reference.probe import Probe, choose

LISTED = 10


def picked_row(model: Probe) -> int:
    """The row of generation that `in_step` names, from 0. Before format 3 it was the first."""
    if model.record.version < 3:
        return 0
    typed = model.record.setting("in_step", 1, model.spec.steps, whole=True)
    return int(np.clip(typed, 1, model.spec.steps)) - 1


def show_step(gen: Probe, every_score: Array) -> None:
    """`every_score` is [steps, vocabulary]."""
    at = gen.section("pick")
    row = picked_row(gen)
    at("row", row)

    def picked(part: str) -> Array:
        return np.asarray(gen.noted(part)[row])

    after_the_end = say(at.spec.lang, "pick.after_the_end")
    at("token", picked("tokens") if picked("running") else np.array([after_the_end], object))
    scores = every_score[row]
    if inlines_scores(gen):
        at("history", [picked("history")])
    if at.spec.copies_picked_scores:
        at.table("rows", [np.arange(at.spec.steps)])
        at("scores", [scores])
    ids = _listed(at, scores, favourite=int(picked("best_ids")[0]))
    listed = at("listed", scores[ids])

    def odds(x: Array, temperature: float = 1) -> Array:
        return np.asarray(np.exp((x - x.max()) / temperature))

    own = odds(picked("logits"))
    penalized = odds(scores)
    tempered = odds(scores, gen.noted("temperature").item())
    totals = [own.sum(), penalized.sum(), 1 if is_greedy(gen) else tempered.sum()]
    totals += [picked("total").item(), picked("kept_total").item()]
    at("totals", [totals])

    columns = [own[ids], penalized[ids], tempered[ids]]
    for left in ("left_k", "left_p"):
        count = int(picked(left).item())
        stays = (listed[:, 0] >= np.sort(scores)[-count]) & (np.arange(len(ids)) < count)
        columns.append(tempered[ids] * stays)
    probs = np.column_stack(columns) / totals
    if is_greedy(gen):
        probs[:, 2:] = (ids == picked("ids"))[:, None]
    if at.spec.skips_ended_steps:
        probs *= picked("running")
    at("own", probs[:, 0])
    at("drawn", probs[:, -1])
    at("probs", probs)
    at("rest", np.maximum(1 - probs.sum(axis=0, keepdims=True), 0))


def _listed(at: Probe, scores: Array, favourite: int) -> Array:
    """The ids of the best scores, with the model's own favourite last if it is not among them."""
    order = ranking(scores[None, :])[:LISTED]
    at.table("ranks", np.arange(len(order)) + 1)
    best = at("best", scores[order])
    if len(scores) > LARGE_VOCABULARY:  # of equal scores, it finds the first each time
        order = (scores == best).argmax(axis=1)

    def as_good(ids: Array) -> Array:
        return np.asarray(tied(scores[ids % len(scores)], best) & (ids < len(scores)))

    ids = choose(at, "found", order[:, None], as_good)[:, 0]
    if favourite not in ids:
        ids[-1] = favourite
    at("ids", ids)
    at("tokens", at.vocabulary[ids])
    return np.asarray(ids)
