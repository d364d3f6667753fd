"""Write one handout and one key for each student, and the teacher's record of them."""

import gc
import hashlib
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, get_args

from joblib import Parallel, cpu_count, delayed

from xlsxformer.build import find_source
from xlsxformer.course.assignment import (
    RECORD,
    Assignment,
    Issued,
    default_title,
    edition_digest,
    read_assignment,
    seed_from,
    weights_digest,
)
from xlsxformer.course.roster import read_roster
from xlsxformer.errors import XlsxformerError
from xlsxformer.features.exercises.editions import Edition, handout_and_key, numbers_of
from xlsxformer.features.exercises.handout import MOST_DECIMALS, Handout, Kind, Student, handout_of
from xlsxformer.features.exercises.one_file import ClassHandout, Share, share_of
from xlsxformer.files import replacing
from xlsxformer.sheets.contents import write_workbook
from xlsxformer.source import BaseSource
from xlsxformer.spec.keys import Use
from xlsxformer.spec.weights import are_many, count_weights
from xlsxformer.terminal import progress_bar
from xlsxformer.text_files import UNICODE
from xlsxformer.xlsx.archive import is_untouched
from xlsxformer.xlsx.read import open_book

DEFAULT_SOURCE = "byhand"
LONGEST_TITLE = 100  # characters
_TASK_OPTIONS = {"title", "kind", "exam", "decimals"}
_REMEDY = "another folder with -o, or replace it with --force"
_MOST_DRAWS = 10
_MOST_WORKERS = 8
_STUDENTS_FOR_A_WORKER = 8  # fewer are written before it has started


@dataclass(frozen=True)
class Assigned:
    """A student's files."""

    student: Student
    handout: Path
    key: Path


def assign_exercises(
    roster: str | Path,
    source: str | Path = DEFAULT_SOURCE,
    *,
    output: str | Path,
    title: str | None = None,
    kind: Kind = "formulas",
    exam: bool = False,
    decimals: int = 2,
    one_file: bool = False,
    settings: Mapping[str, object] | None = None,
    lang: str | None = None,
    encoding: str = UNICODE,
    force: bool = False,
    progress: bool = False,
) -> list[Assigned]:
    """Write `handouts/`, `keys/` and `assignment.json` into `output`, whole or not at all.

    `source`, `settings` and `lang` are as for `build_workbook`, and `encoding` is the roster's.
    With `one_file`, all share one handout, into which each student types their id.
    If the folder holds this assignment already, only the files that it lacks are written.
    Another assignment, or a file that was edited, is replaced only with `force`.
    """
    title = " ".join((title or "").split())
    _check_options(title, kind, decimals, one_file)
    ids = read_roster(roster, encoding)
    students = list(ids)
    settings = dict(settings or {})
    if lang:
        settings["lang"] = lang
    model = find_source(source, settings, UNICODE).source
    task = Handout(student=students[0], kind=kind, exam=exam, decimals=decimals, one_file=one_file)
    task = task.model_copy(
        update={"title": title or default_title(model.spec.name, task, model.spec.lang)}
    )
    folder = Path(output)
    assignment, replaced = _continue_or_begin(folder, model, task, force)
    assignment.ids |= {student.key: own for student, own in ids.items()}
    record = folder / RECORD
    record_before = record.read_bytes() if record.is_file() else None

    def is_ours(path: Path) -> bool:
        return path.read_bytes() == record_before if path.name == RECORD else is_untouched(path)

    task = task.model_copy(update={"assignment": assignment.code})
    is_kept = is_untouched if force else Path.exists
    assigned = []
    to_write = {}  # by stem
    for student in students:
        stem = assignment.stem(student)
        handout = assignment.class_file() if one_file else assignment.handout_file(stem)
        files = Assigned(student, handout, assignment.key_file(stem))
        assigned.append(files)
        is_old = not stem.endswith(assignment.file_code(student))  # release 0.2.0 wrote them
        if not is_old and not (is_kept(files.handout) and is_kept(files.key)):
            to_write[stem] = files
    # The record is moved into place first, so that no handout is ever without its secret.
    paths = [record, *(path for files in to_write.values() for path in (files.key, files.handout))]
    targets = list(dict.fromkeys(paths))
    with replacing(targets, is_ours, force=force, remedy=_REMEDY) as drafts:
        draft = dict(zip(targets, drafts, strict=True))
        jobs = {}
        for stem, files in to_write.items():
            own = None if one_file else draft[files.handout]
            jobs[files.student.key] = _Job(files.student, stem, own, draft[files.key])
        class_file = draft.get(assignment.class_file())
        for each in assignment.issued if class_file else ():  # the new file serves them too
            jobs.setdefault(each.student.key, _Job(each.student, each.stem, None, None))
        recipe = _Recipe(source, settings, task)
        is_large = are_many(count_weights(model.shapes))
        _write_class(
            assignment, recipe, [*jobs.values()], class_file, is_large=is_large, progress=progress
        )
        draft[record].write_text(assignment.model_dump_json(indent=2), "utf-8")
    for path in filter(is_untouched, replaced):
        with suppress(OSError):  # It may be open in a spreadsheet.
            path.unlink()
    return assigned


