"""The students of a roster, as teachers type it and as learning platforms export it.

`list_students` finds a table's header and its students' rows. `read_roster` joins the tables of
a file. A row that may or may not be a student is refused, with the remedy.
"""

import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from xlsxformer.errors import XlsxformerError
from xlsxformer.features.exercises.handout import Student
from xlsxformer.tabular import Row, Table, read_tables
from xlsxformer.text_files import UNICODE

MOST_STUDENTS = 2_000
LONGEST_NAME = 200


def _plain(text: str) -> str:
    """A text without its case, accents, spaces and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def _words(text: str) -> list[str]:
    return [_plain(word) for word in text.split()]


# Beside these headings of names, that of the ids may be unknown, so ids are told by their form.
_RARE_NAME = _words("""teilnehmer teilnehmerin studierende étudiant estudiante participante aluno
    studente deelnemer фио студент 全名 参加者 參與者 参与者 이름 성명 الاسم""")
_RARE_GIVEN = _words("имя imię förnamn fornavn etunimi")
_RARE_FAMILY = _words("姓氏 фамилия nazwisko efternamn efternavn etternavn sukunimi")
# In each list the earlier heading is preferred. A student's numbers follow from their id, so a
# new heading of ids goes last, where it takes no roster's ids from another column.
_NAME = _words("""fullname studentname name names student students displayname learner pupil
    participant vollständigername schüler nomcomplet nom élève nombrecompleto nombre alumno
    nome naam 姓名 学生姓名 學生姓名 名字 学生 氏名""")
_GIVEN = _words("""firstname firstnames givenname givennames first given forename studentfirstname
    vorname prénom voornaam 名""")
_FAMILY = _words("""lastname familyname surname last family studentlastname nachname familienname
    nomdefamille apellido apellidos cognome achternaam 姓""")
_ID = _words("""studentid studentnumber studentno idnumber sisuserid matrikelnummer matrikelnr 学号
    學號 userid id username login email emailaddress mail 邮箱
    sid rollno rollnumber regno registrationno registrationnumber matriculationnumber idno
    emailadresse""")
_OTHER_ID = _words("identifier sisloginid integrationid")  # a platform's, which we do not go by
_NAME_OR_ID = _words("student students learner pupil participant 学生 teilnehmer")
_HEADINGS = {*_NAME, *_GIVEN, *_FAMILY, *_RARE_NAME, *_RARE_GIVEN, *_RARE_FAMILY, *_ID, *_OTHER_ID}
_HEADINGS |= set(_words("class section group 班级 序号"))

_CODE = re.compile(r"\S*[\d@]\S*")  # a number, an id or an address
_NO_ID = re.compile(r"(?i)\W*|#?n/a|none|null|tbd|无")
_DATE = re.compile(r"\d\D+\d{4}|\d{4}\D+\d|\d[./-]\w+[./-]\d")
_POINTS = re.compile(r"\d+([.,]\d+)?")
_HAN = re.compile("[\u3400-\u9fff]+")
_WHOLE_NAME = re.compile(r".*\S[ ,].*|[\u3400-\u9fff]{2,}")
_GROUP = r"group|section|team|class|lab|tutorial|seminar|gruppe|groupe|grupo|klasse"
_SUBHEADING = re.compile(rf"(?i)\W*({_GROUP})\W+([a-z]|\d+[a-z]?)\W*|(第.+|[a-z\d]+)[组班]\W*")
_SUMMARY = re.compile(
    r"(?i)((grand |sub)?totals?( students)?|(class )?average|summe|gesamt|合计|总计|总人数|平均分?"
    r"|points possible)[\W\d]*"
)
_TITLE = re.compile(rf"(?i)^(#|```)|[:：]|\b({_GROUP}|total|roster|list|report|export)\b|名单")
_NOTES = re.compile(r"(?i)notes?|read ?me|cover|info|instructions|说明|封面")  # a sheet's title


class Entry(NamedTuple):
    """A student, and the row that lists them."""

    student: Student
    row: Row
    ids: dict[int, str]  # every id that the row gives them, such as a login, by column


class _Columns(NamedTuple):
    names: list[int]  # the whole name, or the given and the family name
    ids: list[int]  # the first that is filled is the student's id
    rest: int | None = None  # in a plain list, cells from here on are a name's part after a comma


def read_roster(path: str | Path, encoding: str = UNICODE) -> dict[Student, list[str]]:
    """The students of all visible sheets, in order and once each, with all their ids."""
    ids: dict[Student, list[str]] = {}
    tables = read_tables(Path(path), encoding)
    if len(tables) > 1:
        tables = [table for table in tables if _is_section(table)]
    students: dict[str, Student] = {}
    earlier_sheets: dict[str, Student] = {}  # by name
    for table in tables:
        _, entries = list_students(table)
        for student, row, own_ids in entries:
            ids.setdefault(student, []).extend(own_ids.values())
            namesake = earlier_sheets.get(student.name.casefold())
            if namesake and not (namesake.id and student.id):
                raise table.error(
                    row,
                    f"{student.name} is on an earlier sheet too. Give both rows an id, or hide "
                    "the sheet that repeats the other.",
                )
            other = students.setdefault(student.key, student)
            if other != student:
                raise table.error(
                    row,
                    f"{student.name} has the id {student.id}, and so has {other.name}. "
                    "Give each their own.",
                )
        earlier_sheets |= {entry.student.name.casefold(): entry.student for entry in entries}
    if not students:
        raise XlsxformerError(f"{path} lists no student. Put one name in each row.")
    if len(students) > MOST_STUDENTS:
        raise XlsxformerError(
            f"{path} lists {len(students):,} students, and the limit is {MOST_STUDENTS:,}. "
            "Split it."
        )
    return ids


def list_students(table: Table) -> tuple[Row | None, list[Entry]]:
    """The header of a roster or of a platform's gradebook, and an entry for each student's row."""
    rows = [row for row in table.rows if _plain("".join(row.cells.values()))]
    header = _find_header(rows)
    below = [row for row in rows if not header or row.line > header.line]
    below = _without_summaries([x for x in below if not header or x.cells != header.cells])
    if not below:
        return header, []
    if header:
        if _opens_with_dates_and_points(table, header, below):
            below = below[2:]
        columns = _columns_by_heading(table, header, below)
        _check_titles(table, header, columns, below)
        below = [row for row in below if not _is_platform_row(row, header, columns)]
    else:
        columns, below = _columns_by_contents(table, below)

    other_ids = _headed(header, _OTHER_ID) if header else []
    most_have_id = 2 * sum(bool(_id(row, columns)) for row in below) > len(below)
    some_have_id = any(_id(row, columns) for row in below)
    doubtful = _opening_labels(below, columns) if header else []
    entries = []
    namesakes = Counter[str]()
    for row in below:
        name = _name(row, columns, family_last=header is not None)
        number = _id(row, columns)
        if not name:
            raise table.error(row, "it has no name. Mend or delete it.")
        if len(name + number) > LONGEST_NAME:
            raise table.error(row, f"it has more than {LONGEST_NAME} characters. Mend it.")
        is_heading = _plain(row.cells.get(columns.names[0], "")) in _HEADINGS
        if is_heading and _heads_names(row) and not _CODE.fullmatch(number):
            raise table.error(row, "this looks like a second header. Delete the wrong one.")
        lacks_id = some_have_id and not row.cells.keys() & columns.ids
        if row in doubtful or (lacks_id and _may_be_subheading(row, name, below[0], most_have_id)):
            raise table.error(
                row,
                f"{name} has no id, so this may be no student. Delete the row if it is none, "
                "or give it an id. A dash will do.",
            )
        if header and not number and name.endswith((":", "：")):
            raise table.error(row, "this is a label and no student. Delete it.")
        if number:
            student = Student(name=name, id=number)
        else:
            namesakes[name.casefold()] += 1
            student = Student(name=name, namesake=namesakes[name.casefold()])
        ids = {
            column: _tidy_id(cell)
            for column, cell in row.cells.items()
            if (column in columns.ids + other_ids or "@" in cell) and _tidy_id(cell)
        }
        entries.append(Entry(student, row, ids))
    return header, entries


def _is_section(table: Table) -> bool:
    """Whether one of several sheets lists students. One that may or may not is refused."""
    if _NOTES.fullmatch(table.sheet):
        return False
    if _find_header(table.rows):
        return True
    if all(_first(row).endswith((".", "。")) or _TITLE.search(_first(row)) for row in table.rows):
        return False
    raise XlsxformerError(
        f"{table}: it has no header, so it may or may not list students. Put a row with the "
        "heading Name above them, or hide the sheet."
    )


def _first(row: Row) -> str:
    return next(iter(row.cells.values()))


def _mostly(pattern: re.Pattern[str], rows: list[Row], column: int) -> bool:
    """Whether most of a column's filled cells match."""
    cells = [row.cells[column] for row in rows if not _NO_ID.fullmatch(row.cells.get(column, ""))]
    return 2 * sum(bool(pattern.fullmatch(cell)) for cell in cells) > len(cells)


