"""The default template: how well it translates, how fast it retrains, and how it feels to edit.

Needs PyTorch, LibreOffice and python3-uno.
"""

import random
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks import measure
from benchmarks.editing import type_into
from xlsxformer.build import build_workbook
from xlsxformer.load import load_source
from xlsxformer.train.corpus import read_corpus
from xlsxformer.train.examples import Example, hold_out, make_examples
from xlsxformer.train.fit import Schedule
from xlsxformer.train.job import train_model
from xlsxformer.train.network import Network
from xlsxformer.transformer.source import Source

CORPUS = Path(__file__).parents[1] / "templates" / "corpora" / "translate.tsv"
SCHEDULE = Schedule(steps=1500, batch_size=32, rate=0.02, seed=0)  # as in translate.toml's command
TYPED = 100  # held-out sentences


def split() -> tuple[Source, list[Example], list[Example]]:
    source = load_source("translate")
    return source, *hold_out(make_examples(read_corpus(CORPUS), source), SCHEDULE.seed)


def retrain(folder: Path) -> float:
    options = {"batch_size": SCHEDULE.batch_size, "rate": SCHEDULE.rate}
    trained = train_model(CORPUS, folder, spec="translate", train_steps=SCHEDULE.steps, **options)
    return trained.exact_match


def retrain_in_pytorch() -> tuple[float, float]:
    """The seconds that the steps alone take, and the held-out loss after them."""
    from benchmarks import torch_translate

    source, training, held_out = split()
    torch_translate.train(
        source, training, Schedule(1, 1, 0, 0)
    )  # PyTorch imports more on first use
    start = time.perf_counter()
    model = torch_translate.train(source, training, SCHEDULE)
    seconds = time.perf_counter() - start
    assert sum(w.numel() for w in model.parameters()) == sum(
        w.size for w in source.weights.values()
    )
    return seconds, model(held_out).item()


def main(folder: Path) -> None:
    table = measure.Table()
    source, _, held_out = split()
    missed = 100 * (1 - Network(source).score(source.weights, held_out).exact_match)
    table.at_most(f"mistranslated, of {len(held_out)} held-out sentences", missed, 2, "%")

    path = build_workbook("translate", folder / "translate.xlsx").path
    table.at_most("size of the workbook", path.stat().st_size / 1e6, 2, "MB")

    sample = random.Random(0).sample(held_out, TYPED)
    texts = [source.tokenizer.decode(example.text) for example in sample]
    targets = [source.output_tokenizer.decode(example.target) for example in sample]
    edits = type_into(path, [{"in_text": text} for text in texts], ["out_text"])
    wrong = sum(edit.cells["out_text"] != [[y]] for edit, y in zip(edits, targets, strict=True))
    table.at_most(f"mistranslated, of {TYPED} typed in LibreOffice", 100 * wrong / TYPED, 2, "%")
    seconds = [edit.seconds for edit in edits]
    table.note("recalculation after an edit, median", statistics.median(seconds), "s")
    table.at_most("recalculation after an edit, slowest", max(seconds), 1, "s")

    ours = measure.function(retrain, folder / "model")
    baseline, baseline_loss = measure.function(retrain_in_pytorch).result
    table.at_most("retraining, from the corpus file to the folder", ours.seconds, 60, "s")
    table.within("the same, beside PyTorch's steps alone", ours.seconds, baseline, 2)
    table.at_most("mistranslated by the retrained model", 100 * (1 - ours.result), 2, "%")
    table.note("held-out loss of PyTorch's model", baseline_loss, "")
    table.finish()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
