"""Whatever in a folder changes its library's answer is followed, or refused by name."""

import json
import shutil

import pytest

from tests.checkpoints.answers import FOLDER_CASES
from tests.checkpoints.in_memory import evaluated
from tests.checkpoints.test_refusals import refusal
from tests.checkpoints.tiny import FIXTURES, FOLDERS, edit_json
from xlsxformer.transformer.checkpoints import load_checkpoint

pytestmark = pytest.mark.usefixtures("without_hangul")

# Which of their stored cases are tried, where that is not all. `test_workbooks` has some others.
TRIED = {
    "added_word_tags": [0],
    "chat_in_file": [1],
    "cross_encoder": [0],
    "dot_with_prompt": [0],
    "euclidean_dense_max": [0],
    "manhattan_lower_case": [0],
    "roberta_spans": [1],
    "sigmoid_in_config": [0],
    "tokenizer_arguments": [0],
}


def copy_of(name, parent):
    folder = shutil.copytree(FOLDERS / name, parent / name)
    if (folder / "adapter_config.json").exists():
        base = json.loads((folder / "adapter_config.json").read_text())["base_model_name_or_path"]
        edit_json(
            folder / "adapter_config.json", base_model_name_or_path=str(FOLDERS / name / base)
        )
    return folder


@pytest.mark.parametrize("name", FOLDER_CASES)
def test_the_answer_is_the_librarys(name):
    cases = FOLDER_CASES[name]
    for case in (cases[number] for number in TRIED.get(name, range(len(cases)))):
        case.check_in_memory()


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        (
            "chat_in_config",
            {"text": "abcde", "max_tokens": 4},
            "has 5 tokens, and this workbook takes 4",
        ),
        ("chat_in_config", {"text": "abcde", "max_bytes": 4}, "longer than 4 bytes"),
        ("chat_in_file", {"text": "a\n"}, "white space"),
        ("manhattan_lower_case", {"text": "a " * 8, "max_tokens": 12}, "more than 9 tokens"),
        ("manhattan_lower_case", {"text": "a " * 8, "max_tokens": 9}, "more than 9 tokens"),
        ("roberta_mask", {"text": "a  <mask>"}, "beside a special token"),
        ("roberta_mask", {"text": "<pad><mask>"}, "no position"),
        ("roberta_tags", {"text": "a</s>b"}, "beside a special token"),
        (
            "roberta_classes",
            {"text": "abcdef", "other_text": "a", "max_tokens": 4},
            "has 11 tokens",
        ),
        (
            "qwen3_chat_embedder",
            {"text": "a", "other_text": "a" * 9, "max_tokens": 4},
            "in_other_text",
        ),
    ],
)
def test_a_text_that_the_library_would_read_otherwise_gets_a_status(name, settings, words):
    values = evaluated(FOLDERS / name, **{"max_tokens": 8, "steps": 1} | settings)
    assert words in values["out_status"].item()
    assert values["out_text"].item() == ""


def test_the_checkpoints_advice_is_a_default():
    def sampling(**settings):
        spec = load_checkpoint(FOLDERS / "sampling", settings).spec
        return spec.temperature, spec.top_k, spec.top_p

    assert sampling() == (0.7, 12, 0.8)
    assert sampling(temperature=0) == (0, 12, 0.8)
    assert sampling(generation_config=False) == (0, 0, 1)


def test_ids_in_the_advice_follow_a_cut_vocabulary(tmp_path):
    folder = copy_of("penalties", tmp_path)
    edit_json(folder / "generation_config.json", suppress_tokens=[50, 4], forced_bos_token_id=60)
    whole, cut = (load_checkpoint(folder, {"keep_tokens": count}) for count in (0, 2))
    ids = [*cut.spec.suppress_tokens, cut.spec.forced_bos_token_id]
    expected = [whole.tokenizer.vocabulary[id_] for id_ in (50, 60)]
    assert [cut.tokenizer.vocabulary[id_] for id_ in ids] == expected


@pytest.mark.parametrize(
    "keys",
    [
        {"num_beams": 4},
        {"forced_eos_token_id": 0},
        {"min_p": 0.1, "do_sample": True},
        {"repetition_penalty": -1},
        {"top_k": "many"},
        {"novelty": 1},
    ],
)
def test_advice_that_is_not_followed_is_refused_with_the_setting_that_builds(tmp_path, keys):
    folder = copy_of("penalties", tmp_path)
    edit_json(folder / "generation_config.json", **keys)
    message = refusal(folder)
    assert next(iter(keys)) in message and "--set generation_config=false" in message
    assert load_checkpoint(folder, {"generation_config": False}).spec.end_token == "</s>"


