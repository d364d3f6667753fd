"""From the files and folders that a user names to the workbooks to check."""

from collections.abc import Iterable
from pathlib import Path

from xlsxformer.errors import XlsxformerError

DEFAULT_FOLDER = Path("out")
# Office's and LibreOffice's lock files, and the resource forks that macOS leaves on other disks.
_NOT_WORKBOOKS = ("~$", ".~lock", "._")


def find_workbooks(paths: Iterable[str | Path] = ()) -> list[Path]:
    """Each file, and the .xlsx files of each folder; with no paths, those of `out/`."""
    named = [Path(path) for path in paths]
    found = [file for path in named for file in (_inside(path) if path.is_dir() else [path])]
    if not named and DEFAULT_FOLDER.is_dir():
        found = _inside(DEFAULT_FOLDER)
    workbooks = [file for file in dict.fromkeys(found) if not file.name.startswith(_NOT_WORKBOOKS)]
    if not workbooks:
        raise XlsxformerError(
            f"There is no workbook to check in {', '.join(map(str, named or [DEFAULT_FOLDER]))}. "
            "Run `xlsxformer build` first, or name an .xlsx file."
        )
    return workbooks


def _inside(folder: Path) -> list[Path]:
    try:
        files = sorted(folder.iterdir())
    except OSError as error:
        raise XlsxformerError(
            f"{folder} cannot be read: {error.strerror}. Check its permissions."
        ) from None
    return [file for file in files if file.suffix.lower() == ".xlsx" and not file.is_dir()]
