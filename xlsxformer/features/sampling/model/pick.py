"""The step that `in_step` picks: its best tokens, and their chances after each stage."""

from dataclasses import replace

from xlsxformer.features.sampling.model.sampler import Penalizer, Sampler, id_of_rank
from xlsxformer.graph.blocks import Between, Block, Stage
from xlsxformer.graph.expr import ONE, Axis, Expr, as_expr, below, beside
from xlsxformer.graph.functions import ARRAY_IF, EXP, IF, INT, MAX, MIN, indicator
from xlsxformer.graph.lookups import Entry, Largest, Locate, Lookup
from xlsxformer.graph.reductions import Total, row_sum
from xlsxformer.texts import text as say
from xlsxformer.transformer.keys import LARGE_VOCABULARY
from xlsxformer.transformer.model.scope import LayerScope

PICK = Stage("pick", "gen")
LISTED = 10
STAGES = ("own", "penalty", "temperature", "top_k", "top_p")


def show_step(penalizer: Penalizer, sampler: Sampler, vocabulary: Block) -> Expr:
    """Returns the step's row in the blocks of generation, from 0."""
    run = sampler.scope
    spec = run.spec
    scope = run.section("pick", PICK)
    typed = scope.inputs().constant("step", 1, kind="in_step", accepts=Between(1, spec.steps, True))
    row = INT(MIN(MAX(typed, 1), spec.steps)) - 1
    row = scope.named_block("row", "in_step − 1", row, style="integer")

    def picked(part: str, col: Expr | int = 0) -> Expr:
        return Entry(scope.graph[run.name(part)], row, as_expr(col))

    after_the_end = say(spec.lang, "pick.after_the_end")
    token = IF(picked("running"), picked("tokens"), after_the_end)
    scope.named_block("token", "", token, style="text", view=True)

    scores = _picked_scores(scope, penalizer, row)
    ranks = Axis("rank", min(LISTED, scores.cols.size))
    rank = scope.constant("ranks", range(1, ranks.size + 1), ranks, kind="pick_ranks")
    best = scope.named_block("best", "largest(z, rank)", Largest(scores, rank.T).T)
    if scores.cols.size > LARGE_VOCABULARY:
        found = Locate(scores, best.T).T
    else:
        found = below(
            [id_of_rank(scores, sampler.ids, rank[r], best[r]) for r in range(ranks.size)]
        )
    found = scope.named_block("found", "", found, style="integer", rows=ranks)

    # The model's own favourite takes the last place if a penalty has pushed it off the list.
    favourite = picked("best_ids")
    last = IF(Total(indicator(found.equals(favourite))) > 0, found[-1], favourite)
    ids = below([found[:-1], last]) if ranks.size > 1 else last
    ids = scope.named_block("ids", "", ids, style="integer", rows=ranks)
    scope.named_block("tokens", "", Lookup(vocabulary, ids), style="text")
    named = replace(ranks, name="token", labels=scope.name("tokens"))
    if penalizer.is_inlined:
        history = scope.graph["pick_history"]
        listed = penalizer.penalized(history, picked("logits", ids.T), ids.T).T
    else:
        listed = picked("scores", ids)
    listed = scope.named_block("listed", "z", listed, rows=named)

    stages = Axis("stage", len(STAGES), tuple(say(spec.lang, f"pick.stage.{x}") for x in STAGES))
    tempered = IF(sampler.draws, row_sum(sampler.odds(scores, best[0])), 1)
    totals = [picked("best_sum"), row_sum(EXP(scores - best[0])), tempered]
    totals += [picked("total"), picked("kept_total")]
    total = scope.named_block("totals", "Σ w", beside(totals), rows=ONE, cols=stages)

    def drawn(stage: int, left: Expr | None = None) -> Expr:
        """The listed tokens' chances where only the best `left` of all tokens remain."""
        odds = sampler.odds(listed, best[0])
        if left:
            odds = odds * (listed >= Largest(scores, left)) * (rank <= left)
        greedy = indicator(ids.equals(picked("ids")))
        return if_calculated(ARRAY_IF(sampler.draws, odds / total[:, stage], greedy))

    def if_calculated(chances: Expr) -> Expr:
        return chances * picked("running") if spec.skips_ended_steps else chances

    own = if_calculated(EXP(picked("logits", ids) - picked("best_logits")) / total[:, 0])
    own = scope.named_block("own", "softmax(logits)", own, style="probability", rows=named)
    final = drawn(4, picked("left_p"))
    final = scope.named_block("drawn", "w′ / total′", final, style="probability", rows=named)
    penalized = if_calculated(EXP(listed - best[0]) / total[:, 1])
    table = beside([own, penalized, drawn(2), drawn(3, picked("left_k")), final])
    table = scope.named_block("probs", "", table, style="probability", rows=named, cols=stages)
    rest = beside([MAX(1 - Total(table[:, k]), 0) for k in range(stages.size)])
    scope.named_block("rest", "1 − Σ P", rest, style="probability", cols=stages, view=True)
    return row


def _picked_scores(scope: LayerScope, penalizer: Penalizer, row: Expr) -> Expr:
    """The scores of that step, [1, vocabulary]."""
    spec = scope.spec
    table = scope.graph["gen_logits" if penalizer.is_inlined else "gen_scores"]
    if spec.copies_picked_scores:
        steps = Axis("step", spec.steps)
        numbers = scope.constant("rows", range(spec.steps), ONE, steps, kind="pick_rows")
        scores = indicator(numbers.equals(row)) @ table
    else:
        scores = _choose_row(table, row, range(spec.steps))
    if penalizer.is_inlined:
        ids = Lookup(scope.graph["gen_history"], row)
        history = scope.block("history", "", ids, style="integer", rows=ONE)
        scores = penalizer.penalized(history, scores, penalizer.ids)
    if spec.copies_picked_scores:
        return scope.named_block("scores", "z", scores, rows=ONE, cols=table.cols)
    return scores


def _choose_row(table: Expr, row: Expr, among: range) -> Expr:
    """A row of the table, by IFs that halve the choice. INDEX of a whole row is not portable."""
    if len(among) == 1:
        return table[among[0]]
    half = len(among) // 2
    earlier = _choose_row(table, row, among[:half])
    later = _choose_row(table, row, among[half:])
    return ARRAY_IF(row < among[half], earlier, later)
