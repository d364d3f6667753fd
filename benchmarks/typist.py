"""The half of `editing.py` that talks to LibreOffice. It reads its job as JSON, and answers so."""

import json
import sys
import time
from contextlib import suppress
from typing import Any

import uno
from com.sun.star.beans import PropertyValue
from com.sun.star.connection import NoConnectException
from com.sun.star.lang import DisposedException
from com.sun.star.sheet.FormulaResult import ERROR
from com.sun.star.table import CellRangeAddress

LAST_CELL = 16_383, 1_048_575  # column and row
PATIENCE = 120  # seconds for LibreOffice to start


def connect(pipe: str) -> Any:
    """LibreOffice's desktop, once it listens."""
    here = uno.getComponentContext()
    resolver = here.ServiceManager.createInstance("com.sun.star.bridge.UnoUrlResolver")
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        try:
            there = resolver.resolve(f"uno:pipe,name={pipe};urp;StarOffice.ComponentContext")
        except NoConnectException:
            time.sleep(0.2)
        else:
            return there.ServiceManager.createInstance("com.sun.star.frame.Desktop")
    sys.exit("LibreOffice did not start.")


def edit(book: Any, typed: dict[str, Any], read: list[str]) -> tuple[float, dict[str, Any], str]:
    def cells(name: str) -> Any:
        return book.NamedRanges.getByName(name).ReferredCells

    everything = book.createInstance("com.sun.star.sheet.SheetCellRanges")
    whole = [CellRangeAddress(sheet, 0, 0, *LAST_CELL) for sheet in range(book.Sheets.Count)]
    everything.addRangeAddresses(tuple(whole), False)
    start = time.perf_counter()
    for name, text in typed.items():
        if isinstance(text, str):
            cells(name).getCellByPosition(0, 0).String = text
        else:
            cells(name).DataArray = tuple(map(tuple, text))
    # LibreOffice computes only the cells that are looked at, so look at all.
    errors = everything.queryFormulaCells(ERROR).RangeAddressesAsString
    values = {name: cells(name).DataArray for name in read}
    return time.perf_counter() - start, values, errors


if __name__ == "__main__":
    job = json.load(sys.stdin)
    desktop = connect(job["pipe"])
    try:
        hidden = PropertyValue(Name="Hidden", Value=True)
        book = desktop.loadComponentFromURL(job["url"], "_blank", 0, (hidden,))
        json.dump([edit(book, typed, job["read"]) for typed in job["edits"]], sys.stdout)
        book.close(True)
    finally:
        with suppress(DisposedException):  # it may be gone before it answers
            desktop.terminate()