def test_advice_that_changes_nothing_is_accepted(tmp_path):
    folder = copy_of("penalties", tmp_path)
    keys = {"num_beams": 1, "min_p": 0.1, "temperature": 0.5, "bad_words_ids": None}
    edit_json(folder / "generation_config.json", max_new_tokens=2, **keys)
    spec = load_checkpoint(folder, {}).spec
    assert (spec.temperature, spec.steps) == (0, 2)


@pytest.mark.parametrize(
    ("name", "file", "keys"),
    [
        ("lora_llama", "adapter_config.json", {"use_dora": True}),
        ("lora_llama", "adapter_config.json", {"peft_type": "IA3"}),
        ("lora_llama", "adapter_config.json", {"init_lora_weights": "pissa"}),
        ("lora_llama", "adapter_config.json", {"novelty": 1}),
        ("lora_llama", "adapter_config.json", {"base_model_name_or_path": "/gone/away"}),
        ("lora_llama", "adapter_config.json", {"r": 5}),
        ("lora_llama", "adapter_config.json", {"rank_pattern": {"(": 1}}),
        ("dot_with_prompt", "1_Pooling/config.json", {"pooling_mode": ["mean", "max"]}),
        ("dot_with_prompt", "1_Pooling/config.json", {"include_prompt": False}),
        ("dot_with_prompt", "config_sentence_transformers.json", {"default_prompt_name": "x"}),
        ("dot_with_prompt", "config_sentence_transformers.json", {"model_type": "SparseEncoder"}),
        ("dot_with_prompt", "sentence_bert_config.json", {"novelty": 1}),
        ("dot_with_prompt", "sentence_bert_config.json", {"config_args": {"num_hidden_layers": 2}}),
        ("euclidean_dense_max", "2_Dense/config.json", {"use_residual": True}),
        ("euclidean_dense_max", "2_Dense/config.json", {"activation_function": "torch.nn.Mish"}),
        ("sigmoid_in_config", "config.json", {"sentence_transformers": {"activation_fn": "a.B"}}),
    ],
)
def test_a_key_that_is_not_followed_is_refused_by_name(tmp_path, name, file, keys):
    folder = copy_of(name, tmp_path)
    edit_json(folder / file, **keys)
    key = next(iter(keys))
    assert f" {key} " in refusal(folder)


def test_a_dense_module_in_a_pickle_is_not_read(tmp_path):
    module = copy_of("euclidean_dense_max", tmp_path) / "2_Dense"
    (module / "model.safetensors").rename(module / "pytorch_model.bin")
    assert "no 2_Dense/model.safetensors. Pickles" in refusal(module.parent)


def test_a_chat_needs_a_template_that_works(tmp_path):
    assert "--set chat=false" in refusal(FIXTURES / "gpt2", chat=True)
    assert refusal(FIXTURES / "gpt2", system="a").startswith("system:")
    folder = copy_of("chat_in_file", tmp_path)
    (folder / "chat_template.jinja").write_text("{{ raise_exception('no way') }}")
    assert "(no way). Use --set chat=false" in refusal(folder)


def test_a_template_that_changes_the_message_gives_stored_ids(tmp_path):
    folder = copy_of("chat_in_file", tmp_path)
    (folder / "chat_template.jinja").write_text("<s>{{ messages[0].content | upper }}")
    values = evaluated(folder, text="ab", steps=1, max_tokens=4)
    assert "tok_made_from" in values
    assert values["tok_tokens"].ravel().tolist()[:4] == ["<s>", "A", "B", ""]


def test_a_classifier_whose_tokenizer_is_not_live_gets_stored_ids(tmp_path):
    folder = copy_of("nameless_classifier", tmp_path)
    backend = json.loads((folder / "tokenizer.json").read_text())
    backend["added_tokens"][5]["single_word"] = True
    (folder / "tokenizer.json").write_text(json.dumps(backend))
    values = evaluated(folder, text="the cat", max_tokens=4)
    assert "in_other_text" not in values and values["out_text"].item().startswith("LABEL_")


def test_spaces_are_cleaned_up_where_the_tokenizer_says_so(tmp_path):
    folder = copy_of("forced_first_token", tmp_path)
    backend = json.loads((folder / "tokenizer.json").read_text())
    backend["model"]["vocab"][9][0] = "▁a▁.▁'s"
    (folder / "tokenizer.json").write_text(json.dumps(backend))
    for cleans, answer in ((False, "a . 's"), (True, "a.'s")):
        edit_json(folder / "tokenizer_config.json", clean_up_tokenization_spaces=cleans)
        values = evaluated(folder, text="the", steps=1, max_tokens=2, forced_bos_token_id=9)
        assert values["out_text"].item() == answer
