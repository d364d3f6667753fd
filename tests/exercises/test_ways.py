"""Any right formula gets its mark. Each file holds another way in every block."""

import numpy as np
import pytest

from tests.exercises.students import key_of, student
from tests.exercises.ways import FAMILIES, SETTINGS, misjudged, wrapped
from xlsxformer.features.exercises.judging import mark_file
from xlsxformer.xlsx.read import CellError

pytestmark = pytest.mark.usefixtures("remembered_sheets")
Z = "hidden_z"
PRODUCT = "(MMULT(in_x,w_hidden)+w_hidden_bias)"


def dealt(verdict):
    """Files that between them hold each right way once, or every third wrong one.

    `benchmarks.marking --ways` tries each in every block of its family.
    """
    files = {}
    for blocks, right, wrong in FAMILIES:
        for index, way in enumerate(right if verdict == "right" else wrong[::3]):
            number, place = divmod(index, len(blocks))
            files.setdefault(number, {})[list(blocks)[place]] = way
    return [(ways, verdict) for ways in files.values()]


@pytest.mark.parametrize(("ways", "verdict"), dealt("right") + dealt("wrong"))
def test_each_way_is_judged(built, tmp_path, ways, verdict):
    exercise = built("byhand", settings=SETTINGS)
    assert misjudged(exercise, tmp_path / "ways.xlsx", ways, verdict) == []


@pytest.fixture
def exercise(built):
    return built("mlp", exercise=True)


@pytest.fixture
def mark(exercise, tmp_path):
    def mark(formula, saved=None, prepare=lambda edit: None):
        """The mark of Z. `saved` is what the student's application showed."""
        with student(exercise, tmp_path / "one.xlsx") as edit:
            prepare(edit)
            if saved is not None:
                edit.fill(Z, np.broadcast_to(saved, edit.book.areas[Z].shape))
            edit.array_formula(Z, formula)
        return mark_file(tmp_path / "one.xlsx").marks[0]

    return mark


def test_a_spill_in_spare_cells_is_followed(mark):
    def spill(edit):
        spare = edit.book.areas[Z]._replace(row=200, col=2)
        edit.array_formula(spare, f"LET(q,{PRODUCT},2*q)")

    assert mark("_xlfn.ANCHORARRAY(B200)/2", prepare=spill).verdict == "right"
    assert mark("_xlfn.ANCHORARRAY(B200)", prepare=spill).verdict == "wrong"


@pytest.mark.parametrize(
    ("formula", "named"),
    [
        (f"LET(q,{PRODUCT},q*AGGREGATE(9,6,1))", "AGGREGATE"),
        (f"IFERROR(QUERY({PRODUCT}),0.5)", "QUERY"),
        (wrapped('IMPORTRANGE("a file","A1")'), "DUMMYFUNCTION"),
        (f"LET(q,{PRODUCT},q*PRODUCT(SEQUENCE(2)^0))", "this formula"),  # IronCalc's gives an error
        (f"LET(q,{PRODUCT},IFERROR(q*PRODUCT(SEQUENCE(2)^0),0))", "IFERROR"),  # and this hides it
    ],
)
def test_what_no_engine_can_do_is_not_marked_wrong(mark, formula, named):
    found = mark(formula)
    assert found.verdict == "unsupported"
    assert named in found.reason


def test_the_values_of_the_students_application_decide_a_doubt(exercise, mark):
    right = key_of(exercise).stored(Z)
    doubtful = f"LET(q,{PRODUCT},IFERROR(2*q,0))"
    assert mark(doubtful).verdict == "unsupported"
    assert mark(doubtful, 2 * right).verdict == "wrong"
    assert mark(f"LET(q,{PRODUCT},2*q)", right).verdict == "unsupported"
    misfit = "LET(x,in_x,MMULT(w_hidden,x))"
    assert mark(misfit, CellError("#VALUE!")).verdict == "wrong"


def test_a_variable_is_no_source_of_numbers(mark):
    assert mark("LET(x,0.25,x)").verdict == "typed"


def test_a_true_circle_through_a_whole_column_is_wrong(exercise, mark):
    column = key_of(exercise).areas[Z].cell().rstrip("0123456789")
    found = mark(f"{PRODUCT}+0*SUM({column}:{column})")
    assert (found.verdict, "circular" in found.reason) == ("wrong", True)
