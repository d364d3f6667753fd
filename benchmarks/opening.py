"""How long LibreOffice takes to open pythia-14m and to answer an edit, beside the first release.

    python -m benchmarks.opening [MODEL]

Each file gets a new LibreOffice with a default profile. It takes about five minutes, and needs
git's history for the first release.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import measure
from benchmarks.office import libreoffice
from xlsxformer import build_workbook
from xlsxformer.load import load_source
from xlsxformer.workbook.package import save
from xlsxformer.workbook.sheet import MAX_COLS, Grid, Sheet

RELEASE = "1348420"
TEXTS = ("Once upon a time", "My favourite food is", "The weather today is")
KEPT = {"keep_tokens": 4000}


class Visit(NamedTuple):
    opening: measure.Cost  # until the first sheet is calculated
    edit: float  # seconds until it is calculated again, as the median of the texts
    everything: float  # the same for all sheets, which LibreOffice leaves until they are shown
    gigabytes: float  # at the peak, after the edits
    answer: str  # to the very first edit


def visit(path: Path) -> Visit:
    with libreoffice() as do:
        opening = do(open=path.as_uri())
        edits = [do(type=text) for text in TEXTS]
        everything = do(type=TEXTS[0], everything=True)
    edit, memory = median(cost.seconds for cost in edits), edits[-1].peak_bytes / measure.GB
    return Visit(opening, edit, everything.seconds, memory, edits[0].result)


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


def build_with_release(model: str, path: Path) -> Path:
    archive = subprocess.check_output(["git", "archive", RELEASE])
    with tempfile.TemporaryDirectory() as release:
        subprocess.run(["tar", "-x", "-C", release], input=archive, check=True)
        command = [sys.executable, "-m", "xlsxformer", "build", model, "-o", path]
        subprocess.run(command, cwd=release, check=True, capture_output=True)
    return path


def main(model: str, folder: Path) -> None:
    table = measure.Table()
    old = visit(build_with_release(model, folder / "release.xlsx"))
    for name, settings, times in (("whole", {}, 2), ("keep_tokens", KEPT, 5)):
        new = visit(build_workbook(model, folder / f"{name}.xlsx", settings=settings).path)
        right = build_workbook(model, folder / "typed.xlsx", settings=settings, text=TEXTS[0])
        if new.answer != right.answer:
            sys.exit(f"{name}: the first edit gave {new.answer!r}, not {right.answer!r}.")
        bare = floor(model, settings, folder / f"{name}-floor.xlsx")
        table.faster(f"{name}: open", new.opening.seconds, old.opening.seconds, times)
        table.faster(f"{name}: an edit", new.edit, old.edit, times)
        if settings:
            table.at_most(f"{name}: memory", new.gigabytes, 1, "GB")
        else:
            table.within(f"{name}: memory", new.gigabytes, old.gigabytes, 1, "GB")
        table.note(f"{name}: open, processor time", new.opening.cpu_seconds, "s")
        table.note(f"{name}: an edit, then every sheet", new.everything, "s")
        table.note(f"{name}: the floor, open", bare.seconds, "s")
        table.note(f"{name}: the floor, processor time", bare.cpu_seconds, "s")
        table.note(f"{name}: the floor, memory", bare.peak_bytes / measure.GB, "GB")
    table.note("first release: open, processor time", old.opening.cpu_seconds, "s")
    table.note("first release: an edit, then every sheet", old.everything, "s")
    table.finish()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1] if sys.argv[1:] else "hf:EleutherAI/pythia-14m", Path(scratch))
