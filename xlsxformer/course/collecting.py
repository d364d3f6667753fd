"""From a folder or a platform's zip to marked files.

All that is unpacked or converted goes into one temporary folder, under names of our own.
"""

import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from xlsxformer.course.assignment import Assignment, identify, task_digest
from xlsxformer.engines.libreoffice import convert_to_xlsx
from xlsxformer.errors import XlsxformerError
from xlsxformer.features.exercises.handout import Handout, Student
from xlsxformer.features.exercises.marking import mark_exercises
from xlsxformer.features.exercises.marks import Submission
from xlsxformer.terminal import progress_bar
from xlsxformer.texts import Language, text
from xlsxformer.xlsx.read import Book, open_book

MOST_FILES = 10_000  # in a zip
MOST_BYTES = 2 * 2**30  # of the spreadsheets in a zip, unpacked

# What operating systems and office programs leave in a folder, and Blackboard's receipts.
_LITTER = re.compile(
    r"(~\$|\.~lock|\._).*|\.DS_Store|\.directory|\.git|__MACOSX|Thumbs\.db|desktop\.ini"
    r"|.+_\d{4}(-\d\d){5}\.txt"
)
_SPREADSHEET = re.compile(r"\.(xl[a-z]{1,2}|ods)", re.IGNORECASE)
_UTF8_NAME = 0x800  # a member's flag


@dataclass
class Returned:
    """A returned file. Unpacking, marking and `senders` each fill in what they find out."""

    submission: Submission  # it has an error if the file earns no marks
    workbook: Path | None = None  # where a spreadsheet can be read, while `opening` lasts
    student: Student | None = None  # in whose row it stands
    title: str = ""  # of its assignment
    code: str = ""  # tells assignments apart
    is_skipped: bool = False  # it is nobody's work, but a key or the like
    folder: str = ""  # Moodle's for the sender, if the file came from there
    owner: Student | None = None  # whose handout it is, if somebody else handed it in
    notes: tuple[str, ...] = ()

    @property
    def path(self) -> Path:
        """As the teacher knows it, such as submissions.zip/work.ods."""
        return self.submission.path

    def refuse(self, error: str) -> None:
        """Take its marks away. The teacher does not know the name of a temporary copy."""
        if self.workbook:
            error = error.replace(str(self.workbook), str(self.path))
        self.submission = replace(self.submission, marks=(), error=error)
        self.title = self.code = ""
        self.workbook = None


