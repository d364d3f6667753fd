"""From a corpus file to a folder that builds."""

import itertools
import tomllib

import pytest

from tests.tokens.ranks import supply_cl100k
from tests.train.digits import DIGITS, NUMBERS, PAIRS, answer
from xlsxformer.build import build_workbook
from xlsxformer.errors import XlsxformerError
from xlsxformer.load import load_source
from xlsxformer.train.defaults import choose_tokenizer
from xlsxformer.train.network import Network
from xlsxformer.verify import verify_workbook

STORY = "the fox saw a hen and the hen saw a fox " * 10


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_pairs_are_learned_and_the_workbook_verifies(train, tmp_path):
    said = []
    trained = train(train_steps=100, batch_size=16, say=said.append)
    assert (trained.held_out, trained.exact_match) == (22, 1)
    assert "Text: tokenizer chars" in said[1]
    assert "Target: tokenizer words" in said[2]
    assert "exact match 100.0%" in said[-1]
    assert sorted(files(trained.folder)) == ["spec.toml", "weights.safetensors"]
    assert answer(trained.folder, "451") == NUMBERS["451"]
    steps, _, held_out_losses = zip(*trained.spec.history, strict=True)
    assert (steps[0], steps[-1]) == (0, 100)
    assert min(held_out_losses) == round(trained.loss, 4)
    assert verify_workbook(build_workbook(trained.folder, tmp_path / "m.xlsx").path, trials=0).ok


def test_a_paragraph_is_cut_into_pieces_and_continued(train):
    said = []
    settings = {"max_tokens": 4, "steps": 4, "d_model": 16, "layers": 1}
    trained = train(
        STORY, "story.txt", train_steps=60, batch_size=8, settings=settings, say=said.append
    )
    assert trained.spec.architecture == "decoder-only"
    assert "cut into pieces" in said[2]
    assert answer(trained.folder, "the fox saw") == "a hen and the"


def test_the_seed_decides_the_model_and_the_files_form_does_not(train):
    untidy = "\ufeffNumbers\r\n\r\nsource\ttarget\r\n" + PAIRS.replace("\n", " \t\r\n")
    clean = files(train().folder)
    assert files(train(untidy, "other.txt", "again").folder) == clean
    reseeded = files(train(output="reseeded", settings={"seed": 1}).folder)
    assert reseeded["weights.safetensors"] != clean["weights.safetensors"]


def test_a_model_is_not_overwritten(train, tmp_path):
    before = files(train().folder)
    with pytest.raises(XlsxformerError, match="--force"):
        train(say=pytest.fail, train_steps=3)
    assert files(tmp_path / "model") == before
    assert files(train(train_steps=3, force=True).folder) != before


def test_an_output_that_cannot_be_written_is_refused_before_training(train):
    with pytest.raises(XlsxformerError, match="Cannot write"):
        train(output="corpus.tsv/model", say=pytest.fail)


def interrupt_at(monkeypatch, step):
    gradients, calls = Network.gradients, itertools.count(1)

    def interrupted(*arguments):
        if next(calls) == step:
            raise KeyboardInterrupt
        return gradients(*arguments)

    monkeypatch.setattr(Network, "gradients", interrupted)


def test_ctrl_c_keeps_the_best_weights(train, monkeypatch):
    interrupt_at(monkeypatch, 26)
    trained = train(train_steps=200, batch_size=8)
    assert trained.interrupted
    assert [point[0] for point in trained.spec.history] == [0, 10, 20, 25]
    assert round(trained.loss, 4) == min(point[2] for point in trained.spec.history[1:])
    assert load_source(trained.folder).remarks == ()


def test_ctrl_c_before_any_step_saves_nothing(train, monkeypatch, tmp_path):
    interrupt_at(monkeypatch, 1)
    with pytest.raises(KeyboardInterrupt):
        train()
    assert not (tmp_path / "model").exists()


def test_an_overlong_sentence_is_named_or_skipped(train):
    content = PAIRS + "7" * 65 + "\tseven\n"
    with pytest.raises(XlsxformerError, match="line 217: it has 65 tokens, and the limit is 64"):
        train(content)
    spec = train(content, skip_bad_lines=True).spec
    assert spec.max_tokens == 3
    assert "7" not in spec.vocabulary


