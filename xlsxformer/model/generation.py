"""Generation: the decoder run one row at a time, each row's token feeding the next row.

A row reads only the rows above it, so there is no circular reference, and the keys and values
of earlier tokens are reused where they stand.
"""

from collections.abc import Callable
from dataclasses import replace

from xlsxformer.graph.axes import Axis
from xlsxformer.graph.blocks import Block, Stage
from xlsxformer.graph.expr import Expr, spread
from xlsxformer.graph.joins import beside
from xlsxformer.graph.lookups import Lookup
from xlsxformer.model.attention import View
from xlsxformer.model.embedding import embed, stack_input
from xlsxformer.model.output import likeliest, logits
from xlsxformer.model.positions import encode_positions
from xlsxformer.model.sampling import Sampler
from xlsxformer.model.sequences import Sequence, special_id
from xlsxformer.model.site import Site
from xlsxformer.model.stack import Encoded, run_stack

CANDIDATES = 5
_INPUT, _CANDIDATES = Stage("step_input", "gen"), Stage("candidates", "gen")
_SAMPLING, _TEXT = Stage("sampling", "gen"), Stage("text", "gen")


def generate(
    s: Site, decoder: Sequence, encoded: Encoded | None, vocabulary: Block, ready: Expr
) -> tuple[Expr, Expr]:
    """The id chosen at each step, and 1 for each that comes before the end token."""
    spec, graph = s.spec, s.graph
    steps = Axis("step", spec.steps, real="gen_running")
    choosing = replace(s.at("gen", _CANDIDATES), growing=steps)
    # A prompt's last row already predicts the first token, so it saves one run of the decoder.
    prompt = None if encoded else decoder
    runs = spec.steps - (prompt is not None)
    decode = _decoder(s, runs, prompt, encoded, vocabulary) if runs else None

    token, alive, sampler = None if prompt else special_id(s, "start"), ready, None
    for _ in range(spec.steps):
        x = decode(token) if decode and token else decoder.last.T @ graph["dec_out"]
        x = choosing.block("last", "", x)
        row = logits(choosing, x, vocabulary)
        best_logit, best_id = likeliest(choosing.under("best"), row, vocabulary, CANDIDATES)
        sampler = sampler or Sampler(replace(choosing, stage=_SAMPLING), row.cols.size)
        token = sampler.choose(row, best_logit, best_id)
        alive = _carry_on(replace(choosing, stage=_TEXT), token, alive, vocabulary)

    if runs and prompt:
        names = beside([graph["dec_tokens"].T, graph["gen_input"].T])
        s.at("gen", _INPUT).block("keys", "", names, kind="step_keys", style="text")
    return graph["gen_ids"], graph["gen_alive"]


def _decoder(
    s: Site, runs: int, prompt: Sequence | None, encoded: Encoded | None, vocabulary: Block
) -> Callable[[Expr], Expr]:
    """A function that runs the decoder on one more token."""
    rows = Axis("step_token", runs, "gen_input", "gen_alive" if prompt else "gen_running")
    view = _view(s.at("gen", _INPUT), rows, prompt)
    s = replace(s.at("gen", _INPUT), growing=rows)
    views = map(view.row, range(runs))

    def decode(token: Expr) -> Expr:
        here = next(views)
        token = s.block("input_ids", "", token, style="integer")
        s.block("input", "", Lookup(vocabulary, token), style="text")
        x = stack_input(s, embed(s, token, vocabulary), here.positions.added)
        return run_stack(s, x, here, encoded)

    return decode


def _view(s: Site, rows: Axis, prompt: Sequence | None) -> View:
    """Each generated token sees the prompt, the tokens generated before it, and itself."""
    hidden = s.spec.mask_value
    step = s.constant("step", range(rows.size), rows)
    position: Expr = step
    keys, mask, key_position = replace(rows, name="key"), (step < step.T) * hidden, step.T
    if prompt:
        keys = Axis("key", prompt.rows.size + rows.size, "gen_keys")
        position = s.block("position", "position = n + step", prompt.length + step, style="integer")
        mask = beside([spread((1 - prompt.real.T) * hidden, rows, prompt.keys), mask])
        key_position = beside([prompt.position.T, position.T])
    mask = s.block("mask", "", mask, kind="step_mask", style="masked", rows=rows, cols=keys)
    return View(keys, mask, encode_positions(s, position, key_position, keys))


def _carry_on(s: Site, token: Expr, alive: Expr, vocabulary: Block) -> Expr:
    s.block("tokens", "", Lookup(vocabulary, token), kind="chosen_tokens", style="text")
    running = s.block("running", "", alive, style="integer")
    if s.spec.end_token:
        running = running * (1 - token.equals(special_id(s, "end")))
    return s.block("alive", "alive = running · [id ≠ end]", running, style="integer")
