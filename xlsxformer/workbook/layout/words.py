"""The titles and sentences of stages and blocks, put together from the catalogue."""

import re
from collections.abc import Iterator
from dataclasses import replace

from xlsxformer.graph.blocks import Block, Stage
from xlsxformer.graph.expr import Expr, Transpose
from xlsxformer.texts import catalogue
from xlsxformer.workbook.layout.lesson import Lesson, viewed
from xlsxformer.workbook.sheet import Look, Rich, Stretch

STACKS = ("enc", "dec", "gen")  # those that have layers
_SUBSCRIPT = re.compile(r"(?<![A-Za-z_][A-Za-z])(?<=[A-Za-z])_([A-Za-z0-9]+)")
_HEAD = re.compile(r"_h\d+(?![^_, ])")


def any_head(name: str) -> str:
    """The name with its head's number left open, as in `enc_1_attn_h*_scores`."""
    return _HEAD.sub("_h*", name)


def stage_text(lesson: Lesson, stage: Stage, part: str) -> str:
    """A stage's `tab`, `title` or `about`; or its `more` or `try`, which it need not have."""
    keys = [f"stage.{stage.kind}.{case}.{part}" for case in _cases(lesson, stage)]
    general = f"stage.{stage.kind}.{part}"
    for key in (*keys, general):
        if key in catalogue(lesson.spec.lang):
            return lesson.say(key)
    return "" if part in ("more", "try") else lesson.say(general)


def _cases(lesson: Lesson, stage: Stage) -> Iterator[str]:
    """What sets a stage apart from others of its kind, and may call for words of its own."""
    if stage.mirrors:
        yield stage.mirrors.kind
    if stage.sublayer == "cross" and lesson.spec.shift_target:
        yield "shifted"
    if stage.sublayer:
        yield stage.sublayer
    if stage.stack == "dec" and "enc" in lesson.spec.stacks:
        yield "target"
    if lesson.spec.architecture == "encoder-only":
        yield "encoder"


def tab_text(lesson: Lesson, stage: Stage) -> str:
    """As in "Dec2 Cross Softmax"."""
    if stage.mirrors:
        return f"{lesson.say(f'mirror.{stage.kind}')} {tab_text(lesson, stage.mirrors)}"
    parts = []
    if stage.stack in STACKS:
        layer = stage.layer if stage.layer and has_layers(lesson) else ""
        parts.append(f"{lesson.say(f'stack.{stage.stack}.tab')}{layer}")
    if stage.sublayer and stage.sublayer != stage.kind:
        parts.append(lesson.say(f"sublayer.{stage.sublayer}.tab"))
    return " ".join([*parts, stage_text(lesson, stage, "tab")])


def heading(lesson: Lesson, stage: Stage) -> str:
    """As in "Decoder › Layer 2 › Cross-attention › Softmax"."""
    title = stage_text(lesson, stage, "title")
    if stage.mirrors:
        return f"{title} › {heading(lesson, stage.mirrors)}"
    return " › ".join([*whereabouts(lesson, stage), title])


def whereabouts(lesson: Lesson, stage: Stage) -> list[str]:
    parts = []
    if stage.stack in STACKS:
        parts.append(lesson.say(f"stack.{stage.stack}.title"))
    if stage.layer and has_layers(lesson):
        parts.append(lesson.say("sheet.layer", layer=stage.layer))
    if stage.sublayer and stage.sublayer != stage.kind:
        parts.append(lesson.say(f"sublayer.{stage.sublayer}.title"))
    return parts


def has_layers(lesson: Lesson) -> bool:
    return any(lesson.spec.layers_in(stack) > 1 for stack in lesson.spec.stacks)


def block_text(lesson: Lesson, block: Block, part: str) -> str:
    """A block's `title` or `about`, worded for all the heads that it is shown with."""
    caption = block.caption
    if caption.head is not None:
        values = {k: any_head(v) if isinstance(v, str) else v for k, v in caption.values.items()}
        caption = replace(caption, values=values)
    if caption.kind == "use_heads":
        stack, layer, sublayer = str(caption.values["of"]).split("_")
        where = lesson.say(f"trace.{stack}_{sublayer}", layer=layer)
        caption = replace(caption, values={"where": where})
    return lesson.say(f"block.{caption.kind}.{part}", **caption.values)


def band_title(lesson: Lesson, block: Block) -> str:
    """A block that is named after another, as a gradient is, also says what that one is."""
    title, other = block_text(lesson, block, "title"), block.caption.values.get("of")
    if block.stage.kind == "compare_inputs":  # each way of scoring has the same steps
        way = block.name.removeprefix("w_").split("_")[1]
        return f"{lesson.say(f'scoring.{way}')} · {title}"
    if not isinstance(other, str) or other not in lesson.graph:
        return title
    return f"{title} · {block_text(lesson, lesson.graph[other], 'title')}"


def equation(text: str, look: Look) -> Rich:
    """The equation, with `W_out` drawn as a W with a subscript."""
    parts = _SUBSCRIPT.split(text)
    return Rich(
        *(Stretch(part, look, subscript=index % 2 == 1) for index, part in enumerate(parts))
    )


def note(lesson: Lesson, block: Block) -> str:
    return lesson.spec.prose(lesson.spec.notes.get(block.name, ""))


def shape_text(lesson: Lesson, expr: Expr, axes: bool = False) -> str:
    """As in "8 × 4", or with the axes "8 × 4 (token × feature)"."""
    shape = f"{expr.rows.size:,} × {expr.cols.size:,}"
    if not axes or 1 in expr.shape:
        return shape
    rows, cols = (lesson.say(f"axis.{axis.name}") for axis in (expr.rows, expr.cols))
    return f"{shape}  ({rows} × {cols})"


def view_name(view: Expr) -> str:
    """As in "enc_1_attn_kᵀ", or "…enc_1_attn_k" for a part of it."""
    block = viewed(view)
    assert block is not None
    part = "" if sorted(view.shape) == sorted(block.shape) else "…"
    return part + block.name + ("ᵀ" if isinstance(view, Transpose) else "")
