"""From a step's logits to its token, as the logits processors of Transformers have it.

Before format 3, the scores were the logits, there was no top-p, and every vocabulary showed its
weights.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from xlsxformer.features.sampling.keys import LEAST_PENALTY
from xlsxformer.reference.record import ABSOLUTE, Array, tied, tolerance
from xlsxformer.transformer.keys import LARGE_VOCABULARY
from xlsxformer.transformer.reference.probe import Probe, best_of, choose

NO_TOKEN = -1
MODULUS = 8_388_593
MULTIPLIER = 653_276  # of a Lehmer generator
LEAST = 1e-6  # stands for a temperature or a top-p of 0


def prepare(at: Probe, tokens: int) -> Iterator[int]:
    """Note the settings as they get used, and return the generator's states."""
    setting = at.record.setting
    at("temperature", max(setting("in_temperature", 0), LEAST))
    top_k = int(setting("in_top_k", 0, whole=True))
    at("top_k", min(top_k, tokens) if top_k >= 1 else tokens)
    if at.record.version >= 3:
        at("top_p", max(setting("in_top_p", 0, 1), LEAST))
    seed = setting("in_seed", 0, 2**31 - 1, whole=True)
    mixed = (int(abs(seed)) + 1) * MULTIPLIER % MODULUS
    first = mixed**2 % (MODULUS - 1) + 1
    at("first_state", first)
    if at.record.version >= 3:
        at("penalty", max(setting("in_repetition_penalty", LEAST_PENALTY), LEAST_PENALTY))
        at.table("token_ids", [np.arange(tokens)])
    return (first * pow(MULTIPLIER, n + 1, MODULUS) % MODULUS for n in range(at.spec.steps))


def penalize(at: Probe, logits: Array, history: list[int], longest: int) -> Array:
    """Keskar et al. 2019, and then the bans. `history` holds all that the decoder has read.

    Returns the scores [1, vocabulary] as the workbook rounded them, so that whatever compares
    them breaks a near tie as the workbook does.
    """
    ids = np.arange(logits.size)[None, :]
    is_shown = logits.size <= LARGE_VOCABULARY
    at("history", _newest_first(history, longest))
    seen = np.isin(ids, history)
    if inlines_scores(at):
        return _penalized(at, _as_rounded(at, "logits", logits), seen)
    if is_shown:
        at("seen", seen)
    scores = _penalized(at, logits, seen)
    if at.spec.bans_tokens:
        banned = _banned(at, ids, history, longest)
        if is_shown:
            at("banned", banned)
        scores = scores + banned * at.spec.mask_value
    return _as_rounded(at, "scores", at("scores", scores))


def _as_rounded(at: Probe, part: str, own: Array) -> Array:
    """Our values of a block, but the workbook's wherever the two differ only by rounding."""
    theirs = at.calculated(part, own)
    return np.where(tied(theirs, own), theirs, own)


def inlines_scores(at: Probe) -> bool:
    """Whether the scores have no cells. That follows from the penalty that a build began with."""
    may = at.spec.is_brief and not at.spec.bans_tokens and len(at.vocabulary) > LARGE_VOCABULARY
    return may and not at.record.has("gen_scores")


def _penalized(at: Probe, logits: Array, seen: Array) -> Array:
    penalty = at.noted("penalty").item()
    return np.where(seen, np.where(logits < 0, logits * penalty, logits / penalty), logits)


def _newest_first(ids: list[int], width: int) -> list[list[int]]:
    return [(ids[::-1] + [NO_TOKEN] * width)[:width]]


def _banned(at: Probe, ids: Array, history: list[int], longest: int) -> Array:
    spec = at.spec
    size = spec.no_repeat_ngram_size
    repeats = [NO_TOKEN] * len(history)
    if 0 < size <= longest:
        opening = history[len(history) - size + 1 :]
        for end in range(size - 1, len(history)):
            if history[end - size + 1 : end] == opening:
                repeats[end] = history[end]
        at("repeats", _newest_first(repeats, longest - size + 1))
    banned = np.isin(ids, repeats)
    if spec.forced_bos_token_id is not None:
        forced = at.table("forced_id", spec.forced_bos_token_id)
        banned = ids != forced if len(history) == 1 else banned
    if spec.suppress_tokens:
        banned |= at.table("suppressed", np.isin(ids, spec.suppress_tokens)) > 0
    return banned


def is_greedy(at: Probe) -> bool:
    return not at.record.number("in_temperature") > 0


def ranking(scores: Array) -> Array:  # [1, vocabulary] -> [vocabulary]
    """The ids from the best down. Transformers sorts upwards, so of equals the last comes first."""
    return np.argsort(scores[0], kind="stable")[::-1]


def sample(at: Probe, scores: Array, best: int, state: int) -> int:
    """Draw a token's id from scores [1, vocabulary]. `state` is the random generator's."""
    is_large = scores.size > LARGE_VOCABULARY
    if at.record.version < 3:
        weights = _weights(at, scores, best, _cutoff(at, scores))[0]
        total = at("total", weights.sum())
    else:
        at("lead", scores.max())
        best = int(best_of(at, "lead_id", scores).item())
        weights = (_nucleus_by_search if is_large else _nucleus)(at, scores, best)[0]
        total = at("kept_total", weights.sum())
    at("state", state)
    draw = at("draw", state / MODULUS).item()
    shares = np.cumsum(weights) / total.item()

    def drawn(margin: float) -> int:
        """The inverse of the cumulative distribution, at the draw or just beside it."""
        return min(int(np.searchsorted(shares, draw + margin, side="right")), len(shares) - 1)

    token = drawn(0)
    low = drawn(-ABSOLUTE)
    high = drawn(ABSOLUTE)
    if is_large:
        _groups(at, weights, token, low, high)
    else:
        at("cumulative", [shares])
    token = choose(at, "drawn", np.array([[token]]), lambda n: (low <= n) & (n <= high)).item()
    return int(at("ids", best if is_greedy(at) else token).item())


