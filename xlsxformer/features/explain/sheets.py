"""The sheet Why: four pictures of what led to a generated token, each with how to read it."""

from dataclasses import replace

from xlsxformer.graph.blocks import Block, Stage
from xlsxformer.graph.expr import Expr
from xlsxformer.sheets.layout import Design, Group, Link
from xlsxformer.transformer.sheets import plots
from xlsxformer.transformer.sheets.layout import SIDE_NOTE, TransformerLayout, TransformerPage
from xlsxformer.xlsx.layout import charts, figures, forms, grids, rules, styles
from xlsxformer.xlsx.layout.figures import Figure
from xlsxformer.xlsx.layout.page import LEFT
from xlsxformer.xlsx.layout.styles import Hue
from xlsxformer.xlsx.sheet import Chart, Look, Span

_UNIT = 10.0
_WIDTH = 14  # digits, and columns
_LABEL = 2
_FIELD = 2  # columns
_CHART = LEFT + 5  # where a chart starts
_LENS_ROWS = 12
_PLOT_ROWS = 16
_CAPTION = replace(styles.BASE, bold=True, shrink=True)
_READING = replace(styles.PROSE, size=10, color=styles.MUTED)
_TITLE = replace(styles.COLUMN_TITLE, wrap=False, shrink=True)
_LINK = replace(styles.LINK, size=9, horizontal="left", indent=1)
_SUBLAYER = replace(styles.SMALL, shrink=True, horizontal="left")
_CREDIT = styles.cell_look("result", "0.00")
_CHOSEN = rules.fill(styles.blend(styles.WHITE, styles.HEAT, 0.6))


def why_page(layout: TransformerLayout, stage: Stage) -> TransformerPage:
    page = TransformerPage(layout, stage, _UNIT)
    page.width = _WIDTH
    page.introduced()
    for part in (_question, _lens, _credit, _patch, _neighbours):
        part(page)
    return page


def more_links(layout: TransformerLayout, stage: Stage) -> list[Link]:
    """The sheets with the arithmetic link back to the sheet Why."""
    if stage.stack != "why":
        return []
    tab = layout.tabs[Stage("why", "front")]
    return [(layout.say("nav.why", tab=tab.title), tab.top)]


def _question(page: TransformerPage) -> None:
    page.skip()
    _repeat(page, "in_text")
    _repeat(page, "out_text")
    _step(page)
    page.sheet.selected = _typed(page, "in_watch", _FIELD)._replace(width=1)
    _number(page, "why_token", "General")
    _number(page, "why_logit", "0.000")
    rules.alert_unless(page, _repeat(page, "out_status"), "OK")


def _step(page: TransformerPage) -> None:
    """A copy of `in_step`, which is typed on the first sheet."""
    layout = page.layout
    step = layout.graph["in_step"]
    _caption(page, layout.title(step))
    look = replace(styles.cell_look("copy", "General"), size=11)
    cell = grids.draw_copy(page, step, page.row, LEFT + _LABEL, look)
    span = Span(page.row, cell.right, 1, LEFT + page.width - cell.right)
    page.link(span, layout.say("why.step"), step.name, _LINK)
    page.row += 1


def _lens(page: TransformerPage) -> None:
    say = page.layout.say
    spec = page.layout.spec
    top = _start(page, "lens")
    after = say("why.after_sublayer" if spec.has_sublayer_lens else "why.after")
    page.put(top, LEFT, after, _TITLE)
    _, logits, probs = _table(page, "lens_top", "lens_watch", "lens_prob")
    if spec.has_sublayer_lens:
        names = [say(f"sublayer.{sublayer}.short") for sublayer in spec.sublayers_in("dec")]
        for row, name in enumerate([say("why.part.embeddings"), *names], probs.row):
            page.put(row, probs.right, name, _SUBLAYER)
    axes = after, say("why.logit")
    chart = plots.single_curve(page, say("why.lens.chart"), axes, logits, LEFT)
    chart.series[0].marker.symbol = "circle"
    _chart(page, chart, top, _CHART, _LENS_ROWS)
    _end(page, "lens", "lens")


