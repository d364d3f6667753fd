"""Who handed a file in: what a platform's names of files say, and which student that is."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from xlsxformer.course.collecting import Returned
from xlsxformer.features.exercises.handout import Student
from xlsxformer.texts import Language, text

PARTICIPANT = re.compile(r"\D{3,}(\d+)")  # Moodle's "Participant 731", in any language

_MOODLE = re.compile(r"(?P<name>[^_]*)_(?P<number>\d+)_assignsubmission_")
_BLACKBOARD = re.compile(r"(?P<title_and_user>.+?)_[^\W\d_]+_\d{4}(-\d\d){5}")
_CANVAS = re.compile(r"(?P<name>[\w-]+?)_(?P<late>(?i:late)_)?(?P<id>\d+)_(\d+_|(text|link)\.html)")
_WORD = re.compile(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+")  # Chinese is written without spaces
_BY_CHANCE = re.compile(r".{0,2}|\d{3,4}")  # an id like this may be a week, a course or a year


class Account(NamedTuple):
    """A user of a platform, as the name of a file gives them."""

    label: str  # that part of the name
    name: str = ""
    ids: tuple[str, ...] = ()
    folder: str = ""  # Moodle's, which also takes this user's feedback
    is_late: bool = False


def accounts_of(paths: Sequence[Path]) -> list[Account | None]:
    """For each path, the account that it names, if it has a platform's form.

    Canvas's form is so plain that `homework_2026_01_05.xlsx` has it, and Blackboard's
    `Week_3_0042_attempt_...` too. So it counts only if most have it, and few have another.
    """
    canvas = [_canvas_account(path.name) for path in paths]
    others = [next(filter(None, map(_account, path.parts)), None) for path in paths]
    half = len(paths) / 2
    return canvas if sum(map(bool, canvas)) > half >= sum(map(bool, others)) else others


def _canvas_account(name: str) -> Account | None:
    found = _CANVAS.match(name)
    if not found:
        return None
    label = f"{found['name']}_{found['id']}"
    return Account(label, found["name"], (found["id"],), is_late=bool(found["late"]))


def _account(part: str) -> Account | None:
    if found := _MOODLE.match(part):
        label = f"{found['name']}_{found['number']}"
        ids = (f"participant {found['number']}",)
        folder = f"{label}_assignsubmission_file"
        if part != folder:  # before version 4.1, Moodle insists on this, and later it allows it
            folder += "_"
        return Account(label, found["name"], ids, folder=folder)
    if found := _BLACKBOARD.match(part):
        # Both the title and the user's name may hold underscores.
        label = found["title_and_user"]
        endings = tuple(label[at.end() :] for at in re.finditer("_", label))
        return Account(label, ids=endings) if endings else None
    return None


class Directory:
    """Finds students by any of the names and ids that the rosters and exports give them."""

    def __init__(self) -> None:
        self._by_name: dict[str, set[Student]] = defaultdict(set)
        self._by_id: dict[str, set[Student]] = defaultdict(set)
        self._phrases: dict[Student, set[str]] = defaultdict(set)

    def add(self, student: Student, name: str, ids: Iterable[str]) -> None:
        parts = _words(name)
        for first in range(len(parts)):  # any part of the name may stand first
            words = parts[first:] + parts[:first]
            self._by_name["".join(words)].add(student)
            self._phrases[student].add(" ".join(words))
        for each in filter(None, ids):
            self._by_id[each.casefold()].add(student)
            if participant := PARTICIPANT.fullmatch(each):
                self._by_id[f"participant {participant[1]}"].add(student)
            if not _BY_CHANCE.fullmatch(each):
                self._phrases[student].add(" ".join(_words(each)))

    def with_name(self, name: str) -> set[Student]:
        """`Ann Lee`, `Lee, Ann` and `leeann` are one name."""
        return set(self._by_name.get("".join(_words(name)), ()))

    def with_id(self, ids: Iterable[str]) -> set[Student]:
        return {student for each in ids for student in self._by_id.get(each.casefold(), ())}

    def behind(self, account: Account) -> set[Student]:
        """Whose an account may be. A platform's number can be another student's id by chance."""
        named = self.with_name(account.name)
        numbered = next(
            filter(None, (self.with_id([each]) for each in account.ids)), set[Student]()
        )
        return named & numbered or named or numbered

    def named_in(self, path: Path, expected: Student | None) -> set[Student]:
        """The students in the outermost part of a path that names any. The `expected` goes first.

        "Ann Lee" does not name Ann, if there is an Ann Lee.
        """
        for part in path.parts:
            spaced = f" {' '.join(_words(part))} "
            found = {
                student: {word for x in phrases if f" {x} " in spaced for word in x.split()}
                for student, phrases in self._phrases.items()
            }
            found = {student: words for student, words in found.items() if words}
            named = {x for x in found if not any(found[x] < words for words in found.values())}
            if named:
                return {expected} if expected and expected in named else named
        return set()


def _words(name: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", name).casefold())


def on_roster(student: Student, roster: Sequence[Student]) -> Student:
    """The student as the roster lists them. It may have gained or lost its ids since `assign`."""
    for listed in roster:
        if listed.key == student.key:
            return listed
    namesakes = [x for x in roster if x.name.casefold() == student.name.casefold()]
    if len(namesakes) == 1 and bool(namesakes[0].id) != bool(student.id) and student.namesake == 1:
        return namesakes[0]
    return student


def check_senders(
    files: Sequence[Returned], directory: Directory, source: Path, language: Language
) -> None:
    """A handout says whose it is, and its path may say who handed it in. The two must agree.

    Any other file goes by its path, or else by the handouts beside it.
    """
    paths = [file.path.relative_to(source) for file in files]
    accounts = accounts_of(paths)
    owners_in: dict[Path, set[Student]] = defaultdict(set)  # by subfolder
    accounts_with: dict[tuple[Student, str], set[Account]] = defaultdict(set)  # by handout
    for file, path, account in zip(files, paths, accounts, strict=True):
        if file.student and account:
            accounts_with[file.student, file.code].add(account)
        if file.student and len(path.parts) > 1:
            owners_in[path.parent].add(file.student)

    for file, path, account in zip(files, paths, accounts, strict=True):
        owner = file.student
        senders = directory.behind(account) if account else directory.named_in(path, owner)
        file.folder = account.folder if account else ""
        if account and account.is_late:
            file.notes += (text(language, "grades.late", path=file.path),)
        if not owner:
            file.student = _without_handout(file, senders or owners_in[path.parent])
        elif senders and owner not in senders:
            _count_for_neither(file, " / ".join(sorted(map(str, senders))), language)
            file.student = next(iter(senders)) if len(senders) == 1 else None
        elif account:
            rivals = [x for x in accounts_with[owner, file.code] if x.label != account.label]
            if rivals and not _is_surely(owner, account, rivals, directory):
                _count_for_neither(file, account.label, language)
            elif senders != {owner}:
                file.notes += (text(language, "grades.unknown_sender", account=account.label),)


def _is_surely(
    owner: Student, account: Account, rivals: list[Account], directory: Directory
) -> bool:
    """Whether an account is the owner's, and not one of the rivals that sent the same handout."""
    if directory.behind(account) != {owner}:
        return False
    has_namesake = any(owner in directory.behind(rival) for rival in rivals)
    return not has_namesake or owner in directory.with_id(account.ids)


def _without_handout(file: Returned, senders: set[Student]) -> Student | None:
    """In whose row a file stands that does not say whose it is."""
    if len(senders) == 1 and file.path.suffix != ".part":
        return next(iter(senders))
    return None if file.submission.error else Student(name=file.path.stem)


def _count_for_neither(file: Returned, sender: str, language: Language) -> None:
    """Refuse a handout that somebody other than its owner handed in."""
    file.owner = file.student
    file.student = None
    file.refuse(
        text(language, "grades.not_theirs", path=file.path, sender=sender, owner=file.owner)
    )
