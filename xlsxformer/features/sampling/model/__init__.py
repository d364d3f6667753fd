"""Generation: the decoder run one row at a time, each row's token feeding the next row.

A row reads only the rows above it, so there is no circular reference, and the keys and values
of earlier tokens are reused where they stand.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from xlsxformer.address import GENERATION, Address
from xlsxformer.features.sampling.model.pick import show_step
from xlsxformer.features.sampling.model.sampler import Penalizer, Sampler
from xlsxformer.features.tokens.model import Tokens
from xlsxformer.graph.blocks import FRONT, Block, Stage
from xlsxformer.graph.expr import Axis, Expr, beside, broadcast
from xlsxformer.graph.functions import IF, indicator
from xlsxformer.graph.lookups import Lookup
from xlsxformer.graph.reductions import Total
from xlsxformer.graph.scope import so_far
from xlsxformer.model.status import Check
from xlsxformer.texts import text as say
from xlsxformer.transformer.model.forward import Pass, forward
from xlsxformer.transformer.model.output import likeliest, logits
from xlsxformer.transformer.model.positions import encode_positions
from xlsxformer.transformer.model.scope import LayerScope
from xlsxformer.transformer.model.sequences import Rows, Sequence, decoder_masks, special_id

CANDIDATES = 5
TEXT = Stage("text", "gen")


class Generated(NamedTuple):
    logits: Expr  # these three have a row for each step
    ids: Expr
    alive: Expr  # 1 for a token that comes before the end token
    picked: Expr  # the row that `in_step` names, from 0
    read: Rows | None  # what the decoder read in all its steps; None if the prompt was enough


def generate(teacher_forced: Pass, decoder: Sequence, text: Tokens) -> Generated:
    """Generate `steps` tokens after the teacher-forced pass, whose last stack read `decoder`."""
    spec = teacher_forced.scope.spec
    vocabulary = decoder.vocabulary
    run = replace(teacher_forced.scope, address=Address(stack="out", run=GENERATION))
    steps = Axis("step", spec.steps, real=run.name("running"))
    scope = replace(run, stage=Stage("candidates", "gen"), growing=steps)
    # A prompt's last row already predicts the first token, so it saves one run of the decoder.
    prompt = None if spec.has_two_stacks else decoder
    runs = spec.steps - 1 if prompt else spec.steps
    stepper = Stepper(run, teacher_forced, runs, prompt, vocabulary) if runs else None

    token: Expr | None = None
    alive = text.fits if spec.text_shifted else (text.count > 0) * text.fits
    penalizer = None
    sampler = None
    for step in range(spec.steps):
        real = alive if step and spec.skips_ended_steps else None
        if stepper and (step or not prompt):
            x = stepper.decode(token or special_id(scope, "start"), real).out
        else:
            x = decoder.last.T @ teacher_forced.out
        row = logits(replace(scope, real=real), scope.block("last", "", x), vocabulary)
        likeliest(scope / "best", row, vocabulary, CANDIDATES)
        penalizer = penalizer or Penalizer(scope.on_stage("penalty"), row.cols, prompt)
        scores = penalizer.scores(row, token)
        sampler = sampler or Sampler(scope.on_stage("sampling"), penalizer.ids)
        token = sampler.choose(scores)
        alive = _still_alive(replace(scope, stage=TEXT), token, alive, vocabulary)
    assert token and penalizer and sampler
    picked = show_step(penalizer, sampler, vocabulary)
    read = stepper.all_rows() if stepper else None
    return Generated(so_far(row), so_far(token), so_far(alive), picked, read)


def cut_off(scope: LayerScope, alive: Expr) -> list[Check]:
    """Say beside the answer if the steps ran out. That is a problem if more would have done."""
    spec = scope.spec
    if not spec.end_token:
        return []
    unfinished = alive[-1] > 0
    note = IF(unfinished, say(spec.lang, "status.cut_off", steps=spec.steps), "")
    scope.section("out", FRONT).block("cut_off", "", note, style="text")
    if spec.steps >= spec.answer_steps:
        return []
    return [(unfinished, say(spec.lang, "status.unfinished"))]


def _fold(is_brief: bool, stage: Stage) -> Stage:
    """Generation has one sheet for each sublayer, one before them and one after."""
    if is_brief and (stage.layer or 0) > 1:
        return Stage("later_steps", "gen")
    if stage.layer:
        return Stage("step", "gen", stage.layer, stage.sublayer)
    return Stage("stack_out" if stage.kind == "stack_out" else "step_input", "gen")


class Stepper:
    """Runs the decoder on one more token at a time."""

    def __init__(
        self,
        run: LayerScope,
        teacher_forced: Pass,
        runs: int,
        prompt: Sequence | None,
        vocabulary: Block,
    ) -> None:
        self.prompt = prompt
        self.vocabulary = vocabulary
        shared = replace(run, fold=partial(_fold, run.spec.is_brief)).enter("dec", "step_input")
        self.shared = shared
        real = shared.name("alive" if prompt else "running")
        self.rows = Axis("step_token", runs, shared.name("input"), real)
        position, key_position, self.keys, visible = _visibility(shared, self.rows, prompt)
        distance = position - key_position
        masks = decoder_masks(shared, visible, "visible", distance, self.keys, "step_mask")
        self.mask, self.narrow = masks
        self.positions = encode_positions(shared, position, key_position, self.keys)
        # Of a teacher-forced target, only what cross-attention made of the encoder is of use.
        self.cache = {
            at: made
            for at, made in teacher_forced.attentions.items()
            if prompt or at.sublayer == "cross"
        }
        self.steps = iter(range(runs))

    def decode(self, token: Expr, real: Expr | None) -> Pass:
        """While `real` is 0, the step's products with weights are skipped."""
        step = next(self.steps)
        scope = replace(self.shared, growing=self.rows, real=real)
        ids = scope.block("input_ids", "", token, style="integer")
        label = scope.block("input", "", Lookup(self.vocabulary, ids), style="text")
        if self.prompt and step == self.rows.size - 1:
            names = beside([self.prompt.labels.T, so_far(label).T])
            self.shared.block("keys", "", names, kind="step_keys", style="text")
        window = self.narrow[step] if self.narrow else None
        positions = self.positions.row(step)
        row = Rows("dec", self.vocabulary, ids, positions, self.keys, self.mask[step], window)
        return forward(scope, [row], self.cache)

    def all_rows(self) -> Rows:
        ids = self.shared.graph[self.shared.name("input_ids")]
        return Rows("dec", self.vocabulary, ids, self.positions, self.keys, self.mask, self.narrow)


