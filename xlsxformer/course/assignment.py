"""The teacher's record of an assignment: its secret, its options and the handouts given out.

It is the file `assignment.json`, beside `handouts/` and `keys/`.
"""

import hashlib
import hmac
import re
import secrets
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, Field

from xlsxformer.errors import XlsxformerError
from xlsxformer.features.exercises.editions import Edition
from xlsxformer.features.exercises.handout import HANDOUT, Handout, Student, handout_of, has_moved
from xlsxformer.features.exercises.student_ids import plain_id
from xlsxformer.graph.evaluate import value_of
from xlsxformer.graph.expr import Array
from xlsxformer.texts import Language, text
from xlsxformer.xlsx.format import SPEC_NAME, spec_rows
from xlsxformer.xlsx.layout.grids import oriented
from xlsxformer.xlsx.read import Book, Workbook, open_book

RECORD = "assignment.json"
_RESTORE = "Restore it from a backup. Without it, you can still mark, but not with --assignment."


class Issued(BaseModel):
    """A handout that was given out."""

    student: Student
    stem: str  # its file's name, without the ending; with one file for all, only the key has it
    digest: str  # its `task_digest`
    draw: int = 0  # how many draws were passed over, because they gave a classmate's numbers
    numbers: float | None = None  # the fingerprint of the student's own numbers


class Assignment(BaseModel):
    title: str
    code: str  # what its handouts hold as `Handout.assignment`
    secret: str = Field(default_factory=lambda: secrets.token_hex(32))
    options: dict[str, Any] = {}  # what `assign` was asked for; empty if that is not known
    issued: list[Issued] = []  # a student is listed again if their handout has changed
    ids: dict[str, list[str]] = {}  # by `Student.key`: all that the roster gave, such as a login
    folder: Path = Field(Path(), exclude=True)  # where it lies now

    @property
    def students(self) -> list[Student]:
        return list({each.student.key: each.student for each in self.issued}.values())

    def seed(self, student: Student, draw: int = 0) -> int:
        """The handout shows its seed, which tells nothing of the secret or of any other seed."""
        purpose = f"seed{draw}" if draw else "seed"
        return seed_from(self._keyed_hash(f"{purpose} {student.key}"))

    def owner(self, handout: Handout) -> Student | None:
        """Whose id was typed into a copy of the handout for the whole class."""
        typed = plain_id(handout.student.id)
        return next((x for x in self.students if x.id and plain_id(x.id) == typed), None)

    def gave_numbers(self, student: Student, handout: Handout) -> bool:
        """Whether such a copy has the numbers of this student, where marks depend on that."""
        own = [x.numbers or 0 for x in self.issued if x.student.key == student.key]
        return handout.kind != "numbers" or any(not has_moved(handout.weights, x) for x in own)

    def file_code(self, student: Student) -> str:
        """Makes a file's name unique. Classmates may see it, so it is unrelated to the seed."""
        return self._keyed_hash(f"file {student.key}").hex()[:8]

    def handout_file(self, stem: str) -> Path:
        return self.folder / "handouts" / f"{stem}.xlsx"

    def key_file(self, stem: str) -> Path:
        return self.folder / "keys" / f"{stem}-key.xlsx"

    def class_file(self) -> Path:
        """The handout, if all share one."""
        return self.handout_file(file_stem((self.title, 90), (self.code, 8)))

    def stem(self, student: Student) -> str:
        """What a student's files are called."""
        code = self.file_code(student)
        issued = [each.stem for each in self.issued if each.student.key == student.key]
        if issued and not issued[-1].endswith(code):
            return issued[-1]  # as release 0.2.0 named them
        return file_stem((student.name, 90), (student.detail, 30), (self.title, 90), (code, 8))

    def _keyed_hash(self, message: str) -> bytes:
        return hmac.digest(self.secret.encode(), message.encode(), "sha256")


def seed_from(digest: bytes) -> int:
    """From 1 to 2³¹ − 1. A seed of 0 would leave a model's weights as they are."""
    return 1 + int.from_bytes(digest) % (2**31 - 1)


def default_title(model: str, handout: Handout, language: Language) -> str:
    title = text(language, f"default_title.{handout.kind}", model=model)
    return text(language, "default_title.exam", title=title) if handout.exam else title


