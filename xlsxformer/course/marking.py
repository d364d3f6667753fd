"""`mark`: from what a class returned to a gradebook or a filled export, and to feedback."""

import shutil
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from xlsxformer.course.assignment import RECORD, file_stem, read_assignment
from xlsxformer.course.classmates import note_classmates
from xlsxformer.course.collecting import mark_files, opening
from xlsxformer.course.exports import Export
from xlsxformer.course.gradebook import is_our_gradebook, write_gradebook
from xlsxformer.course.grades import Grade, Grades, grades_of
from xlsxformer.course.roster import read_roster
from xlsxformer.course.senders import Directory, check_senders, on_roster
from xlsxformer.errors import XlsxformerError
from xlsxformer.features.exercises.feedback import write_feedback
from xlsxformer.files import check_replaceable, replacing
from xlsxformer.text_files import UNICODE
from xlsxformer.xlsx.archive import is_untouched, write_archive

_REMEDY = "another name with --feedback, or replace it with --force"


def mark_class(
    folder: str | Path,
    output: str | Path | None = None,
    *,
    assignment: str | Path | None = None,
    roster: str | Path | None = None,
    fill: str | Path | None = None,
    column: str | None = None,
    feedback: str | Path | None = None,
    seconds: float = 30,
    encoding: str = UNICODE,
    force: bool = False,
    progress: bool = False,
) -> Grades:
    """Mark the files of a folder or a zip, and write the gradebook to `output`, if any.

    `assignment` is the folder that `assign_exercises` wrote: only its handouts earn marks, and
    its students are the class unless a `roster` is given. With `fill`, a platform's export,
    `output` is a copy of that with the marks in one `column`. `feedback` is a folder or a zip for
    the students' own workbooks with remarks in them. `seconds` is the time limit of a small file,
    and `encoding` is the roster's and the export's. Only `force` replaces an edited gradebook or
    feedback, or a grade that is in the export already.
    """
    source = Path(folder)
    if not source.exists():
        raise XlsxformerError(f"{source} does not exist. Name the returned files' folder or zip.")
    _check_output(output, fill, column, force)
    if feedback:
        _check_feedback(Path(feedback), source, force)
    record = None if assignment is None else read_assignment(Path(assignment))
    if assignment is not None and not record:
        raise XlsxformerError(
            f"--assignment: {assignment} holds no assignment. Name the folder that `assign` wrote."
        )
    export = Export(Path(fill), encoding) if fill else None
    if export and (column or record):  # a wrong column is refused before the long work
        export.column(column, record.title if record else "")
    ids = read_roster(roster, encoding) if roster else {}
    students = list(ids) or (record.students if record else [])

    ours = {Path(file).resolve() for file in (output, roster, fill, feedback) if file}
    with opening(source, ours, seconds, progress) as files, ExitStack() as at_end:
        files = [x for x in files if x.path.name != RECORD and not is_our_gradebook(x.path)]
        if not files:
            raise XlsxformerError(f"There is no returned file in {source}. Put them there first.")
        language = mark_files(files, record, seconds, progress)
        for file in files:
            file.student = file.student and on_roster(file.student, students)
        directory = Directory()
        for student in {*students, *(file.student for file in files if file.student)}:
            recorded = record.ids.get(student.key, []) if record else []
            directory.add(student, student.name, [student.id, *ids.get(student, []), *recorded])
        if export:
            export.identify(directory)
        check_senders(files, directory, source, language)

        grades = grades_of(files, students, language)
        note_classmates(grades, record)
        if feedback:
            _draft_feedback(grades, Path(feedback), force, at_end)
        if export and output:
            title = record.title if record else grades.title
            if not title:
                raise XlsxformerError(
                    "--fill: no assignment has the most marked files. Name yours with "
                    "--assignment, or leave out --fill to see what was returned."
                )
            grades.filled = export.fill(Path(output), export.column(column, title), grades, force)
        elif output:
            write_gradebook(Path(output), grades, force)
    return grades


def _check_output(
    output: str | Path | None, fill: str | Path | None, column: str | None, force: bool
) -> None:
    if fill:
        suffix = Path(fill).suffix
        if not output or Path(output).resolve() == Path(fill).resolve():
            raise XlsxformerError(
                f"--fill writes a copy. Name it with -o, as in -o upload{suffix}."
            )
        if Path(output).suffix.lower() != suffix.lower():
            raise XlsxformerError(
                f"-o: with --fill, {output} is a copy of {fill}, so it must end in {suffix}. "
                "For a gradebook, run the command without --fill."
            )
        check_replaceable([Path(output)], None, force=True)
    elif column:
        raise XlsxformerError("--column names a column of an export. Give that with --fill.")
    elif output is not None:
        if Path(output).suffix.lower() not in (".xlsx", ".csv"):
            raise XlsxformerError(f"-o: {output} must end in .xlsx or .csv.")
        check_replaceable([Path(output)], is_our_gradebook, force=force)


def _check_feedback(target: Path, returned: Path, force: bool) -> None:
    """Refuse before the long work of marking what would be refused after it."""
    if target.resolve() == returned.resolve():
        raise XlsxformerError(
            f"--feedback: {target} is what the students returned, which is never changed. "
            "Choose another name."
        )
    if _is_zip(target):
        check_replaceable([target], is_untouched, force=force, remedy=_REMEDY)
    elif target.is_file() or target.suffix.lower() in (".xlsx", ".csv"):
        raise XlsxformerError(f"--feedback: {target} is no folder. Name a folder, or a .zip.")


def _draft_feedback(grades: Grades, target: Path, force: bool, at_end: ExitStack) -> None:
    """A workbook for each student, in a folder or in a zip that Moodle uploads.

    They move into place when `at_end` closes without an error. A file that can take no feedback
    gets a note in its row.
    """
    scratch = Path(at_end.enter_context(TemporaryDirectory()))
    written: dict[Path, str] = {}  # each file, with its name in a zip
    for row in grades.rows:
        if row.file and row.file.workbook:
            path = _free_name(scratch, row, grades.say("feedback"))
            try:
                write_feedback(row.file.submission, row.file.workbook, path)
                written[path] = Path(row.file.folder, path.name).as_posix()
            except XlsxformerError as error:
                cause = str(error).replace(str(row.file.workbook), str(row.file.path))
                row.notes += (grades.say("no_feedback", cause=cause),)
    grades.feedback = len(written)
    targets = [target] if _is_zip(target) else [target / path.name for path in written]
    if not targets:
        return
    drafts = at_end.enter_context(replacing(targets, is_untouched, force=force, remedy=_REMEDY))
    if _is_zip(target):
        members = ((name, [path.read_bytes()]) for path, name in written.items())
        write_archive(drafts[0], members, sealed=True)
    else:
        for path, draft in zip(written, drafts, strict=True):
            shutil.copyfile(path, draft)


def _is_zip(target: Path) -> bool:
    return target.suffix.lower() == ".zip"


def _free_name(folder: Path, row: Grade, word: str) -> Path:
    """Names may differ only in signs or in letter case, which a file's name does not keep."""
    stem = file_stem((row.student.name, 90), (row.student.detail, 30), (row.title, 90), (word, 20))
    taken = {path.stem.casefold() for path in folder.iterdir()}
    stems = [stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 2))]
    return folder / f"{next(x for x in stems if x.casefold() not in taken)}.xlsx"
