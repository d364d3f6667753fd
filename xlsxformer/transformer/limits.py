"""How large a workbook may be. The counts are estimates, so that a refusal costs no time."""

from xlsxformer.errors import XlsxformerError
from xlsxformer.spec.weights import MAX_WEIGHTS, Shapes, count_weights
from xlsxformer.transformer.keys import ModelKeys, Stack

MAX_CELLS = 60_000_000
MAX_FORMULAS = 1_000_000
MAX_BLOCKS = 30_000
MAX_BACKWARD_WEIGHTS = 1_000_000


def check_size(spec: ModelKeys, shapes: Shapes, vocabulary: int) -> None:
    """Refuse a model that would not fit. `vocabulary` is the size of the output's."""
    if spec.layout == "compact":
        _check_compact(spec, shapes, vocabulary)
    weights = count_weights(shapes)
    check_limit(weights, MAX_WEIGHTS, "weights", "Lower d_model, d_ff or layers")
    if spec.backward:
        remedy = "Leave out --backward, or use a smaller model"
        check_limit(weights, MAX_BACKWARD_WEIGHTS, "weights to differentiate", remedy)
    steps = spec.steps if spec.generates else 0
    cells = count_cells(spec, vocabulary, spec.text_rows, spec.passes, steps)
    remedy = "Lower max_tokens, steps, heads or layers"
    check_limit(cells, MAX_CELLS, "computed cells", remedy)
    check_limit(_count_formulas(spec, steps), MAX_FORMULAS, "formulas", remedy)
    check_limit(count_blocks(spec), MAX_BLOCKS, "blocks", "Lower heads, experts or layers")
    spec.check_feature_sizes(shapes, vocabulary)


def check_limit(count: int, limit: int, what: str, remedy: str) -> None:
    if count > limit:
        raise XlsxformerError(
            f"This workbook would have about {count:,} {what}, and the limit is {limit:,}. "
            f"{remedy}."
        )


def _check_compact(spec: ModelKeys, shapes: Shapes, vocabulary: int) -> None:
    """Everything must fit one sheet, and each product the width of a page."""

    def check(count: int, limit: int, what: str) -> None:
        if count > limit:
            raise XlsxformerError(
                f"layout: the compact layout takes at most {limit} {what}, and this model has "
                f'{count:,}. Make the model smaller, or use layout = "sheets".'
            )

    check(max(vocabulary, *map(max, shapes.values())), 16, "rows or columns in a weight matrix")
    check(max(spec.max_tokens, spec.steps), 8, "as max_tokens or steps")
    check(len(spec.attentions) * spec.heads, 6, "heads in all its layers together")


def count_blocks(spec: ModelKeys) -> int:
    """Roughly how many blocks the layers have. Each costs time, however small it is."""

    def one_pass(stack: Stack) -> int:
        attentions = len(spec.sublayers_in(stack)) - 1
        return spec.layers_in(stack) * (attentions * (13 * spec.heads + 20) + 15 + 8 * spec.experts)

    generation = one_pass("dec") if spec.generates else 0
    return spec.passes * sum(map(one_pass, spec.stacks)) + generation


def count_cells(
    spec: ModelKeys, vocabulary: int, rows: int, passes: int = 1, steps: int = 0
) -> int:
    """Roughly how many cells it takes to run over `rows` tokens, and to generate `steps` more."""
    layers = sum(map(spec.layers_in, spec.stacks))
    in_a_row = len(spec.attentions) * spec.heads * (10 * spec.head_size + 5 * (rows + steps))
    in_a_row += layers * (8 * spec.d_model + 3 * spec.d_ff)
    all_rows = passes * rows + spec.passes_over_steps * steps
    rows_of_logits = passes * rows + steps if spec.has_loss else steps
    return all_rows * in_a_row + rows_of_logits * 2 * vocabulary


def _count_formulas(spec: ModelKeys, steps: int) -> int:
    layers = sum(map(spec.layers_in, spec.stacks))
    heads = len(spec.attentions) * spec.heads
    lookups = 2 * spec.d_model * len(spec.stacks)
    formulas = spec.passes * spec.text_rows * (2 * heads + lookups)
    formulas += steps * (14 * heads + 20 * layers + lookups)
    if spec.positions == "relative":
        formulas += 2 * spec.heads * (spec.text_rows + steps) ** 2
    return formulas
