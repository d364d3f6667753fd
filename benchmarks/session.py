"""An edit and a read in a Python session on `translate`: `python -m benchmarks.session`.

The baseline opens the file and calculates the same block from nothing, as `show` does.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.measure import Table
from xlsxformer import build_workbook, open_workbook, show_block

TEXTS = ("我爱苹果", "他们不喝茶", "老师在学校吗")


def seconds(job: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - start


def main() -> None:
    table = Table()
    with tempfile.TemporaryDirectory() as folder:
        path = build_workbook("translate", folder).path
        book = open_workbook(path)

        def edit_and_read(name: str, values: object, read: str) -> object:
            book[name] = values
            return book[read]

        slowest = max(seconds(edit_and_read, "in_text", text, "out_text") for text in TEXTS)
        table.at_most("a new text, and the answer", slowest, 1, "s")
        afresh = seconds(show_block, path, "out_text")
        table.faster("the same, against calculating afresh", slowest, afresh, 2)
        book["out_probs"]
        late = seconds(edit_and_read, "w_out", 2 * book["w_out"], "out_probs")
        table.note("a new output matrix, and the probabilities", 1000 * late, "ms")
        table.note("opening", seconds(open_workbook, path), "s")
        table.note("saving", seconds(book.save, Path(folder, "changed.xlsx")), "s")
    table.finish()


if __name__ == "__main__":
    main()
