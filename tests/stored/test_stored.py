"""What users stored in each format opens whole today. See `make_stored.py`, `make_format_2.py`."""

from pathlib import Path

import pytest

from tests.checkpoints.tiny import FIXTURES, TEXT
from tests.layout.laid_out import graph_for
from tests.stored.make_stored import BLANK, SOLVED
from tests.support import edited
from xlsxformer import (
    XlsxformerError,
    build_workbook,
    list_blocks,
    mark_class,
    mark_exercises,
    open_workbook,
    show_block,
    verify_workbook,
)
from xlsxformer.graph.evaluate import evaluate
from xlsxformer.load import load_source
from xlsxformer.xlsx.format import FORMAT_VERSION
from xlsxformer.xlsx.read import open_book

pytestmark = pytest.mark.usefixtures("remembered_sheets")

HERE = Path(__file__).parent
FIRST = HERE / "1"
RELEASED = HERE / "2" / "released"
VERSIONS = sorted(folder.name for folder in HERE.glob("[0-9]*"))
WITH_A_TRIAL = ["mine", "edited", "formulas-key"]
WITHOUT = ["learn", "task", "model", "numbers-key"]


@pytest.fixture(params=VERSIONS, ids="version {}".format)
def stored(request):
    return HERE / request.param


@pytest.fixture(scope="module")
def next_logits():
    """What today's code gives for the model and the text of `checkpoint.xlsx`."""
    graph = graph_for(FIXTURES / "gpt2", {"text": TEXT, "steps": 1, "max_bytes": len(TEXT)})
    return evaluate(graph)["out_next_logits"]


def assert_same(name, old, values):
    """A checkpoint's workbook caches six digits of its results, and any other all of them."""
    tolerance = 1e-5 if old.stem in ("checkpoint", "task") else 1e-9
    expected = open_book(old).stored(name).astype(float)
    assert values.astype(float) == pytest.approx(expected, rel=tolerance, abs=1e-9)


def test_every_earlier_format_is_stored():
    assert {str(version) for version in range(1, FORMAT_VERSION)} <= set(VERSIONS)


def test_a_trained_model_s_workbook_verifies_and_shows_what_the_model_gives(stored):
    report = verify_workbook(stored / "digits.xlsx", trials=1)
    assert report.ok, report.failure
    values = evaluate(graph_for(stored / "digits", {"text": "421", "target": "four two one"}))
    assert show_block(stored / "digits.xlsx", "out_text").values.item() == "four two one"
    assert values["out_text"].item() == "four two one"
    assert_same("out_logits", stored / "digits.xlsx", values["out_logits"])


def test_a_workbook_of_the_first_release_takes_edits_and_builds_again(tmp_path):
    book = open_workbook(FIRST / "digits.xlsx")
    book["in_text"] = "314"
    book["w_out_bias"] = book["w_out_bias"] + 1
    assert book["out_text"] == "three one four"
    with pytest.raises(XlsxformerError, match="computed by formulas"):
        book["tok_ids"] = book["tok_ids"]

    with edited(FIRST / "digits.xlsx", tmp_path / "mine.xlsx") as edit:
        edit.type("in_text", "314")
        edit.fill("w_out_bias", book["w_out_bias"])
    settings = {"backward": False}
    new = build_workbook(tmp_path / "mine.xlsx", tmp_path / "new.xlsx", settings=settings)
    assert new.answer == "three one four" and not new.remarks
    expected = pytest.approx(book["out_logits"], rel=0, abs=1e-9)
    assert open_book(new.path).stored("out_logits") == expected
    assert show_block(new.path, "out_logits").values == expected
    spec = open_book(new.path).spec
    trained = load_source(FIRST / "digits").spec
    assert (spec.examples, spec.history) == (trained.examples, trained.history)
    assert spec.description == trained.prose(trained.description)


def test_a_checkpoint_s_workbook_verifies_and_shows_what_the_checkpoint_gives(stored, next_logits):
    report = verify_workbook(stored / "checkpoint.xlsx", trials=0)
    assert report.ok, report.failure
    assert_same("out_next_logits", stored / "checkpoint.xlsx", next_logits)


def test_a_live_tokenizer_of_the_first_release_reads_a_new_text_as_the_checkpoint_s_does():
    text = "a dog's 42"
    graph = graph_for(FIRST / "checkpoint.xlsx", {"text": text, "steps": 1, "max_bytes": 12})
    ids = load_source(FIXTURES / "gpt2").tokenizer.encode(text)
    assert evaluate(graph)["tok_ids"][: len(ids), 0].tolist() == ids


def test_homework_gets_the_same_marks(stored, in_process):
    (submission,) = mark_exercises(stored / "homework.xlsx").submissions
    verdicts = {mark.block: mark.verdict for mark in submission.marks}
    assert verdicts == {SOLVED: "right", BLANK: "blank"}


def test_homework_of_the_first_release_gets_its_template_s_words(tmp_path):
    settings = {"lang": "zh", "layout": "compact"}
    new = build_workbook(FIRST / "homework.xlsx", tmp_path / "new.xlsx", settings=settings)
    assert open_book(new.path).spec.description == load_source("walkthrough").spec.description
    assert verify_workbook(new.key, trials=0).ok


@pytest.mark.parametrize("name", WITH_A_TRIAL + WITHOUT)
def test_a_workbook_of_the_release_verifies_and_gives_its_model_again(name):
    old = RELEASED / f"{name}.xlsx"
    report = verify_workbook(old, trials=1 if name in WITH_A_TRIAL else 0)
    assert report.ok, report.failure
    assert report.unchecked_blocks == ()
    graph = graph_for(old, {})
    assert_same("out_logits", old, evaluate(graph)["out_logits"])
    inputs = {name for name in list_blocks(old).areas if name.startswith(("in_", "w_"))}
    assert inputs <= graph.blocks.keys()


@pytest.mark.parametrize("name", ["formulas-key", "task"])
def test_a_workbook_of_the_release_builds_again(name, tmp_path):
    old = RELEASED / f"{name}.xlsx"
    new = build_workbook(old, tmp_path / "new.xlsx")
    assert_same("out_logits", old, open_book(new.path).stored("out_logits"))


@pytest.mark.parametrize(
    ("source", "settings"), [("mine.toml", {}), ("model", {"text": "the cat"})]
)
def test_a_spec_and_a_model_of_the_release_give_what_they_gave(source, settings):
    old = (RELEASED / source).with_suffix(".xlsx")
    values = evaluate(graph_for(RELEASED / source, settings))
    assert_same("out_logits", old, values["out_logits"])
    assert values["out_text"].item() == open_book(old).stored("out_text").item()


def test_a_workbook_of_the_release_opens_in_a_session():
    book = open_workbook(RELEASED / "edited.xlsx")
    assert book["out_text"] == "woof"
    book["in_text"] = "the cat says"
    assert book["out_text"] == "meow"


@pytest.mark.parametrize(("kind", "tasks"), [("formulas", 10), ("numbers", 7)])
def test_a_handout_of_the_release_gets_the_marks_that_it_got(kind, tasks, tmp_path, in_process):
    grades = mark_class(RELEASED / kind, tmp_path / "grades.csv", roster=RELEASED / "roster.csv")
    (row,) = grades.rows
    assert row.student.name == "Test One"
    assert [mark.verdict for mark in row.marked.marks] == ["right"] + ["blank"] * (tasks - 1)