def _visibility(
    scope: LayerScope, rows: Axis, prompt: Sequence | None
) -> tuple[Expr, Expr, Axis, Expr]:
    """The queries' and the keys' positions, the keys' axis, and 1 where one sees the other.

    A generated token sees the prompt, the tokens generated before it, and itself.
    """
    step = scope.constant("step", range(rows.size), rows)
    position: Expr = step
    keys = replace(rows, name="key")
    visible = indicator(step >= step.T)
    key_position = step.T
    if prompt:
        keys = Axis("key", prompt.keys.size + rows.size, scope.name("keys"))
        equation = "position = length + step"
        places = prompt.length + step
        position = scope.block("position", equation, places, style="integer", view=True)
        visible = beside([broadcast(prompt.real.T, rows, prompt.keys), visible])
        key_position = beside([prompt.position.T, position.T])
    return position, key_position, keys, visible


def _still_alive(scope: LayerScope, token: Expr, alive: Expr, vocabulary: Block) -> Expr:
    """1 while the answer goes on: no end token has come, in this step or before."""
    text = Lookup(vocabulary, token)
    scope.block("tokens", "", text, kind="chosen_tokens", style="text", view=True)
    running = scope.block("running", "", alive, style="integer")
    if scope.spec.end_token:
        running = running * (1 - token.equals(special_id(scope, "end")))
    if others := scope.spec.other_end_tokens:
        ids = [scope.source.output_tokenizer.vocabulary.index(token) for token in others]
        ends = scope.section("dec").constant("other_end_ids", ids, cols=Axis("token", len(ids)))
        running = running * Total(indicator(ends.equals(token))).equals(0)
    return scope.block("alive", "alive = running · [id ≠ end]", running, style="integer")
