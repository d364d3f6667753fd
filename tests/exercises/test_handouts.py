"""Handouts: what they show agrees with the marks, and they hold nothing to copy."""

import re
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tests.exercises.conftest import STUDENT, editions
from tests.exercises.students import student
from tests.support import edited, resave_in_libreoffice
from xlsxformer import XlsxformerError
from xlsxformer.engines import recalculate
from xlsxformer.engines.blockwise import Evaluator
from xlsxformer.features.exercises.handout import Handout
from xlsxformer.features.exercises.judging import mark_file
from xlsxformer.features.exercises.teaching import teaching_of
from xlsxformer.load import load_source
from xlsxformer.sheets.contents import write_workbook
from xlsxformer.transformer import exercises
from xlsxformer.xlsx.read import CellError, as_numbers, open_book

pytestmark = pytest.mark.usefixtures("remembered_sheets")
A, H = "dec_1_attn", "dec_1_attn_h1"
RELEASED = Path(__file__).parents[1] / "course" / "stored" / "0.2.0" / "homework"


def by_pencil(key, slip=lambda name, values: values, x=None):
    """Attention as a student works it, going on with the rounded numbers and any slips."""
    done = {}

    def write(name, values):
        done[name] = slip(name, values.round(2))
        return done[name]

    x = key.stored("dec_in") if x is None else x
    q = write(f"{A}_q", x @ key.stored(f"w_{A}_q"))
    scores = write(f"{H}_scores", q @ (x @ key.stored(f"w_{A}_k")).T)
    masked = write(f"{H}_scaled", scores / 2) + np.triu(np.full((3, 3), -np.inf), 1)
    exp = write(f"{H}_exp", np.exp(masked - masked.max(1, keepdims=True)))
    pattern = write(f"{H}_pattern", exp / write(f"{H}_sum", exp.sum(1, keepdims=True)))
    write(f"{H}_z", pattern @ x @ key.stored(f"w_{A}_v"))
    return done


@pytest.fixture
def hand_in(tmp_path):
    def hand_in(handout, answers=None, solved=(), then=lambda edit: None):
        """The path of a copy with these numbers, and the key's formulas for the `solved` blocks."""
        with student(handout.path, tmp_path / "back.xlsx", solved) as edit:
            for name, values in (answers or {}).items():
                edit.fill(name, values)
            then(edit)
        return tmp_path / "back.xlsx"

    return hand_in


def ticks_in(path):
    """The first character of each tick that the student sees."""
    book = open_book(path)
    values = Evaluator(book).run()
    ticks = [f"tick_{name}" for name in book.spec.exercise]
    return "".join(values[x].item()[0] for x in ticks if x in values)


def judged(path):
    return ticks_in(path), mark_file(path)


def lost(marked):
    return {mark.block: mark.verdict for mark in marked.marks if mark.verdict != "right"}


def test_rounded_and_exact_numbers_both_count(one, hand_in):
    handout, key = one("numbers")
    exact = {name: key.stored(name) for name in handout.spec.exercise}
    for answers in (exact, {name: x.round(2) for name, x in exact.items()}, by_pencil(key)):
        ticks, marked = judged(hand_in(handout, answers))
        assert (ticks, marked.score) == ("✓" * 7, 7)


@pytest.mark.parametrize("number", [0, 3, 5])
def test_one_slip_costs_one_mark_and_gets_the_only_cross(one, hand_in, number):
    handout, key = one("numbers")
    spoiled = handout.spec.exercise[number]

    def slip(name, values):
        values[-1, 0] += name == spoiled
        return values

    ticks, marked = judged(hand_in(handout, by_pencil(key, slip)))
    assert lost(marked) == {spoiled: "wrong"}
    assert (ticks[: number + 1], ticks.count("✗")) == ("✓" * number + "✗", 1)


@pytest.mark.parametrize("filler", [0, 0.001, 1, [0, 0.01]])
def test_numbers_that_take_no_work_earn_nothing(one, hand_in, filler):
    handout, _ = one("numbers")
    answers = {x: np.resize(filler, handout.areas[x].shape) for x in handout.spec.exercise}
    assert mark_file(hand_in(handout, answers)).score == 0


