"""The whole model, in the order of its sheets."""

from dataclasses import replace

from xlsxformer.graph.axes import ONE
from xlsxformer.graph.backward import UPDATE, add_gradients, add_update
from xlsxformer.graph.blocks import FRONT, Between, Block, Graph, Stage
from xlsxformer.graph.expr import Expr
from xlsxformer.graph.functions import indicator
from xlsxformer.model import loss, output, sequences
from xlsxformer.model.attention import View
from xlsxformer.model.comparison import compare_scoring
from xlsxformer.model.embedding import embed, plot_tokens, stack_input
from xlsxformer.model.generation import generate
from xlsxformer.model.lessons.checks import self_checks
from xlsxformer.model.lessons.trace import trace
from xlsxformer.model.positions import Positions, encode_positions
from xlsxformer.model.sequences import Sequence
from xlsxformer.model.site import Site
from xlsxformer.model.stack import Encoded, run_stack
from xlsxformer.model.status import status
from xlsxformer.model.tokens import Tokens, read_text, vocabulary, write_text
from xlsxformer.source import Source

TOP_TOKENS = 10


def build_graph(source: Source) -> Graph:
    graph, spec = Graph(), source.spec
    s = Site(graph, FRONT, source=source)
    text = read_text(graph, spec, source.tokenizer, "tok") if spec.stacks else None
    target = read_text(graph, spec, source.output_tokenizer, "tgt") if spec.has_target else None
    status(s, text, target)
    tokens = vocabulary(graph, spec, source.output_tokenizer, "tgt" if target else "tok")

    if text is None:
        x, sequence, encoded = _typed_vector(s), None, None
    else:
        x, sequence, encoded = _stacks(s, text, target, tokens)

    out = s.at("out", Stage("linear", "out"))
    if spec.has_logits:
        logits = output.logits(out, x, tokens)
        output.probabilities(out.on("probs"), logits)
        output.predictions(out.on("predict"), logits, tokens)
        if target:
            answers = loss.target_tokens(out.on("loss"), target, sequence)
        elif sequence:
            answers = loss.next_tokens(sequence)
        loss.cross_entropy(out.on("loss"), answers, tokens)
        _answer(out, text, sequence, encoded, tokens)
    elif sequence:
        output.pool(out.on("pool"), x, sequence)

    if spec.backward:
        rate = s.setting("learning_rate", spec.learning_rate, Between(0), UPDATE)
        add_update(graph, graph["out_loss"], add_gradients(graph, graph["out_loss"]), rate)
    if spec.stacks:
        plot_tokens(s)
        trace(s)
    self_checks(s)
    return graph


def _typed_vector(s: Site) -> Expr:
    typed = s.at("in").constant(
        "vector", s.spec.vector, ONE, s.features, role="input", style="number"
    )
    return s.at("dec", Stage("linear", "out")).block("out", "", typed, kind="typed_vector")


def _stacks(
    s: Site, text: Tokens, target: Tokens | None, tokens: Block
) -> tuple[Expr, Sequence, Encoded | None]:
    """The last stack's output and rows, and what it saw of an encoder before it."""
    first = s.at(s.spec.stacks[0], Stage("sequence", s.spec.stacks[0]))
    sequence = sequences.as_typed(first, text)
    x, view = _stack(first, sequence, s.graph["tok_vocab"])
    if s.spec.compare_scoring:
        compare_scoring(s, view)
    if s.spec.architecture != "encoder-decoder" or target is None:
        return x, sequence, None

    encoded = Encoded(x, replace(view, positions=Positions()))
    decoder = s.at("dec", Stage("sequence", "dec"))
    if s.spec.shifted:
        sequence = sequences.behind_start_token(decoder.on("shift"), target, tokens)
    else:
        sequence = sequences.as_typed(decoder, target)
    return _stack(decoder, sequence, tokens, encoded)[0], sequence, encoded


def _stack(
    s: Site, sequence: Sequence, tokens: Block, encoded: Encoded | None = None
) -> tuple[Expr, View]:
    x = embed(s.on("embedding"), sequence.ids, tokens)
    s = s.on("embedding" if s.spec.positions == "none" else f"{s.spec.positions}_positions")
    positions = encode_positions(s, sequence.position, sequence.position.T, sequence.keys)
    x = stack_input(s, x, positions.added)
    mask = sequences.padding_mask if s.prefix == "enc" else sequences.causal_mask
    view = View(sequence.keys, mask(s.on("mask"), sequence), positions)
    return run_stack(s, x, view, encoded), view


def _answer(
    s: Site, text: Tokens | None, sequence: Sequence | None, encoded: Encoded | None, tokens: Block
) -> None:
    """What the front sheet shows: the likeliest next tokens, and the model's text."""
    spec, graph, logits = s.spec, s.graph, s.graph["out_logits"]
    s = s.at("out", Stage("text", "gen") if spec.generates else Stage("predict", "out"))
    next_logits = logits[0]
    if spec.generates and text and sequence:
        ready = (text.count > 0) * text.fits
        ids, shown = generate(s, sequence, encoded, tokens, ready)
        next_logits = graph["gen_logits"][0]
    elif spec.architecture == "decoder-only" and sequence:
        next_logits = sequence.last.T @ logits
    if not spec.generates:  # the prediction of each row that the loss scores
        ids = graph["out_ids"]
        shown = graph["out_scored"] if sequence else indicator(ids >= 0)
    answer = write_text(s, spec, s.source.output_tokenizer, ids, shown)
    s.at("out", FRONT).block("text", "", answer, kind="answer", style="text")

    s = s.at("out", Stage("next", "out"))
    column = s.block("next_logits", "", next_logits.T, rows=logits.cols, cols=ONE)
    output.likeliest(s.under("top"), column.T, tokens, TOP_TOKENS)
