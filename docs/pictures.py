"""Make the README's pictures again, from real sheets.

    python docs/pictures.py

Needs what `render.py` needs, and ImageMagick's `convert`.
"""

import subprocess
import tempfile
from pathlib import Path

from render import render

from xlsxformer.build import build_workbook

IMAGES = Path(__file__).parent / "images"
# For each workbook: a picture's name, its sheet, and how many pixels of the sheet's top to show.
PICTURES = {
    ("translate", "en"): [("front", "00 ", 1500), ("attention", "All heads", 1200)],
    ("translate", "zh"): [("front.zh", "00 ", 1518)],
    ("walkthrough", "en"): [("product", "Enc Self Q K V", 478)],
}

if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for (template, lang), pictures in PICTURES.items():
            book = build_workbook(template, Path(scratch, f"{template}-{lang}.xlsx"), lang=lang)
            for name, tab, height in pictures:
                (picture,) = render(book.path, Path(scratch), [tab], height=height)
                fewer_colours = ["convert", picture, "+dither", "-colors", "255", "-strip"]
                subprocess.run([*fewer_colours, f"PNG8:{IMAGES / name}.png"], check=True)