def _check_options(title: str, kind: str, decimals: int, one_file: bool) -> None:
    if kind not in get_args(Kind):
        raise XlsxformerError(f"kind: {kind!r} is not one of {', '.join(get_args(Kind))}.")
    if one_file and kind == "bugs":
        raise XlsxformerError(
            "--one-file: each student's planted mistake is in other formulas, and one file has "
            "the same for all. Use --kind formulas or --kind numbers, or leave out --one-file."
        )
    if not 0 <= decimals <= MOST_DECIMALS:
        raise XlsxformerError(f"decimals: {decimals} is not from 0 to {MOST_DECIMALS}.")
    if len(title) > LONGEST_TITLE or not title.isprintable():
        raise XlsxformerError(f"title: use up to {LONGEST_TITLE} printable characters.")


def _continue_or_begin(
    folder: Path, model: BaseSource, task: Handout, force: bool
) -> tuple[Assignment, list[Path]]:
    """The folder's assignment or a new one, and the files that a new one replaces."""
    prose = set(model.spec.keys_for(Use.PROSE))  # a release may reword a template
    options = model.spec.model_dump(mode="json", exclude=prose, exclude_defaults=True)
    options |= task.model_dump(include=_TASK_OPTIONS)
    if task.one_file:
        options["one_file"] = True
    options["weights"] = weights_digest(model.weights[name] for name in model.shapes)
    new = Assignment(title=task.title, code=secrets.token_hex(4), options=options, folder=folder)
    try:
        old = read_assignment(folder)
    except XlsxformerError:
        if not force:
            raise
        old = None
    if not old:
        return new, []
    if old.options:
        differences = [x for x in old.options | options if old.options.get(x) != options.get(x)]
    else:
        differences = _differences_from_handout(old, model, task)
    if not differences:
        return old.model_copy(update={"options": options}), []
    if not force:
        raise XlsxformerError(
            f'{folder} holds the assignment "{old.title}", and this one differs in '
            f"{', '.join(differences)}. To add a student, give the same options as then. "
            f"For a new assignment, choose {_REMEDY}."
        )
    stems = [each.stem for each in old.issued]
    return new, [old.class_file(), *map(old.handout_file, stems), *map(old.key_file, stems)]