@pytest.mark.parametrize("exam", [False, True])
def test_a_number_typed_as_text_counts_unless_the_handout_has_said_that_it_does_not(
    one, hand_in, exam
):
    handout, key = one("numbers", exam=exam)
    answers = by_pencil(key)
    q = answers[f"{A}_q"]

    def as_printed(edit):
        for minus, (row, col) in zip("−–－", np.argwhere(q < 0)[:3], strict=True):
            edit.type(f"{A}_q", f"{minus}{-q[row, col]:.2f}".replace(".", ","), row, col)

    ticks, marked = judged(hand_in(handout, answers, then=as_printed))
    assert (ticks[:1], marked.score) == (("", 7) if exam else ("✗", 6))
    assert exam or "Type the minus as a hyphen" in marked.marks[0].reason


def test_what_is_no_work_by_hand(one, hand_in):
    handout, key = one("numbers")

    def odd(edit):
        edit.array_formula(f"{A}_q", f"MMULT(dec_in,w_{A}_q)")
        edit.type(f"{H}_z", None)
        edit.formula(f"{H}_pattern", "2/2")  # a calculator

    marked = mark_file(hand_in(handout, by_pencil(key), then=odd))
    assert lost(marked) == {f"{A}_q": "formula", f"{H}_z": "blank"}
    marked = mark_file(hand_in(handout, then=lambda edit: edit.type(f"w_{A}_q", 7)))
    assert "weights" in marked.error


def test_work_on_another_text_gets_no_tick_and_a_reason(one, hand_in):
    handout, key = one("numbers")
    x = key.stored("w_dec_embed")[[0, 2, 3]] + key.stored("w_pos")
    answers = by_pencil(key, x=x)
    back = hand_in(handout, answers, then=lambda edit: edit.type("in_text", "the dog says"))
    ticks, marked = judged(back)
    assert ticks[0] == "?"
    assert "in_text is not as it was handed out" in marked.marks[0].reason
    # The sheet neither offers another text, nor has a copy of its own to type over.
    assert "the dog" not in " ".join(parts_of(handout.path).values())
    assert "exercise_text" not in handout.areas


def agree(ticks, marked):
    assert not marked.error
    if "✗" in ticks:
        assert marked.marks[ticks.index("✗")].verdict != "right", ticks
    for tick, mark in zip(ticks, marked.marks, strict=True):
        assert tick != "✓" or mark.verdict == "right" or mark.reason, mark


def test_however_numbers_are_typed_the_ticks_and_the_marks_agree(one, hand_in):
    handout, key = one("numbers")
    # Now and then, a student changes what was given.
    changes = [{"in_text": "the dog says"}, {"in_use_scaling": 0}, {"in_use_mask": 0}]
    seen = ""
    for seed, changed in enumerate([{}] * 4 + changes):
        random = np.random.default_rng(seed)

        def slip(name, values, random=random):
            error = random.choice([0] * 6 + [0.0099, 0.01, 0.02, 0.5])
            return values + error * random.integers(-1, 2, values.shape)

        ticks, marked = judged(hand_in(handout, by_pencil(key, slip) | changed))
        agree(ticks, marked)
        seen += ticks
    assert min(map(seen.count, "✓✗?")) >= 5


@pytest.mark.parametrize(("source", "seeds"), [("byhand", [2]), ("mlp", range(10))])
def test_however_formulas_are_written_the_ticks_and_the_marks_agree(one, hand_in, source, seeds):
    handout, key = one("formulas", source)
    names = handout.spec.exercise
    seen = ""
    for seed in seeds:
        random = np.random.default_rng(seed)

        def spoil(edit, random=random, seed=seed):
            for name in random.choice(names, 2):
                error = random.choice(["+1E-8", "+9E-7", "*1.01", "+1", "/0", "typed"])
                formula = edit.cell(name).find("{*}f")
                if error == "typed":
                    edit.fill(name, key.stored(name))
                elif formula is not None:
                    formula.text = f"({formula.text}){error}"
            if seed % 5 == 2:
                edit.type(*(("in_x", 3) if source == "mlp" else ("in_text", "the dog says")))

        ticks, marked = judged(hand_in(handout, solved=names, then=spoil))
        agree(ticks, marked)
        seen += ticks
    assert min(map(seen.count, "✓✗?")) >= len(seeds) // 3


