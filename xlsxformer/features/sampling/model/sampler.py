"""From a step's logits to its token: the penalty and bans, temperature, top-k, top-p and the draw.

A small vocabulary shows each of these as a block. A large one keeps its weights inside the
formulas that add them up, and computes none of them while the choice is greedy.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from xlsxformer.features.sampling.keys import LEAST_PENALTY
from xlsxformer.graph.blocks import Between, Style
from xlsxformer.graph.expr import ONE, Axis, Expr, add_all, as_expr, beside, broadcast
from xlsxformer.graph.functions import (
    ABS,
    ARRAY_IF,
    EXP,
    IF,
    INT,
    MAX,
    MIN,
    MOD,
    indicator,
    row_max,
)
from xlsxformer.graph.lookups import Index, Largest, Locate, Lookup, Pick
from xlsxformer.graph.reductions import Total, row_sum
from xlsxformer.transformer.keys import LARGE_VOCABULARY
from xlsxformer.transformer.model.scope import LayerScope
from xlsxformer.transformer.model.sequences import Sequence, special_id

NO_TOKEN = -1
# A Lehmer generator. The modulus is a prime so small that its square is exact in 15 digits.
MODULUS = 8_388_593
MULTIPLIER = 653_276
_LEAST = 1e-6  # stands for a temperature or a top-p of 0


class Scores(NamedTuple):
    """One step's scores: a row of cells [1, vocabulary], and what is still to be done to them."""

    cells: Expr
    ids: Expr  # 0, 1, 2, ...
    penalize: Callable[[Expr, Expr], Expr] | None = None  # is given logits, and their ids

    def of(self, part: slice = slice(None)) -> Expr:
        """The scores of these tokens."""
        cells = self.cells[:, part]
        return self.penalize(cells, self.ids[:, part]) if self.penalize else cells


