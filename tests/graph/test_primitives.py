"""Each primitive's formula, value and gradient must agree, whichever way round its blocks lie."""

import re

import numpy as np
import pytest

from tests.support import resave_in_libreoffice
from xlsxformer.address import Address
from xlsxformer.engines.blockwise import Evaluator
from xlsxformer.graph import functions as f
from xlsxformer.graph.backward import add_gradients
from xlsxformer.graph.blocks import FRONT, Graph
from xlsxformer.graph.evaluate import evaluate, needed, run
from xlsxformer.graph.expr import Axis, below, beside
from xlsxformer.graph.formula import GraphError, Place, literal
from xlsxformer.graph.lookups import Find, Lookup, Pick
from xlsxformer.graph.rearranging import Rearranged
from xlsxformer.graph.reductions import Maximum, Total, row_sum
from xlsxformer.graph.scope import Scope
from xlsxformer.xlsx.package import save
from xlsxformer.xlsx.read import Workbook
from xlsxformer.xlsx.sheet import Grid, GridFormula, Look, Sheet

SHAPES = {"aa": (3, 4), "bb": (3, 4), "ww": (4, 2), "row": (1, 4), "col": (3, 1)}
CASES = {
    "precedence": lambda x: x.aa - (x.bb - x.row) / (x.col * x.col + 1) * -x.aa - -2 * x.bb,
    "product": lambda x: (x.aa + x.row) @ x.ww,
    "transposed product": lambda x: (x.ww.T @ x.aa.T).T * x.col,
    "outer product": lambda x: (x.col + 1) @ (x.row - 1),
    "slices that fill": lambda x: beside([x.aa[:, 2:] * 2, x.aa[:, :2]]),
    "slices that overlap": lambda x: x.aa[1:, :3] * x.aa[:2, 1:],
    "below": lambda x: below([x.row, x.aa * x.col]),
    "reductions": lambda x: f.row_mean(x.aa) * f.row_variance(x.bb) + f.row_sum_of_squares(x.aa),
    "column sums": lambda x: row_sum((x.aa * x.bb).T).T + x.row,
    "functions": lambda x: f.LN(f.EXP(x.aa) + 1) * f.TANH(x.bb) + f.NORMSDIST(x.aa) * (x.bb > 0),
    "only some rows": lambda x: f.only_where(x.ids / 3, x.aa @ x.ww),
    "root": lambda x: x.aa / f.SQRT(x.col * x.col + 1e-5),
    "look-up": lambda x: Lookup(x.ww, x.ids),
    "look-up of a matrix": lambda x: Lookup(x.ww[:, 1], x.ids * x.ids.T / 3),
    "pick": lambda x: Pick(x.aa, x.ids),
    "waves and powers": lambda x: f.SIN(x.aa) * f.COS(x.bb) + f.POWER(f.ABS(x.aa) + 1, x.row),
    "rearranged once each": lambda x: rearranged(x, lambda a, b: np.vstack([b[1:], a, b[:1]]).T),
    "repeated and left out": lambda x: rearranged(x, lambda a, b: np.hstack([a[[0, 0]], b.T[:2]])),
}


def rearranged(x, arrange):
    """`arrange` is given the numbers of the cells of two matrices."""
    cells = arrange(*np.arange(24).reshape(2, 3, 4))
    origins = np.array(np.unravel_index(cells, (2, 3, 4)))
    return Rearranged(Axis("r", len(cells)), Axis("c", cells.shape[1]), [x.aa, x.bb], origins)


class Operands:
    def __init__(self, s, seed):
        random = np.random.default_rng(seed)
        for name, (rows, cols) in SHAPES.items():
            values, axes = random.normal(size=(rows, cols)), (Axis("r", rows), Axis("c", cols))
            setattr(self, name, s.constant(name, values, *axes, role="weight"))
        self.ids = s.constant("ids", [3, 0, 3], Axis("r", 3))


def differentiated(case, seed=0, prefix="x"):
    s = Scope(Graph(), FRONT, Address(prefix))
    result = s.block("result", "", CASES[case](Operands(s, seed)))
    s.block("loss", "", Total(result * result))
    return s.graph, add_gradients(s.graph, s.graph[s.name("loss")])


