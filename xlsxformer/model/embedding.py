"""From ids to the vectors that enter a stack."""

from xlsxformer.graph.axes import ONE, Axis
from xlsxformer.graph.blocks import Between, Block, Stage
from xlsxformer.graph.expr import Expr
from xlsxformer.graph.functions import SQRT
from xlsxformer.graph.joins import beside
from xlsxformer.graph.lookups import Lookup, Pick
from xlsxformer.model.norm import norm
from xlsxformer.model.site import Site

PLOT = Stage("plot", "explore")
_MOST_POINTS = 64


def entries(vocabulary: Block) -> Axis:
    """The axis that runs over a vocabulary."""
    return Axis("vocabulary", vocabulary.rows.size, vocabulary.name, first=0)


def embed(s: Site, ids: Expr, vocabulary: Block) -> Expr:
    name = s.spec.embedding_of("enc" if s.taught == "enc" else "dec")
    table = s.weight_named(name, entries(vocabulary), s.features, "w_embed")
    x = s.block("embed", "E = W_embed[id]", Lookup(table, ids))
    if s.spec.scale_embeddings:
        x = s.block("embed_scaled", "E′ = E · √d_model", x * SQRT(s.spec.d_model))
    return x


def stack_input(s: Site, x: Expr, positions: Expr | None) -> Expr:
    equation = "X = E′" if s.spec.scale_embeddings else "X = E"
    if positions is not None:
        x, equation = x + s.switch("use_positions") * positions, f"{equation} + P"
    if s.spec.segment_embedding:
        x = x + s.weight_named("w_segment", ONE, s.features, "w_segment")
        equation += " + W_segment"
    if s.spec.embedding_norm:
        x = norm(s.under("embed"), s.block("embed_sum", equation, x))
        equation = "X = norm(X)"
    return s.block("in", equation, x)


def plot_tokens(s: Site) -> None:
    """Two chosen dimensions of the embedding: of every token, or of the typed ones if many."""
    spec, stack = s.spec, s.spec.stacks[0]
    vectors = s.graph[spec.embedding_of(stack)]
    if vectors.rows.size > _MOST_POINTS:
        vectors = s.graph[f"{stack}_embed"]
    dimension = Between(1, spec.d_model, whole=True)
    x = s.setting("plot_x", 1, dimension, PLOT)
    y = s.setting("plot_y", min(2, spec.d_model), dimension, PLOT)
    points = Pick(vectors, beside([x - 1, y - 1]))
    s.at("plot", PLOT).block("points", "", points, cols=Axis("coordinate", 2, ("x", "y")))
