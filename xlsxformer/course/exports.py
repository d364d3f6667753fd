"""A platform's export of grades, and a copy of it with one column filled."""

import html
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from xlsxformer.course.grades import Filled, Grade, Grades
from xlsxformer.course.roster import Entry, list_students
from xlsxformer.course.senders import PARTICIPANT, Directory
from xlsxformer.errors import XlsxformerError
from xlsxformer.features.exercises.handout import Student
from xlsxformer.features.exercises.marks import Submission
from xlsxformer.files import replacing
from xlsxformer.tabular import is_workbook, read_tables, tidy, with_cells

_NUMBER = re.compile(r"\d+(?:([.,])\d+)?")
# Canvas writes "Title (13)", and Blackboard "Title [Total Pts: 20 Score] |4711".
_AFTER_TITLE = re.compile(r" ?(\(\d+\)|(\[[^\[\]:：]+[:：] ?(?P<points>[^\[\]]+)\])? ?\|\d+)$")
_NOT_IN_POINTS = re.compile(r"Percentage|Letter|Text|Complete")  # how Blackboard shows a column
_NO_GRADE = ("", "-", "needs grading", "needs marking", "in progress")
_EXEMPT = ("ex", "n/a", "exempt")
_BLOCKS_IN_COMMENT = 3


class Column(NamedTuple):
    """The column to fill."""

    place: int  # from 0
    heading: str
    points: str = ""  # as the export writes them, if it does
    comments: int | None = None  # Moodle's column for them


