"""Which sheets a workbook has, in what order, and what they are called."""

from itertools import groupby

from xlsxformer.graph.blocks import FRONT, TICKS, Block, Stage
from xlsxformer.workbook.layout import glance, grids, styles, words
from xlsxformer.workbook.layout.lesson import Lesson, Tab

# Sheets that hold no block of the graph.
GLANCE = Stage("glance", "explore")
TRAINING = Stage("training", "explore")
SPEC = Stage("spec", "appendix")

# A prompt yields its first token before the decoder takes a step, but the steps read better first.
_LATER = ("candidates", "sampling", "text", "tok_decode")
_TALLEST = 200  # rows; a longer block would bury the bands below it
_LONGEST_TITLE = 31


def plan(lesson: Lesson) -> dict[Stage, list[Block]]:
    """The blocks of each sheet. This also fills in the lesson's tabs."""
    stages = {stage: blocks for stage, blocks in lesson.graph.stages.items() if stage != TICKS}
    sheets: dict[Stage, list[Block]] = {GLANCE: []} if glance.patterns(lesson) else {}
    sheets |= stages | ({TRAINING: []} if lesson.spec.history else {}) | {SPEC: []}
    sheets = {stage: sheets[stage] for stage in sorted(sheets, key=_rank)}
    names = {
        stage: (words.tab_text(lesson, stage), words.heading(lesson, stage)) for stage in sheets
    }
    names[FRONT] = names[FRONT][0], lesson.say("front.heading", name=lesson.spec.name)

    for blocks in [group for stage in list(sheets) for group in _annexes(sheets[stage])]:
        first = blocks[0]
        stage = Stage(first.name, "appendix")
        sheets[stage] = blocks
        lesson.annexed |= dict.fromkeys(blocks, stage)
        title = words.block_text(lesson, first, "title")
        names[stage] = lesson.say(f"annex.{first.role}", name=first.name), f"{title} › {first.name}"

    digits = max(2, len(str(len(sheets))))
    for number, stage in enumerate(sheets):
        tab, heading = names[stage]
        title = f"{number:0{digits}} {tab}"
        if len(title) > _LONGEST_TITLE:  # a defined name may be longer than a tab
            title = f"{number:0{digits}} {lesson.say('annex.unnamed')}"
        lesson.tabs[stage] = Tab(title, heading, stage.stack)
    return sheets


def _rank(stage: Stage) -> tuple[int, int]:
    """By stack, and within it as the graph has them, but for those that are listed."""
    place = _LATER.index(stage.kind) if stage.kind in _LATER else -1
    return list(styles.HUES).index(stage.stack), place


def _annexes(blocks: list[Block]) -> list[list[Block]]:
    """The large blocks: each on its own, but for neighbouring columns of one length."""

    def company(block: Block) -> object:
        height, width = grids.lying(block).shape
        return height if width == 1 else block

    large = [x for x in blocks if grids.is_bulk(x) or grids.lying(x).rows.size > _TALLEST]
    return [list(group) for _, group in groupby(large, company)]
