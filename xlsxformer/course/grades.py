"""From the files that a class returns to a row for each student."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import multimode
from typing import NamedTuple

from xlsxformer.course.collecting import Returned
from xlsxformer.features.exercises.handout import Student
from xlsxformer.features.exercises.marks import Mark, Submission
from xlsxformer.terminal import table
from xlsxformer.texts import Language, text


@dataclass
class Grade:
    """A row of the gradebook."""

    student: Student
    submission: Submission | None  # None for a student of the roster who returned nothing
    notes: tuple[str, ...] = ()
    title: str = ""  # of the assignment
    classmates: tuple[Student, ...] = ()  # for whom numbers are right that are wrong here
    file: Returned | None = None  # the one that was marked

    @property
    def marked(self) -> Submission | None:
        """The file, unless it could not be marked."""
        return self.submission if self.submission and not self.submission.error else None


class Difficulty(NamedTuple):
    """How many students lost the mark of a block, and how many were judged on it."""

    block: str
    lost: int
    judged: int


class Slip(NamedTuple):
    """A classic slip, and who made it."""

    name: str
    students: list[Student]


class Filled(NamedTuple):
    """What was written into the copy of a platform's export."""

    column: str
    points: str  # empty if the export states none
    grades: int  # how many the column got
    left: tuple[tuple[str, str], ...]  # each student who got none, and why
    is_complete: bool  # no mark was lost to an older grade, or for lack of a row


@dataclass
class Grades:
    """A class's marks. The rows are in the roster's order, or else by name."""

    rows: tuple[Grade, ...]
    unread: tuple[Submission, ...]  # files that could not be marked, whosever they are
    skipped: tuple[Path, ...]  # workbooks that are no exercises, such as keys
    ownerless: tuple[Submission, ...]  # those of both that are in no student's row
    language: Language = "en"
    title: str | None = None  # of the assignment that most students returned, if there is one
    filled: Filled | None = None
    feedback: int = 0  # how many files of feedback were written

    @property
    def missing(self) -> list[Student]:
        return [row.student for row in self.rows if not row.submission]

    @property
    def blocks(self) -> list[str]:
        return list(self.block_titles)

    @cached_property
    def block_titles(self) -> dict[str, str]:
        """By a block's name. A title that two blocks share has the name behind it."""
        titles = {mark.block: mark.title for _, mark in self._marks()}
        uses = Counter(titles.values())
        return {name: f"{x} ({name})" if uses[x] > 1 else x for name, x in titles.items()}

    @property
    def slips(self) -> list[Slip]:
        """The slips that marking recognised, the commonest first."""
        made: dict[str, list[Student]] = {}
        for student, slip in dict.fromkeys((x, m.slip) for x, m in self._marks() if m.slip):
            made.setdefault(text(self.language, f"slip.{slip}.name"), []).append(student)
        return sorted((Slip(*each) for each in made.items()), key=lambda x: -len(x.students))

    def _marks(self) -> list[tuple[Student, Mark]]:
        return [(x.student, mark) for x in self.rows if x.marked for mark in x.marked.marks]

    @property
    def hardest(self) -> list[Difficulty]:
        """The blocks that cost anyone a mark, by the share of students who lost it."""
        marks = [mark for _, mark in self._marks() if mark.is_judged]
        judged = Counter(mark.block for mark in marks)
        lost = Counter(mark.block for mark in marks if mark.verdict != "right")
        found = [Difficulty(x, lost[x], judged[x]) for x in self.blocks if lost[x]]
        return sorted(found, key=lambda x: -x.lost / x.judged)

    @property
    def titles(self) -> list[str]:
        """The assignments of the marked files."""
        return list(dict.fromkeys(row.title for row in self.rows if row.marked))

    @property
    def exit_status(self) -> int:
        """2 if anything is left to the teacher; else 0, whatever the marks are."""
        files = [row.submission for row in self.rows if row.submission]
        if len(self.titles) != 1 or self.unread or any(x.is_left_to_teacher for x in files):
            return 2
        if self.filled and not self.filled.is_complete:
            return 2
        return 2 if any(row.classmates for row in self.rows) else 0

    def say(self, key: str, /, **values: object) -> str:
        return text(self.language, f"grades.{key}", **values)

    def join(self, items: Iterable[object]) -> str:
        return self.say("separator").join(map(str, items))

    def problems(self) -> list[tuple[str, str]]:
        """Each note, with the student or the file that it is about."""
        found = list(dict.fromkeys((str(x.student), note) for x in self.rows for note in x.notes))
        for file in self.ownerless:
            found.append((str(file.path), (file.error or "").removeprefix(f"{file.path}: ")))
        return found

    def summary(self) -> str:
        """The three hardest blocks, and the three commonest slips, in a line each."""
        titles = self.block_titles
        hardest = [f"{titles[x.block]} ({x.lost}/{x.judged})" for x in self.hardest[:3]]
        slips = [f"{x.name} ({len(x.students)})" for x in self.slips[:3]]
        lines = []
        if hardest:
            lines.append(self.say("summary", blocks=self.join(hardest)))
        if slips:
            lines.append(self.say("slips_summary", slips=self.join(slips)))
        return "\n".join(lines)

    def _filling(self) -> str:
        if not self.filled:
            return ""
        key = "fill.scaled" if self.filled.points else "fill.unscaled"
        left = [f"  {student}: {reason}" for student, reason in self.filled.left]
        return "\n".join([self.say(key, **self.filled._asdict()), *left])

    def __str__(self) -> str:
        rows = [[self.say("student"), self.say("assignment"), self.say("marks")]]
        for row in self.rows:
            score = f"{row.marked.score}/{row.marked.out_of}" if row.marked else "-"
            rows.append([str(row.student), row.title, score])
        problems = "\n".join(f"{subject}: {note}" for subject, note in self.problems())
        return "\n\n".join(
            filter(None, (table(rows, 2), self.summary(), problems, self._filling()))
        )


