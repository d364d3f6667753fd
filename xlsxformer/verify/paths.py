"""From the files and folders that a user names to the workbooks to check."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from xlsxformer.errors import XlsxformerError

DEFAULT_FOLDER = Path("out")
# Office's and LibreOffice's lock files, and the resource forks that macOS leaves on other disks.
_NOT_WORKBOOKS = ("~$", ".~lock", "._")
# Any of these may hold a model, so a search finds it, even if only to say that it cannot be read.
_SPREADSHEETS = {".xlsx", ".xlsm", ".xlsb", ".xltx", ".xltm", ".xls", ".et"}
_SPREADSHEETS |= {".ods", ".fods", ".ots", ".gnumeric", ".numbers"}


def find_workbooks(paths: Iterable[str | Path] = (), everything: bool = False) -> list[Path]:
    """Each file, and the .xlsx files of each folder; with no paths, those of `out/`.

    With `everything`, a folder gives spreadsheets of every format, and those of its subfolders.
    """
    named = [Path(path) for path in paths]
    inside = partial(_below, seen=set()) if everything else _inside
    found = [file for path in named for file in (inside(path) if path.is_dir() else [path])]
    if not named and DEFAULT_FOLDER.is_dir():
        found = inside(DEFAULT_FOLDER)
    workbooks = [file for file in dict.fromkeys(found) if not file.name.startswith(_NOT_WORKBOOKS)]
    if not workbooks:
        raise XlsxformerError(
            f"There is no workbook to check in {', '.join(map(str, named or [DEFAULT_FOLDER]))}. "
            "Run `xlsxformer build` first, or name an .xlsx file."
        )
    return workbooks


def _inside(folder: Path) -> list[Path]:
    return [
        file for file in _entries(folder) if file.suffix.lower() == ".xlsx" and not file.is_dir()
    ]


def _below(folder: Path, seen: set[Path]) -> list[Path]:
    """Links are followed, to each folder once."""
    if folder.resolve() in seen:
        return []
    seen.add(folder.resolve())
    entries = _entries(folder)
    own = [file for file in entries if file.suffix.lower() in _SPREADSHEETS and not file.is_dir()]
    return own + [file for entry in entries if entry.is_dir() for file in _below(entry, seen)]


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError as error:
        raise XlsxformerError(
            f"{folder} cannot be read: {error.strerror}. Check its permissions."
        ) from None
