"""`verify`."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from xlsxformer.cli.common import FAILURE, MATCH, MISMATCH, json_option, say
from xlsxformer.errors import XlsxformerError


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option(
    "--engine",
    type=click.Choice(["formulas", "libreoffice", "saved"], False),
    default="formulas",
    show_default=True,
    help="What recalculates; saved takes the values that Excel or LibreOffice stored.",
)
@json_option
def verify(files: tuple[str, ...], engine: str, as_json: bool) -> None:
    """Check every block against NumPy, or mark returned exercises.

    A FILE may be a folder. Without any, every workbook in out/ is checked.
    """
    from xlsxformer.verify import find_workbooks
    from xlsxformer.verify.marking import is_exercise, mark_exercises

    paths = find_workbooks(files)
    exercises = [path for path in paths if is_exercise(path)]
    if exercises and (files or exercises == paths):
        if engine != "formulas":
            raise XlsxformerError(
                "Exercises are marked by the formulas engine. Leave out --engine."
            )
        marks = mark_exercises(paths, progress=True)
        say(json.dumps(marks.as_json(), indent=2) if as_json else marks.table())
        sys.exit(marks.exit_status)
    for path in exercises:
        say(f"Passing over the exercise {path}. To mark it, name it.", err=True)
    sys.exit(verify_all([path for path in paths if path not in exercises], engine, as_json))


def verify_all(paths: list[Path], engine: Any, as_json: bool) -> int:
    """Report on each workbook, going on past one that cannot be checked. Returns the status."""
    from xlsxformer.verify import verify_workbook

    status, reports = MATCH, []
    for path in paths:
        try:
            report = verify_workbook(path, engine, progress=True)
        except XlsxformerError as error:
            say(f"Error: {error}", err=True)
            status = FAILURE
            reports.append({"path": str(path), "ok": False, "error": str(error)})
            continue
        status = max(status, MATCH if report.ok else MISMATCH)
        reports.append(report.as_json())
        if not as_json:
            say(str(report) if path is paths[0] else f"\n{report}")
    if as_json:
        say(json.dumps({"ok": status == MATCH, "workbooks": reports}, indent=2))
    return status