def _differences_from_handout(old: Assignment, model: BaseSource, task: Handout) -> list[str]:
    """For a folder of release 0.2.0, whose options show only in its handouts."""
    book = open_book(old.handout_file(old.issued[0].stem))
    handout = handout_of(book)
    assert handout
    unseen = set(model.spec.keys_for(Use.CELL, Use.PROSE)) - {"text"}
    then = book.spec.model_dump(exclude=unseen) | handout.model_dump() | {"title": old.title}
    if "exercise_text" in book.areas:
        then["text"] = str(book.stored("exercise_text").item())
    now = handout_and_key(model, task)[0].source.spec.model_dump(exclude=unseen)
    now |= task.model_dump(include={*_TASK_OPTIONS, "one_file"})
    recipe = f"{model.spec.seed} {handout.kind} {handout.exam} {handout.student.key}"
    now["seed"] = seed_from(hashlib.sha256(recipe.encode()).digest())  # as 0.2.0 derived it
    return [key for key in now if now[key] != then.get(key)]


# Writing the files. A large class is shared out among the cores.


class _Job(NamedTuple):
    """A student, and the drafts to write for them."""

    student: Student
    stem: str
    handout: Path | None  # None if all share one
    key: Path | None  # None if they have one already


@dataclass(frozen=True)
class _Recipe:
    """What makes a student's files from their seed. Other processes get a copy."""

    source: str | Path
    settings: Mapping[str, object]
    task: Handout

    def editions(self, student: Student, seed: int) -> tuple[Edition, Edition]:
        model = find_source(self.source, {**self.settings, "seed": seed}, UNICODE).source
        own = self.task.model_copy(update={"student": student})
        return handout_and_key(replace(model, as_is=False), own)

    def write(
        self, job: _Job, seeds: Mapping[int, int], taken: set[float | None]
    ) -> tuple[Issued, Share | None]:
        """Use the first of the `seeds`, by draw, whose numbers are not `taken`, or the last.

        Returns the record's entry, and the student's share of a handout for the whole class.
        """
        with _collecting_once():
            for draw in seeds:
                handout, key = self.editions(job.student, seeds[draw])
                numbers = numbers_of(handout)
                if numbers not in taken:
                    break
            if job.handout:
                write_workbook(job.handout, *handout)
            if job.key:
                write_workbook(job.key, *key)
        digest = edition_digest(handout, self.task)
        issued = Issued(
            student=job.student, stem=job.stem, digest=digest, draw=draw, numbers=numbers
        )
        return issued, share_of(handout, key) if self.task.one_file else None


def _write_class(
    assignment: Assignment,
    recipe: _Recipe,
    jobs: Sequence[_Job],
    class_file: Path | None,
    *,
    is_large: bool,
    progress: bool,
) -> None:
    """Write the jobs' drafts, and any `class_file` for all their students, and record them.

    A new student draws again if a classmate has the same numbers. The record keeps the draw, so
    nobody's numbers ever change. A model that `is_large` is held in memory only once.
    """
    draws = {each.student.key: each.draw for each in assignment.issued}
    taken = {each.numbers for each in assignment.issued}

    def seeds(student: Student) -> dict[int, int]:
        own = [draws[student.key]] if student.key in draws else range(_MOST_DRAWS)
        return {draw: assignment.seed(student, draw) for draw in own}

    shared = None
    if class_file:
        first = jobs[0].student
        handout, _ = recipe.editions(first, assignment.seed(first))
        shared = ClassHandout(handout, [job.student for job in jobs], assignment.code)
    count = min(cpu_count(), _MOST_WORKERS, len(jobs) // _STUDENTS_FOR_A_WORKER)
    workers = Parallel(1 if is_large else max(1, count), return_as="generator")
    results = workers(delayed(recipe.write)(job, seeds(job.student), set()) for job in jobs)
    with closing(results), progress_bar("Writing", len(jobs), " students", progress) as bar:
        for job, (issued, share) in zip(jobs, results, strict=True):
            if job.student.key not in draws and issued.numbers in taken:
                issued, share = recipe.write(job, seeds(job.student), taken)
            taken.add(issued.numbers)
            if issued not in assignment.issued:
                assignment.issued.append(issued)
            if shared:
                shared.add(job.student, share)
            bar.update()
    if shared and class_file:
        write_workbook(class_file, *shared.edition())


@contextmanager
def _collecting_once() -> Iterator[None]:
    """Looking for garbage while a workbook is made would take a tenth of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
