"""Build the workbooks that the repository ships in `examples/`: `python docs/refresh.py`."""

from pathlib import Path

from xlsxformer import build_workbook

EXAMPLES = Path(__file__).parents[1] / "examples"


def build_shipped(folder: Path) -> list[Path]:
    return [
        build_workbook(template, f"{folder}/", lang=lang).path
        for template in ("byhand", "walkthrough", "translate")
        for lang in ("en", "zh")
    ]


if __name__ == "__main__":
    print(*build_shipped(EXAMPLES), sep="\n")
