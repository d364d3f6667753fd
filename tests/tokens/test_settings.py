"""Loading a checkpoint's tokenizer: the ids are those of Transformers, or a key is refused."""

import json
import subprocess
import sys

import pytest
from transformers import AutoTokenizer

from tests.checkpoints.tiny import FIXTURES
from tests.tokens.books import tokenizer_in
from tests.tokens.folders import LAYOUTS, SPLIT_TEXTS, TEXTS, write_folder
from tests.tokens.typist import InMemory
from xlsxformer.errors import XlsxformerError
from xlsxformer.features.tokens.tokenizers.pretrained import load_pretrained

CONFIG = "tokenizer_config.json"


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "keys",
    [
        {"additional_special_tokens": ["<new>"], "model_max_length": 2, "do_lower_case": False},
        {"add_prefix_space": True, "add_bos_token": True, "add_eos_token": True},
    ],
)
def test_the_backend_alone_gives_the_ids_of_transformers(tmp_path, layout, keys):
    folder = write_folder(tmp_path, layout, {CONFIG: keys})
    ours = load_pretrained(folder, 400)
    theirs = AutoTokenizer.from_pretrained(folder)
    assert [ours.encode(text) for text in TEXTS] == theirs(list(TEXTS))["input_ids"]


def test_a_saved_truncation_and_padding_do_not_apply(tmp_path):
    folder = write_folder(tmp_path, "smol", {})
    expected = load_pretrained(folder, 400).encode(TEXTS[1])
    backend = AutoTokenizer.from_pretrained(folder).backend_tokenizer
    backend.enable_truncation(2)
    backend.enable_padding(length=99)
    backend.save(str(folder / "tokenizer.json"))
    assert load_pretrained(folder, 400).encode(TEXTS[1]) == expected


def test_formulas_split_a_text_as_qwens_class_does(tmp_path):
    """Its `tokenizer.json` has GPT-2's rule, which the class replaces."""
    folder = write_folder(tmp_path, "qwen2", {})
    ours = InMemory(tokenizer_in(folder), max_bytes=17, max_tokens=17)
    ids = [ours.ids(text) for text in SPLIT_TEXTS]
    assert ids == AutoTokenizer.from_pretrained(folder)(list(SPLIT_TEXTS))["input_ids"]


@pytest.mark.parametrize(
    "keys",
    [
        {"tokenizer_class": "BertJapaneseTokenizer"},
        {"tokenizer_class": "AutoModel"},
        {"auto_map": {"AutoTokenizer": ["own.Tokenizer", None]}},
        {"unk_token": "<new>"},
        {"unk_token": None},
        {"split_special_tokens": True},
        {"sanitize_control_tokens": True},
        {"init_inputs": ["other.txt"]},
        {"vocab": "other.txt"},
        {"merges": "other.txt"},
        {"post_processor": {"type": "ByteLevel"}},
        {"fast_tokenizer_files": ["tokenizer.4.0.json"]},
    ],
)
def test_a_key_that_is_not_followed_is_refused_by_name(tmp_path, keys):
    with pytest.raises(XlsxformerError, match=f"^{CONFIG}: {next(iter(keys))} "):
        load_pretrained(write_folder(tmp_path, "bert", {CONFIG: keys}), 400)


def test_mistrals_mended_rule_is_followed_with_stored_ids(tmp_path):
    """Transformers mends it only in a vocabulary of over 100,000 tokens."""
    folder = write_folder(tmp_path, "smol", {CONFIG: {"fix_mistral_regex": True}})
    description = json.loads((folder / "tokenizer.json").read_text("utf-8"))
    description["model"]["vocab"] |= {f"x{id_}": id_ for id_ in range(400, 100_400)}
    (folder / "tokenizer.json").write_text(json.dumps(description))
    (folder / "config.json").write_text('{"model_type": "mistral"}')
    ours = load_pretrained(folder, 100_400)
    assert ours.merges is None
    assert ours.encode(TEXTS[1]) == AutoTokenizer.from_pretrained(folder)(TEXTS[1]).input_ids


def test_a_class_without_its_own_files_is_refused(tmp_path):
    folder = write_folder(tmp_path, "bert", {CONFIG: {"tokenizer_class": "GPT2Tokenizer"}})
    with pytest.raises(XlsxformerError, match="no vocabulary for GPT2Tokenizer"):
        load_pretrained(folder, 400)


@pytest.mark.parametrize("tokens", [[1], {"x": {}}])
def test_settings_of_the_wrong_shape_get_a_message(tmp_path, tokens):
    folder = write_folder(tmp_path, "bert", {CONFIG: {"added_tokens_decoder": tokens}})
    with pytest.raises(XlsxformerError, match="cannot be read"):
        load_pretrained(folder, 400)


def test_transformers_is_imported_late_and_says_nothing():
    program = f"""
import sys
from xlsxformer.transformer.checkpoints import load_checkpoint
assert "transformers" not in sys.modules
load_checkpoint({str(FIXTURES / "gpt2")!r}, {{}})
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
