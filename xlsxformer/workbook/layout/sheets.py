"""All the sheets of a workbook."""

from xlsxformer.graph.blocks import FRONT
from xlsxformer.workbook.layout import appendix, contents, front, glance, stages
from xlsxformer.workbook.layout.lesson import Lesson
from xlsxformer.workbook.sheet import Sheet

_WITHOUT_BLOCKS = {
    contents.GLANCE: glance.glance_page,
    contents.TRAINING: appendix.training_page,
    contents.SPEC: appendix.spec_page,
}


def lay_out(lesson: Lesson) -> list[Sheet]:
    """The sheets in order. Afterwards the lesson holds the defined names."""
    plan, pages = contents.plan(lesson), []
    for stage, blocks in plan.items():
        if stage in _WITHOUT_BLOCKS:
            pages.append(_WITHOUT_BLOCKS[stage](lesson, stage))
        elif stage.stack == "appendix":
            pages.append(stages.annex_page(lesson, stage, blocks))
        elif stage != FRONT:
            pages.append(stages.stage_page(lesson, stage, blocks))
    return [page.finish() for page in (front.front_page(lesson, plan[FRONT]), *pages)]