def grades_of(files: Sequence[Returned], roster: Sequence[Student], language: Language) -> Grades:
    uses = Counter(title for title, _ in {(file.title, file.code) for file in files})
    for file in files:
        if uses[file.title] > 1:  # assignments that share a title are told apart by their codes
            file.title += f" [{file.code}]"
    grades = Grades(
        rows=(),
        unread=tuple(x.submission for x in files if x.submission.error and not x.is_skipped),
        skipped=tuple(x.path for x in files if x.is_skipped),
        ownerless=tuple(x.submission for x in files if not x.student and not x.owner),
        language=language,
        title=_main_assignment(files),
    )
    others = {x for file in files for x in (file.student, file.owner) if x} - set(roster)
    files_of: dict[Student | None, list[Returned]] = defaultdict(list)
    for file in files:
        files_of[file.student].append(file)
    taken = [file for file in files if file.owner]
    for student in (*roster, *sorted(others, key=lambda x: (x.name.casefold(), x.key))):
        for row in _rows(student, files_of[student], grades):
            row.notes += tuple(x.submission.error or "" for x in taken if x.owner == student)
            if roster and student in others:
                row.notes += (grades.say("unlisted"),)
            grades.rows += (row,)
    return grades


def _main_assignment(files: Sequence[Returned]) -> str | None:
    """The title that most students returned, or None if two are level."""
    counts = Counter(title for title, _ in {(x.title, x.student) for x in files if x.title})
    commonest = multimode(counts.elements())
    return commonest[0] if len(commonest) == 1 else None


def _rows(student: Student, files: list[Returned], grades: Grades) -> Iterator[Grade]:
    """A row for each handout that the student returned. Of its copies, the best counts."""
    say = grades.say
    main = grades.title
    errors = [file.submission.error for file in files if file.submission.error]
    handouts: dict[tuple[str, int | None], list[Returned]] = {}
    for file in files:
        if not file.submission.error:
            handouts.setdefault((file.title, file.submission.seed), []).append(file)
    if not files:
        yield Grade(student, None, (say("missing"),))
    elif not handouts:
        yield Grade(student, files[0].submission, tuple(errors))
    for (title, _), copies in handouts.items():
        counted = max(copies, key=lambda copy: copy.submission.score)
        best = counted.submission
        notes = [*errors, *counted.notes]
        if title != main:
            notes.append(say("other_assignment" if main else "mixed", title=title, main=main))
        if len(copies) > 1:
            marked = [copy.submission for copy in copies]
            listed = ", ".join(f"{x.path} ({x.score}/{x.out_of})" for x in marked)
            notes.append(say("several", files=listed, counted=best.path))
        if doubts := [mark.title for mark in best.marks if not mark.is_judged]:
            notes.append(say("not_judged", blocks=grades.join(doubts)))
        if not best.handout:
            notes.append(say("unnamed"))
        yield Grade(student, best, tuple(notes), title, file=counted)
