"""Make the manual's pictures again, from real sheets.

    python docs/pictures.py [NAME]...

Without a name it makes them all. Needs what `render.py` needs, and ImageMagick's `convert`.
"""

import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from render import render

from xlsxformer import build_workbook, open_workbook

IMAGES = Path(__file__).parent / "images"


@dataclass(frozen=True)
class Workbook:
    """A workbook, and the pictures that are taken of it.

    A picture has a name, a part of its tab's name, and the pixels where it starts and ends.
    """

    source: str
    pictures: list[tuple[str, str, int, int]]
    options: dict[str, Any] = field(default_factory=dict)  # for `build_workbook`
    typed: dict[str, Any] = field(default_factory=dict)  # into the inputs, after the build

    def build(self, path: Path) -> Path:
        path = build_workbook(self.source, path, **self.options).path
        if self.typed:
            book = open_workbook(path)
            for name, value in self.typed.items():
                book[name] = value
            book.save(path)
        return path


WORKBOOKS = [
    Workbook("translate", [("front", "00 ", 0, 1500), ("attention", "All heads", 0, 1200)]),
    Workbook("translate", [("front.zh", "00 ", 0, 1518)], {"lang": "zh"}),
    Workbook("walkthrough", [("product", "Enc Self Q K V", 0, 478)]),
    Workbook("moe", [("experts", "00 ", 0, 900)]),
]


def take(workbook: Workbook, names: list[str]) -> None:
    pictures = [picture for picture in workbook.pictures if not names or picture[0] in names]
    if not pictures:
        return
    with tempfile.TemporaryDirectory() as scratch:
        path = workbook.build(Path(scratch, "book.xlsx"))
        sheets = render(path, Path(scratch), [tab for _, tab, _, _ in pictures])
        for name, tab, top, bottom in pictures:
            sheet = next(sheet for sheet in sheets if tab.replace(" ", "_") in sheet.name)
            crop = ["-crop", f"x{bottom - top}+0+{top}", "+repage"]
            fewer_colours = ["+dither", "-colors", "255", "-strip"]
            output = f"PNG8:{IMAGES / name}.png"
            subprocess.run(["convert", sheet, *crop, *fewer_colours, output], check=True)


if __name__ == "__main__":
    for workbook in WORKBOOKS:
        take(workbook, sys.argv[1:])
