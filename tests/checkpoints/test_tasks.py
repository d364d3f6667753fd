"""Each task's head against Transformers, and what it does with whatever is typed."""

import shutil

import numpy as np
import pytest

from tests.checkpoints.answers import TASK_CASES, TASK_OF
from tests.checkpoints.in_memory import computed, evaluated
from tests.checkpoints.tiny import FIXTURES, TASKS, TEXT, edit_json
from xlsxformer import XlsxformerError, build_workbook
from xlsxformer.graph.blocks import FRONT
from xlsxformer.graph.evaluate import needed
from xlsxformer.transformer.checkpoints import load_checkpoint
from xlsxformer.transformer.model.main import build_graph

pytestmark = pytest.mark.usefixtures("without_hangul")

# Which of their stored cases are tried. The others get case 1, which has an emoji and a split word.
TRIED = {
    "bert_classes": [1, 4],  # one text, and a pair
    "bert_mask": [1, 2],  # only a mask, and two masks
    "bert_spans": [0, 2],  # a passage with two spaces in a row, and one of a single word
    "bert_tags": [1, 2],
    "distil_classes": [3],
    "distil_mask": [2],
}


@pytest.mark.parametrize("name", TASK_CASES)
def test_the_architecture_chooses_a_head_that_answers_as_transformers_does(name):
    assert load_checkpoint(TASKS / name, {}).spec.task == TASK_OF[name]
    for case in (TASK_CASES[name][number] for number in TRIED.get(name, [1])):
        case.check_in_memory()


@pytest.mark.parametrize(
    ("name", "text", "other", "words"),
    [
        ("distil_mask", "the cat", "", "no [MASK]"),
        ("distil_mask", "", "", "text is empty"),
        ("bert_classes", " ", "a dog", "text is empty"),
        ("bert_classes", "a " * 3, "a " * 3, "takes 5"),
        ("bert_tags", "", "", "text is empty"),
        ("bert_tags", "a" * 14, "", "13 "),
        ("bert_spans", "we saw", "", "passage is empty"),
        ("bert_spans", "", "a dog", "text is empty"),
        ("bert_spans", "it", "a" * 14, "13 "),
        ("bert_spans", "it", "a " * 3, "takes 5"),
        ("bert_alike", "a dog", "", "second text is empty"),
        ("bert_alike", "a dog", "a " * 5, "in_other_text"),
    ],
)
def test_a_text_that_cannot_be_answered_gets_a_status_and_no_answer(name, text, other, words):
    room = {"max_tokens": 5, "max_bytes": 13}
    values = evaluated(TASKS / name, task=TASK_OF[name], text=text, other_text=other, **room)
    assert words in values["out_status"].item()
    assert values["out_text"].item() == ""
    assert not any(values[x].any() for x in ("out_bars", "out_confidence") if x in values)


def test_build_remarks_on_what_would_mislead(tmp_path):
    settings = {"max_bytes": 6, "max_tokens": 4, "text": "a MASK"}
    built = build_workbook(TASKS / "distil_mask", tmp_path / "book.xlsx", settings=settings)
    assert any("has no [MASK]" in remark for remark in built.remarks)
    assert evaluated(TASKS / "distil_mask", text="a [MASK]", max_tokens=4)["out_hint"].item() == ""
    untrained = load_checkpoint(TASKS / "distil_mask", {"task": "sentence-similarity"})
    assert any("much alike" in remark for remark in untrained.remarks)
    assert load_checkpoint(TASKS / "bert_alike", {}).remarks == ()


def test_an_encoder_is_not_sent_to_explain(tmp_path):
    with pytest.raises(XlsxformerError, match=r"only one text\. Leave it out\.$"):
        build_workbook(TASKS / "bert_mask", tmp_path / "book.xlsx", other_text="a cat")