def _credit(page: TransformerPage) -> None:
    layout = page.layout
    _start(page, "credit")
    blocks = layout.among(["credit_heads", "credit_cross", "credit_ffn"])
    maps = [_heat_map(page, block) for block in blocks]
    lines = [maps[:1]]
    for figure in [*maps[1:], _sum(page)]:
        if sum(x.width for x in lines[-1]) + figure.width > page.width:
            lines.append([])
        lines[-1].append(figure)
    figures.place(page, figures.down([figures.across(line) for line in lines], gap=1))
    rules.by_sign(page, *map(layout.span, blocks))
    _end(page, "credit", "credit", "switches")


def _heat_map(page: TransformerPage, block: Block) -> Figure:
    """Layers down, and heads across."""
    say = page.layout.say
    layers, heads = block.shape

    def draw(row: int, col: int) -> None:
        title = Span(row, col + 1, 1, heads) if heads > 1 else Span(row, col, 1, 2)
        look = replace(_TITLE, horizontal="center" if heads > 1 else "right")
        page.box(title, page.layout.title(block), look)
        for head in range(heads if block.cols.name == "head" else 0):
            page.put(row + 1, col + 1 + head, say("sheet.head", head=head + 1), styles.COLUMN_LABEL)
        for layer in range(layers):
            page.put(row + 2 + layer, col, say("sheet.layer", layer=layer + 1), styles.ROW_LABEL)
        grids.draw_block(page, block, row + 2, col + 1, _CREDIT)

    return Figure(2 + layers, 1 + heads, draw)


def _sum(page: TransformerPage) -> Figure:
    layout = page.layout
    parts, total = layout.among(["credit_parts", "credit_total"])
    names = [*layout.labels(parts.rows), layout.title(total)]

    def draw(row: int, col: int) -> None:
        page.box(Span(row, col, 1, 3), layout.title(parts), replace(_TITLE, horizontal="right"))
        for down, name in enumerate(names, 2):
            page.box(Span(row + down, col, 1, 2), name, styles.ROW_LABEL)
        end = grids.draw_block(page, parts, row + 2, col + 2, _CREDIT).bottom
        grids.draw_block(page, total, end, col + 2, replace(_CREDIT, bold=True, fill=page.hue.pale))

    return Figure(2 + len(names), 3, draw)


def _patch(page: TransformerPage) -> None:
    layout = page.layout
    stack = page.layout.spec.stacks[0]
    _start(page, "patch")
    _typed(page, "in_other_text", page.width - _LABEL)
    for name in ("in_patch_layer", "in_patch_position"):
        _number(page, name, "General")
    page.skip()
    own, other = layout.among([f"{stack}_tokens", f"other_{stack}_tokens"])
    for first in range(0, own.rows.size, page.width - _LABEL):
        part = slice(first, first + page.width - _LABEL)
        _tokens(page, {"own": own[part], "other": other[part]})
    page.skip()
    _caption(page, layout.say("why.own_logit"))
    look = replace(styles.cell_look("copy", "0.000"), size=11, color=styles.INK, italic=False)
    grids.draw_copy(page, layout.graph["lens_watch"][-1], page.row, LEFT + _LABEL, look)
    page.row += 1
    _number(page, "out_other_logit", "0.000")
    _number(page, "out_patched_logit", "0.000")
    _number(page, "patch_share", "0%")
    _end(page, "patch", "patch")


def _tokens(page: TransformerPage, texts: dict[str, Expr]) -> None:
    """A stretch of both texts under its positions. The one that is patched stands out."""
    top = page.row
    col = LEFT + _LABEL
    axis = texts["own"].rows
    grids.draw_labels(page, replace(axis, labels=None), top, col, down=False)
    page.row += 1
    for key, tokens in texts.items():
        label = page.layout.say(f"why.run.{key}")
        page.box(Span(page.row, LEFT, 1, _LABEL), label, styles.ROW_LABEL)
        look = replace(styles.cell_look("copy", "General"), color=styles.INK, italic=False)
        grids.draw_copy(page, tokens.T, page.row, col, look)
        page.row += 1
    span = Span(top + 1, col, 2, axis.size)
    chosen = rules.fixed(*page.near("in_patch_position"))
    test = f"{rules.column_number(span)}+{axis.offset}={chosen}+1"
    page.sheet.rules.append((span, rules.when(test, fill=_CHOSEN)))


