"""Break a formula of each block in turn: `verify` must name that block every time.

python -m benchmarks.mutation [--every N] [MODEL...]
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.measure import Table
from tests.verify.mutations import blamed, computed_blocks
from xlsxformer.build import build_workbook

SAMPLING = {"temperature": 1.0, "top_k": 5}
MODELS = {
    "walkthrough": ("walkthrough", {}),
    "linear": ("linear", {"backward": True}),
    "translate": ("translate", {"backward": True, "target": "I love apples"}),
    "llama": ("llama", {"backward": True} | SAMPLING),
    "gpt": ("gpt", SAMPLING),
    "scoring": ("scoring", {}),
    "tokens": ("tokens", {"max_tokens": 12, "max_bytes": 24}),
}


def _blamed(source: Path, name: str) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        block: str | None = blamed(source, Path(folder) / "broken.xlsx", name)
        return block


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help=", ".join(MODELS))
    parser.add_argument("--every", type=int, default=1, help="break only every Nth block")
    arguments, table = parser.parse_args(), Table()
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(2) as pool:
        for model in arguments.models:
            template, settings = MODELS[model]
            path = build_workbook(template, Path(folder) / f"{model}.xlsx", settings=settings).path
            names = computed_blocks(path)[:: arguments.every]
            answers = zip(names, pool.map(_blamed, [path] * len(names), names), strict=True)
            missed = {name: answer for name, answer in answers if answer != name}
            what = f"{model}: not named, of {len(names)} broken blocks {missed or ''}".strip()
            table.at_most(what, len(missed), 0, "blocks")
    table.finish()


if __name__ == "__main__":
    main()
