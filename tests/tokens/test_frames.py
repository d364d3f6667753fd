"""A text in a frame gets the ids that the library gives the whole, whatever touches the seams."""

import pytest
from transformers import AutoTokenizer

from tests.checkpoints.tiny import FOLDERS
from tests.tokens.folders import write_folder
from tests.tokens.texts import seeded_texts
from tests.tokens.typist import InMemory
from xlsxformer.features.tokens.tokenizers.pretrained import load_pretrained

TEXTS = ["", "s", "\n", " s ", "L.", "\n\ns", "1", "t's", "..", "s\n", "s  ", "<|endoftext|>"]


@pytest.mark.parametrize(
    ("layout", "before", "after"),
    [
        ("qwen2", "<|endoftext|>st.\n", "\ns'L<|endoftext|>s"),
        ("qwen2", "s 1 t'L", ". s"),
        ("gpt2 with a template", "the cat ", "t sat"),
        ("bert", "[MASK] the ca", ""),
    ],
)
def test_the_ids_are_those_of_the_whole(tmp_path, layout, before, after):
    folder = write_folder(tmp_path, layout, {})
    tokenizer = load_pretrained(folder, 400)
    keys = tokenizer.put_around(lambda text: before + text + after, specials=True)
    room = 13 if layout == "bert" else 8  # in byte-pair encoding, an added token takes one byte
    ours = InMemory(tokenizer, max_tokens=14, max_bytes=room, **keys)
    assert ours.graph["tok_ids"].bands
    theirs = AutoTokenizer.from_pretrained(folder)
    for text in [*TEXTS, *seeded_texts(2, seed=5, most_bytes=8)]:
        tokens = ours.read(text)
        if text in TEXTS or not tokens.problem:
            assert tokens.rows[: tokens.count].tolist() == theirs(before + text + after).input_ids


def test_a_chat_has_one_start_token_and_its_own_room():
    tokenizer = load_pretrained(FOLDERS / "chat_in_file", 200)
    assert tokenizer.encode("a").count(0) == 1
    keys = tokenizer.put_around(lambda text: tokenizer.chat("", text, True), specials=False)
    assert tokenizer.encode("a").count(0) == 1
    assert keys == {"frame_tokens": len("s[in] . [out]"), "seams": (" ", "."), "trims_text": True}
