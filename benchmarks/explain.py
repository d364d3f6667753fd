"""What --explain costs on pythia-14m, and whether LibreOffice then agrees with PyTorch's hooks.

    python -m benchmarks.explain [--keep-tokens N]
    python -m benchmarks.explain --random N

It needs torch and transformers, and what `office.py` needs. Times are processor times.
With --random it needs none of those, and instead verifies N random models built with --explain.
"""

import argparse
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import numpy as np

from benchmarks.measure import Table
from benchmarks.office import libreoffice
from xlsxformer.transformer.checkpoints.places import find_place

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
    parser.add_argument("--random", type=int, default=0)
    arguments = parser.parse_args()
    keep, table = arguments.keep_tokens, Table()
    if arguments.random:
        failed = sum(not verifies(seed) for seed in range(arguments.random))
        table.at_most("random models that do not verify", failed, 0, "")
        table.finish()
        return
    edits = [dict(zip(NAMES, edit, strict=True)) for edit in EDITS]
    texts = [{"in_text": edit["in_text"]} for edit in edits]
    options = ["--text", BUILT_WITH[0], "--set", f"keep_tokens={keep}"]
    with ThreadPoolExecutor() as pool:  # side by side, so that both meet the same load
        explaining = [*options, "--explain", "--other-text", BUILT_WITH[1]]
        read = [*COMPARED, "lens_top", "out_status", "out_checks"]
        jobs = pool.submit(used, explaining, edits, read), pool.submit(used, options, texts, [])
        expected = hooked(find_place(f"hf:{MODEL}").path)
        why, plain = (job.result() for job in jobs)

    table.within("file", why.megabytes, plain.megabytes, 1.3, "MB")
    table.within("an edit, until every sheet is recalculated", why.seconds, plain.seconds, 3)
    pairs = list(zip(why.blocks, expected, strict=True))
    for name in COMPARED:
        distance = max(np.abs(np.array(ours[name]) - theirs[name]).max() for ours, theirs in pairs)
        table.at_most(f"{name}, off PyTorch by", distance, TOLERANCE, "")
    if not keep:  # the best of fewer tokens may be another
        wrong = sum((np.array(a["lens_top"]) != b["lens_top"]).sum() for a, b in pairs)
        table.at_most("lens_top, tokens that are not PyTorch's", wrong, 0, "")
    alarms = sum(x[name] != [["OK"]] for x in why.blocks for name in ("out_status", "out_checks"))
    table.at_most("statuses and self-checks that are not OK", alarms, 0, "")
    table.finish()


def verifies(seed: int) -> bool:
    from tests.verify.random_models import random_workbook
    from xlsxformer import verify_workbook

    with tempfile.TemporaryDirectory() as folder:
        path, keys = random_workbook(seed, Path(folder), explain=True)
        report = verify_workbook(path, trials=1)
    passed = report.ok and not report.unchecked_blocks
    if not passed:
        print(f"seed {seed}: {keys}\n{report}", file=sys.stderr)
    return passed


class Use(NamedTuple):
    megabytes: float
    seconds: float  # the mean of the edits
    blocks: list[dict[str, Any]]  # after each edit


def used(options: list[str], edits: list[dict[str, Any]], read: list[str]) -> Use:
    """Build a workbook, open it, and make each edit in turn."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "book.xlsx")
        build = [sys.executable, "-m", "xlsxformer", "build", f"hf:{MODEL}", "-o", str(path)]
        subprocess.run([*build, *options], check=True, stdout=sys.stderr)
        with libreoffice() as do:
            do(open=path.as_uri(), everything=True)
            costs = [do(cells=edit, everything=True, read=read) for edit in edits]
        seconds = mean(cost.cpu_seconds for cost in costs)
        return Use(path.stat().st_size / 1e6, seconds, [cost.result for cost in costs])


def hooked(folder: Path) -> list[dict[str, Any]]:
    import transformers as hf

    from tests.explain.oracle import Hooked
    from xlsxformer.features.tokens.tokenizers.base import label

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