class Export:
    """A gradebook or a grading worksheet as a platform wrote it."""

    def __init__(self, path: Path, encoding: str) -> None:
        if is_workbook(path):
            raise XlsxformerError(
                f"--fill: {path} is a workbook, and platforms take their grades as text. "
                "Download the export as CSV."
            )
        tables = read_tables(path, encoding)
        header, self.entries = list_students(tables[0]) if tables else (None, [])
        if not header or not self.entries:
            raise XlsxformerError(
                f"--fill: {path} lists no students under a heading such as Name. Give the export "
                "as you downloaded it."
            )
        self._table = tables[0]
        self._header = header
        self._encoding = encoding
        self._students: list[Student | None] = []  # by row, once `identify` has run

    def column(self, wanted: str | None, title: str) -> Column:
        """The column that `--column` names, or else Moodle's Grade, or the assignment's."""
        headings = self._header.cells
        moodle = self._moodle_column()
        if moodle and not wanted:
            return moodle
        name = tidy(wanted or title).casefold()
        found = [index for index, heading in headings.items() if heading.casefold() == name]
        found = found or [
            index for index, x in headings.items() if _AFTER_TITLE.sub("", x).casefold() == name
        ]
        if len(found) != 1:
            count = "several columns" if found else "no column"
            listed = "".join(f"\n  {headings[index]}" for index in found or headings)
            raise XlsxformerError(
                f'{self._table} has {count} called "{wanted or title}". Name one of these with '
                f"--column:{listed}"
            )
        if moodle and moodle.place == found[0]:
            return moodle
        return Column(found[0], headings[found[0]], self._points(found[0]))

    def _moodle_column(self) -> Column | None:
        """The worksheet's headings are in the teacher's language, so it is told by its form.

        Grade stands before Maximum grade, and the comments after "Last modified (grade)".
        """
        headings = self._header.cells
        rows = [entry.row.cells for entry in self.entries]
        modified = max((i for i, x in headings.items() if x.endswith((")", "）"))), default=0)
        if not all(map(_participant, self.entries)):
            return None
        for index in range(modified - 1, 2, -1):
            points, *others = {row.get(index, "") for row in rows}
            if _NUMBER.fullmatch(points) and not others and index - 1 in headings:
                comments = modified + 1 if modified + 1 in headings else None
                return Column(index - 1, headings[index - 1], points, comments)
        return None

    def _points(self, index: int) -> str:
        """From Blackboard's heading, or the last row above the students; empty if none says."""
        heading = self._header.cells[index]
        lines = range(self._header.line + 1, self.entries[0].row.line)
        above = [row.cells.get(index, "") for row in self._table.rows if row.line in lines]
        above = [x for x in above if _NUMBER.fullmatch(x)] or above
        stated = above[-1] if above else ""
        if suffix := _AFTER_TITLE.search(heading):
            stated = suffix["points"] or stated
        if not stated:
            return ""
        points = _NUMBER.fullmatch(stated.split()[0])
        if not points or not _value(points[0]) or _NOT_IN_POINTS.search(stated):
            raise XlsxformerError(
                f'{self._table}: the column "{heading}" takes no points, but says "{stated}". '
                "Give it points on the platform and export again, or name another with --column."
            )
        return points[0]

    def identify(self, directory: Directory) -> None:
        """Find for each row the one student whom it lists beyond doubt.

        The directory learns their names and ids on the platform, which its files go by.
        """
        named = [directory.with_name(entry.student.name) for entry in self.entries]
        numbered = [directory.with_id(entry.ids.values()) for entry in self.entries]
        shares_ids = any(map(set.intersection, named, numbered))
        found: list[Student | None] = []
        for entry, by_name, by_id in zip(self.entries, named, numbered, strict=True):
            if not by_name:
                students = by_id
            elif shares_ids and entry.student.id:  # then a namesake with another id is a stranger
                students = by_name & by_id or {x for x in by_name if not x.id}
            else:
                students = by_name
            found.append(next(iter(students)) if len(students) == 1 else None)
        rows = Counter(
            x for x, _ in set(zip(found, (e.student for e in self.entries), strict=True))
        )
        self._students = [student if rows[student] == 1 else None for student in found]
        for entry, student in zip(self.entries, self._students, strict=True):
            if student:
                ids = [*entry.ids.values(), _participant(entry)]
                directory.add(student, entry.student.name, ids)

    def fill(self, output: Path, column: Column, grades: Grades, force: bool) -> Filled:
        """Write the copy."""
        rows: dict[Student | None, list[Grade]] = {}
        for row in grades.rows:
            if not row.marked or row.title == grades.title:
                rows.setdefault(row.student, []).append(row)
        changes = {}
        unlisted = [x for x in rows if x not in self._students and rows[x][0].marked]
        left = [(str(student), grades.say("fill.not_listed")) for student in unlisted]
        is_complete = not unlisted
        decimal_mark = self._decimal_mark(column)
        count = 0
        for entry, student in zip(self.entries, self._students, strict=True):
            own = rows.get(student, [])
            marked = own[0].marked if len(own) == 1 else None
            old = entry.row.cells.get(column.place, "")
            if old.casefold() in _EXEMPT:
                left.append((str(entry.student), grades.say("fill.exempt", old=old)))
            elif not marked or marked.not_judged:
                reason = "to_teacher" if any(row.submission for row in own) else "no_file"
                left.append((str(entry.student), grades.say(f"fill.{reason}")))
            else:
                new = _scaled(marked, column).replace(".", decimal_mark)
                is_same = _NUMBER.fullmatch(old) and _value(old) == _value(new)
                if force or is_same or old.casefold() in _NO_GRADE:
                    changes[entry.row.line, column.place] = old if is_same else new
                    changes |= _comment(entry, column, marked, grades, force)
                    count += 1
                else:
                    left.append((str(entry.student), grades.say("fill.kept", old=old, new=new)))
                    is_complete = False
        self._write(output, changes, force)
        return Filled(column.heading, column.points, count, tuple(left), is_complete)

    def _decimal_mark(self, column: Column) -> str:
        """That of the column's points, or else the commonest in the export."""
        cells = [cell for row in self._table.rows for cell in row.cells.values()]
        for texts in ([column.points], cells):
            marks = Counter(x[1] for x in map(_NUMBER.fullmatch, texts) if x and x[1])
            if marks:
                return marks.most_common(1)[0][0]
        return "," if self._table.delimiter == ";" else "."

    def _write(self, output: Path, changes: dict[tuple[int, int], str], force: bool) -> None:
        cells = self._table.cells()
        filled = cells | changes

        def holds_nothing_else(path: Path) -> bool:
            """Whether replacing it loses no cell, as with a copy from before a late file came."""
            try:
                (old,) = read_tables(path, self._encoding)
            except (XlsxformerError, ValueError):
                return False
            return all(x in (cells.get(at), filled.get(at)) for at, x in old.cells().items())

        remedy = "another name with -o"
        with replacing([output], holds_nothing_else, force=force, remedy=remedy) as (draft,):
            draft.write_bytes(with_cells(self._table, changes, self._encoding))


def _participant(entry: Entry) -> str:
    """The first cell of a row of Moodle's worksheet, such as "Participant 731"; else empty."""
    first = entry.row.cells.get(0, "")
    return first if PARTICIPANT.fullmatch(first) and first not in entry.student.name else ""


def _value(number: str) -> float:
    return float(number.replace(",", "."))


def _scaled(marked: Submission, column: Column) -> str:
    if not column.points:
        return str(marked.score)
    return f"{marked.score / marked.out_of * _value(column.points):.2f}"


def _comment(
    entry: Entry, column: Column, marked: Submission, grades: Grades, force: bool
) -> dict[tuple[int, int], str]:
    """The cell of Moodle's comment, unless the teacher has written one. Moodle reads it as HTML."""
    if column.comments is None or (column.comments in entry.row.cells and not force):
        return {}
    lost = [mark.title for mark in marked.marks if mark.verdict != "right"]
    if len(lost) > _BLOCKS_IN_COMMENT:
        lost[_BLOCKS_IN_COMMENT:] = ["…"]
    key = "fill.comment_lost" if lost else "fill.comment"
    comment = grades.say(key, score=marked.score, out_of=marked.out_of, blocks=grades.join(lost))
    return {(entry.row.line, column.comments): html.escape(comment, quote=False)}