def _cutoff(at: Probe, scores: Array, top_k: int = 0) -> float:
    """Top-k keeps every token that scores as much as the k-th, so it may keep more than k."""
    top_k = top_k or int(at.noted("top_k").item())
    return float(at("cutoff", np.sort(scores[0])[-top_k]).item())


def _left_by_top_k(at: Probe, scores: Array, cutoff: float) -> int:
    allowed = scores >= cutoff
    if at.spec.bans_tokens:
        allowed &= scores > at.spec.mask_value / 2
    return int(at("left_k", 1 if is_greedy(at) else max(allowed.sum(), 1)).item())


def _weights(at: Probe, scores: Array, best: int, cutoff: float) -> Array:
    """The odds of each token [1, vocabulary], after the temperature and the cut at top-k."""
    temperature = at.noted("temperature").item()
    kept = scores >= cutoff
    seen = at.calculated("weights", np.full(scores.shape, np.nan))
    their_cut = np.where(tied(scores, cutoff), seen > 0, kept)
    if at.record.version < 3 and their_cut.sum() >= at.noted("top_k").item():
        kept = their_cut

    def odds(margin: Array | int) -> Array:
        return np.asarray(np.exp((scores - scores[0, best] + margin) / temperature) * kept)

    # A low temperature magnifies the rounding of a score that is nearly as large as the best.
    rounding = tolerance(scores) * (np.arange(scores.size) != best)
    plausible = (odds(-rounding) <= seen) & (seen <= odds(rounding))
    return at("weights", np.where(plausible, seen, odds(0)))


def _nucleus(at: Probe, scores: Array, best: int) -> Array:
    """Holtzman et al. 2020: the weights of the fewest best tokens whose shares add up to p."""
    cutoff = _cutoff(at, scores)
    left = _left_by_top_k(at, scores, cutoff)
    weights = _weights(at, scores, best, cutoff)
    total = at("total", weights.sum())
    order = ranking(scores)
    ahead = np.zeros(scores.shape)
    ahead[0, order[1:]] = np.cumsum(weights[0, order[:-1]])
    ahead = at("ahead", ahead / total)
    top_p = at.noted("top_p").item()
    stays = (_as_rounded(at, "ahead", ahead) < top_p) | (top_p >= 1)
    kept = at("kept", weights * stays)
    at("left_p", min(stays.sum(), left))
    return kept


def _nucleus_by_search(at: Probe, scores: Array, best: int) -> Array:
    """The same for a large vocabulary, where a greedy choice weighs no token but the best."""
    cutoff = _cutoff(at, scores, 1 if is_greedy(at) else 0)
    left = _left_by_top_k(at, scores, cutoff)
    if is_greedy(at):
        order = np.array([best])
        weights = (np.arange(scores.size) == best)[None, :] * 1.0
    else:
        order = ranking(scores)
        weights = np.exp((scores - scores.max()) / at.noted("temperature")) * (scores >= cutoff)
    total = at("total", weights.sum()).item()
    ahead = np.append(0, np.cumsum(weights[0, order])) / total  # of the first rank, and so on
    top_p = at.noted("top_p").item()
    is_on = top_p < 1 and not is_greedy(at)

    bits = (scores.size - 1).bit_length()
    count = 1
    for number, bit in enumerate(reversed(range(bits))):
        here = replace(at, row=at.row * bits + number)
        tried = min(count + 2**bit, left)
        here("search_score", scores[0, order[tried - 1]] if is_on else cutoff)
        stays = ahead[tried - 1] < top_p
        if is_on and tied(ahead[tried - 1], top_p):
            stays = here.calculated("search_count", np.array([[tried * stays]])).item() == tried
        if not is_on:
            count = left
        elif stays:
            count = tried
        here("search_count", count)

    at("left_p", count)
    at("last_score", scores[0, order[count - 1]])
    at("last_id", order[count - 1])
    return np.asarray(weights * np.isin(np.arange(scores.size), order[:count]))


def _groups(at: Probe, weights: Array, token: int, low: int, high: int) -> None:
    """A large vocabulary is searched in two rounds: about √V groups, then one group's members."""
    size = math.ceil(math.sqrt(len(weights)))
    total = weights.sum()
    groups = np.pad(weights, (0, -len(weights) % size)).reshape(-1, size)
    sums = at("group_weights", [groups.sum(axis=1)])
    at("group_cumulative", sums.cumsum(axis=1) / total)
    own = np.array([[token - token % size]])
    first = choose(
        at, "group_start", own, lambda n: (n % size == 0) & (low - size < n) & (n <= high)
    ).item()
    before = at("group_before", weights[:first].sum() / total)
    if inlines_scores(at):
        ids = np.minimum(first + np.arange(size), len(weights) - 1)
        at("member_logits", [at.noted("logits")[at.row, ids]])
    members = at("member_weights", [groups[first // size]])
    at("member_cumulative", before + members.cumsum(axis=1) / total)