# The header, and the columns that it names.


def _headed(row: Row, headings: list[str]) -> list[int]:
    """The columns that have these headings, in the order of the headings."""
    found = {_plain(cell): column for column, cell in reversed(row.cells.items())}
    return [found[heading] for heading in headings if heading in found]


def _heads_names(row: Row) -> bool:
    if _headed(row, _NAME + _RARE_NAME):
        return True
    return bool(_headed(row, _GIVEN + _RARE_GIVEN) and _headed(row, _FAMILY + _RARE_FAMILY))


def _find_header(rows: list[Row]) -> Row | None:
    """Of the rows with a heading of names, the one with the most headings.

    A title may have one too, as in `Name:,Intro to AI`, or in `Students` alone.
    """

    def rank(row: Row) -> tuple[int, bool, bool]:
        headings = {_plain(cell) for cell in row.cells.values()} & _HEADINGS
        return len(headings), not _first(row).endswith((":", "：")), len(row.cells) > 1

    return max(filter(_heads_names, rows), key=rank, default=None)


def _columns_by_heading(table: Table, header: Row, rows: list[Row]) -> _Columns:
    coded = [column for column in _headed(header, _NAME_OR_ID) if _mostly(_CODE, rows, column)]
    name = [column for column in _headed(header, _NAME + _RARE_NAME) if column not in coded][:1]
    given = _headed(header, _GIVEN + _RARE_GIVEN)[:1]
    family = _headed(header, _FAMILY + _RARE_FAMILY)[:1]
    # Beside Vorname, Name is the family name. Beside Surname, it is the given name.
    names = name if name and bool(given) == bool(family) else (given or name) + (family or name)
    if not names:
        raise table.error(
            header,
            f"the column {header.cells[coded[0]]} holds ids, and none is known to hold names. "
            "Give the heading Name to the column that should name the students.",
        )
    ids = _headed(header, _ID) + coded
    if set(names) & set(_headed(header, _RARE_NAME + _RARE_GIVEN + _RARE_FAMILY)):
        ids += [x for x in header.cells if x not in names and _holds_ids(rows, x)]
    return _Columns(names, ids, rest=1 if list(header.cells) == [0] else None)


