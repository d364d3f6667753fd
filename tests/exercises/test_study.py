import numpy as np
import pytest

from tests.conformance.excel_rules import breaches
from tests.exercises.students import key_of, student
from xlsxformer import XlsxformerError, build_workbook, verify_workbook
from xlsxformer.engines import recalculate
from xlsxformer.features.exercises.editions import exercise_and_key
from xlsxformer.load import load_source
from xlsxformer.spec.parse import parse_setting
from xlsxformer.xlsx.read import CellError, open_book

pytestmark = pytest.mark.usefixtures("remembered_sheets", "shared_libreoffice")
LLAMA = {"steps": 2, "heads": 2, "kv_heads": 1, "d_model": 4, "d_ff": 3}
LLAMA |= {"max_tokens": 3, "text": "the cat", "examples": []}
ENGINES = ["formulas", pytest.param("libreoffice", marks=pytest.mark.libreoffice)]


@pytest.fixture
def exercise(built):
    return built("llama", settings=LLAMA, exercise=True)


def ticks(book, values):
    return [values[f"tick_{name}"].item() for name in book.spec.exercise]


def test_the_blocks_are_blank_and_the_key_verifies(exercise):
    book, key = open_book(exercise), key_of(exercise)
    assert len(book.spec.exercise) == 10
    for name in book.spec.exercise:
        assert not book.has_formula(name).any()
        assert (book.stored(name) == "").all()
    assert verify_workbook(key.path, trials=0).ok
    # Every product of a blank block stands behind an IF, which the rule does not look for.
    assert [breach for breach in breaches(exercise) if "text or blanks" not in breach] == []


@pytest.mark.parametrize("engine", ENGINES)
def test_an_unfilled_exercise_has_no_error_value_and_is_cached_as_it_calculates(exercise, engine):
    book = open_book(exercise)
    values = recalculate(book, engine)
    for name in book.areas:
        if book.has_formula(name).any():
            assert not any(isinstance(cell, CellError) for cell in values[name].flat), name
            cached = book.stored(name).ravel().tolist()
            assert values[name].ravel().tolist() == pytest.approx(cached), name


@pytest.mark.parametrize(
    ("template", "settings"),
    [
        ("translate", {"exercise": "dec_1_attn_q", "steps": 2}),  # generation has the same rows
        ("scoring", {"exercise": "*_1_attn_h1_scores"}),  # and so do the comparison and the trace
        ("linear", {"exercise": "out_probs"}),  # and the chart of the next token
        ("paper", {"steps": 2}),
    ],
)
def test_no_block_holds_an_answer(template, settings):
    exercise, key = exercise_and_key(load_source(template, settings))
    shown = np.concatenate([x.ravel() for x in exercise.values.values() if x.dtype != object])
    for name in exercise.source.spec.exercise:
        answers = key.values[name][(key.values[name] % 0.25) != 0]
        assert answers.size and not np.isclose(answers[:, None], shown, 1e-12, 0).any(), name


def test_only_a_hidden_sheet_holds_the_solutions(exercise):
    book = open_book(exercise)
    solution = "MMULT(dec_1_attn_norm,w_dec_1_attn_q)"
    holders = {x for x in book.sheets for f in book.cells(x).formulas if solution in f.text}
    assert holders and holders <= set(book.hidden_sheets)


def test_a_solved_exercise_is_the_whole_model(exercise, tmp_path):
    with student(exercise, tmp_path / "all.xlsx", open_book(exercise).spec.exercise):
        pass
    book, key = open_book(tmp_path / "all.xlsx"), key_of(exercise)
    values = recalculate(book)
    assert set(ticks(book, values)) == {"✓ Right"}
    assert values["out_exercise"].item() == "Blocks that are right: 10 of 10"
    for name in ("out_text", "out_loss", "out_checks", "trace_weight"):
        assert values[name].item() == pytest.approx(key.stored(name).item())


def test_ticks_go_by_the_students_own_earlier_answers(exercise, tmp_path):
    head = "dec_1_attn_h1"
    with student(exercise, tmp_path / "own.xlsx", [f"{head}_scores", f"{head}_sum"]) as edit:
        edit.array_formula("dec_1_attn_q", "=1+MMULT(dec_1_attn_norm,w_dec_1_attn_q)")
        scores = edit.book.areas[f"{head}_scores"]
        edit.formula(f"{head}_scaled", f"={scores.address()}/2")
    book = open_book(tmp_path / "own.xlsx")
    assert ticks(book, recalculate(book))[:5] == [
        "✗ Cells that are right: 0 of 24",
        "✓ Right",
        "✗ Cells that are right: 1 of 9",
        *["Waits for an earlier exercise"] * 2,
    ]


def key_with(template, **settings):
    return exercise_and_key(load_source(template, settings))[1]


@pytest.mark.parametrize(
    ("template", "settings"),
    [("linear", {}), ("paper", {"steps": 0, "layers": 1, "heads": 1}), ("translate", {"steps": 0})],
)
def test_a_seed_gives_other_answers_and_the_same_ones_again(template, settings):
    plain, first, again, second = (key_with(template, seed=x, **settings) for x in (0, 1, 1, 2))
    logits = [edition.values["out_logits"] for edition in (plain, first, again, second)]
    assert np.array_equal(logits[1], logits[2])
    assert all((logits[1].round(2) != logits[other].round(2)).mean() > 0.5 for other in (0, 3))
    assert any("nudged" in remark for remark in first.source.remarks) == (template != "paper")
    if template == "translate":  # it still predicts each word of the translation
        words = int(plain.values["dec_real"].sum())
        assert np.array_equal(logits[0][:words].argmax(1), logits[1][:words].argmax(1))


def test_the_teacher_chooses_by_names_and_patterns():
    settings = dict([parse_setting("exercise=out_loss, ENC_1_attn_h?_pattern")])
    exercise, key = exercise_and_key(load_source("walkthrough", settings))
    patterns = ("enc_1_attn_h1_pattern", "enc_1_attn_h2_pattern")
    assert exercise.source.spec.exercise == (*patterns, "out_loss")
    assert key.source.spec.exercise == ()


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("enc_1_atn_q", "matches no block.*nearest.* enc_1_attn_q"),
        ("w_out", "is given"),
        ("tok_ids", "is bookkeeping"),
        ("trace_score", "only repeats"),
        ("*", "the limit is 100"),
    ],
)
def test_a_bad_choice_is_refused_before_anything_is_written(tmp_path, choice, message):
    settings = {"exercise": choice, "steps": 0, "layers": 2 if choice == "*" else 1}
    with pytest.raises(XlsxformerError, match=message):
        build_workbook("paper", tmp_path / "x.xlsx", settings=settings)
    assert not list(tmp_path.iterdir())
