import shutil
from functools import cache
from typing import NamedTuple

import pytest

from xlsxformer.build import find_source
from xlsxformer.features.exercises.editions import handout_and_key
from xlsxformer.features.exercises.handout import Handout, Student
from xlsxformer.sheets.contents import write_workbook
from xlsxformer.xlsx.read import Book, open_book

STUDENT = Student(name="Test Student")


class Files(NamedTuple):
    handout: Book
    key: Book


def editions(kind, source="byhand", exam=False, **settings):
    model = find_source(source, {"seed": 7} | settings, "utf-8").source
    return handout_and_key(model, Handout(student=STUDENT, kind=kind, exam=exam))


@pytest.fixture(scope="session")
def one(once):
    """`one("numbers", exam=True)` is a student's handout and its key."""
    opened = cache(open_book)

    def one(kind, source="byhand", exam=False, **settings):
        def write(folder):
            handout, key = editions(kind, source, exam, **settings)
            write_workbook(folder / "book.xlsx", *handout)
            # The keys to one model's handouts differ only in a remark, so one serves them all.
            name = repr(("key", source, settings))
            shared = once(name, lambda shared: write_workbook(shared / "key.xlsx", *key))
            shutil.copy(shared / "key.xlsx", folder / "book-key.xlsx")

        folder = once(repr(("handout", kind, source, exam, settings)), write)
        return Files(opened(folder / "book.xlsx"), opened(folder / "book-key.xlsx"))

    return one