def _neighbours(page: TransformerPage) -> None:
    _start(page, "near")
    _typed(page, "in_neighbour", _FIELD)
    page.skip()
    top = page.row
    tokens, _, points = _table(page, "near_tokens", "near_cosines", "near_points")
    _chart(page, _neighbours_plot(page, tokens, points), top, _CHART + 1, _PLOT_ROWS)
    _end(page, "near", "neighbours")


def _neighbours_plot(page: TransformerPage, tokens: Span, points: Span) -> Chart:
    layout = page.layout
    tab = page.sheet.title

    def line(name: str, row: int) -> str:
        place = layout.places[name]
        return Span(place.row + row, place.col, 1, 2).on(place.sheet)

    lines = [
        (Span(tokens.row + r, tokens.col).on(tab), line("near_lines_x", r), line("near_lines_y", r))
        for r in range(tokens.height)
    ]
    x, y = (points._replace(col=points.col + c, width=1).on(tab) for c in range(2))
    return charts.points_with_leaders(layout.say("why.near.chart"), x, y, lines)


def _start(page: TransformerPage, picture: str) -> int:
    page.section(page.layout.say(f"why.{picture}.title"))
    return page.row


def _end(page: TransformerPage, picture: str, *kinds: str) -> None:
    """How to read the picture, and links to its arithmetic."""
    layout = page.layout
    page.skip(5)
    page.paragraph(layout.say(f"why.{picture}.reading"), _READING)
    tabs = {stage.kind: tab for stage, tab in layout.tabs.items() if stage.kind in kinds}
    page.links([(layout.say(f"why.link.{kind}", tab=x.title), x.top) for kind, x in tabs.items()])


def _table(page: TransformerPage, *names: str) -> list[Span]:
    """Blocks over the same rows, side by side under their titles."""
    layout = page.layout
    top = page.row
    col = LEFT + 1
    spans = []
    for block in layout.among(names):
        if block.cols.size > 1:
            grids.draw_labels(page, block.cols, top, col, down=False)
        else:
            page.put(top, col, layout.title(block), _TITLE)
        spans.append(grids.draw_block(page, block, top + 1, col))
        col = spans[-1].right
    grids.draw_labels(page, block.rows, top + 1, LEFT, down=True)
    page.row = spans[-1].bottom
    return spans


def _chart(page: TransformerPage, chart: Chart, top: int, left: int, rows: int) -> None:
    page.row = max(page.row, top + rows)
    span = Span(top, left, page.row - top, LEFT + page.width - left)
    page.sheet.charts.append((span, chart))


def _caption(page: TransformerPage, text: str) -> None:
    page.box(Span(page.row, LEFT, 1, _LABEL), text, _CAPTION)
    page.grow(page.row, 19)


def _aside(page: TransformerPage, block: Block, col: int) -> None:
    """The block's sentence ends the line, or stands below a field that fills it."""
    if col == LEFT + page.width:
        page.row += 1
        col = LEFT + _LABEL
    page.end_line(col, page.layout.about(block), SIDE_NOTE)


def _text_look(role: str, digits: str) -> Look:
    return replace(styles.cell_look(role, digits), size=11, horizontal="left", indent=1)


def _typed(page: TransformerPage, name: str, width: int) -> Span:
    block = page.layout.graph[name]
    span = Span(page.row, LEFT + _LABEL, 1, width)
    _caption(page, page.layout.title(block))
    forms.draw_field(page, block, span, _text_look("input", "@"))
    _aside(page, block, span.right)
    return span


def _repeat(page: TransformerPage, name: str) -> Span:
    """A text of the first sheet."""
    block = page.layout.graph[name]
    span = Span(page.row, LEFT + _LABEL, 1, page.width - _LABEL)
    _caption(page, page.layout.title(block))
    forms.draw_field(page, block, span, _text_look("copy", "General"), copy=True)
    page.row += 1
    return span


def _number(page: TransformerPage, name: str, digits: str) -> None:
    block = page.layout.graph[name]
    _caption(page, page.layout.title(block))
    look = replace(styles.cell_look(block.role, digits), size=11, bold=block.role == "result")
    _aside(page, block, grids.draw_block(page, block, page.row, LEFT + _LABEL, look).right)


GROUPS = {"why": Group(80, Hue("2F5D8C", "E3ECF5"), "why")}
DESIGNS = {
    "why": Design(why_page, place=2),
    "switches": Design(highlights=("out_text", "out_loss", "why_token", "why_logit")),
}