def write(path, blocks, flipped=()):
    places = {name: Place("S", 2 + 8 * n, 2, name in flipped) for n, name in enumerate(blocks)}
    grids, names = [], {}
    for name, block in blocks.items():
        place = places[name]
        values = np.zeros(block.shape) if block.bands else block.value()
        fills = [
            GridFormula(
                *((t.cols, t.rows) if place.flipped else (t.rows, t.cols)), t.formula, t.array
            )
            for t in (block.tiles(places) if block.bands else ())
        ]
        grids.append(
            Grid(place.row, place.col, values.T if place.flipped else values, Look(), fills)
        )
        names[name] = grids[-1].span.on("S")
    save(path, [Sheet("S", grids)], names)


@pytest.mark.parametrize("seed", range(3))
def test_formulas_give_the_numpy_values(tmp_path, seed):
    """One workbook has all cases. A block's name starts with its case."""
    blocks, values = {}, {}
    for case in CASES:
        graph, _ = differentiated(case, seed, prefix=re.sub(r"\W", "_", case))
        blocks |= graph.blocks
        values |= evaluate(graph)
    random = np.random.default_rng(seed)
    flipped = {name for name in blocks if seed and random.random() < 0.5}
    write(tmp_path / "graph.xlsx", blocks, flipped)
    recalculated = Evaluator(Workbook(tmp_path / "graph.xlsx")).run({})
    for name, expected in values.items():
        actual = recalculated[name].T if name in flipped else recalculated[name]
        np.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("case", CASES)
def test_gradients_are_the_slopes_of_the_loss(case):
    graph, gradients = differentiated(case)
    values, step = evaluate(graph), 1e-6
    assert gradients
    for weight, grad in gradients.items():
        slopes = np.zeros(weight.shape)
        for cell in np.ndindex(weight.shape):
            for sign in (1, -1):
                moved = weight.value().copy()
                moved[cell] += sign * step
                loss = run(needed(graph, ["x_loss"]), {weight.name: moved})["x_loss"].item()
                slopes[cell] += sign * loss / (2 * step)
        np.testing.assert_allclose(values[grad.name], slopes, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    ("constant", "text"),
    [(1e-5, "1E-05"), (1e21, "1E+21"), (-4294967295, "-4294967295"), ('say "=1"', '"say ""=1"""')],
)
def test_literals_are_written_as_every_engine_reads_them(constant, text):
    assert literal(constant).text == text


def test_what_no_sheet_can_do_is_refused():
    s = Scope(Graph(), FRONT, Address("x"))
    x = Operands(s, 0)
    with pytest.raises(GraphError, match="cannot multiply"):
        x.aa @ x.bb
    with pytest.raises(GraphError, match="do not broadcast"):
        x.aa + x.ww
    s.block("nested", "", row_sum(x.aa).T @ x.bb)
    with pytest.raises(GraphError, match="make it a block"):
        list(s.graph["x_nested"].tiles(dict.fromkeys(s.graph.blocks, Place("S", 1, 1))))


def test_a_half_is_rounded_away_from_zero_and_the_largest_element_is_found(tmp_path):
    s = Scope(Graph(), FRONT, Address("x"))
    x = s.constant("x", [2.5, -2.5, -0.4, 3.5], Axis("r", 2), Axis("c", 2), role="weight")
    s.block("rounded", "", f.ROUND(x, 0))
    s.block("largest", "", Maximum(x))
    write(tmp_path / "book.xlsx", s.graph.blocks)
    for values in (evaluate(s.graph), Evaluator(Workbook(tmp_path / "book.xlsx")).run()):
        assert values["x_rounded"].tolist() == [[3, -3], [0, 4]]
        assert values["x_largest"].item() == 3.5


@pytest.mark.libreoffice
def test_libreoffice_finds_the_only_entry(tmp_path):
    """The trace of a model with one attention and one head looks through such a list."""
    s = Scope(Graph(), FRONT, Address("x"))
    entries = s.constant("entries", "only", style="text")
    s.block("places", "", beside([Find(entries & "", x, -1) for x in ("only", "other")]) + 5)
    write(tmp_path / "book.xlsx", s.graph.blocks)
    saved = Workbook(resave_in_libreoffice(tmp_path / "book.xlsx", tmp_path / "saved.xlsx"))
    assert saved.read(saved.area("x_places")).tolist() == [[5, 4]]
