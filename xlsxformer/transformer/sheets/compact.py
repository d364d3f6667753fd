"""A Transformer in the compact layout: which of its blocks make which step."""

from itertools import product

from xlsxformer.graph.blocks import Block, Stage, viewed
from xlsxformer.sheets import compact
from xlsxformer.sheets.compact import Step
from xlsxformer.transformer.sheets import front
from xlsxformer.transformer.sheets.layout import TransformerLayout, TransformerPage

_LEFT_OUT = ("single", "loss", "next")  # kinds of stage
_ASIDE = (*front.SETTINGS, "out_checks")  # blocks of the front stage
# Kinds of block that only hand something on. They stand where they are first read.
_HANDED_ON = ("ids", "mask", "padding_mask", "concat", "divisor")


def hand_page(layout: TransformerLayout, stage: Stage) -> TransformerPage:
    page = TransformerPage(layout, stage, compact.UNIT)
    compact.set_up(page)
    for name in _ASIDE:
        page.blocks.pop(name, None)
    front.draw_opening(page)
    top = page.row
    front.draw_fields(page, compact.FIELD)
    examples = [x for x in layout.spec.examples if x != layout.spec.text]
    compact.draw_advice(page, top, examples[:3])
    front.draw_others(page)
    compact.draw_steps(page, *_steps(layout), in_sight=layout.among(["out_logits"]))
    return page


def _steps(layout: TransformerLayout) -> tuple[list[Step], set[Block]]:
    """The results of the forward pass by stop, and the blocks that stand where they are read."""
    steps: list[Step] = []
    waiting = set()
    stacks = (*layout.spec.stacks, "out")
    for stack, (stage, blocks) in product(stacks, layout.graph.stages.items()):
        if stage.stack != stack or stage.kind in _LEFT_OUT:
            continue
        stop = layout.stops.get(stage.kind)
        if stage.sublayer == "cross" and stage.kind == "qkv":
            stop = "cross"
        if stop not in (None, "add", "predict"):  # these two end the step before them
            steps.append(_step(layout, stop, stage))
        for block in blocks:
            is_view = block.bands and viewed(block.expr)
            if block.role == "weight" or is_view or block.caption.kind in _HANDED_ON:
                waiting.add(block)
            elif block.bands and steps and (stop or block.caption.style not in ("integer", "text")):
                steps[-1].blocks.append(block)
    return [step for step in steps if step.blocks], waiting


def _step(layout: TransformerLayout, stop: str, stage: Stage) -> Step:
    about = layout.say(f"route.{stop}.by_hand")
    where = layout.whereabouts(stage)
    if where and len(layout.spec.attentions) > 1:
        about = f"{' › '.join(where)}. {about}"
    title = layout.say(f"route.{stop}.title")
    return Step(title, about, layout.groups[stage.stack].hue, [], stop not in ("norm", "cross"))
