"""What --explain costs on pythia-14m, and whether LibreOffice then agrees with PyTorch's hooks.

    python -m benchmarks.explain [--keep-tokens N]

It needs torch and transformers, and what `office.py` needs. Times are processor times.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

from benchmarks import measure
from benchmarks.measure import Table
from benchmarks.office import libreoffice
from xlsxformer.checkpoints.places import Repository

MODEL = "EleutherAI/pythia-14m"
BUILT_WITH = "I know Paul Green. You know Paul", "I know Paul White. You know Paul"
NAMES = "in_text", "in_other_text", "in_watch", "in_patch_layer", "in_patch_position"
EDITS = [
    ("The cat sat on the", "The man sat on the", " floor", 2, 1),
    ("We like red. They also like", "We like green. They also like", " red", 3, 2),
]
COMPARED = ["lens_watch", "credit_heads", "credit_ffn", "credit_parts", "out_patched_logit"]
TOLERANCE = 1e-3


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure --explain on a real checkpoint.")
    parser.add_argument("--keep-tokens", type=int, default=0)
    keep, table = parser.parse_args().keep_tokens, Table()
    edits = [dict(zip(NAMES, edit, strict=True)) for edit in EDITS]
    with tempfile.TemporaryDirectory() as folder:
        plain, why = Path(folder, "plain.xlsx"), Path(folder, "why.xlsx")
        build = "build", f"hf:{MODEL}", "--text", BUILT_WITH[0], "--set", f"keep_tokens={keep}"
        measure.xlsxformer(*build, "-o", why, "--explain", "--other-text", BUILT_WITH[1])
        measure.xlsxformer(*build, "-o", plain)
        table.within("file", why.stat().st_size / 1e6, plain.stat().st_size / 1e6, 1.3, "MB")

        ours, found = typed_into(why, edits, [*COMPARED, "lens_top", "out_status", "out_checks"])
        expected = measure.function(hooked, Repository(MODEL).path).result
        for name in COMPARED:
            pairs = zip(found, expected, strict=True)
            distance = max(np.abs(np.array(a[name]) - b[name]).max() for a, b in pairs)
            table.at_most(f"{name}, off PyTorch by", distance, TOLERANCE, "")
        if not keep:  # the best of fewer tokens may be another
            pairs = zip(found, expected, strict=True)
            wrong = sum((np.array(a["lens_top"]) != b["lens_top"]).sum() for a, b in pairs)
            table.at_most("lens_top, tokens that are not PyTorch's", wrong, 0, "")
        alarms = sum(x[name] != [["OK"]] for x in found for name in ("out_status", "out_checks"))
        table.at_most("statuses and self-checks that are not OK", alarms, 0, "")

        baseline, _ = typed_into(plain, [{"in_text": edit["in_text"]} for edit in edits], [])
        table.within("an edit, until every sheet is recalculated", ours, baseline, 3)
    table.finish()


def typed_into(
    path: Path, edits: list[dict[str, Any]], read: list[str]
) -> tuple[float, list[dict[str, Any]]]:
    """The mean time of an edit, and these blocks after each."""
    with libreoffice() as do:
        do(open=path.as_uri(), everything=True)
        costs = [do(cells=edit, everything=True, read=read) for edit in edits]
    return mean(cost.cpu_seconds for cost in costs), [cost.result for cost in costs]


def hooked(folder: Path) -> list[dict[str, Any]]:
    import transformers as hf

    from tests.why.oracle import Hooked
    from xlsxformer.tokenizers.labels import label

    hf.logging.disable_progress_bar()
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    model, expected = Hooked(hf.AutoModelForCausalLM.from_pretrained(folder)), []
    for *texts, layer, position in EDITS:
        ids, other, (token,) = map(tokenizer.encode, texts)
        blocks = model.results(ids, other, token, layer, position)
        best = [[label(tokenizer.decode(row).encode())] for row in blocks["lens_ids"].tolist()]
        expected.append(blocks | {"lens_top": np.array(best)})
    return expected


if __name__ == "__main__":
    main()
