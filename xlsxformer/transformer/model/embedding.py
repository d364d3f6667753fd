"""From ids to the vectors that enter a stack."""

from xlsxformer.address import Address
from xlsxformer.graph.blocks import Between, Block, Stage
from xlsxformer.graph.expr import ONE, Axis, Expr, beside
from xlsxformer.graph.functions import SQRT
from xlsxformer.graph.lookups import Lookup, Pick
from xlsxformer.transformer.model.norm import norm
from xlsxformer.transformer.model.positions import added_positions, on_positions_stage
from xlsxformer.transformer.model.scope import LayerScope
from xlsxformer.transformer.model.sequences import Rows

PLOT = Stage("plot", "explore")
_MOST_POINTS = 64


def entries(vocabulary: Block) -> Axis:
    """The axis that runs over a vocabulary."""
    return Axis("vocabulary", vocabulary.rows.size, vocabulary.name, first=0)


def embedding_table(scope: LayerScope, stack: str, vocabulary: Block) -> Expr:
    address = scope.spec.embedding_of(stack)
    return scope.weight(address, entries(vocabulary), scope.features, "w_embed")


def embed(scope: LayerScope, rows: Rows) -> Expr:
    """The stack's input: the tokens' embeddings, with their positions."""
    spec = scope.spec
    table = embedding_table(scope, rows.stack, rows.vocabulary)
    x = scope.block("embed", "E = W_embed[id]", Lookup(table, rows.ids))
    if spec.scale_embeddings:
        x = scope.block("embed_scaled", "E′ = E · √d_model", x * SQRT(spec.d_model))
    scope = on_positions_stage(scope)
    equation = "X = E′" if spec.scale_embeddings else "X = E"
    if added := added_positions(scope, rows.positions):
        x = x + scope.switch("use_positions") * added
        equation = f"{equation} + PE"
    if spec.segment_embedding:
        x = x + _segment_vectors(scope, rows, x.rows)
        equation += " + S" if rows.segments else " + W_segment"
    if spec.embedding_norm:
        x = norm(scope / "embed", scope.block("embed_sum", equation, x))
        equation = "X = X_norm"
    return scope.block("in", equation, x)


def _segment_vectors(scope: LayerScope, rows: Rows, tokens: Axis) -> Expr:
    first = scope.weight(Address("segment"), ONE, scope.features, "w_segment")
    if rows.segments is None:
        return first
    second = scope.weight(Address("second_segment"), ONE, scope.features, "w_second_segment")
    vectors = rows.segments.equals(0) * first + rows.segments.equals(1) * second
    equation = "S = [segment = 0] · W_segment + [segment = 1] · W_second"
    return scope.block("segment", equation, vectors, kind="segment_vectors", rows=tokens)


def plot_tokens(scope: LayerScope, rows: Rows) -> None:
    """Two chosen dimensions of the embedding: of every token, or of the typed ones if many."""
    table = embedding_table(scope, rows.stack, rows.vocabulary)
    dimension = Between(1, scope.spec.d_model, whole=True)
    x = scope.setting("plot_x", 1, dimension, PLOT)
    y = scope.setting("plot_y", min(2, scope.spec.d_model), dimension, PLOT)
    typed = scope.graph[f"{rows.stack}_embed"]
    points = Pick(typed if table.rows.size > _MOST_POINTS else table, beside([x - 1, y - 1]))
    axis = Axis("coordinate", 2, ("x", "y"))
    scope.section("plot", PLOT).block("points", "", points, cols=axis, view=True)