def test_the_room_of_a_bare_encoder_shrinks_to_its_positions():
    assert load_checkpoint(TASKS / "bert_tags", {"task": "none"}).spec.max_tokens == 14
    with pytest.raises(XlsxformerError, match=r"max_tokens reaches position 15.*Lower it by 1"):
        load_checkpoint(TASKS / "bert_tags", {"task": "none", "max_tokens": 15})


def test_several_masks_are_remarked_on():
    values = evaluated(TASKS / "distil_mask", text="[MASK] [MASK]", max_tokens=4)
    assert "first" in values["out_hint"].item()


@pytest.mark.parametrize("name", ["bert", "bert_masked", "bert_sentence"])
def test_a_plain_text_still_gives_its_vector_and_no_complaint(name):
    values = evaluated(FIXTURES / name, text=TEXT, max_tokens=9)
    expected = np.load(FIXTURES / name / "expected.npz")["out_vector"]
    assert values["out_vector"] == pytest.approx(expected, abs=1e-6)
    assert values["out_status"].item() == "OK"


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("bert_classes", "none"),
        ("distil_spans", "Sentence_Similarity"),
        ("distil_mask", "none"),
    ],
)
def test_any_encoder_can_do_without_its_head(name, task):
    values = evaluated(TASKS / name, task=task, text="a dog", other_text="a dog", max_tokens=4)
    assert "out_vector" in values
    assert values.get("out_text", np.array("")).item() == ("" if task == "none" else "1.0000")


@pytest.mark.parametrize(
    ("source", "settings", "words"),
    [
        (TASKS / "bert_tags", {"task": "text-classification"}, "no head for text-classification"),
        (TASKS / "distil_classes", {"task": "fill-mask"}, "Use text-classification or"),
        (TASKS / "bert_alike", {"task": "question-answering"}, "no head"),
        (TASKS / "bert_alike", {"task": "fill-masks"}, "The nearest is fill-mask"),
        (TASKS / "bert_tags", {"backward": True}, "no loss"),
        (TASKS / "bert_tags", {"labels": ["a"]}, "fixed by the checkpoint"),
        (FIXTURES / "gpt2", {"task": "fill-mask"}, "writes text"),
        ("translate", {"task": "fill-mask"}, "only a checkpoint"),
    ],
)
def test_a_task_without_its_head_is_refused(tmp_path, source, settings, words):
    with pytest.raises(XlsxformerError, match=words):
        build_workbook(source, tmp_path / "book.xlsx", settings=settings)
    assert not list(tmp_path.iterdir())


def test_a_tokenizer_that_gives_no_segments_leaves_all_in_the_first(tmp_path):
    folder = shutil.copytree(TASKS / "bert_score", tmp_path / "model")
    assert load_checkpoint(folder, {}).spec.second_segment
    edit_json(folder / "tokenizer_config.json", model_input_names=["input_ids", "attention_mask"])
    assert not load_checkpoint(folder, {}).spec.second_segment


def test_the_first_sheet_needs_no_vector_for_a_masked_word():
    graph = build_graph(load_checkpoint(FIXTURES / "bert", {"max_bytes": 8}))
    answer = [x.name for x in graph.stages[FRONT] if x.bands and x.name != "out_checks"]
    assert "out_vector" not in {block.name for block, _ in needed(graph, answer)}
    assert "out_logits" not in graph


def test_kept_tokens_have_the_logits_of_the_whole_vocabulary():
    whole, cut = (
        load_checkpoint(
            TASKS / "bert_mask", {"text": "a [MASK]", "keep_tokens": count, "max_bytes": 8}
        )
        for count in (0, 12)
    )
    kept = [*map(whole.tokenizer.vocabulary.index, cut.tokenizer.vocabulary)]
    assert len(kept) < len(whole.tokenizer.vocabulary)
    logits = [computed(source, ["out_next_logits"])["out_next_logits"] for source in (whole, cut)]
    assert logits[1] == pytest.approx(logits[0][kept])