def identify(book: Book, handout: Handout) -> tuple[str, str]:
    """The title of a handout's assignment, and a code that no other assignment has.

    Handouts of release 0.2.0 have neither, so theirs are made from what they ask.
    """
    spec = book.spec
    title = handout.title or default_title(spec.name, handout, spec.lang)
    task = f"{title} {handout.decimals} {sorted(spec.exercise)}"
    return title, handout.assignment or hashlib.sha256(task.encode()).hexdigest()[:8]


def task_digest(book: Book, handout: Handout) -> str:
    """A hash of the cells that marking relies on, and that a student has no reason to change.

    Records keep it, so a later release must compute the same. Formulas are tried on other
    weights anyway, so the weights count only where numbers are typed. In a handout for the
    whole class they depend on the typed id, so `Issued.numbers` has them.
    """
    texts = [Workbook(book.path).stored(SPEC_NAME)[:, -1], book.stored(HANDOUT.name)]
    texts += [book.stored(x) for x in ("exercise_text", "exercise_target") if x in book.areas]
    return _digest(handout, texts, book.listed, book.stored)


def edition_digest(edition: Edition, handout: Handout) -> str:
    """The `task_digest` of the file that this edition becomes, without reading that."""
    blocks = edition.graph.blocks
    texts = [np.array(spec_rows(edition.source.spec))[:, -1], blocks[HANDOUT.name].value()]
    roles = {name: block.role for name, block in blocks.items()}
    return _digest(handout, texts, roles, lambda name: value_of(oriented(blocks[name]), {}))


def _digest(
    handout: Handout, texts: list[Array], roles: Mapping[str, str], read: Callable[[str], Array]
) -> str:
    weights = []
    if handout.kind == "numbers" and not handout.one_file:
        weights = [read(x) for x in sorted(roles) if roles[x] == "weight" or x == "in_vector"]
    content = "\n".join(str(cell) for block in texts for cell in block.flat)
    return hashlib.sha256(f"{content} {weights_digest(weights)}".encode()).hexdigest()[:32]


def weights_digest(weights: Iterable[ArrayLike]) -> str:
    """In single precision, because spreadsheets save fewer digits than they were given."""
    digest = hashlib.sha256()
    for weight in weights:
        digest.update((np.asarray(weight, "<f4") + 0).tobytes())  # + 0 turns −0 into 0
    return digest.hexdigest()[:32]


def file_stem(*parts: tuple[str, int]) -> str:
    """The letters and digits in so many bytes of each text, so that a name stays below 255."""
    words = []
    for part, most_bytes in parts:
        words += re.findall(r"[^\W_]+", part.encode()[:most_bytes].decode(errors="ignore"))
    return "-".join(words)


def read_assignment(folder: Path) -> Assignment | None:
    """None if the folder holds no assignment."""
    path = folder / RECORD
    if not path.exists():
        return _from_handouts(folder)
    try:
        assignment = Assignment.model_validate_json(path.read_bytes())
    except (OSError, ValueError):
        raise XlsxformerError(
            f"{path}, the record of the assignment, is damaged. {_RESTORE}"
        ) from None
    assignment.folder = folder
    return assignment


def _from_handouts(folder: Path) -> Assignment | None:
    """Release 0.2.0 kept no record, so the handouts stand in for it."""
    assignment = Assignment(title="", code="", folder=folder)
    codes = set()
    pattern = "[!~.]*-" + 8 * "[0-9a-f]"  # the names that `assign` gives, without lock files
    stems = {path.stem for path in folder.glob(f"handouts/{pattern}.xlsx")}
    stems |= {path.stem.removesuffix("-key") for path in folder.glob(f"keys/{pattern}-key.xlsx")}
    for stem in sorted(stems):
        path = assignment.handout_file(stem)
        book = open_book(path) if path.exists() else None
        handout = handout_of(book) if book else None
        if not book or not handout:
            raise XlsxformerError(
                f"{folder} holds an assignment, but neither its {RECORD} nor the handout {path}. "
                "Put that handout back, or choose another folder."
            )
        if handout.title:
            raise XlsxformerError(f"{folder} has lost its {RECORD}. {_RESTORE}")
        assignment.title, code = identify(book, handout)
        codes.add(code)
        digest = task_digest(book, handout)
        assignment.issued.append(Issued(student=handout.student, stem=stem, digest=digest))
    if len(codes) > 1:
        raise XlsxformerError(
            f"{folder} holds the files of {len(codes)} assignments. Give each a folder of its "
            "own, with its handouts/ and keys/."
        )
    return assignment if codes else None