def parts_of(path):
    with zipfile.ZipFile(path) as package:
        return {name: package.read(name).decode() for name in package.namelist()}


@pytest.mark.parametrize(
    ("kind", "exam", "settings"),
    [
        ("formulas", False, {}),
        ("numbers", False, {}),
        ("bugs", False, {}),
        ("numbers", True, {}),
        ("formulas", True, {"layout": "sheets", "heads": 2, "single_head": True}),
    ],
)
def test_a_handout_holds_no_answer_and_no_solution(one, kind, exam, settings):
    book, key = one(kind, exam=exam, **settings)
    parts = parts_of(book.path)
    assert ('state="hidden"' in parts["xl/workbook.xml"]) != exam
    assert not [x for x in book.areas if re.match("(check|trace|single|gen)_", x)]
    for name in (x for x in book.areas if re.match("(right|sure|sum|tick)_", x)):
        for formula in book.formulas_in(book.areas[name]):
            assert not re.search("MMULT|EXP|MAX", formula.text), name
    secret = [key.stored(name) for name in (*book.spec.exercise, "out_logits", "out_probs")]
    if kind == "bugs":  # what comes before the mistake is right, of course
        right = key.stored("out_logits")
        model = [x for x in book.areas if x.startswith("dec_") or x == "out_logits"]
        wrong = np.concatenate([as_numbers(book.stored(name)).ravel() for name in model])
        secret = [right[~np.isclose(right[..., None], wrong).any(-1)]]  # but for chance
    else:
        for name in book.spec.exercise:  # whole numbers are everywhere, so look for whole blocks
            assert not [x for x in book.areas if np.array_equal(book.stored(x), key.stored(name))]
    if exam and kind == "formulas":
        twins = [x for x in book.areas if re.fullmatch(r"dec.*_h\d_(scores|exp|pattern|z)", x)]
        assert len(twins) == 8 and not any(book.has_formula(name).any() for name in twins)
    numbers = np.array(re.findall(r"-?\d+\.\d+(?:[eE]-?\d+)?", " ".join(parts.values())), float)
    answers = np.concatenate([cells.ravel() for cells in secret])
    telling = answers[np.abs(answers - answers.round(4)) > 1e-7]
    assert len(telling) > 5
    assert np.abs(telling[:, None] - numbers).min() > 1e-9


def test_a_block_that_could_be_guessed_on_its_tick_gets_none():
    handout, _ = editions("numbers", "linear")  # its row total is one cell
    assert handout.values["out_exercise"].item() == "Blocks that are filled: 0 of 4"
    assert not [name for name in handout.graph.blocks if re.match("(right|sure|tick)_", name)]


@pytest.mark.parametrize("bug", list(exercises.MISTAKES))
def test_each_mistake_shows(bug, monkeypatch):
    monkeypatch.setattr(exercises, "MISTAKES", {bug: exercises.MISTAKES[bug]})
    settings = {"norm": "after"} if bug == "sample_variance" else {}
    with warnings.catch_warnings(action="error"):
        handout, key = editions("bugs", seed=0, **settings)
    assert np.abs(handout.values["out_logits"] - key.values["out_logits"]).max() >= 0.02
    assert handout.values["out_exercise"].item().startswith("✗")
    assert sum(bool(block.mistake) for block in handout.graph.blocks.values()) == 1


