"""Which blocks an exercise leaves blank."""

from fnmatch import fnmatchcase

from xlsxformer.errors import XlsxformerError, nearest
from xlsxformer.graph.blocks import Block, Graph
from xlsxformer.spec import Spec

MOST_BLOCKS, MOST_CELLS = 100, 10_000
MOST_GRADIENT_CELLS = 1_000  # marking runs the model once for each

_OF_ATTENTION = ("q", "h1_scores", "h1_scaled", "h1_exp", "h1_sum", "h1_pattern", "h1_z", "add")


def choose_blocks(graph: Graph, spec: Spec) -> tuple[str, ...]:
    """The blocks that `spec.exercise` names, or else the key ones, in the model's order."""
    fit = [name for name, block in graph.blocks.items() if not _objection(block)]
    if spec.exercise:
        wanted = {name for pattern in spec.exercise for name in _matches(pattern, graph, fit)}
    elif spec.stacks:
        wanted = {f"{spec.attentions[0]}_{x}" for x in _OF_ATTENTION} | {"out_logits", "out_probs"}
    else:
        wanted = {"out_logits", "out_exp", "out_sum", "out_probs"}
    names = tuple(name for name in fit if name in wanted)
    if len(names) > MOST_BLOCKS:
        raise XlsxformerError(
            f"exercise: that is {len(names)} blocks, and the limit is {MOST_BLOCKS}. "
            "Use narrower patterns, such as enc_1_attn_h1_*."
        )
    return names


def _matches(pattern: str, graph: Graph, fit: list[str]) -> list[str]:
    pattern = pattern.lower()
    if found := [name for name in fit if fnmatchcase(name, pattern)]:
        return found
    cause = _objection(graph[pattern]) if pattern in graph else "matches no block to fill in"
    raise XlsxformerError(
        f"exercise: {pattern} {cause}. The nearest that can be one is {nearest(pattern, fit)}."
    )


def _objection(block: Block) -> str | None:
    """Why a block cannot be an exercise."""
    stage = block.stage
    if not block.bands:
        return "is given, not computed"
    if block.caption.style in ("text", "integer") or block.caption.kind == "divisor":
        return "is bookkeeping, not a matrix of the model"
    is_taught = stage.stack in ("enc", "dec", "out", "grad") and stage.kind != "next"
    if not (is_taught or block.address.stack == "compare"):
        return "only repeats or shows what other blocks compute"
    most = MOST_GRADIENT_CELLS if stage.stack == "grad" else MOST_CELLS
    if block.rows.size * block.cols.size > most:
        return f"has over {most:,} cells"
    return None
