"""How long a large model keeps its user waiting: said before the build, and on the first sheet."""

from collections.abc import Sequence
from math import prod

from xlsxformer.spec.weights import LookedUp, count_weights
from xlsxformer.transformer.source import Source
from xlsxformer.xlsx.cost import edit_seconds, expected_cost
from xlsxformer.xlsx.sheet import Sheet

_SLOW = 15  # seconds; from here on, a spreadsheet that is calculating seems to have hung
_KEPT = 4000  # tokens


def notice(source: Source, sheets: Sequence[Sheet]) -> list[str]:
    """Sentences on what the file will cost, and on how to pay less."""
    sentences = [str(expected_cost(sheets, products(source)))]
    if is_slow(source):
        sentences.append("A smaller max_tokens makes edits quicker and needs less memory.")
    return sentences + _vocabulary_advice(source)


def is_slow(source: Source) -> bool:
    return edit_seconds(products(source)) > _SLOW


def products(source: Source) -> int:
    """About how many multiplications lead to the answer, from a text that fills its room."""
    spec = source.spec
    tokens = len(source.output_tokenizer.vocabulary)
    used = [x for x in source.shapes.values() if not isinstance(x, LookedUp) and tokens not in x]
    a_token = sum(map(prod, used)) // max(1, len(spec.stacks))  # it passes through one stack
    rows_of_logits = spec.steps + int(spec.task_head.predicts_words)
    return (spec.text_rows + spec.steps) * a_token + rows_of_logits * spec.d_model * tokens


def _vocabulary_advice(source: Source) -> list[str]:
    """Name `keep_tokens` where it would take away a quarter of a checkpoint's weights or more."""
    tokens = len(source.output_tokenizer.vocabulary)
    in_tables = sum(prod(shape) for shape in source.shapes.values() if tokens in shape)
    share = in_tables * (1 - _KEPT / tokens) / count_weights(source.shapes)
    if source.spec.vocabulary or share < 0.25:
        return []
    return [f"With --set keep_tokens={_KEPT} it would have {share:.0%} fewer weights."]
