"""The `libreoffice` engine: a forced recalculation by the real application."""

import shutil
import tempfile
from pathlib import Path

from xlsxformer.engines.results import Blocks
from xlsxformer.engines.soffice import run_soffice
from xlsxformer.errors import XlsxformerError
from xlsxformer.workbook.read import Workbook

BASE_SECONDS = 120.0
SECONDS_PER_MEGABYTE = 10.0


def recalculate_in_libreoffice(book: Workbook, progress: bool = False) -> Blocks:
    seconds = BASE_SECONDS + SECONDS_PER_MEGABYTE * book.path.stat().st_size / 1e6
    with tempfile.TemporaryDirectory(prefix="xlsxformer-") as temporary:
        folder = Path(temporary)
        copy = shutil.copyfile(book.path, folder / "book.xlsx")
        arguments = ["--convert-to", "xlsx", "--outdir", str(folder / "out"), str(copy)]
        run_soffice(arguments, folder / "profile", seconds)
        if not (folder / "out" / "book.xlsx").exists():
            raise XlsxformerError(f"{book.path}: LibreOffice could not recalculate it.")
        result = Workbook(folder / "out" / "book.xlsx")
        result.load(progress)
    return Blocks(book, lambda name: result.read(book.areas[name]))
