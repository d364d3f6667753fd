"""All blocks of a Transformer: the main run, and what each feature adds before and after it."""

import re
from dataclasses import dataclass, field, replace

from xlsxformer.features.sampling.model import TEXT, Generated, cut_off, generate
from xlsxformer.features.tokens.model import Tokens, read_pair, read_text, write_text
from xlsxformer.graph.blocks import FRONT, Block, Graph, Stage, blocks_in
from xlsxformer.graph.evaluate import needed, run
from xlsxformer.graph.expr import ONE, Expr
from xlsxformer.graph.functions import indicator
from xlsxformer.graph.text import filled
from xlsxformer.model.passes import add_update
from xlsxformer.model.status import Check, status
from xlsxformer.texts import text as say
from xlsxformer.transformer.model import output
from xlsxformer.transformer.model.attention import compare_scoring
from xlsxformer.transformer.model.embedding import entries, plot_tokens
from xlsxformer.transformer.model.forward import Pass, forward
from xlsxformer.transformer.model.scope import LayerScope
from xlsxformer.transformer.model.sequences import Sequence, arrange, output_vocabulary
from xlsxformer.transformer.source import Source
from xlsxformer.transformer.spec import from_features

_STREAM = re.compile(r"X(_norm)?(?![\w\u0302])")  # neither X̂ nor X_enc
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


@dataclass
class MainRun:
    """The model's run on `in_text`. A feature's `after_forward` reads it and adds its problems."""

    scope: LayerScope
    text: Tokens | None  # None in an output-only model, which reads a vector
    inputs: list[Sequence]  # one for each stack
    teacher_forced: Pass
    text_problems: list[Check]  # `out_status` reports the first of these that applies,
    answer_problems: list[Check] = field(default_factory=list)  # and then of these
    faults: dict[Block, Expr] = field(default_factory=dict)  # for a drop-down: 1 if it is misused
    generated: Generated | None = None


def build_graph(source: Source) -> Graph:
    spec = source.spec
    scope = LayerScope(Graph(), FRONT, source=source)
    text, target, problems = _read_texts(scope)
    output_vocabulary(scope)
    for before_forward in from_features("model", "before_forward"):
        problems += before_forward(scope)

    inputs = arrange(scope, text, target) if text else []
    teacher_forced = forward(scope, inputs) if inputs else _typed_vector(scope)
    main = MainRun(scope, text, inputs, teacher_forced, problems)
    if spec.compare_scoring:
        compare_scoring(scope, teacher_forced.attentions[spec.attentions[0]])
    if spec.has_loss:
        _predict(main, target)
    elif spec.generates:
        _generate(main)
    elif not spec.has_task:
        output.pool(scope.enter("out", "pool"), teacher_forced.out, inputs[0])
    if inputs:
        plot_tokens(scope, inputs[0])

    for after_forward in from_features("model", "after_forward"):
        after_forward(main)
    status(scope, main.text_problems + main.answer_problems, main.faults)
    return scope.graph


def link_inputs(graph: Graph, source: Source) -> None:
    """Let a trained translator's target be its answer, so that the decoder's sheets explain it."""
    spec = source.spec
    if source.own_target or spec.backward or not (spec.history and spec.shifted and spec.generates):
        return
    target = graph["in_target"]
    steps = needed(graph, ["out_text"])
    is_circular = any(target in blocks_in(band) for _, band in steps)
    if not is_circular and graph["tgt_ids"].bands:  # stored ids cannot follow
        target.follows = graph["out_text"]
        target._load = run(steps, {})["out_text"].copy


def _read_texts(scope: LayerScope) -> tuple[Tokens | None, Tokens | None, list[Check]]:
    """The tokens of the text and of the target, where the model has them, and their problems."""
    spec = scope.spec
    text = target = None
    problems: list[Check] = []
    if spec.stacks:
        if spec.reads_pair:
            text = read_pair(scope.graph, spec, scope.source.tokenizer)
        else:
            text = read_text(scope.graph, spec, scope.source.tokenizer, "tok")
        problems.append((filled(text.problem), text.problem))
        if not spec.text_shifted:
            problems.append((text.count.equals(0), say(spec.lang, "status.no_text")))
    if spec.has_target:
        target = read_text(scope.graph, spec, scope.source.output_tokenizer, "tgt")
        problems.append((filled(target.problem), target.problem))
        if not spec.generates:  # else only the loss needs it, so it may stay empty
            problems.append((target.count.equals(0), say(spec.lang, "status.no_target")))
    return text, target, problems


