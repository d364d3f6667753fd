"""Live byte-pair encoding: the `tokens` workbook's cost, and its ids beside the real tokenizers'.

    python -m benchmarks.bpe [TEXTS]

LibreOffice calculates every text (1,000 for each tokenizer, unless given). The `formulas` engine,
which is slower and counts characters as Excel does, calculates one in twenty; for tiktoken's
encodings, also every text that LibreOffice changed on entry. It downloads the tokenizer files of
three checkpoints from the Hugging Face Hub, and no weights.
"""

import os
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import tiktoken
from huggingface_hub import snapshot_download
from transformers import AutoTokenizer

from benchmarks.editing import type_into
from benchmarks.measure import Table, xlsxformer
from tests.tokens.books import READER, write_book
from tests.tokens.ranks import supply_cl100k, supply_gpt2
from tests.tokens.texts import seeded_texts
from tests.tokens.typist import AS_EXCEL_COUNTS, Typist

CHECKPOINTS = (
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "EleutherAI/pythia-14m",
)
READ = ["in_text", "tok_ids", "tok_problem"]
EDITS_A_RUN = 250  # a run of LibreOffice has a time limit
ADDED = ("<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|padding|>", "<|im_", " " * 26)


def compare(
    table: Table,
    name: str,
    path: Path,
    texts: Sequence[str],
    encode: Callable[[str], list[int]],
    may_refuse: bool = False,
) -> list[float]:
    """Count the texts whose ids differ under a clean status. Returns each edit's seconds."""
    typed = [{"in_text": text} for text in texts]
    edits = [
        edit
        for start in range(0, len(typed), EDITS_A_RUN)
        for edit in type_into(path, typed[start : start + EDITS_A_RUN], READ)
    ]
    # A cell of several lines does not keep every tab and carriage return that is put in it.
    held = [str(edit.cells["in_text"][0][0]) for edit in edits]
    changed = [text for text, kept in zip(texts, held, strict=True) if text != kept]
    table.note(f"{name}: texts that LibreOffice changed on entry", len(changed), "")
    again = dict.fromkeys([*texts[::20], *([] if "/" in name else changed)])
    typist = Typist(path, AS_EXCEL_COUNTS)
    runs = {
        "LibreOffice": zip(held, (edit.cells for edit in edits), strict=True),
        "formulas": ((text, typist.type(text)) for text in again),
    }
    for engine, results in runs.items():
        wrong = refused = tried = 0
        for text, cells in results:
            tried += 1
            if cells["tok_problem"][0][0]:
                refused += 1
            elif [id_ for (id_,) in cells["tok_ids"] if id_ != ""] != encode(text):
                wrong += 1
                print(f"{name} in {engine} differs on {text!a}", file=sys.stderr)
        table.at_most(f"{name}, {engine}: wrong of {tried} texts", wrong, 0, "")
        if may_refuse:  # the characters that the formulas might get wrong
            table.note(f"{name}, {engine}: refused", refused, "")
        else:
            table.at_most(f"{name}, {engine}: refused", refused, 0, "")
    return [edit.seconds for edit in edits]


def main(folder: Path, count: int) -> None:
    os.environ["TIKTOKEN_CACHE_DIR"] = str(folder)
    supply_cl100k(folder)
    supply_gpt2(folder)
    table = Table()
    for name in ("cl100k_base", "gpt2"):
        path = folder / f"{name}.xlsx"
        built = xlsxformer("build", "tokens", "--set", f"tokenizer={name}", "-o", path)
        table.note(f"{name}: build", built.seconds, "s")
        table.at_most(f"{name}: file", path.stat().st_size / 1e6, 5, "MB")
        table.at_most(f"{name}: verify", xlsxformer("verify", path).seconds, 15, "s")
        texts = [*seeded_texts(count, seed=4)]
        seconds = compare(table, name, path, texts, tiktoken.get_encoding(name).encode_ordinary)
        table.note(f"{name}: median edit in LibreOffice", statistics.median(seconds), "s")
        table.at_most(f"{name}: slowest edit in LibreOffice", max(seconds), 2, "s")
    for name in CHECKPOINTS:
        files = Path(
            snapshot_download(name, allow_patterns=["*.json", "merges.txt"], ignore_patterns="*/*")
        )
        path = write_book(folder / "checkpoint.xlsx", files, **READER, max_tokens=96)
        texts, theirs = (
            [*seeded_texts(count, seed=5, extra=ADDED)],
            AutoTokenizer.from_pretrained(files),
        )
        compare(table, name, path, texts, theirs.encode, may_refuse=name != CHECKPOINTS[0])
    table.finish()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 1000)
