"""`mark` on a class of returned `byhand` files: `python -m benchmarks.marking [--students N]`.

A third of the students write LET, which needs the second engine, and a third make a slip in every
block, which needs both. The baseline only opens the same files in openpyxl.

With `--ways`, it instead tries each way to write a formula in every block that the way fits.
"""

import argparse
import csv
import tempfile
from pathlib import Path

import openpyxl

from benchmarks.measure import Table, function, xlsxformer
from tests.exercises.students import student
from tests.exercises.ways import FAMILIES, SETTINGS, misjudged
from xlsxformer import build_workbook
from xlsxformer.xlsx.read import open_book

WAYS = ("{}", "_xlfn.LET(_xlpm.x,{},_xlpm.x)", "({})+1")


def open_all(folder: Path) -> int:
    return sum(len(openpyxl.load_workbook(path).sheetnames) for path in folder.iterdir())


def fill_in(handout: Path, key: Path, returned: Path, way: str) -> None:
    blocks = open_book(handout).spec.exercise
    with student(handout, returned, blocks, key):
        pass
    with student(returned, returned, key=key) as edit:
        for formula in (x for name in blocks for x in edit.book.formulas_in(edit.book.areas[name])):
            edit.array_formula(formula.area, way.format(formula.source))


def try_every_way(table: Table) -> None:
    """The right ways must all get their marks. Of the wrong ones, every third is tried."""
    files: dict[tuple[str, int], dict[str, str]] = {}
    for blocks, right, wrong in FAMILIES:
        for verdict, ways in (("right", right), ("wrong", wrong[::3])):
            for number, way in enumerate(ways):
                files.setdefault((verdict, number), {}).update(dict.fromkeys(blocks, way))
    faults = []
    with tempfile.TemporaryDirectory() as folder:
        exercise = build_workbook("byhand", Path(folder, "book.xlsx"), settings=SETTINGS).path
        for (verdict, _), chosen in files.items():
            faults += misjudged(exercise, Path(folder, "back.xlsx"), chosen, verdict)
    print(*faults, sep="\n")
    table.at_most(f"misjudged, of {sum(map(len, files.values()))} blocks", len(faults), 0, "")
    table.finish()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=100)
    parser.add_argument("--ways", action="store_true")
    options = parser.parse_args()
    count, table = options.students, Table()
    if options.ways:
        return try_every_way(table)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        roster, returned, grades = folder / "roster.csv", folder / "returned", folder / "grades.csv"
        roster.write_text("".join(f"Test Student {n:04}\n" for n in range(count)))
        assigning = xlsxformer("assign", roster, "byhand", "-o", folder)
        returned.mkdir()
        for n, handout in enumerate(sorted((folder / "handouts").iterdir())):
            key = folder / "keys" / f"{handout.stem}-key.xlsx"
            fill_in(handout, key, returned / f"{n}.xlsx", WAYS[n % 3])
        marking, opening = xlsxformer("mark", returned, "-o", grades), function(open_all, returned)
        with grades.open(encoding="utf-8-sig", newline="") as file:
            marks = [row["Marks"] for row in csv.DictReader(file) if row["Student"]]
    if marks != [("10", "10", "0")[n % 3] for n in range(count)]:
        raise SystemExit(f"The marks are wrong: {marks}")
    table.note(f"assign, {count} students", assigning.seconds, "s")
    table.at_most(f"mark, {count} files", marking.seconds, 1.2 * count, "s")
    table.note("the same in CPU time", marking.cpu_seconds, "s")
    table.note("opening them in openpyxl, CPU time", opening.cpu_seconds, "s")
    table.note("marking against opening", marking.cpu_seconds / opening.cpu_seconds, "times")
    table.finish()


if __name__ == "__main__":
    main()
