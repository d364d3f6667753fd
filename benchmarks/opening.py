"""How long LibreOffice takes to open pythia-14m and to answer an edit, beside the first release.

    python -m benchmarks.opening [MODEL]

Each file gets a new LibreOffice with a default profile. It takes several minutes, and needs
git's history for the first release.
"""

import re
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from benchmarks import measure
from benchmarks.office import libreoffice
from xlsxformer.graph.evaluate import evaluate
from xlsxformer.load import load_source
from xlsxformer.model.transformer import build_graph
from xlsxformer.workbook.package import save
from xlsxformer.workbook.sheet import MAX_COLS, Grid, Sheet

RELEASE, CHECKOUT = "1348420", Path(__file__).parents[1]
TEXT = "Once upon a time"
KEPT = {"keep_tokens": 4000}


class Visit(NamedTuple):
    """LibreOffice calculates only what is looked at, so each step is timed to two ends."""

    opened: measure.Cost  # until the first sheet, which has the answer, is up to date
    all_opened: measure.Cost  # until every cell of every sheet is
    edited: measure.Cost
    all_edited: measure.Cost

    @property
    def gigabytes(self) -> float:
        return self.all_edited.peak_bytes / measure.GB


STEPS = ("open, to the answer", "open, every cell", "an edit, to the answer", "an edit, every cell")


def visit(path: Path) -> Visit:
    costs = []
    with libreoffice() as do:
        for step in ({"open": path.as_uri()}, {"type": TEXT}):
            first, rest = do(**step), do(everything=True)
            seconds, cpu = first.seconds + rest.seconds, first.cpu_seconds + rest.cpu_seconds
            costs += [first, replace(rest, seconds=seconds, cpu_seconds=cpu)]
    return Visit(*costs)


def floor(model: str, settings: dict[str, int], path: Path) -> measure.Cost:
    """Opening the same weights as bare numbers, with no label, style or formula."""
    source = load_source(model, settings)
    matrices = (source.weights[name] for name in source.shapes)
    upright = [matrix.T if matrix.shape[1] > MAX_COLS else matrix for matrix in matrices]
    grids, row = [], 1
    for matrix in upright:
        grids.append(Grid(row, 1, matrix, bulk=True))
        row += len(matrix)
    save(path, [Sheet("Empty"), Sheet("Weights", grids)], {})
    with libreoffice() as do:
        return do(open=path.as_uri())


def build(code: Path, model: str, settings: dict[str, int], path: Path) -> measure.Cost:
    """The command line of the package in the folder `code`."""
    options = [f"--set={key}={value}" for key, value in settings.items()]
    python = "env", "-C", code, sys.executable, "-m"
    measure.command(*python, "compileall", "-q", "xlsxformer")
    return measure.command(*python, "xlsxformer", "build", model, *options, "-o", path)


def answer(model: str, settings: dict[str, int]) -> str:
    """What NumPy makes of the text that is typed."""
    return evaluate(build_graph(load_source(model, {**settings, "text": TEXT})))["out_text"].item()


def compare(table: measure.Table, name: str, new: Visit, old: Visit, times: int) -> None:
    for step, ours, theirs in zip(STEPS, new, old, strict=True):
        if step.endswith("answer"):
            table.faster(f"{name}: {step}", ours.seconds, theirs.seconds, times)
        else:
            table.beside(f"{name}: {step}", ours.seconds, theirs.seconds)
        table.beside(f"{name}: {step}, processor", ours.cpu_seconds, theirs.cpu_seconds)


def main(model: str, folder: Path) -> None:
    table, path = measure.Table(), folder / "release.xlsx"
    archive = subprocess.check_output(["git", "archive", RELEASE, "xlsxformer"], cwd=CHECKOUT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    answers = {"whole": answer(model, {}), "keep_tokens": answer(model, KEPT)}  # and downloads
    old_build, old = build(folder, model, {}, path), visit(path)
    for name, settings, times in (("whole", {}, 2), ("keep_tokens", KEPT, 5)):
        path = folder / f"{name}.xlsx"
        built, new = build(CHECKOUT, model, settings, path), visit(path)
        if new.edited.result != answers[name]:
            sys.exit(f"{name}: the first edit gave {new.edited.result!r}, not {answers[name]!r}.")
        compare(table, name, new, old, times)
        if settings:
            table.at_most(f"{name}: memory", new.gigabytes, 1, "GB")
        else:
            table.within(f"{name}: memory", new.gigabytes, old.gigabytes, 1, "GB")
        table.beside(f"{name}: build", built.seconds, old_build.seconds)
        table.beside(f"{name}: build, processor", built.cpu_seconds, old_build.cpu_seconds)
        if notice := re.search(r"about (\d+) s to open it, and ([\d.]+) GB", built.result):
            table.note(f"{name}: build's notice, open", float(notice[1]), "s")
            table.note(f"{name}: build's notice, memory", float(notice[2]), "GB")
        bare = floor(model, settings, folder / f"{name}-floor.xlsx")
        table.note(f"{name}: the floor, open", bare.seconds, "s")
        table.note(f"{name}: the floor, open, processor", bare.cpu_seconds, "s")
        table.note(f"{name}: the floor, memory", bare.peak_bytes / measure.GB, "GB")
    table.finish()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1] if sys.argv[1:] else "hf:EleutherAI/pythia-14m", Path(scratch))