# Each block is judged on its own, so one file holds all mistakes that are made in different blocks.
@pytest.mark.parametrize("bugs", [sorted(exercises.MISTAKES.keys() - {"no_root"}), ["no_root"]])
def test_each_mistake_is_found_and_can_be_mended(bugs, monkeypatch, tmp_path):
    mistakes = teaching_of(load_source("byhand").spec).mistakes()

    def any_of_them(graph, block):
        return next(filter(None, (mistakes[bug](graph, block) for bug in bugs)), None)

    monkeypatch.setattr(exercises.Teaching, "mistakes", lambda self: {bugs[0]: any_of_them})
    handout, key = editions("bugs", seed=0, norm="after")
    spoiled = [block.name for block in handout.graph.blocks.values() if block.mistake]
    assert len(spoiled) == len(bugs)
    path, mended = tmp_path / "bug.xlsx", tmp_path / "mended.xlsx"
    write_workbook(path, *handout)
    live = Evaluator(open_book(path)).run()
    assert live["out_probs"] == pytest.approx(handout.values["out_probs"])
    assert live["out_exercise"].item().startswith("✗")
    untouched = mark_file(path)
    assert (untouched.score, untouched.out_of) == (0, 1)
    assert lost(untouched).keys() == set(spoiled)
    if len(bugs) > 1:
        write_workbook(tmp_path / "bug-key.xlsx", *key)
        with student(path, mended, spoiled):
            pass
        assert mark_file(mended).score == 1
        assert Evaluator(open_book(mended)).run()["out_exercise"].item().startswith("✓")


def test_a_mended_model_with_another_text_is_not_called_broken(one, tmp_path):
    handout, _ = one("bugs")
    with student(handout.path, tmp_path / "back.xlsx", handout.spec.exercise) as edit:
        edit.type("in_text", "the dog says")
    assert Evaluator(open_book(tmp_path / "back.xlsx")).run()["out_exercise"].item()[0] == "?"
    assert mark_file(tmp_path / "back.xlsx").score == 1


def test_only_formulas_and_values_tell_one_mistake_from_another(monkeypatch, tmp_path):
    seen = []
    for name, mistake in list(exercises.MISTAKES.items())[::4]:
        monkeypatch.setattr(exercises, "MISTAKES", {name: mistake})
        write_workbook(tmp_path / "bug.xlsx", *editions("bugs", seed=0)[0])
        book = open_book(tmp_path / "bug.xlsx")
        hidden = book.formula_at("right_all", 0, 0)
        seen.append((book.areas, book.spec, book.stored("exercise_handout").item(), hidden))
    assert all(each == seen[0] for each in seen)


@pytest.mark.parametrize("seed", [1, 2])
def test_own_numbers_keep_the_lesson_of_byhand(seed):
    _, key = editions("numbers", seed=seed)
    assert len(np.unique(key.source.weights["w_dec_embed"], axis=0)) == 6
    assert key.values["out_text"].item().strip() == "meow"
    the, cat, says = key.values[f"{H}_pattern"][-1]
    assert max(the, says) + 0.1 <= cat <= 0.9
    assert not np.any(key.values[f"{H}_scores"] % 1)
    assert np.abs(key.values[f"{H}_scores"]).max() <= 9


def test_an_exam_drops_the_weights_of_a_side_lesson_too(tmp_path):
    handout, _ = editions("numbers", "scoring", exam=True)
    write_workbook(tmp_path / "exam.xlsx", *handout)
    marked = mark_file(tmp_path / "exam.xlsx")
    assert {mark.verdict for mark in marked.marks} == {"blank"}


def test_a_handout_may_ask_for_a_side_lesson_or_a_look_up():
    handout, _ = editions("formulas", "walkthrough", exercise="*_pattern, enc_embed")
    assert "single_pattern" in handout.source.spec.exercise


@pytest.mark.parametrize(
    ("settings", "blank"),
    [
        (
            {"layout": "sheets", "backward": True, "exercise": f"grad_w_out, {H}_pattern"},
            [f"{H}_pattern", "grad_w_out"],
        ),
        # With one head, the lesson on one wide head has the same numbers as the model.
        ({"single_head": True, "exercise": "single_pattern"}, ["single_pattern", f"{H}_pattern"]),
        ({"compare_scoring": True, "exercise": "compare_concat_exp"}, ["compare_concat_exp"]),
    ],
)
def test_a_handout_beyond_the_forward_pass_holds_nothing_to_copy(one, hand_in, settings, blank):
    handout, key = one("formulas", seed=0, **settings)
    assert sorted(handout.spec.exercise) == sorted(blank)
    assert mark_file(hand_in(handout, solved=blank)).score == len(blank)
    # Any numbers wake the blocks that wait. None of those may then show an answer.
    junk = hand_in(handout, {name: np.full(key.areas[name].shape, 0.3) for name in blank})
    values = Evaluator(open_book(junk)).run()
    shown = [values[name] for name in handout.areas if values[name].dtype != object]
    shown = np.concatenate([cells.ravel() for cells in shown])
    for name in blank:
        answer = key.stored(name)
        telling = answer[np.abs(answer - answer.round(4)) > 1e-7]
        assert np.abs(telling[:, None] - shown).min() > 1e-9, name


