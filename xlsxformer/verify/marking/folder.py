"""From the files that a class returns to their marks."""

from collections.abc import Iterable
from pathlib import Path

from xlsxformer.errors import XlsxformerError
from xlsxformer.progress import progress_bar
from xlsxformer.verify.marking.marks import Marks, Submission
from xlsxformer.verify.paths import find_workbooks
from xlsxformer.workbook.read import open_book


def is_exercise(path: str | Path) -> bool:
    """False also for a file that cannot be read."""
    try:
        return bool(open_book(path).spec.exercise)
    except XlsxformerError:
        return False


def mark_exercises(paths: str | Path | Iterable[str | Path], progress: bool = False) -> Marks:
    """Mark the exercises in these files and folders, going on past any that cannot be read."""
    from xlsxformer.verify.marking.judging import Marker  # `formulas` takes a second to import

    files = find_workbooks([paths] if isinstance(paths, str | Path) else paths)
    submissions, skipped = [], []
    with progress_bar("Marking", len(files), " files", progress) as bar:
        for path in files:
            try:
                book = open_book(path)
                if book.spec.exercise:
                    submissions.append(Submission(path, book.spec.seed, Marker(book).marks()))
                else:
                    skipped.append(path)
            except XlsxformerError as error:
                submissions.append(Submission(path, error=str(error)))
            bar.update()
    return Marks(tuple(submissions), tuple(skipped))
