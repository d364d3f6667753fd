"""What tests do to a workbook in a user's place."""

from tests.support.editing import Editor, edited, rewrite
from tests.support.making import make_workbook
from tests.support.resaving import (
    edit_in_libreoffice,
    resave_in_gnumeric,
    resave_in_libreoffice,
    resave_in_openpyxl,
    type_in_libreoffice,
)

__all__ = [
    "Editor",
    "edit_in_libreoffice",
    "edited",
    "make_workbook",
    "resave_in_gnumeric",
    "resave_in_libreoffice",
    "resave_in_openpyxl",
    "rewrite",
    "type_in_libreoffice",
]