def _check_titles(table: Table, header: Row, columns: _Columns, below: list[Row]) -> None:
    """Refuse a student above the header: one under another header, or with an id like the rest."""
    forms = {re.sub(r"\d", "0", _id(row, columns)) for row in below} - {""}
    under_header = False
    for row in table.rows[: table.rows.index(header)]:
        has_id = re.sub(r"\d", "0", _id(row, columns)) in forms
        if (under_header or has_id) and not _TITLE.search(_first(row)):
            raise table.error(
                row,
                f"this may be a student, but the header is in line {header.line}. Move the row "
                "below the header, or delete it.",
            )
        under_header |= _heads_names(row) and all(
            _plain(x) in _HEADINGS for x in row.cells.values()
        )


# Rows that are no students.


def _without_summaries(rows: list[Row]) -> list[Row]:
    """Leave out totals, and subheadings such as `Group A`, unless it is a list of groups."""
    rows = [row for row in rows if not _is_summary(row)]
    others = [row for row in rows if len(row.cells) > 1 or not _SUBHEADING.fullmatch(_first(row))]
    return others or rows


def _is_summary(row: Row) -> bool:
    """A word such as Total, with nothing beside it that could be a name."""
    first, *others = row.cells.values()
    has_name = any(not re.search(r"[\d(]", x) and not _SUMMARY.fullmatch(x) for x in others)
    return bool(_SUMMARY.fullmatch(first)) and not has_name


def _opening_labels(rows: list[Row], columns: _Columns) -> list[Row]:
    """Rows above the first id or address that have at most a label, and figures beside it."""
    labels: list[Row] = []
    for row in rows:
        if row.cells.keys() & columns.ids or any("@" in cell for cell in row.cells.values()):
            return labels
        beside = [cell for column, cell in row.cells.items() if column not in columns.names]
        is_half_a_name = not all(column in row.cells for column in columns.names)
        has_figures = bool(beside) and all(re.search(r"\d", cell) for cell in beside)
        if is_half_a_name or (has_figures and len(columns.names) == 1):
            labels.append(row)
    return []


def _opens_with_dates_and_points(table: Table, header: Row, rows: list[Row]) -> bool:
    """Google Classroom's first two rows are in the teacher's language, so their form tells."""
    # A date and its points could pass for ids, so only a heading makes a column one of ids here.
    columns = _Columns(_columns_by_heading(table, header, rows).names, _headed(header, _ID))
    if len(rows) < 2 or _opening_labels(rows, columns)[:2] != rows[:2]:
        return False
    dates, points = (
        [cell for column, cell in row.cells.items() if column not in columns.names]
        for row in rows[:2]
    )
    return any(map(_DATE.search, dates)) and any(map(_POINTS.fullmatch, points))