class Penalizer:
    """Adds one row to the penalty's sheet for each step.

    The history is what the decoder has read: the prompt or the start token, then its own tokens.
    An encoder's text is no part of it.
    """

    def __init__(self, scope: LayerScope, tokens: Axis, prompt: Sequence | None) -> None:
        self.scope = scope
        self.prompt = prompt
        self.shared = replace(scope, growing=None)
        typed = scope.setting(
            "repetition_penalty", scope.spec.repetition_penalty, Between(LEAST_PENALTY)
        )
        self.penalty = self.shared.block("penalty", "penalty", MAX(typed, LEAST_PENALTY))
        self.ids = self.shared.constant("token_ids", range(tokens.size), ONE, tokens)
        self.is_large = tokens.size > LARGE_VOCABULARY
        # Scores that would only repeat the logits get no cells. A typed penalty still counts.
        is_idle = scope.spec.repetition_penalty == 1 and not scope.spec.bans_tokens
        self.is_inlined = is_idle and self.is_large and scope.spec.is_brief
        first = prompt.keys.size if prompt else 1
        self.ages = Axis("age", first + scope.spec.steps - 1)
        self.history: Expr | None = None

    def scores(self, logits: Expr, newest: Expr | None) -> Scores:
        """`newest` is the id that the step before chose, and None in the first step."""
        scope = self.scope
        ids = beside([newest, self.history[:, :-1]]) if newest and self.history else self._start()
        history = scope.block("history", "", ids, style="integer", cols=self.ages)
        self.history = history

        if self.is_inlined:
            return Scores(logits, self.ids, partial(self.penalized, history))
        scores = self.penalized(history, logits, self.ids)
        equation = "z = logits · penalty^(−seen · sign logits)"
        style: Style = "number"
        if scope.spec.bans_tokens:
            banned = self._shown("banned", "", self._banned(history, is_first=newest is None))
            scores = scores + banned * scope.spec.mask_value
            equation += " + banned · (−∞)"
            style = "masked"
        scores = scope.block("scores", equation, scores, kind="step_scores", style=style)
        return Scores(scores, self.ids)

    def penalized(self, history: Expr, logits: Expr, ids: Expr) -> Expr:
        """A row of logits after the penalty. `ids` says which token each is of."""
        seen = self._shown("seen", "seen = [id ∈ history]", _among(history, ids))
        factor = (logits < 0) * self.penalty + (logits >= 0) / self.penalty
        scores = logits * (1 + seen * (factor - 1))
        return ARRAY_IF(self.penalty.equals(1), logits, scores) if self.is_large else scores

    def _shown(self, part: str, equation: str, marks: Expr) -> Expr:
        """A block of 1 and 0 for each token. In a large vocabulary it stays inside the formula."""
        if self.is_large:
            return marks
        return self.scope.block(part, equation, marks, style="integer", cols=self.ids.cols)

    def _start(self) -> Expr:
        """The history of the first step, newest first."""
        if self.prompt:
            place = self.prompt.length - Index(self.prompt.keys, first=1).T
            known = IF(place >= 0, Lookup(self.prompt.ids, place), NO_TOKEN)
        else:
            known = special_id(self.scope, "start")
        unused = self.ages.size - known.cols.size
        if not unused:
            return known
        nothing = 0 * self.ids[:, 0] + NO_TOKEN  # a result's cell must read another
        return beside([known, broadcast(nothing, ONE, Axis("age", unused))])

    def _banned(self, history: Expr, is_first: bool) -> Expr:
        spec = self.scope.spec
        banned = 0 * self.ids
        if 0 < spec.no_repeat_ngram_size <= self.ages.size:
            repeats = self._repeats(history, spec.no_repeat_ngram_size)
            banned = _among(repeats, self.ids)
            if self.is_large:
                banned = ARRAY_IF(row_max(repeats) < 0, 0, banned)
        if spec.forced_bos_token_id is not None and is_first:
            forced = self.shared.constant("forced_id", spec.forced_bos_token_id)
            others = 1 - self.ids.equals(forced)
            banned = ARRAY_IF(self.prompt.length > 1, banned, others) if self.prompt else others
        if not spec.suppress_tokens:
            return banned
        marks = np.isin(np.arange(self.ids.cols.size), spec.suppress_tokens)
        suppressed = self.shared.constant("suppressed", marks, ONE, self.ids.cols)
        return indicator(banned + suppressed > 0)

    def _repeats(self, history: Expr, size: int) -> Expr:
        """Each id of the history that came after the same `size` − 1 ids as the next one will."""
        width = self.ages.size - size + 1
        ids = history[:, :width]
        matches = [history[:, k + 1 : k + 1 + width].equals(history[:, k]) for k in range(size - 1)]
        if matches:
            ids = (ids + 1) * indicator(add_all([*map(indicator, matches)]).equals(size - 1)) - 1
        return self.scope.block("repeats", "", ids, style="integer", size=size)


def _among(listed: Expr, ids: Expr) -> Expr:
    """1 for each of the ids that is in the row `listed`."""
    return indicator(indicator(listed >= 0) @ indicator(listed.T.equals(ids)) > 0)


class Step(NamedTuple):
    """One step's row of scores [1, vocabulary], and single cells that follow from it."""

    scores: Expr
    best: Expr
    best_id: Expr
    cutoff: Expr  # the lowest score that top-k allows
    left: Expr  # how many tokens it leaves


