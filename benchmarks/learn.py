"""The template `learn`: `python -m benchmarks.learn [--cases N]`.

How often it converges, by its own graph in NumPy; and what an edit costs in LibreOffice.
"""

import argparse
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random

import numpy as np

from benchmarks.editing import type_into
from benchmarks.measure import Table, xlsxformer
from xlsxformer.graph.evaluate import needed, run
from xlsxformer.graph.expr import Array
from xlsxformer.load import load_source
from xlsxformer.model.transformer import build_graph
from xlsxformer.spec import seeded_weights
from xlsxformer.spec.address import update_run

Pairs = Sequence[Sequence[str]]
LEARNED = 0.2  # a loss


class Learner:
    def __init__(self, settings: Mapping[str, object] = {}) -> None:
        self.source = load_source("learn", settings)
        self._bands = needed(build_graph(self.source), ["train_loss"])

    def train(self, pairs: Pairs, seed: int) -> dict[str, Array]:
        rows = [*pairs, *[("", "")] * (len(self.source.spec.pairs) - len(pairs))]
        given = seeded_weights(self.source.shapes, seed) | {"in_pairs": np.array(rows, object)}
        return run(self._bands, given)

    def learns(self, pairs: Pairs, seed: int) -> bool:
        """Whether the loss ends low, and each token of each target is the model's first choice."""
        values = self.train(pairs, seed)
        logits = values[f"{update_run(self.source.spec.updates + 1)}_out_logits"]
        wrong = logits.argmax(axis=1, keepdims=True) != values["batch_out_labels"]
        return (
            values["train_loss"][-1, 0] < LEARNED
            and not wrong[values["batch_out_scored"] > 0].any()
        )

    def typed(self, count: int, random: Random) -> Pairs:
        """Different texts of two to four tokens, with targets of one to four."""
        spec, pairs = self.source.spec, dict[str, str]()
        while len(pairs) < count:
            text = "".join(random.choices(spec.vocabulary, k=random.randint(2, 4)))
            pairs[text] = " ".join(random.choices(spec.target_vocabulary, k=random.randint(1, 4)))
        return list(pairs.items())


def convergence(table: Table, learner: Learner, cases: int) -> None:
    spec, random = learner.source.spec, Random(0)
    kinds = {
        "the tutorial's pairs, other seeds": [(spec.pairs, seed) for seed in range(1, cases + 1)],
        "two typed pairs": [(learner.typed(2, random), spec.seed) for _ in range(cases)],
        "three typed pairs": [(learner.typed(3, random), spec.seed) for _ in range(cases)],
    }
    for kind, trials in kinds.items():
        table.note(f"learned: {kind}", 100 * sum(learner.learns(*x) for x in trials) / cases, "%")


def editing(table: Table, learner: Learner) -> None:
    spec, texts = learner.source.spec, ["深度学习", "我爱猫", "机器学习"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "learn.xlsx")
        table.note("build, CPU", xlsxformer("build", "learn", "-o", path).cpu_seconds, "s")
        table.note("verify, CPU", xlsxformer("verify", path).cpu_seconds, "s")
        table.at_most("size", path.stat().st_size / 1e6, 10, "MB")
        edits = type_into(path, [{"in_pairs": text} for text in texts], ["train_loss"])
    table.at_most("slowest edit of a pair in LibreOffice", max(x.seconds for x in edits), 5, "s")
    gaps = [
        learner.train([(text, spec.pairs[0][1]), spec.pairs[1]], spec.seed)["train_loss"]
        - edit.cells["train_loss"]
        for text, edit in zip(texts, edits, strict=True)
    ]
    table.at_most("its loss curve's distance from NumPy's", 1e9 * np.abs(gaps).max(), 1, "× 1e-9")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=200)
    table, learner = Table(), Learner()
    editing(table, learner)
    convergence(table, learner, parser.parse_args().cases)
    table.finish()


if __name__ == "__main__":
    main()
