"""Checkpoints as files: one for each task and one that chats, with both kinds of tokenizer."""

from dataclasses import replace

import pytest

from tests.checkpoints.answers import FOLDER_CASES, TASK_CASES
from tests.conformance.excel_rules import breaches
from tests.support import edited, verify_planted
from xlsxformer import XlsxformerError, build_workbook, open_workbook
from xlsxformer.engines import recalculate
from xlsxformer.features.tokens.tokenizers import pieces
from xlsxformer.features.tokens.tokenizers.rules import UNSUPPORTED
from xlsxformer.verify import compare
from xlsxformer.xlsx.read import open_book

pytestmark = pytest.mark.usefixtures("remembered_sheets")

CHAT = FOLDER_CASES["chat_in_file"][0]
TWO_STEPS = {"gen_ids": CHAT.expected["gen_ids"][:2], "out_text": CHAT.expected["out_text"][:2]}
CASES = {
    "mask": TASK_CASES["distil_mask"][0],
    "classes": TASK_CASES["bert_classes"][-1],
    "tags": FOLDER_CASES["added_word_tags"][-1],
    "spans": FOLDER_CASES["roberta_spans"][0],
    "alike": FOLDER_CASES["euclidean_dense_max"][-1],
    "chat": CHAT._replace(expected=CHAT.expected | TWO_STEPS),
}
OTHER_SETTINGS = {
    "alike": {"max_tokens": 6},
    "chat": {"max_tokens": 5, "steps": 2},
}
_REFUSED = range(0x100, 0x4E00), range(0xA000, 0x10000)


@pytest.fixture(autouse=True)
def few_scripts(monkeypatch):
    """BERT knows only Latin-1 and Chinese. The table of the others would be most of the file."""
    whole_alphabet = pieces._alphabet

    def shortened(*arguments, **options):
        alphabet = whole_alphabet(*arguments, **options)
        kept = [row for row in alphabet.ranges if not any(row[0] in x for x in _REFUSED)]
        refused = [(x.start, UNSUPPORTED, pieces.SAME) for x in _REFUSED]
        return replace(alphabet, ranges=sorted(kept + refused))

    monkeypatch.setattr(pieces, "_alphabet", shortened)


@pytest.fixture
def book_of(built):
    def book(name):
        case = CASES[name]
        return built(case.folder, settings=case.settings | OTHER_SETTINGS.get(name, {}))

    return book


@pytest.mark.libreoffice
@pytest.mark.usefixtures("shared_libreoffice")
@pytest.mark.parametrize("name", CASES)
def test_libreoffice_agrees_and_the_formulas_hold_on_other_texts(book_of, name):
    book = open_book(book_of(name))
    blocks = recalculate(book, "libreoffice")
    CASES[name].check(blocks)
    report = compare(book, blocks, "libreoffice", trials=1)
    assert (report.failure, report.unchecked_blocks) == (None, ())
    assert report.remarks == ("The trials were calculated by the formulas engine.",)
    (trial,) = report.trials
    texts = {"in_text", "in_other_text"} & book.areas.keys()
    assert not trial.set_aside and texts <= trial.inputs.keys()
    assert ("[MASK]" in trial.inputs["in_text"][0][0]) == (name == "mask")


@pytest.mark.parametrize("name", CASES)
def test_a_workbook_keeps_to_excels_rules(book_of, name):
    assert breaches(book_of(name)) == []


def test_a_trial_finds_a_head_that_is_right_only_for_the_stored_text(book_of):
    def fix_the_row(edit):
        edit.formula("out_mask_row", "=2+0*SUM(out_masks)")

    failure = verify_planted(book_of("mask"), fix_the_row, trials=2).failure
    assert failure.block == "out_mask_row" and failure.trial


@pytest.mark.parametrize("name", ["chat", "mask", "spans"])
def test_a_long_status_can_wrap(book_of, name):
    book = open_book(book_of(name))
    status = book.areas["out_status"]
    assert any(merge.overlap(status) for merge in book.cells(status.sheet).display.merges)


def test_typed_texts_are_answered_and_carried_into_a_new_build(book_of, tmp_path):
    book = open_workbook(book_of("classes"))
    case = TASK_CASES["bert_classes"][0]
    book["in_text"] = case.settings["text"]
    book["in_other_text"] = case.settings["other_text"]
    case.check(book)
    again = build_workbook(book.save(tmp_path / "typed.xlsx"), tmp_path / "zh.xlsx", lang="zh")
    assert (again.answer, again.status, again.remarks) == (book["out_text"], "OK", ())
    assert open_book(again.path).stored("in_other_text").item() == case.settings["other_text"]


@pytest.mark.parametrize("name", ["chat", "spans"])
def test_a_workbook_is_a_source(book_of, tmp_path, name):
    again = build_workbook(book_of(name), tmp_path / "zh.xlsx", lang="zh")
    assert (again.answer, again.remarks) == (CASES[name].expected["out_text"], ())


def test_only_an_index_that_was_changed_is_said_to_be_lost(book_of, tmp_path):
    """This vocabulary is not listed by id, so the rebuilt index has another order."""
    book = open_workbook(book_of("spans"))
    book["in_text"] = "who?"
    assert build_workbook(book.save(tmp_path / "typed.xlsx"), tmp_path / "a.xlsx").remarks == ()
    index = book["tok_index"]
    with edited(book_of("spans"), tmp_path / "changed.xlsx") as edit:
        edit.type("tok_index", index[0, 0].replace("0000005→", "0000006→"))
    (remark,) = build_workbook(tmp_path / "changed.xlsx", tmp_path / "b.xlsx").remarks
    assert "tok_index" in remark


def test_a_workbook_keeps_its_task(book_of, tmp_path):
    with pytest.raises(XlsxformerError, match="task is fixed by the checkpoint"):
        build_workbook(book_of("spans"), tmp_path, settings={"task": "text-classification"})
