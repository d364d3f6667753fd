"""What students do with a handout, and a way to see that files have not changed."""

from contextlib import contextmanager
from unittest import mock

from tests.support import edited
from xlsxformer import assign_exercises
from xlsxformer.xlsx.read import open_book


def assign_numbers(roster, source, **options):
    """With a fixed secret, so that every run sees the same numbers."""
    with mock.patch("xlsxformer.course.assignment.secrets") as secrets:
        secrets.token_hex.return_value = "0" * 64
        return assign_exercises(roster, source, kind="numbers", **options)


@contextmanager
def solving(handout, key, path):
    """An editor of a copy in which the key's numbers are typed into every blank block."""
    answers = open_book(key)
    path.parent.mkdir(parents=True, exist_ok=True)
    with edited(handout, path) as edit:
        for name in open_book(handout).spec.exercise:
            edit.fill(name, answers.stored(name).round(4))
        yield edit


def solve(files, path):
    with solving(files.handout, files.key, path):
        return path


def contents(folder):
    return {x.relative_to(folder): x.read_bytes() for x in folder.rglob("*") if x.is_file()}
