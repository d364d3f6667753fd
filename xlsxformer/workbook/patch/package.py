"""The parts of a workbook, copied one by one."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from zipfile import ZipFile

from xlsxformer.files import atomic_file
from xlsxformer.workbook.archive import ArchiveWriter
from xlsxformer.workbook.patch.cells import Patch, patched_sheet
from xlsxformer.workbook.patch.charts import patched_chart
from xlsxformer.workbook.read import Area, Book, Values

_CHART = re.compile(r".*/charts/chart[^/]*\.xml")
# Excel's list of the cells with formulas. It makes a missing one anew, and repairs a wrong one.
_CHAIN = "calcChain.xml"
_LINK_TO_CHAIN = re.compile(rb"<[^<>]*calcChain\.xml[^<>]*/>")
_APPLICATION = re.compile(rb"(?<=<Application>)[^<]*")


class PatchableBook(Book):
    def save_copy(
        self, path: Path, patches: Iterable[Patch], read: Callable[[Area], Values]
    ) -> None:
        """`read` gives charts their values. The copy has no seal: it holds someone's edits."""
        by_part = defaultdict(list)
        for patch in patches:
            by_part[self._parts[patch.area.sheet].lower()].append(patch)

        def shown(reference: str) -> Values | None:
            area = self.find(reference, "")
            return read(self.bounded(area)) if area else None

        with self._reading(), ZipFile(self.path) as package:
            parts = [name for name in package.namelist() if not name.endswith(("/", _CHAIN))]
        if any(name.startswith("_xmlsignatures/") for name in parts):
            raise self._archive.refusal("its digital signature would be lost. Remove that first.")
        with atomic_file(path) as file, ThreadPoolExecutor(2) as pool, ZipFile(file, "w") as copy:
            writer = ArchiveWriter(copy, pool)
            for name in parts:
                chunks: Iterable[bytes] = self._archive.chunks(name)
                changes = by_part.get(name.lower(), [])
                if changes:
                    chunks = patched_sheet(chunks, changes)
                elif _CHART.fullmatch(name):
                    chunks = [patched_chart(b"".join(chunks), shown)]
                elif name == "[Content_Types].xml" or name.endswith(".rels"):
                    chunks = [_LINK_TO_CHAIN.sub(b"", b"".join(chunks))]
                elif (
                    name == "docProps/app.xml"
                ):  # so that the `saved` engine knows the values as ours
                    chunks = [_APPLICATION.sub(b"xlsxformer", b"".join(chunks))]
                writer.add(name, chunks)