def _typed_vector(scope: LayerScope) -> Pass:
    typed = scope.inputs().constant(
        "vector", scope.spec.vector, ONE, scope.features, role="input", style="number"
    )
    out = scope.section("dec", Stage("linear", "out")).block("out", "", typed, kind="typed_vector")
    return Pass(scope, out, {})


def _predict(main: MainRun, target: Tokens | None) -> None:
    """Add the logits of every position, the loss, and the model's answer."""
    teacher_forced = main.teacher_forced
    inputs = main.inputs
    sequence = inputs[-1] if inputs else None
    scope = main.scope.enter("out", "linear")
    spec = scope.spec
    tokens = output_vocabulary(scope)
    logits = output.logits(scope, teacher_forced.out, tokens)
    if spec.layout == "compact":
        _number_streams(scope.graph)
    odds = output.exponentials(scope, logits)
    probs = output.probabilities(scope, odds)
    ids = output.predictions(scope.on_stage("predict"), logits, tokens)
    answers = output.right_answers(scope, sequence, target, logits.rows)
    mean_loss = output.measures(scope, output.cross_entropy(scope, odds, answers, probs))

    if spec.generates:
        _generate(main)
    else:  # it shows the prediction of each row that the loss scores
        shown = answers.scored if sequence else indicator(ids >= 0)
        is_decoder = sequence and spec.architecture == "decoder-only"
        next_logits = inputs[-1].last.T @ logits if is_decoder else logits[0]
        _show_answer(scope.on_stage("predict"), ids, shown, next_logits)
    if spec.has_gradient_step:

        def loss_after(after: LayerScope) -> Expr:
            x = forward(after, inputs).out if inputs else teacher_forced.out
            return output.loss_of(after, x, answers)

        add_update(teacher_forced.scope, mean_loss, loss_after)


def _number_streams(graph: Graph) -> None:
    """Rewrite the equations so far with X₀, X₁, X₂, ... for the states of the stream.

    A step that has a sheet of its own calls its input X. On one page, that would name several.
    """
    symbols: dict[Block, str] = {}
    count = 0
    for block in graph.blocks.values():
        if block.stage.stack not in ("enc", "dec", "out") or not block.bands:
            continue
        left, equals, right = block.caption.equation.partition(" = ")
        read = next((symbols[x] for x in blocks_in(block.expr) if x in symbols), "X")
        if left in ("X", "X′", "X_norm"):
            left = symbols[block] = f"X{count}".translate(_LOWERED)
            count += 1
        elif left == "X_enc":
            symbols[block] = left
        elif left == "X_dec":  # it only hands on what it reads
            left = symbols[block] = read
        block.caption = replace(block.caption, equation=left + equals + _STREAM.sub(read, right))


def _generate(main: MainRun) -> None:
    assert main.text
    scope = main.scope.enter("out", "linear")
    main.generated = generated = generate(main.teacher_forced, main.inputs[-1], main.text)
    main.answer_problems += cut_off(scope, generated.alive)
    _show_answer(scope.section("out", TEXT), generated.ids, generated.alive, generated.logits[0])
    if scope.spec.is_brief:
        scope.graph["out_next_logits"].first_row_of = scope.graph["gen_logits"]


def _show_answer(scope: LayerScope, ids: Expr, shown: Expr, next_logits: Expr) -> None:
    """Add the text of the `shown` ids, and the likeliest tokens to come first."""
    answer = write_text(scope, scope.spec, scope.source.output_tokenizer, ids, shown)
    scope.section("out", FRONT).block("text", "", answer, kind="answer", style="text")

    scope = scope.enter("out", "next")
    tokens = output_vocabulary(scope)
    column = scope.block("next_logits", "", next_logits.T, rows=entries(tokens), cols=ONE)
    output.likeliest(scope / "top", column.T, tokens, output.TOP_TOKENS)
