"""Live WordPiece and Unigram: the ids that LibreOffice works out, beside those of Transformers.

    python -m benchmarks.pieces [TEXTS]

For each tokenizer it types 1,000 seeded texts, unless given, into a workbook with the smallest
model, and one in twenty into the `formulas` engine, which counts characters as Excel does. It
downloads the tokenizer files of three checkpoints from the Hugging Face Hub, and no weights.
"""

import random
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import snapshot_download
from transformers import AutoTokenizer

from benchmarks.bpe import compare
from benchmarks.measure import Table
from tests.tokens.books import READER, write_book
from tests.tokens.texts import seeded_texts

CHECKPOINTS = ("google/bert_uncased_L-2_H-128_A-2", "dslim/bert-base-NER", "google-t5/t5-small")
LIMITS = {"max_bytes": 64, "max_tokens": 66}
EXTRA = ("[MASK]", "[SEP]", "[mask]", "</s>", "<extra_id_7>", "＜ｕｎｋ＞", "##ing", "▁", "´", "…")
# None of these may be refused.
ORDINARY = (
    *(
        "The",
        "unbelievably",
        "café",
        "cafe\u0301",
        "Ångström",
        "Việt",
        "mañana",
        "Zürich,",
        "l’été",
    ),
    *(
        "海南的",
        "机器学习。",
        "“好”",
        "‘so’",
        "ＡＢＣ１２３",
        "（ｘ）！",
        "안녕",
        "Привет",
        "😀",
        "[MASK]",
    ),
)


def ordinary_texts(count: int) -> Iterator[str]:
    rng = random.Random(6)
    for _ in range(count):
        yield "".join(word + rng.choice(("", " ")) for word in rng.choices(ORDINARY, k=4))


def main(folder: Path, count: int) -> None:
    table = Table()
    for name in CHECKPOINTS:
        files = Path(
            snapshot_download(name, allow_patterns=["*.json", "vocab.txt"], ignore_patterns="*/*")
        )
        path = write_book(folder / "book.xlsx", files, **READER, **LIMITS)
        encode = AutoTokenizer.from_pretrained(files).encode
        hard = [*seeded_texts(count, seed=7, most_bytes=48, extra=EXTRA)]
        seconds = compare(table, name, path, hard, encode, may_refuse=True)
        compare(table, f"{name}, ordinary", path, [*ordinary_texts(count // 10)], encode)
        table.note(f"{name}: median edit in LibreOffice", statistics.median(seconds), "s")
    table.finish()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 1000)
