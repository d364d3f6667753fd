"""All the sheets of a workbook."""

from xlsxformer.graph.blocks import FRONT
from xlsxformer.workbook.layout import (
    annex,
    appendix,
    checks,
    contents,
    exercises,
    front,
    glance,
    stages,
    trace,
)
from xlsxformer.workbook.layout.lesson import Lesson
from xlsxformer.workbook.sheet import Sheet

_WITHOUT_BLOCKS = {
    contents.GLANCE: glance.glance_page,
    contents.TRAINING: appendix.training_page,
    contents.SPEC: appendix.spec_page,
}
_OWN_DESIGN = {
    "trace": trace.trace_page,
    "trace_tables": trace.tables_page,
    "checks": checks.checks_page,
    "exercises": stages.exercises_page,
}


def lay_out(lesson: Lesson) -> list[Sheet]:
    """The sheets in order. Afterwards the lesson holds the defined names."""
    plan, pages = contents.plan(lesson), []
    for stage, blocks in plan.items():
        if stage in _WITHOUT_BLOCKS:
            pages.append(_WITHOUT_BLOCKS[stage](lesson, stage))
        elif blocks and lesson.annexed.get(blocks[0]) == stage:
            pages.append(annex.annex_page(lesson, stage, blocks))
        elif stage != FRONT:
            pages.append(_OWN_DESIGN.get(stage.kind, stages.stage_page)(lesson, stage, blocks))
    pages.insert(0, front.front_page(lesson, plan[FRONT]))
    return [*(page.finish() for page in pages), *exercises.hidden_sheets(lesson)]