@pytest.mark.parametrize(
    ("kind", "blocks"), [("formulas", f"gen_logits, {H}_exp"), ("numbers", "gen_logits")]
)
def test_generation_is_refused_where_it_repeats_an_answer(kind, blocks):
    with pytest.raises(XlsxformerError, match="would give an answer away"):
        editions(kind, exercise=blocks, text="the", steps=2, seed=0)


def test_blocks_are_called_by_titles_that_tell_them_apart():
    handout, _ = editions("numbers", seed=0, layers=2, exercise="dec_?_attn_h1_exp, dec_1_attn_q")
    assert Handout.from_cell(handout.graph["exercise_handout"].value().item()).titles == (
        "Queries",
        "Decoder › Layer 1 › Self-attention › Head 1: exponentials",
        "Decoder › Layer 2 › Self-attention › Head 1: exponentials",
    )


def test_the_head_of_a_task_is_marked(one, hand_in, without_hangul):
    folder = Path(__file__).parents[1] / "checkpoints" / "fixtures" / "tasks" / "distil_classes"
    small = {"text": "a cat", "max_tokens": 4, "max_bytes": 5}
    handout, _ = one("formulas", str(folder), exercise="out_logits", **small)
    assert mark_file(hand_in(handout, solved=["out_logits"])).score == 1


def test_gradients_can_be_handed_out_but_not_in_an_exam(one, hand_in):
    settings = {"backward": True, "exercise": "grad_w_out"}
    handout, _ = one("formulas", "linear", **settings)
    ticks, marked = judged(hand_in(handout, solved=["grad_w_out"]))
    assert (ticks, marked.score) == ("✓", 1)
    with pytest.raises(XlsxformerError, match="no part of the forward pass"):
        editions("formulas", "linear", exam=True, **settings)


def test_a_handout_of_the_last_release_is_marked(tmp_path):
    (handout,), (key,) = RELEASED.glob("handouts/*"), RELEASED.glob("keys/*")
    with edited(handout, tmp_path / "back.xlsx") as edit:
        for name, values in by_pencil(open_book(key)).items():
            edit.fill(name, values)
    assert mark_file(tmp_path / "back.xlsx").score == 7


@pytest.mark.libreoffice
@pytest.mark.parametrize("kind", ["formulas", "numbers"])
def test_libreoffice_shows_the_same_ticks_and_keeps_the_marks(one, hand_in, tmp_path, kind):
    handout, key = one(kind)
    names = handout.spec.exercise
    solved = {"solved": names} if kind == "formulas" else {"answers": by_pencil(key)}
    back = hand_in(handout, **solved, then=lambda edit: edit.fill(names[-1], np.ones((3, 4))))
    ticks = ticks_in(back)
    saved = open_book(resave_in_libreoffice(back, tmp_path / "other.xlsx"))
    assert "".join(saved.stored(f"tick_{name}").item()[0] for name in names) == ticks
    assert ticks[:-1] == "✓" * (len(names) - 1) != ticks
    marked = mark_file(saved.path)
    assert (marked.handout.student, marked.score) == (STUDENT, len(names) - 1)


@pytest.mark.parametrize("kind", ["formulas", "numbers", "bugs"])
def test_a_new_handout_has_no_error_value_and_is_cached_as_it_calculates(one, kind):
    book, _ = one(kind)
    values = recalculate(book)
    for name in filter(lambda x: book.has_formula(x).any(), book.areas):
        assert not any(isinstance(cell, CellError) for cell in values[name].flat), name
        assert values[name].ravel().tolist() == pytest.approx(book.stored(name).ravel().tolist())