class Sampler:
    """Adds one row to the sampling sheet for each token that it is asked to choose."""

    def __init__(self, scope: LayerScope, ids: Expr) -> None:
        """`ids` is the row 0, 1, 2, ... along the vocabulary."""
        self.scope = scope
        self.ids = ids
        self.tokens = ids.cols.size
        spec = scope.spec
        shared = replace(scope, growing=None)
        temperature = scope.setting("temperature", spec.temperature, Between(0))
        top_k = scope.setting("top_k", spec.top_k, Between(0, whole=True))
        top_p = scope.setting("top_p", spec.top_p, Between(0, 1))
        seed = scope.setting("seed", spec.seed, Between(0, 2**31 - 1, whole=True))

        self.draws = temperature > 0  # or else the choice is greedy
        warmth = MAX(temperature, _LEAST)
        self.temperature = shared.block("temperature", "T", warmth, kind="used_temperature")
        kept = IF(top_k >= 1, MIN(INT(top_k), self.tokens), self.tokens)
        self.top_k = shared.block("top_k", "top", kept, kind="used_top_k", style="integer")
        self.top_p = shared.block("top_p", "p", MAX(top_p, _LEAST), kind="used_top_p")
        # Without the square, neighbouring seeds would draw numbers in step with each other.
        mixed = MOD((MOD(INT(ABS(seed)), MODULUS) + 1) * MULTIPLIER, MODULUS)
        start = MOD(mixed * mixed, MODULUS - 1) + 1
        equation = f"x₀ = ({MULTIPLIER}·(seed + 1) mod {MODULUS})² mod {MODULUS - 1} + 1"
        self.state = shared.block("first_state", equation, start, style="integer")

    def choose(self, given: Scores) -> Expr:
        scope = self.scope
        scores = given.of()
        best = scope.block("lead", "best = max z", row_max(scores))
        best_id = scope.block("lead_id", "argmax z", Locate(scores, best), style="integer")
        is_large = self.tokens > LARGE_VOCABULARY
        cutoff = Largest(scores, self.top_k)
        cutoff = IF(self.draws, cutoff, best) if is_large else cutoff
        cutoff = scope.block("cutoff", "c = largest(z, top)", cutoff)
        allowed = indicator(scores >= cutoff)
        if scope.spec.bans_tokens:
            allowed = allowed * (scores > scope.spec.mask_value / 2)
        left = IF(self.draws, MAX(row_sum(allowed), 1), 1)
        left = scope.block("left_k", "Σ [z ≥ c]", left, style="integer")

        step = Step(scores, best, best_id, cutoff, left)
        drawn = self._draw_by_groups(step, given) if is_large else self._draw_directly(step)
        drawn = scope.block("drawn", "Σ [edge ≤ u]", drawn, style="integer")
        chosen = IF(self.draws, drawn, best_id)
        return scope.block("ids", "", chosen, kind="chosen_ids", style="integer")

    def odds(self, scores: Expr, best: Expr) -> Expr:
        return EXP((scores - best) / self.temperature)

    def _random(self) -> Expr:
        equation = f"xₜ = {MULTIPLIER} · xₜ₋₁ mod {MODULUS}"
        state = MOD(self.state * MULTIPLIER, MODULUS)
        self.state = self.scope.block("state", equation, state, style="integer")
        draw = self.state / MODULUS
        return self.scope.block("draw", f"u = xₜ / {MODULUS}", draw, style="probability")

    def _draw_directly(self, step: Step) -> Expr:
        """The token in whose part of the interval from 0 to 1 the draw falls."""
        scope = self.scope
        scores = step.scores
        odds = self.odds(scores, step.best) * (scores >= step.cutoff)
        equation = "w = exp((z − best) / T) · [z ≥ c]"
        weights = scope.block("weights", equation, odds, style="probability")
        total = scope.block("total", "total = Σ w", row_sum(weights))

        # Top-p may cut among equal scores. Then the higher ids stay, as after a stable sort.
        precedes = (scores < scores.T) + scores.T.equals(scores) * (self.ids < self.ids.T)
        equation = "aheadⱼ = Σᵢ wᵢ · [(zᵢ, i) > (zⱼ, j)] / total"
        ahead = scope.block("ahead", equation, weights @ precedes / total)
        stays = indicator((ahead < self.top_p) + (self.top_p >= 1) > 0)
        equation = "w′ = w · [ahead < p]"
        kept = weights * stays
        kept = scope.block("kept", equation, kept, kind="kept_weights", style="probability")
        left = MIN(row_sum(stays), step.left)
        scope.block("left_p", "Σ [ahead < p]", left, style="integer")
        total = scope.block("kept_total", "total′ = Σ w′", row_sum(kept))

        draw = self._random()
        equation = "edgeⱼ = (w′₀ + … + w′ⱼ) / total′"
        edges = _cumulative(kept, total)
        edges = scope.block("cumulative", equation, edges, style="probability", cols=kept.cols)
        return row_sum(indicator(edges <= draw))

    def _draw_by_groups(self, step: Step, scores: Scores) -> Expr:
        """The same token, found in about √V groups and then among one group's √V members."""
        scope = self.scope
        tokens = self.tokens
        kept, total = self._nucleus(step)
        draw = self._random()

        size = math.isqrt(tokens - 1) + 1
        sums = []
        for number, start in enumerate(range(0, tokens, size)):
            part = slice(start, start + size)
            weight = Total(kept(scores.of(part), self.ids[:, part]))
            sums.append(IF(self.draws, weight, indicator(INT(step.best_id / size).equals(number))))
        groups = Axis("group", len(sums), first=0)
        members = Axis("member", size, first=0)
        weights = scope.block("group_weights", "g = Σ w′", beside(sums), cols=groups, size=size)
        equation = "borderⱼ = (g₀ + … + gⱼ) / total′"
        edges = _cumulative(weights, total)
        edges = scope.block("group_cumulative", equation, edges, style="probability", cols=groups)
        passed = indicator(edges <= draw)
        first = size * row_sum(passed)
        first = scope.block("group_start", f"{size} · Σ [border ≤ u]", first, style="integer")
        before = row_sum(weights * passed) / total
        before = scope.block("group_before", "start = Σ g · [border ≤ u] / total′", before)

        ids = first + self.ids[:, :size]
        picked: Expr = Pick(scores.cells, MIN(ids, tokens - 1))
        if scores.penalize:
            picked = scores.penalize(scope.block("member_logits", "", picked, cols=members), ids)
        inside = kept(picked, ids) * (ids < tokens)
        inside = ARRAY_IF(self.draws, inside, indicator(ids.equals(step.best_id)))
        weights = scope.block("member_weights", "", inside, style="probability", cols=members)
        equation = "edgeⱼ = start + (w′₀ + … + w′ⱼ) / total′"
        edges = before + _cumulative(weights, total)
        edges = scope.block("member_cumulative", equation, edges, style="probability", cols=members)
        return MIN(first + row_sum(indicator(edges <= draw)), tokens - 1)

    def _nucleus(self, step: Step) -> tuple[Callable[[Expr, Expr], Expr], Expr]:
        """What top-p leaves: a function from tokens' scores and ids to weights, and their sum."""
        scope = self.scope
        scores = step.scores
        total = IF(self.draws, row_sum(self.odds(scores, step.best) * (scores >= step.cutoff)), 1)
        total = scope.block("total", "total = Σ exp((z − best) / T) · [z ≥ c]", total)
        left = scope.block("left_p", "n", self._search(step, total), style="integer")
        last = IF(self.draws, Largest(scores, left), step.best)
        last = scope.block("last_score", "largest(z, n)", last)
        last_id = IF(self.draws, id_of_rank(scores, self.ids, left, last), step.best_id)
        last_id = scope.block("last_id", "", last_id, style="integer")

        def kept(scores: Expr, ids: Expr) -> Expr:
            stays = (scores > last) + scores.equals(last) * (ids >= last_id)
            return self.odds(scores, step.best) * stays

        kept_total = IF(self.draws, row_sum(kept(scores, self.ids)), 1)
        return kept, scope.block("kept_total", "total′ = Σ w′", kept_total)

    def _search(self, step: Step, total: Expr) -> Expr:
        """How many tokens top-p leaves, found bit by bit: about log₂ V sums, and no sorting."""
        bits = (self.tokens - 1).bit_length()
        scope = replace(self.scope, growing=Axis("round", self.scope.spec.steps * bits))
        is_on = self.draws * (self.top_p < 1)
        count = as_expr(1)
        for bit in reversed(range(bits)):
            tried = MIN(count + 2**bit, step.left)
            score = IF(is_on, Largest(step.scores, tried), step.cutoff)
            score = scope.block("search_score", "largest(z, n + 2ᵇ)", score, bits=bits)
            # Each token ahead of this one weighs as much as it does, and those above it more.
            own = self.odds(score, step.best)
            more = row_sum((self.odds(step.scores, step.best) - own) * (step.scores > score))
            stays = (tried - 1) * own + more < self.top_p * total
            count = IF(is_on, IF(stays, tried, count), step.left)
            count = scope.block("search_count", "n′ = n + 2ᵇ · [ahead < p]", count, style="integer")
        return count


def id_of_rank(scores: Expr, ids: Expr, rank: Expr, score: Expr) -> Expr:
    """The token that has this rank and this score. Of equal scores, the higher id ranks first."""
    among_equals = rank - row_sum(indicator(scores > score))
    return Largest((ids + 1) * scores.equals(score), among_equals) - 1


def _cumulative(weights: Expr, total: Expr) -> Expr:
    """The cumulative distribution: where each weight's part of the interval from 0 to 1 ends."""
    return beside([Total(weights[:, : j + 1]) for j in range(weights.cols.size)]) / total
