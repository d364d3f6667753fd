import numpy as np
import pytest

from xlsxformer.errors import XlsxformerError
from xlsxformer.load import load_source
from xlsxformer.spec.templates import templates
from xlsxformer.transformer.limits import MAX_BLOCKS, count_blocks
from xlsxformer.transformer.model.main import build_graph
from xlsxformer.transformer.spec import Spec

SPEC = 'text = "我 爱 苹果"\narchitecture = "decoder-only"\nd_model = 4\n'


def spec_file(tmp_path, content, name="mine.toml"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def same_model(one, other):
    return (
        one.spec == other.spec
        and list(one.tokenizer.vocabulary) == list(other.tokenizer.vocabulary)
        and all(np.array_equal(one.weights[name], other.weights[name]) for name in one.shapes)
    )


def test_a_short_spec_takes_its_vocabulary_from_its_text(tmp_path):
    source = load_source(spec_file(tmp_path, SPEC))
    assert source.spec.name == "mine"
    assert list(source.tokenizer.vocabulary) == ["我", "爱", "苹果", "<end>"]
    assert {name: w.shape for name, w in source.weights.items()} == source.shapes


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + SPEC,
        SPEC.replace("\n", "\r\n"),
        "\n\n" + SPEC.replace("\n", "  \n\n"),
        "# My model\n" + SPEC,
        SPEC.replace("d_model = 4", 'D_MODEL = "4"'),
    ],
)
def test_a_spec_as_people_save_it_gives_the_same_model(tmp_path, saved):
    clean = load_source(spec_file(tmp_path, SPEC))
    assert same_model(load_source(spec_file(tmp_path, saved)), clean)


def test_another_encoding_must_be_named(tmp_path):
    clean = load_source(spec_file(tmp_path, SPEC))
    path = spec_file(tmp_path, SPEC.encode("gbk"))
    with pytest.raises(XlsxformerError, match=r"not UTF-8.*--encoding"):
        load_source(path)
    assert same_model(load_source(path, encoding="gbk"), clean)
    assert same_model(load_source(spec_file(tmp_path, "\ufeff" + SPEC), encoding="utf-8"), clean)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("heads = two", r"line 4"),
        ("D_model = 8", r"d_model: .* twice"),
        ("[weights]\nw_outt = [[1]]", r"w_outt: .* nearest is w_out\."),
        ("[weights]\nw_out = [[1, 2]]", r"w_out: it is 1×2, and the spec calls for 4×4"),
        ("[weights]\nw_out = [[1, 2], [3]]", r"w_out: it is not a matrix"),
        ("[weights]\nw_out = [[nan]]", r"w_out: it is not a matrix"),
        ("[weights]\nlayers = 2", r"layers: it stands below \[weights\]"),
        ("[notes]\nlayers = 2", r"layers: it stands below \[notes\]"),
        ('[notes.dec_in]\nen = "x"\ntop_k = 2', r"top_k: it stands below \[notes.dec_in\]"),
        ("[model]\nheads = 1", r"heads: it stands below \[model\].* remove the heading"),
        ("ffn_bias = True", r"line 4.* true and false in lower case"),
        ('weights = "lost.safetensors"', r"lost.safetensors cannot be read"),
    ],
)
def test_a_mistake_in_a_spec_file_is_named(tmp_path, extra, message):
    with pytest.raises(XlsxformerError, match=message):
        load_source(spec_file(tmp_path, SPEC + extra))


def test_an_empty_spec_is_refused(tmp_path):
    with pytest.raises(XlsxformerError, match="no text to make one from"):
        load_source(spec_file(tmp_path, ""))


def test_a_misspelt_template_gets_the_nearest():
    with pytest.raises(XlsxformerError, match="nearest template is walkthrough"):
        load_source("walktrough")


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        *[("pairs.tsv", "xlsxformer train"), ("book.XLSX", "verify"), ("config.json", "folder")],
        *[(f"model.{kind}", "safetensors") for kind in ("pt", "PTH", "bin", "ckpt", "gguf")],
        ("book.ods", "save it as .xlsx"),
    ],
)
def test_a_file_that_is_no_spec_gets_its_own_remedy(tmp_path, name, remedy):
    with pytest.raises(XlsxformerError, match=f"is not a TOML spec. .*{remedy}"):
        load_source(spec_file(tmp_path, b"\xff", name))


def test_a_target_that_the_model_lacks_adds_no_tokens(tmp_path):
    source = load_source(spec_file(tmp_path, SPEC + 'target = "apples"'))
    assert "apples" not in source.tokenizer.vocabulary


