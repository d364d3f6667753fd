"""What every sheet knows of the workbook: its model, its groups of sheets, and their wording."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple, Self

from xlsxformer.features.exercises.handout import HANDOUT, Handout
from xlsxformer.graph.blocks import Block, Graph, Stage, multiplications
from xlsxformer.graph.derivations import derivation_of
from xlsxformer.graph.expr import Array
from xlsxformer.source import BaseSource
from xlsxformer.texts import catalogue, text
from xlsxformer.xlsx.cost import expected_cost
from xlsxformer.xlsx.layout import styles
from xlsxformer.xlsx.layout.figures import Figure
from xlsxformer.xlsx.layout.page import NARROW, Page
from xlsxformer.xlsx.layout.state import Layout
from xlsxformer.xlsx.layout.styles import Hue
from xlsxformer.xlsx.sheet import Edge, Sheet

Link = tuple[str, str]  # a text, and the name or the cell that it leads to


class Group(NamedTuple):
    """The sheets whose stages have one `stack`."""

    place: int  # among the tabs
    hue: Hue
    aside: str = ""  # the group under whose title the first sheet's map lists it
    copies_inputs: bool = False  # whether a sheet repeats what its blocks read from other sheets


GROUPS = {
    "front": Group(0, Hue("263445", "E9EDF2"), "explore"),
    "summary": Group(10, Hue("35705A", "E0F0E9"), copies_inputs=True),
    "plain": Group(20, Hue("66727F", "EEF0F3"), copies_inputs=True),  # what a trick replaces
    "model": Group(20, Hue("1F62A8", "DFECFA"), copies_inputs=True),
    "grad": Group(70, Hue("9C3570", "F8E2EE"), "grad"),
    "after": Group(75, Hue("5F5AA8", "E7E6F7"), "grad"),
    "explore": Group(90, Hue("35705A", "E0F0E9"), "explore"),
    "appendix": Group(99, Hue("66727F", "EEF0F3"), "explore"),
}


class Design(NamedTuple):
    """How the sheet of one kind of stage differs from the ordinary one."""

    draw: Callable[..., Page] | None = None  # is given the layout and the stage
    highlights: tuple[str, ...] = ()  # blocks that the ordinary sheet repeats at its top
    place: int = 0  # within its group; sheets of one place are in the graph's order
    group: str = ""  # for a sheet that has no blocks of its own,
    when: Callable[..., object] = bool  # and, given the layout, whether this model has it
    tall: bool = False  # its long columns are what it shows, so they get no sheet of their own


class BookLayout(Layout):
    """The sheets of any model. A kind of model may have its own version, in its `sheets`."""

    groups: Mapping[str, Group] = GROUPS
    designs: Mapping[str, Design] = {}  # by the kind of stage, on top of those in `contents`

    def __init__(self, source: BaseSource, graph: Graph, values: dict[str, Array]) -> None:
        self.source = source
        self.spec = source.spec
        notes = {name: self.spec.prose(note) for name, note in self.spec.notes.items()}
        super().__init__(self.spec.lang, graph, values, notes)
        cells = self.among([HANDOUT.name])
        self.handout = Handout.from_cell(self.texts(cells[0])[0]) if cells else None
        self.hides_waiting = bool(self.handout)
        self.for_pencil = bool(self.handout and self.handout.kind == "numbers")
        self.sheets: dict[Stage, list[Block]] = {}  # each with the blocks at home on it
        self.gradients = {
            x.caption.named_after: x for x in graph.blocks.values() if derivation_of(x)
        }

    def among(self, names: Iterable[str]) -> list[Block]:
        """Those of these blocks that the model has."""
        return [self.graph[name] for name in names if name in self.graph]

    def say(self, key: str, /, **values: object) -> str:
        """A text of the catalogue. One under the name of the model's kind comes first."""
        own = f"{self.spec.kind}.{key}"
        return text(self.language, own if own in catalogue(self.language) else key, **values)

    def say_if_any(self, key: str) -> str:
        texts = catalogue(self.language)
        return self.say(key) if key in texts or f"{self.spec.kind}.{key}" in texts else ""

    def stage_text(self, stage: Stage, part: str) -> str:
        """A stage's `tab`, `title` or `about`; or its `more` or `try`, which it need not have.

        Where a kind of stage comes several times, `{number}` in these texts is the stage's `layer`.
        """
        for case in self.cases(stage):
            if found := self.say_if_any(f"stage.{stage.kind}.{case}.{part}"):
                return found
        key = f"stage.{stage.kind}.{part}"
        if part in ("more", "try"):
            return self.say_if_any(key)
        return self.say(key, number=stage.layer)

    def cases(self, stage: Stage) -> list[str]:
        """What sets a stage apart from others of its kind. Each case may have its own texts."""
        return [stage.mirrors.kind] if stage.mirrors else []

    def whereabouts(self, stage: Stage, part: str = "title") -> list[str]:
        """The parts of the model that a stage lies in, outermost first, for a `title` or `tab`."""
        return []

    def tab_text(self, stage: Stage) -> str:
        """As in "Dec2 Cross Softmax"."""
        if stage.mirrors:
            return f"{self.say(f'mirror.{stage.kind}')} {self.tab_text(stage.mirrors)}"
        return " ".join([*self.whereabouts(stage, "tab"), self.stage_text(stage, "tab")])

    def shortened_tab(self, tab: str, room: int) -> str:
        """What stands for a tab's text that has more characters than there is room for."""
        return self.say("overflow_sheet.unnamed")

    def heading(self, stage: Stage) -> str:
        """As in "Decoder › Layer 2 › Cross-attention › Softmax"."""
        title = self.stage_text(stage, "title")
        if stage.mirrors:
            return f"{title} › {self.heading(stage.mirrors)}"
        return " › ".join([*self.whereabouts(stage), title])

    def more_links(self, stage: Stage) -> list[Link]:
        """Links for a sheet's second row, after those that every sheet has."""
        return []

    def tower_of(self, stage: Stage) -> str:
        """The group in whose column the map of gradients lists a stage."""
        return stage.stack

    def tint(self, page: Page, block: Block) -> None:
        """Give a block's cells conditional colours of their own."""

    def with_chart(self, page: "StagePage", block: Block, figure: Figure) -> Figure:
        """A block's figure, with a chart of it if it has one."""
        return figure

    def cost_notice(self, sheets: list[Sheet]) -> list[str]:
        """Sentences on what a large file will cost, said before it is written."""
        cost = expected_cost(sheets, sum(multiplications(band) for _, band in self.graph.order))
        return [str(cost._replace(typed="text" if "in_text" in self.graph else "input"))]


class StagePage(Page):
    """The sheet of one stage."""

    layout: BookLayout

    def __init__(self, layout: BookLayout, stage: Stage, unit: float = NARROW) -> None:
        super().__init__(layout, layout.tabs[stage], unit)
        self.stage = stage
        self.blocks = {block.name: block for block in layout.sheets[stage]}

    def introduced(self) -> Self:
        """Say what the stage is for, and what to try."""
        self.skip()
        self.paragraph(self.layout.stage_text(self.stage, "about"))
        self.paragraph(self.layout.stage_text(self.stage, "more"))
        if advice := self.layout.stage_text(self.stage, "try"):
            look = replace(styles.NOTE, fill=self.hue.pale, left=Edge("thick", self.hue.dark))
            self.paragraph(self.layout.say("sheet.try", advice=advice), look)
        return self
