"""A classic slip is named, in the handout's language, and a slip of the pen is not."""

import numpy as np
import pytest

from tests.exercises.students import student
from tests.exercises.test_handouts import A, H, by_pencil
from xlsxformer.features.exercises.judging import mark_file
from xlsxformer.texts import catalogue
from xlsxformer.transformer.slips import SLIPS

pytestmark = pytest.mark.usefixtures("remembered_sheets")


def marked(handout, path, answers=None, formulas=None):
    with student(handout.path, path) as edit:
        for name, values in (answers or {}).items():
            edit.fill(name, values)
        for name, formula in (formulas or {}).items():
            edit.array_formula(name, formula)
    return {mark.block: mark for mark in mark_file(path).marks}


# Each block is judged on its own, so one file holds a slip in every block.
@pytest.mark.parametrize(
    "slips",
    [
        {
            f"{A}_q": (f"MMULT(dec_in,TRANSPOSE(w_{A}_q))", "turned_weights"),
            f"{H}_scores": (f"MMULT({H}_q,{H}_k)", "no_transpose"),
            f"{H}_scaled": (f"{H}_scores", "no_scaling"),
            f"{H}_exp": (f"EXP({H}_scaled-{H}_max)", "no_mask"),
            f"{H}_sum": (f"MMULT(TRANSPOSE({H}_exp),{{1;1;1}})", "columns"),
            f"{H}_pattern": (f"ROUND({H}_exp,2)/{H}_sum", "rounded"),
            f"{H}_z": (f"MMULT({H}_pattern,{H}_k)", "keys_for_values"),
            f"{A}_add": (f"{A}_out", "no_residual"),
            "out_probs": ("out_exp/out_sum+0.01", ""),
        },
        {
            f"{A}_q": (f"MMULT(dec_in,w_{A}_k)", "other_weights"),
            f"{H}_scores": (f"MMULT({H}_k,TRANSPOSE({H}_q))", "turned_scores"),
            f"{H}_scaled": (f"{H}_scores/SQRT(3)", "divisor"),
            f"{H}_exp": (f"EXP({H}_masked)", "no_maximum"),
            f"{H}_sum": (f"{H}_max/0", ""),
            f"{H}_pattern": (f"{H}_exp/MMULT({{1,1,1}},{H}_exp)", "columns"),
            f"{H}_z": (f"MMULT(TRANSPOSE({H}_pattern),{H}_v)", "turned_pattern"),
        },
    ],
)
def test_slips_in_formulas(one, tmp_path, slips):
    formulas = {name: formula for name, (formula, _) in slips.items()}
    marks = marked(one("formulas").handout, tmp_path / "back.xlsx", formulas=formulas)
    found = {name: (marks[name].verdict, marks[name].slip) for name in slips}
    assert found == {name: ("wrong", slip) for name, (_, slip) in slips.items()}


# Each block follows from the student's own earlier ones, so here too a file holds several slips.
@pytest.mark.parametrize(
    "slips",
    [
        {
            "scores": ("turned_scores", lambda x: x["scores"].T),
            "scaled": ("no_scaling", lambda x: x["scores"]),
            "pattern": ("columns", lambda x: x["exp"] / x["exp"].sum(0)),
            "z": ("keys_for_values", lambda x: x["pattern"] @ x["k"]),
        },
        {
            "scaled": ("divisor", lambda x: x["scores"] / 3**0.5),
            "exp": ("no_mask", lambda x: np.exp(x["scaled"] - x["scaled"].max(1, keepdims=True))),
        },
        {
            "exp": ("rounded", lambda x: x["exp"].round(1)),
            "z": ("rounded", lambda x: x["pattern"].round(1) @ x["v"]),
        },
    ],
)
def test_a_slip_by_hand_after_another_slip(one, tmp_path, slips):
    handout, key = one("numbers")
    own = {name: key.stored(f"{H}_{name}") for name in "kv"}

    def write(name, values):
        values[-1, 0] += name == f"{A}_q"  # so that the true numbers explain nothing
        part = name.removeprefix(f"{H}_")
        own[part] = values
        if part in slips:
            own[part] = slips[part][1](own).round(2)
        return own[part]

    marks = marked(handout, tmp_path / "back.xlsx", by_pencil(key, write))
    lost = {name: mark.slip for name, mark in marks.items() if mark.verdict != "right"}
    assert lost == {f"{A}_q": ""} | {f"{H}_{part}": slip for part, (slip, _) in slips.items()}


def test_slips_of_the_pen_get_no_diagnosis(one, tmp_path):
    handout, key = one("numbers")
    for seed in range(2):
        random = np.random.default_rng(seed)

        def write(name, values, random=random):
            values.flat[random.integers(values.size)] += random.choice([-0.4, 0.1, 0.27, 2])
            return values

        marks = marked(handout, tmp_path / "back.xlsx", by_pencil(key, write))
        assert {(mark.verdict, mark.slip) for mark in marks.values()} == {("wrong", "")}


@pytest.mark.parametrize(
    ("lang", "title", "reason", "diagnosis"),
    [
        ("en", "Head 1: scaled scores", "is right", "These are the scores before dividing by √d."),
        ("zh", "头 1：缩放后的分数", "正确的是", "这是除以 √d 之前的分数。"),
    ],
)
def test_a_mark_speaks_the_language_of_its_handout(one, tmp_path, lang, title, reason, diagnosis):
    handout, key = one("numbers") if lang == "en" else one("numbers", lang=lang)
    answers = {f"{H}_scaled": key.stored(f"{H}_scores")}
    mark = marked(handout, tmp_path / "back.xlsx", answers)[f"{H}_scaled"]
    assert mark.title == title
    assert reason in mark.reason
    assert mark.diagnosis.startswith(diagnosis)


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_every_slip_has_its_texts(lang):
    slips = {slip for entries in SLIPS.values() for slip, _ in entries}
    assert {f"slip.{x}.{part}" for x in slips for part in ("name", "about")} <= {*catalogue(lang)}