@pytest.mark.parametrize("template", ["gpt", "paper", "linear"])
def test_another_tokenizer_gets_a_vocabulary_that_it_can_give(template):
    source = load_source(template, {"tokenizer": "chars"})
    spec = source.spec
    assert source.tokenizer.decode(source.tokenizer.rows(spec.text)) == spec.text
    output = source.output_tokenizer
    assert output.decode(output.rows(spec.target)) == spec.target
    assert "vocabulary is made from" in source.remarks[0]


def test_a_vocabulary_that_suits_another_tokenizer_stays(tmp_path):
    path = spec_file(tmp_path, 'vocabulary = ["b", "<end>", "a"]\ntext = "ab"')
    source = load_source(path, {"tokenizer": "chars"})
    assert source.tokenizer.rows("ab") == [2, 0] and not source.remarks


def test_a_copy_of_a_template_is_the_same_model(tmp_path):
    copy = spec_file(tmp_path, templates()["walkthrough"].read_bytes(), "walkthrough.toml")
    assert same_model(load_source(copy), load_source("walkthrough"))


@pytest.mark.parametrize("change", [{"d_model": 32}, {"heads": 1}, {"max_tokens": 200}])
def test_another_size_leaves_trained_weights_behind_and_says_so(change):
    source = load_source("gpt", change)
    assert "seeded" in source.remarks[0] and next(iter(change)) in source.remarks[0]
    assert source.spec.history == ()
    assert not np.array_equal(source.weights["w_pos"], load_source("gpt").weights["w_pos"])


def test_trained_weights_survive_a_change_that_leaves_the_model_alone():
    trained = load_source("gpt")
    source = load_source("gpt", {"steps": 2, "seed": 5, "d_model": trained.spec.d_model})
    assert not source.remarks
    assert np.array_equal(source.weights["w_dec_embed"], trained.weights["w_dec_embed"])


@pytest.mark.parametrize(
    "change", [{"compare_scoring": True}, {"layers": 2}, {"embedding_norm": True, "layers": 3}]
)
def test_a_key_that_only_adds_weights_keeps_the_trained_ones(change):
    trained, source = load_source("translate"), load_source("translate", change)
    assert all(np.array_equal(source.weights[name], w) for name, w in trained.weights.items())
    assert source.remarks[0].startswith(f"{len(source.shapes) - len(trained.shapes)} of the ")
    assert bool(source.spec.history) == ("compare_scoring" in change)


@pytest.mark.parametrize("change", [{"experts_per_token": 1}, {"window": 2}])
def test_another_window_or_number_of_chosen_experts_keeps_the_trained_weights(change):
    trained, source = load_source("moe"), load_source("moe", change)
    assert all(np.array_equal(source.weights[name], w) for name, w in trained.weights.items())
    assert source.remarks[0].startswith(f"Changing {next(iter(change))} makes another model")


def test_a_key_that_adds_weights_does_not_excuse_one_that_changes_them():
    source = load_source("translate", {"compare_scoring": True, "heads": 4})
    assert source.remarks[0].startswith("Changing heads leaves")


@pytest.mark.parametrize(
    "change", [{}, {"backward": True}, {"explain": True}, {"steps": 0, "experts": 16}]
)
def test_the_estimate_of_blocks_is_near_the_truth(change):
    source = load_source("paper", {"heads": 8, "layers": 3, "steps": 2} | change)
    assert count_blocks(source.spec) == pytest.approx(len(build_graph(source).blocks), rel=0.25)


@pytest.mark.parametrize(
    ("layers", "heads"), [(30, 9), (12, 12)], ids=["SmolLM2-135M", "gpt2 and bert-base"]
)
def test_real_checkpoints_are_far_from_the_limit_on_blocks(layers, heads):
    spec = Spec(architecture="decoder-only", layers=layers, heads=heads, d_model=64 * heads)
    assert count_blocks(spec) < MAX_BLOCKS / 3


def test_typed_weights_stay_when_an_option_adds_others():
    source = load_source("walkthrough", {"norm": "after"})
    assert source.weights["w_enc_embed"][0].tolist() == [0.11, 0.21, 0.31, 0.41]
    assert source.remarks[0].startswith("10 of the 28 ")


@pytest.mark.parametrize(
    ("settings", "what"),
    [
        ({"d_model": 8192, "layers": 64}, "weights"),
        ({"d_model": 512, "backward": True}, "weights to differentiate"),
        ({"max_tokens": 512, "heads": 64, "d_head": 1, "layers": 8}, "computed cells"),
        ({"steps": 60, "heads": 8, "layers": 64}, "formulas"),
        ({"layers": 64, "heads": 64, "d_model": 64, "max_tokens": 2, "steps": 0}, "blocks"),
    ],
)
def test_a_model_past_a_limit_is_refused(settings, what):
    with pytest.raises(XlsxformerError, match=f"{what}, and the limit is"):
        load_source("paper", settings)