def _is_platform_row(row: Row, header: Row, columns: _Columns) -> bool:
    """Google Classroom's rows of dates and points, and Canvas's points and test student."""
    names = [row.cells.get(column, "") for column in columns.names]
    if _first(row) in ("Date", "Points") and not all(names) and not _id(row, columns):
        return True
    is_canvas = len(_headed(header, ["id", "sisloginid", "section"])) == 3
    if not is_canvas or row.cells.keys() & _headed(header, ["sisuserid"]):
        return False
    if not row.cells.keys() & _headed(header, ["id", "section"]):  # points, in any language
        return row.line <= header.line + 2 and row.cells.keys() != set(columns.names)
    login = row.cells.get(_headed(header, ["sisloginid"])[0], "")
    is_named_so = _plain("".join(names)) in ("studenttest", "teststudent")
    return is_named_so or bool(re.fullmatch("[0-9a-f]{40}", login))  # in any language


def _may_be_subheading(row: Row, name: str, first: Row, most_have_id: bool) -> bool:
    """Whether a row without an id reads like no name, or is a lone cell that opens the list."""
    if _TITLE.search(name) or re.search(r"\d", name):
        return True
    return most_have_id and row == first and len(row.cells) == 1


# A roster without a header.


def _columns_by_contents(table: Table, rows: list[Row]) -> tuple[_Columns, list[Row]]:
    """Names are words, and ids have a digit or an @. Gives the rows below any title, too."""
    filled = Counter(column for row in rows for column in row.cells)
    full = sorted(column for column in filled if 2 * filled[column] > len(rows))
    codes = [column for column in full if _mostly(_CODE, rows, column)]
    words = [column for column in full if column not in codes] or codes[-1:] or [0]
    if not codes and any(_plain(cell) in _HEADINGS for cell in rows[0].cells.values()):
        raise _title_or_student(table, rows[0])
    if len(full) <= 1:
        first = " ".join(rows[0].cells.values())
        is_lone_word = not _WHOLE_NAME.fullmatch(first) and _mostly(_WHOLE_NAME, rows[1:], words[0])
        if is_lone_word or (_TITLE.search(first) and not _SUBHEADING.fullmatch(first)):
            raise _title_or_student(table, rows[0])
        return _Columns(words, [], rest=words[0] + 1), rows
    if _mostly(_WHOLE_NAME, rows, words[0]):
        words = words[:1]
    if len(words) > 2:
        raise XlsxformerError(
            f"{table}: it is not clear which columns hold the names. Add a first row with the "
            "headings Name and ID, or First name and Last name."
        )

    # Above the first id may stand a title, or a header in words that we do not know.
    if codes:
        top = next(i for i, x in enumerate(rows) if _CODE.fullmatch(x.cells.get(codes[0], "")))
    else:
        top = 1 if len(rows) > 2 and len(rows[0].cells) < len(full) else 0
    for row in rows[:top]:
        cells = [column for column, cell in row.cells.items() if not _NO_ID.fullmatch(cell)]
        is_title = _TITLE.search(_first(row)) or re.search(r"\d", _first(row))
        if cells == words[: len(cells)] and not is_title:
            raise _title_or_student(table, row)
    rows = rows[top:]
    return _Columns(words, [x for x in codes if x not in words and _holds_ids(rows, x)]), rows


def _title_or_student(table: Table, row: Row) -> XlsxformerError:
    return table.error(
        row,
        "this may be a title or a student. Delete it if it is a title, or put a row with the "
        "heading Name above the first student.",
    )


def _holds_ids(rows: list[Row], column: int) -> bool:
    """Not a class, which repeats, and not a count of the rows, which a new row would shift."""
    cells = [row.cells[column] for row in rows if _tidy_id(row.cells.get(column, ""))]
    is_count = [cell.rstrip(".") for cell in cells] == [str(n + 1) for n in range(len(cells))]
    return _mostly(_CODE, rows, column) and len(set(cells)) == len(cells) and not is_count


# One row.


def _tidy_id(cell: str) -> str:
    """A placeholder such as `-` is no id, and a data frame writes 71 as 71.0."""
    return "" if _NO_ID.fullmatch(cell) else re.sub(r"^(\d+)\.0$", r"\1", cell)


def _id(row: Row, columns: _Columns) -> str:
    ids = (_tidy_id(row.cells.get(column, "")) for column in columns.ids)
    return next(filter(None, ids), "")


def _name(row: Row, columns: _Columns, family_last: bool) -> str:
    """`family_last` says that the second of two columns is known to hold the family name."""
    parts = [row.cells[column] for column in columns.names if column in row.cells]
    if columns.rest:
        return ", ".join(parts + [x for column, x in row.cells.items() if column >= columns.rest])
    if _HAN.fullmatch("".join(parts)):  # the family name first, and no space
        return "".join(reversed(parts) if family_last else parts)
    return " ".join(parts)
