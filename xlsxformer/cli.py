"""The command line. Each command imports its job when it runs, to start quickly."""

import atexit
import errno
import gc
import io
import json
import signal
import sys
import traceback
import warnings
from pathlib import Path
from typing import Any

import click

from xlsxformer import __version__
from xlsxformer.errors import XlsxformerError
from xlsxformer.terminal import say, table

MATCH, MISMATCH, FAILURE = range(3)

settings_option = click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", help="Override a key of the spec."
)
encoding_option = click.option(
    "--encoding", default="utf-8-sig", metavar="NAME", help="Of your text files, if not UTF-8."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")


class _Commands(click.Group):
    """Keeps exit status 1 for a mismatch: whatever else goes wrong is 2."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.exceptions.Exit:
            raise
        except click.ClickException as error:  # its message may quote a file's name
            usage = io.StringIO()
            error.show(usage)
            say(usage.getvalue().rstrip(), err=True)
        except XlsxformerError as error:
            say(f"Error: {error}", err=True)
        except OSError as error:
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            remedy = "Free some space" if is_full else "Check the path and its permissions"
            say(f"Error: {error}. {remedy}.", err=True)
        except MemoryError:
            say("Error: out of memory. Close other programs, or use a smaller model.", err=True)
        except KeyboardInterrupt:
            say("Interrupted.", err=True)
        except Exception:  # a bug of ours, which a report needs the traceback of
            say(traceback.format_exc().rstrip(), err=True)
        ctx.exit(FAILURE)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Write a Transformer as a spreadsheet of live formulas, and prove it right.

    Exit status: 0 all matches, 1 a mismatch, 2 could not build or check.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts get cleared
    # A job keeps nearly every object that it makes, so a search for garbage only costs time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # `formulas` raises these on its first import, where the installer did not compile it.
    warnings.simplefilter("ignore", SyntaxWarning)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a Windows code page may lack Chinese
            stream.reconfigure(errors="backslashreplace")


def parsed(settings: tuple[str, ...]) -> dict[str, Any]:
    """The values of --set, by key."""
    from xlsxformer.spec.parse import parse_setting

    return dict(map(parse_setting, settings))


def _named_file(given: str) -> tuple[str, str]:
    name, _, file = given.partition("=")
    if not (name and file):
        raise click.BadParameter(f"{given!r} lacks a name or a file. Write --input NAME=FILE.")
    return name, file.strip()


@main.command()
@click.argument("source", default="translate")
@click.option("-o", "--output", metavar="FILE", help="Where to write.  [default: out/NAME.xlsx]")
@click.option("--text", help="The text that the workbook starts with.")
@click.option("--target", help="The answer that the loss is measured against.")
@click.option("--other-text", help="A second text: a passage, or one to compare or patch from.")
@click.option(
    "--input",
    "inputs",
    multiple=True,
    metavar="NAME=FILE",
    callback=lambda context, option, given: dict(map(_named_file, given)),
    help="An ONNX input's first values and sizes, from a .npy or .csv file.",
)
@settings_option
@click.option("--backward", is_flag=True, help="Add the gradients and one update.")
@click.option("--explain", is_flag=True, help="Add the sheet Why: what led to the first token.")
@click.option("--lang", type=click.Choice(["en", "zh"], False), help="The workbook's language.")
@click.option("--exercise", is_flag=True, help="Leave key blocks blank; write an answer key too.")
@click.option("--verify", "then_verify", is_flag=True, help="Verify the workbook afterwards.")
@encoding_option
@click.option("--force", is_flag=True, help="Replace a file that is edited or not ours.")
def build(source: str, settings: tuple[str, ...], then_verify: bool, **options: Any) -> None:
    """Write a workbook.

    SOURCE is a template's name (translate by default), a TOML spec, a folder from `train` or
    with a Hugging Face checkpoint, hf:OWNER/NAME[@REVISION], an ONNX file, or a workbook with
    your edits.
    """
    from xlsxformer.build import build_workbook

    built = build_workbook(source, settings=parsed(settings), progress=True, **options)
    size = built.path.stat().st_size / 1e6
    say(f"Wrote {built.path} ({built.weights:,} weights, {size:.2f} MB)")
    if built.key:
        say(f"Wrote {built.key} (the answer key)")
    for remark in built.remarks:
        say(f"Note: {remark}")
    if built.status != "OK":
        say(f"Status: {built.status}")
    elif built.answer:
        say(f"Answer: {built.answer}")
    if then_verify:
        (report,) = _verify_each([built.key or built.path])
        sys.exit(_status_of(report))


@main.command()
def templates() -> None:
    """List the templates that `build` takes by name."""
    from xlsxformer.spec.templates import list_templates

    found = list_templates()
    listing = click.HelpFormatter(max_width=100)
    listing.write_dl([(template.name, template.description) for template in found])
    say(f"{listing.getvalue()}\nTo write your own, copy one from {found[0].path.parent}")


@main.command()
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option(
    "--engine",
    type=click.Choice(["formulas", "libreoffice", "saved"], False),
    default="formulas",
    show_default=True,
    help="What recalculates; saved takes the values that Excel or LibreOffice stored.",
)
@click.option(
    "--trials",
    type=click.IntRange(0),
    metavar="N",
    help="On how many other inputs to try the formulas.  [default: 3, or 1 for a large model]",
)
@json_option
def verify(files: tuple[str, ...], engine: str, trials: int | None, as_json: bool) -> None:
    """Check every block against NumPy, or mark returned exercises.

    A FILE may be a folder, which is searched with its subfolders. Without any, every workbook in
    out/ is checked.
    """
    from xlsxformer.features.exercises.marking import is_exercise, mark_exercises
    from xlsxformer.verify.paths import find_workbooks

    paths = find_workbooks(files, everything=True)
    exercises = [path for path in paths if is_exercise(path)]
    workbooks = [path for path in paths if path not in exercises]
    if not workbooks and engine != "formulas":
        raise XlsxformerError("Exercises are marked by the formulas engine. Leave out --engine.")

    reports = _verify_each(workbooks, engine, trials, as_json)
    status = max(map(_status_of, reports), default=MATCH)
    checked = [report["path"] for report in reports if "error" not in report]
    left_out = [report["path"] for report in reports if "error" in report]
    done = f"{sum(report['ok'] for report in reports)} of {len(reports)} workbooks verified"
    if failed := [report["path"] for report in reports if _status_of(report) == MISMATCH]:
        done += f"; failed: {', '.join(failed)}"
    data: dict[str, Any] = {}
    gap = "\n" if checked else ""
    if workbooks and not files:  # the exercises in out/ are as `build` left them: blank
        left_out = [f"{path} (an exercise: to mark it, name it)" for path in exercises] + left_out
    elif exercises:
        # A file that cannot be read may be a student's, so it has a line among the marks too.
        marks = mark_exercises(sorted([*exercises, *map(Path, left_out)]), progress=True)
        status = max(status, marks.exit_status)
        data = marks.as_json() | {"skipped": checked}
        left_out += [str(s.path) for s in marks.submissions if s.error and s.path in exercises]
        marked = sum(not each.error for each in marks.submissions)
        done += f"; {marked} of {len(exercises)} exercises marked"
        if not as_json:
            say(gap + marks.table())
        gap = "\n"

    if as_json:
        data |= {"ok": status == MATCH, "workbooks": reports, "not_checked": left_out}
        say(json.dumps(data, indent=2))
    elif workbooks and len(paths) > 1:
        verdict = "OK" if status == MATCH else "FAILED"
        doubted = [report["path"] for report in reports if report.get("reservations")]
        if doubted and status == MATCH:
            verdict = f"OK, BUT with reservations on {', '.join(doubted)}"
        say(f"{gap}{verdict}: {done}. Files not checked: {', '.join(left_out) or 'none'}.")
    sys.exit(status)


def _verify_each(
    paths: list[Path], engine: str = "formulas", trials: int | None = None, quiet: bool = False
) -> list[dict[str, Any]]:
    """Print each file's report and return it as data, going on past one that cannot be checked."""
    from xlsxformer.verify import verify_workbook

    reports: list[dict[str, Any]] = []
    gap = ""
    for path in paths:
        try:
            report = verify_workbook(path, engine, progress=True, trials=trials)
        except XlsxformerError as error:
            say(f"Error: {error}", err=True)
            reports.append({"path": str(path), "ok": False, "error": str(error)})
            continue
        reports.append(report.as_json())
        if not quiet:
            say(f"{gap}{report}")
        gap = "\n"
    return reports


def _status_of(report: dict[str, Any]) -> int:
    if "error" in report:
        return FAILURE
    return MATCH if report["ok"] else MISMATCH


@main.command()
@click.argument("corpus")
@click.argument("targets", required=False)
@click.option("-o", "--output", required=True, metavar="FOLDER", help="Where to save the model.")
@click.option("--spec", metavar="SOURCE", help="A template or spec with the architecture to train.")
@settings_option
@click.option(
    "--as", "read_as", type=click.Choice(["pairs", "text"], False), help="What the corpus holds."
)
@click.option(
    "--columns",
    metavar="A,B",
    help="The columns or keys of the text and target; one for plain text.",
)
@click.option("--header/--no-header", default=None, help="Whether the first row is a header.")
@click.option("--skip-bad-lines", is_flag=True, help="Leave out half-empty and overlong lines.")
@encoding_option
@click.option("--vocabulary-size", type=int, help="The most tokens to keep on each side.")
@click.option("--train-steps", type=int, help="How many batches to train on.")
@click.option("--batch-size", type=int, help="Sentences in a batch.")
@click.option("--rate", type=float, help="Adam's peak learning rate.")
@click.option("--force", is_flag=True, help="Replace a model that is already there.")
def train(corpus: str, output: str, settings: tuple[str, ...], **options: Any) -> None:
    """Train a model on sentence pairs or on plain text.

    CORPUS is TSV, CSV, xlsx, JSON lines or text. TARGETS is the second of two parallel files.
    """
    from xlsxformer.train.job import train_model

    given = {key: value for key, value in options.items() if value is not None}
    train_model(corpus, output, settings=parsed(settings), progress=True, say=say, **given)
    say(f"Saved the model in {output}. `xlsxformer build` with that folder makes its workbook.")


@main.command()
@click.argument("file")
@click.argument("block", required=False)
@click.option("-o", "--output", metavar="FIGURE", help="Draw the block, in an .svg or a .png.")
@click.option("--force", is_flag=True, help="Replace a figure that is edited or not ours.")
@json_option
def show(file: str, block: str | None, output: str | None, force: bool, as_json: bool) -> None:
    """List a workbook's blocks, or print or draw one with its labels."""
    from xlsxformer.show import draw_block, list_blocks, show_block

    if output is not None:
        if not block or as_json:
            raise XlsxformerError("-o draws one block. Name it after the file, without --json.")
        say(f"Wrote {draw_block(file, block, output, force)}")
        return
    shown = show_block(file, block) if block else list_blocks(file)
    say(json.dumps(shown.as_json(), indent=2) if as_json else str(shown))


@main.command()
@click.argument("roster")
@click.argument("source", default="byhand")
@click.option(
    "-o", "--output", required=True, metavar="FOLDER", help="Where to put handouts/ and keys/."
)
@click.option("--title", metavar="TEXT", help="The assignment's. By default, its model and kind.")
@click.option(
    "--kind",
    type=click.Choice(["formulas", "numbers", "bugs"], False),
    default="formulas",
    show_default=True,
    help="Write formulas, work numbers out by hand, or mend a planted mistake.",
)
@click.option("--exam", is_flag=True, help="Leave out the ticks, and all that gives an answer.")
@click.option("--decimals", default=2, show_default=True, help="Of the numbers to work out.")
@click.option("--one-file", is_flag=True, help="One handout for all: each student types their id.")
@settings_option
@click.option("--lang", type=click.Choice(["en", "zh"], False), help="The workbooks' language.")
@encoding_option
@click.option("--force", is_flag=True, help="Replace another assignment, or edited files.")
def assign(roster: str, source: str, settings: tuple[str, ...], **options: Any) -> None:
    """Write a handout and a key for each student.

    ROSTER is a CSV, TSV or .xlsx file of names. SOURCE is as for `build` (byhand by default).
    """
    from xlsxformer.course.assigning import assign_exercises
    from xlsxformer.course.assignment import RECORD

    assigned = assign_exercises(roster, source, settings=parsed(settings), progress=True, **options)
    handouts = assigned[0].handout.parent
    keys = assigned[0].key.parent
    if options["one_file"]:
        say(table([[each.student.name, each.student.id] for each in assigned]))
        say(f"\nGive everybody {assigned[0].handout}. Each student types the id listed above.")
        say(f"The keys ({len(assigned)}) are in {keys}")
    else:
        say(table([[str(each.student), each.handout.name] for each in assigned]))
        say(f"\nThe handouts ({len(assigned)}) are in {handouts}, and their keys in {keys}")
    say(f"Keep {handouts.with_name(RECORD)} to yourself: it holds the secret behind all numbers.")
    if others := sorted(set(handouts.glob("*.xlsx")) - {each.handout for each in assigned}):
        say(
            f"Note: {handouts} also has files of nobody on this roster ({len(others)}), "
            f"such as {others[0].name}. They were left as they are."
        )


@main.command()
@click.argument("returned")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="The gradebook to write, .xlsx or .csv. With --fill, the export's copy.",
)
@click.option(
    "--assignment",
    metavar="FOLDER",
    help="The folder that `assign` wrote. Only its handouts then earn marks.",
)
@click.option("--roster", metavar="FILE", help="The class, to learn who is missing.")
@click.option("--fill", metavar="EXPORT", help="Your platform's export of grades, to fill in.")
@click.option("--column", metavar="TEXT", help="Its column. By default, the assignment's title.")
@click.option(
    "--feedback",
    metavar="FOLDER|.zip",
    help="Where to put each student's workbook with what went wrong. Moodle uploads the zip.",
)
@click.option(
    "--seconds",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=30,
    show_default=True,
    help="The time limit of a small file.",
)
@encoding_option
@click.option("--force", is_flag=True, help="Replace an edited gradebook, or an export's grades.")
def mark(returned: str, output: str | None, **options: Any) -> None:
    """Mark the handouts in RETURNED, a folder or the zip that your platform gives you.

    Exit status: 0 every file is marked, 2 a file, a block or a grade is left to you, or the files
    are of more than one assignment.
    """
    from xlsxformer.course.marking import mark_class

    grades = mark_class(returned, output, progress=True, **options)
    say(str(grades))
    say(f"\nWrote {output}" if output else "\nFor the reasons, write a gradebook: -o grades.xlsx")
    if options["feedback"]:
        say(f"The feedback ({grades.feedback}) is in {options['feedback']}")
    sys.exit(grades.exit_status)