@contextmanager
def opening(
    source: Path, ours: set[Path], seconds: float, progress: bool
) -> Iterator[list[Returned]]:
    """The files of a folder or a zip, which can be read until the block ends.

    `ours` has the resolved paths to pass over. `seconds` is the time limit of one conversion.
    """
    with tempfile.TemporaryDirectory(prefix="xlsxformer-", ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        try:
            if source.is_file() and source.suffix.lower() == ".zip":
                files = _unpack(source, scratch)
            else:
                files = list(_find_files(source, set(ours)))
            to_convert = [file for file in files if file.path.suffix.lower() == ".ods"]
            with progress_bar("Converting", len(to_convert), " files", progress) as bar:
                for number, file in enumerate(to_convert):
                    _convert(file, scratch / f"converted-{number}.xlsx", seconds)
                    bar.update()
        except OSError as error:
            raise XlsxformerError(
                f"{source} cannot be unpacked: {error.strerror}. Check that you may read it, and "
                f"the free space in {scratch.parent}."
            ) from None
        yield files


def _find_files(path: Path, seen: set[Path]) -> Iterator[Returned]:
    """All files in and below a folder. `seen` has the resolved paths to pass over, and grows.

    The `.part` folder of an interrupted command is given whole, since it holds nobody's work.
    """
    if _LITTER.fullmatch(path.name) or path.resolve() in seen:
        return
    if not path.is_dir() or path.suffix == ".part":
        yield Returned(Submission(path), path if _SPREADSHEET.fullmatch(path.suffix) else None)
        return
    seen.add(path.resolve())  # links may lead back here
    try:
        entries = sorted(path.iterdir())
    except OSError as error:
        raise XlsxformerError(
            f"{path} cannot be read: {error.strerror}. Check its permissions."
        ) from None
    for entry in entries:
        yield from _find_files(entry, seen)


def _unpack(path: Path, scratch: Path) -> list[Returned]:
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise XlsxformerError(f"{path} is damaged or no zip file. Download it again.") from None
    with archive:
        members = [member for member in archive.infolist() if not member.filename.endswith("/")]
        _check_size(path, members)
        files: list[Returned] = []
        for member in members:
            parts = _parts(member)
            if any(map(_LITTER.fullmatch, parts)):
                continue
            file = Returned(Submission(path.joinpath(*parts)))
            if _SPREADSHEET.fullmatch(suffix := file.path.suffix.lower()):
                _extract(archive, member, file, scratch / f"{len(files)}{suffix}")
            files.append(file)
    return sorted(files, key=lambda file: file.path)


def _check_size(path: Path, members: list[zipfile.ZipInfo]) -> None:
    """The declared sizes can be trusted, since zipfile reads no further than they say."""
    remedy = "Unpack it yourself, and mark the folder."
    if len(members) > MOST_FILES:
        raise XlsxformerError(
            f"{path} holds {len(members):,} files, and the limit is {MOST_FILES:,}. {remedy}"
        )
    size = sum(x.file_size for x in members if _SPREADSHEET.fullmatch(Path(*_parts(x)).suffix))
    if size > MOST_BYTES:
        raise XlsxformerError(
            f"The spreadsheets in {path} take {size / 2**20:,.0f} MiB, and the limit is "
            f"{MOST_BYTES / 2**20:,.0f} MiB. {remedy}"
        )


def _parts(member: zipfile.ZipInfo) -> list[str]:
    """A member's folders and its name. Many programs write UTF-8 without saying so."""
    name = member.filename
    if not member.flag_bits & _UTF8_NAME:
        name = member.orig_filename.encode("cp437").decode("utf-8", "replace")
    return [part for part in re.split(r"[/\\:\0]", name) if part not in ("", ".", "..")]


def _extract(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, file: Returned, target: Path
) -> None:
    # Other methods unpack without a bound on memory.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        file.refuse(f"{file.path}: it is packed in a rare way. Unpack the zip yourself.")
        return
    try:
        with archive.open(member) as packed, target.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
        file.workbook = target
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        file.refuse(f"{file.path}: it is damaged or encrypted in the zip. Download it again.")


def _convert(file: Returned, target: Path, seconds: float) -> None:
    try:
        if file.workbook:
            convert_to_xlsx(file.workbook, target, seconds)
            file.workbook = target
    except XlsxformerError as error:
        file.refuse(str(error))


def mark_files(
    files: Sequence[Returned], assignment: Assignment | None, seconds: float, progress: bool
) -> Language:
    """Give each file its marks or an error, and return the language of the assignment."""
    workbooks = [file.workbook for file in files if file.workbook]
    submissions = {}
    if workbooks:
        marks = mark_exercises(workbooks, progress, seconds=seconds)
        submissions = {each.path: each for each in marks.submissions}
    languages = [each.language for each in submissions.values() if not each.error]
    language: Language = max(languages, key=languages.count, default="en")
    if assignment:
        language = assignment.options.get("lang", language)
    for file in files:
        if file.workbook in submissions:
            _take_marks(file, submissions[file.workbook], assignment, language)
        elif not file.submission.error:
            file.is_skipped = bool(file.workbook) or file.path.suffix == ".part"
            reason = "grades.no_exercise" if file.is_skipped else "grades.no_workbook"
            file.refuse(text(language, reason, path=file.path))
    return language


def _take_marks(
    file: Returned, submission: Submission, assignment: Assignment | None, language: Language
) -> None:
    """Note the file's student and assignment. Its marks stand unless the record objects."""
    handout = owned = submission.handout
    if handout and handout.one_file:  # it holds only a typed id, and the record knows whose that is
        student = assignment.owner(handout) if assignment else None
        owned = handout.model_copy(update={"student": student}) if student else None
    file.submission = replace(submission, path=file.path, handout=owned)
    file.student = owned.student if owned else None
    if submission.error:
        file.refuse(submission.error)
        return
    book = open_book(submission.path)
    file.title, file.code = identify(book, handout) if handout else (book.spec.name, book.spec.name)
    if reason := _objection(file, book, handout, assignment):
        file.refuse(text(language, f"grades.{reason}", path=file.path, title=file.title))


def _objection(
    file: Returned, book: Book, handout: Handout | None, assignment: Assignment | None
) -> str:
    """Why a file earns nothing, as a text's key. Empty if it asks exactly what the record says."""
    if not assignment:
        return "needs_record" if handout and handout.one_file else ""
    if not handout or (handout.one_file and handout.assignment != assignment.code):
        return "not_issued"
    if handout.one_file and not (file.student and assignment.gave_numbers(file.student, handout)):
        return "changed"
    with suppress(XlsxformerError, ValueError):  # a weight was deleted, or is no number
        if task_digest(book, handout) in (each.digest for each in assignment.issued):
            return ""
    is_ours = (file.title, handout.assignment) == (assignment.title, assignment.code)
    return "changed" if is_ours else "not_issued"