def test_rare_tokens_become_unknown_and_never_match(train):
    said = []
    words = {"target_tokenizer": "words"}
    content = "".join(f"{text}\tnumber {text}\n" for text in NUMBERS)  # each is "number <unk>"
    trained = train(content, settings=words, vocabulary_size=1, train_steps=20, say=said.append)
    assert load_source(trained.folder).output_tokenizer.vocabulary[1:] == (
        "<start>",
        "<end>",
        "<unk>",
    )
    assert "6 distinct tokens" in said[1]
    assert trained.exact_match == 0


@pytest.mark.parametrize("template", ["paper", "walkthrough", "translate"])
def test_a_spec_for_other_text_gives_its_architecture(train, template):
    spec, base = train(spec=template).spec, load_source(template).spec
    assert (spec.d_model, spec.norm, spec.scoring) == (base.d_model, base.norm, base.scoring)
    assert sorted(spec.vocabulary) == list(DIGITS)
    assert NUMBERS[spec.text] == spec.target


@pytest.mark.parametrize(
    "options", [{"spec": "mlp"}, {"spec": "digits"}, {"settings": {"kind": "lora"}}]
)
def test_another_kind_of_model_is_refused(train, options):
    with pytest.raises(XlsxformerError, match="only a Transformer can be trained"):
        train(**options)


def test_one_embedding_for_both_sides(train):
    trained = train("1\tone\n2\ttwo\n", settings={"shared_embeddings": True, "tokenizer": "Chars"})
    assert {"1", "o"} <= set(load_source(trained.folder).tokenizer.vocabulary)


def test_a_tiktoken_embedding_holds_the_corpus_tokens(train, tmp_path, monkeypatch):
    supply_cl100k(tmp_path)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    trained = train("hello world\n海南麒麟瓜\n", "c.txt", settings={"tokenizer": "cl100k_base"})
    ids = load_source(trained.folder).tokenizer.row_ids
    assert sorted(ids[:-3]) == [118, 163, 165, 240, 241, 250, 253, 1917, 15339, 56235, 59563]
    assert tomllib.loads(files(trained.folder)["spec.toml"].decode())["unknown_token"] == "<unk>"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"content": "1\tone\n1\tone\n"}, "only one distinct text"),
        ({"content": "ab\tx\nac\ty\n", "vocabulary_size": 1}, "raise --vocabulary-size"),
        ({"content": "a,b\n", "name": "c.xlsx"}, "saved as .xlsx"),
        ({"spec": "hf:owner/name"}, "is a checkpoint"),
        ({"spec": "gpt"}, "holds sentence pairs"),
        ({"settings": {"shift_target": False}}, "learns only to copy"),
        ({"settings": {"d_modle": 8}}, "The nearest is d_model"),
        ({"settings": {"max_tokens": 2}}, "line 1: it has 3 tokens"),
        ({"settings": {"d_model": 1024}}, "the limit for training"),
        ({"batch_size": 10**7}, "too much memory"),
        ({"train_steps": 0}, "--train-steps 0"),
        ({"rate": 1e30, "train_steps": 5}, "Use a --rate below"),
    ],
)
def test_what_cannot_be_trained_leaves_no_folder(train, tmp_path, options, message):
    with pytest.raises(XlsxformerError, match=message):
        train(**options)
    assert not (tmp_path / "model").exists()


def test_a_run_that_learned_nothing_says_so(train):
    said = []
    assert train(rate=1000, train_steps=10, say=said.append).steps == 0
    assert "learned nothing" in said[-2] and "--rate" in said[-2]


def test_a_key_that_sounds_like_a_training_option_is_explained(train):
    said = []
    train(settings={"steps": 1, "Learning-Rate": 1}, say=said.append)
    assert "--train-steps" in said[0] and "--rate" in said[1]


@pytest.mark.parametrize(
    ("texts", "kind"),
    [
        (["I love apples", "tea"], "words"),
        (["я люблю чай"], "words"),
        (["我爱苹果"], "chars"),
        (["我 爱 苹果"], "chars"),
        (["2024-01-02", "emma"], "chars"),
        (["I love tea.", "Yes, he does"], "prose"),
        (["¿Quieres té?", "sí"], "prose"),
        ([f"word{n} and" for n in range(4000)], "prose"),
    ],
)
def test_the_tokenizer_suits_the_script(texts, kind):
    assert choose_tokenizer(texts, 4000) == kind
