"""The short route, the gloss, and the target that follows the answer."""

from itertools import pairwise

import numpy as np
import pytest

from tests.layout.laid_out import exercise, graph_for, laid_out, located, shown, texts_on
from tests.support import edited, type_in_libreoffice
from xlsxformer import build_workbook, verify_workbook
from xlsxformer.build import find_source
from xlsxformer.graph.evaluate import needed, run
from xlsxformer.rebuild.source import rebuild
from xlsxformer.transformer.model.main import build_graph, link_inputs
from xlsxformer.transformer.sheets.route import stops
from xlsxformer.xlsx.read import open_book
from xlsxformer.xlsx.sheet import Span

pytestmark = pytest.mark.usefixtures("remembered_sheets")


@pytest.mark.parametrize("model", ["walkthrough", "translate", "gpt", "deep", "t5", "pooled"])
def test_the_first_sheet_offers_eight_stops_in_order_ahead_of_the_map(model):
    lesson, sheets = laid_out(model)
    front, map_row = next(iter(sheets.values())), located(lesson.names["nav_map"])[1].row
    route = [located(to)[0] for span, to in front.links if 2 < span.row < map_row and "!" in to]
    assert len(route) >= 8 and route[-8:] == sorted(set(route[-8:]))
    assert route[-8:] == [lesson.tabs[stage].title for stage in stops(lesson).values()]


def test_a_translator_s_route_passes_through_cross_attention():
    lesson, _ = laid_out("translate")
    assert lesson.tabs[stops(lesson)["cross"]].title.endswith("Dec Cross Softmax")


def test_the_route_of_experts_passes_through_their_router():
    lesson, _ = laid_out("moe")
    assert lesson.tabs[stops(lesson)["router"]].title.endswith("Router")


def test_each_stop_leads_on_to_the_next():
    lesson, sheets = laid_out("translate")
    for tab, following in pairwise(lesson.tabs[stage] for stage in stops(lesson).values()):
        assert [to for span, to in sheets[tab.title].links if span.row == 2][-1] == following.top


def test_the_axes_say_what_each_character_means_in_english_only():
    for lang, labels in (("en", ["她 she", "在 at", "家 home", "学 study"]), ("zh", [*"她在家学"])):
        lesson, sheets = laid_out("translate", lang)
        title, span = located(lesson.names["dec_1_cross_h1_pattern"])
        assert shown(sheets[title], Span(span.row - 1, span.col, 1, 4)) == labels


def test_every_character_has_a_meaning_and_every_example_is_in_the_list():
    lesson, sheets = laid_out("translate")
    tokens, meanings = (lesson.texts(lesson.graph[x]) for x in ("tok_vocab", "tok_gloss"))
    assert {x for x, meaning in zip(tokens, meanings, strict=True) if not meaning} == {
        *"。？",
        "<unk>",
    }
    front = sheets["00 Start"]
    assert {"苹果", "apple", "他们不喝茶", "they do not drink tea"} <= set(texts_on(front))
    offer = front.validations[0][1]
    assert offer.formula1.strip('"').split(",") == list(lesson.spec.examples)
    assert not offer.showErrorMessage  # so that any other text may be typed


def test_the_model_translates_each_example_as_the_gloss_does():
    lesson, _ = laid_out("translate")
    steps, spec = needed(lesson.graph, ["out_text"]), lesson.spec
    for example in spec.examples[1:]:
        answer = run(steps, {"in_text": np.array([[example]], object)})["out_text"]
        assert answer.item() == spec.gloss["en"][example].rstrip("?")


def test_an_unknown_token_borrows_no_meaning(tmp_path):
    settings = {"gloss": {"en": {"the": "le", "text": "texte"}}, "layout": "sheets"}
    path = build_workbook("byhand", tmp_path / "a.xlsx", text="the cow", settings=settings).path
    assert open_book(path).stored("dec_glossed")[:, 0].tolist() == ["the le", "cow", ""]
    assert verify_workbook(path, trials=0).ok


@pytest.mark.parametrize(
    "name, typed, is_lost",
    [("tok_gloss", "feline", True), ("tok_gloss", None, True), ("tok_vocab", "cow", False)],
)
def test_a_new_build_says_that_an_edited_meaning_is_lost(built, tmp_path, name, typed, is_lost):
    path = built("byhand", settings={"gloss": {"en": {"the": "le", "dog": "chien"}}})
    with edited(path, tmp_path / "typed.xlsx") as book:
        book.type(name, typed, 2)
    _, remarks = rebuild(tmp_path / "typed.xlsx", {})
    assert any("tok_gloss" in remark for remark in remarks) == is_lost


FOLLOWER = """
layout = "compact"
text = "the cat"
target = "die katze"
tokenizer = "words"
vocabulary = ["the", "a", "cat", "dog", "sees", "sleeps", "and"]
target_vocabulary = ["der", "die", "den", "katze", "hund", "sieht", "schläft", "und"]
max_tokens = 3
steps = 2
heads = 1
d_model = 4
d_ff = 4
history = [[0, 1, 1]]
weights.w_out_bias = [[0, 0, 0, 0, 0, 0, 0, 0, -9, -9]]  # neither <start> nor <end>
"""


@pytest.fixture
def follower(once):
    """A small translator. It has a weight and a history, as if trained, so its target follows."""

    def make(folder):
        (folder / "book.toml").write_text(FOLLOWER, "utf-8")
        assert follows(build_workbook(folder / "book.toml", folder / "book.xlsx").path)

    return once(FOLLOWER, make) / "book.xlsx"


def follows(path):
    return open_book(path).formula_at("in_target", 0, 0) == "=out_text"


def test_the_target_follows_a_text_that_is_built_in():
    graph = graph_for("translate", {"text": "我爱苹果", "steps": 4})
    target = graph["in_target"]
    assert target.follows is graph["out_text"] and target.value().item() == "I love apples"
    assert run(needed(graph, ["out_loss"]), {})["out_loss"].item() < 0.1


@pytest.mark.parametrize(
    "name, settings",
    [("translate", {"Target": "I love tea"}), ("translate", {"backward": True}), ("paper", {})],
)
def test_it_stays_where_it_was_given_is_learned_from_or_means_nothing(name, settings):
    source = find_source(name, settings | {"steps": 1}, "utf-8").source
    graph = build_graph(source)
    link_inputs(graph, source)
    assert graph["in_target"].follows is None


def test_it_stays_in_an_exercise_whose_answer_waits_for_the_decoder():
    assert exercise("translate", steps=1)[0].graph["in_target"].follows is None


def test_a_typed_target_verifies_and_is_kept_by_a_new_build(follower, tmp_path):
    with edited(follower, tmp_path / "typed.xlsx") as book:
        book.type("in_target", "der hund")
    assert verify_workbook(tmp_path / "typed.xlsx", trials=0).ok
    again = build_workbook(tmp_path / "typed.xlsx", tmp_path / "again.xlsx").path
    assert not follows(again) and open_book(again).stored("in_target").item() == "der hund"
    assert follows(build_workbook(follower, tmp_path / "same.xlsx").path)


@pytest.mark.libreoffice
def test_in_libreoffice_it_follows_the_very_first_edit(follower, tmp_path):
    saved = type_in_libreoffice(follower, tmp_path / "typed.xlsx", "and")
    answer = open_book(saved).stored("out_text").item()
    assert answer != open_book(follower).stored("out_text").item()
    assert open_book(saved).stored("dec_tokens")[:3, 0].tolist() == ["<start>", *answer.split()]
    assert verify_workbook(saved, "saved", trials=0).ok
