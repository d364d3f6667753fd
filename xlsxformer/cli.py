"""The command line. Each command imports its job when it runs, to start quickly."""

import atexit
import gc
import io
import json
import re
import signal
import sys
import traceback
import warnings
from pathlib import Path
from typing import Any

import click

from xlsxformer.errors import XlsxformerError

MATCH, MISMATCH, FAILURE = range(3)
# In a stranger's formula or sheet name, these could command the terminal and forge a verdict.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

_settings = click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", help="Override a key of the spec."
)
_encoding = click.option(
    "--encoding", default="utf-8-sig", metavar="NAME", help="Of your text files, if not UTF-8."
)
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")


class _Commands(click.Group):
    """Keeps exit status 1 for a mismatch: whatever else goes wrong is 2."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except XlsxformerError as error:
            _say(f"Error: {error}", err=True)
        except OSError as error:
            _say(f"Error: {error}. Check the path and its permissions.", err=True)
        except MemoryError:
            _say("Error: out of memory. Close other programs, or use a smaller model.", err=True)
        except KeyboardInterrupt:
            _say("Interrupted.", err=True)
        except Exception:  # a bug of ours, which a report needs the traceback of
            traceback.print_exc()
        ctx.exit(FAILURE)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="xlsxformer")
def main() -> None:
    """Write a Transformer as a spreadsheet of live formulas, and prove it right.

    Exit status: 0 all matches, 1 a mismatch, 2 could not build or check.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts get cleared
    # `formulas` raises these on its first import, where the installer did not compile it.
    warnings.simplefilter("ignore", SyntaxWarning)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a Windows code page may lack Chinese
            stream.reconfigure(errors="backslashreplace")


@main.command()
@click.argument("source", default="translate")
@click.option("-o", "--output", metavar="FILE", help="Where to write.  [default: out/NAME.xlsx]")
@click.option("--text", help="The text that the workbook starts with.")
@click.option("--target", help="The answer that the loss is measured against.")
@_settings
@click.option("--backward", is_flag=True, help="Add the gradients and one update.")
@click.option("--lang", type=click.Choice(["en", "zh"], False), help="The workbook's language.")
@click.option("--exercise", is_flag=True, help="Leave key blocks blank; write an answer key too.")
@click.option("--verify", "then_verify", is_flag=True, help="Verify the workbook afterwards.")
@_encoding
@click.option("--force", is_flag=True, help="Replace a file that is edited or not ours.")
def build(source: str, settings: tuple[str, ...], then_verify: bool, **options: Any) -> None:
    """Write a workbook.

    SOURCE is a template's name (translate by default), a TOML spec, a folder from `train` or
    with a Hugging Face checkpoint, or hf:OWNER/NAME.
    """
    # A build keeps nearly every object that it makes, so a search for garbage only costs time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    from xlsxformer.build import build_workbook

    built = build_workbook(source, settings=_parsed(settings), progress=True, **options)
    size = built.path.stat().st_size / 1e6
    _say(f"Wrote {built.path} ({built.weights:,} weights, {size:.2f} MB)")
    if built.key:
        _say(f"Wrote {built.key} (the answer key)")
    for remark in built.remarks:
        _say(f"Note: {remark}")
    if built.status != "OK":
        _say(f"Status: {built.status}")
    elif built.answer:
        _say(f"Answer: {built.answer}")
    if then_verify:
        sys.exit(_verify([built.key or built.path], "formulas", as_json=False))


@main.command()
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option(
    "--engine",
    type=click.Choice(["formulas", "libreoffice", "saved"], False),
    default="formulas",
    show_default=True,
    help="What recalculates; saved takes the values that Excel or LibreOffice stored.",
)
@_json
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
        _say(json.dumps(marks.as_json(), indent=2) if as_json else marks.table())
        sys.exit(marks.exit_status)
    for path in exercises:
        _say(f"Passing over the exercise {path}. To mark it, name it.", err=True)
    sys.exit(_verify([path for path in paths if path not in exercises], engine, as_json))


def _verify(paths: list[Path], engine: Any, as_json: bool) -> int:
    """Report on each workbook, going on past one that cannot be checked. Returns the status."""
    from xlsxformer.verify import verify_workbook

    status, reports = MATCH, []
    for path in paths:
        try:
            report = verify_workbook(path, engine, progress=True)
        except XlsxformerError as error:
            _say(f"Error: {error}", err=True)
            status = FAILURE
            reports.append({"path": str(path), "ok": False, "error": str(error)})
            continue
        status = max(status, MATCH if report.ok else MISMATCH)
        reports.append(report.as_json())
        if not as_json:
            _say(str(report) if path is paths[0] else f"\n{report}")
    if as_json:
        _say(json.dumps({"ok": status == MATCH, "workbooks": reports}, indent=2))
    return status


@main.command()
@click.argument("corpus")
@click.option("-o", "--output", required=True, metavar="FOLDER", help="Where to save the model.")
@click.option("--spec", metavar="SOURCE", help="A template or spec with the architecture to train.")
@_settings
@click.option(
    "--as", "read_as", type=click.Choice(["pairs", "text"], False), help="What the corpus holds."
)
@click.option("--columns", metavar="A,B", help="The source and target columns, by number or name.")
@click.option("--header/--no-header", default=None, help="Whether the first row is a header.")
@click.option("--skip-bad-lines", is_flag=True, help="Leave out half-empty and overlong lines.")
@_encoding
@click.option("--vocabulary-size", type=int, help="The most tokens to keep on each side.")
@click.option("--train-steps", type=int, help="How many batches to train on.")
@click.option("--batch-size", type=int, help="Sentences in a batch.")
@click.option("--rate", type=float, help="Adam's peak learning rate.")
@click.option("--force", is_flag=True, help="Replace a model that is already there.")
def train(corpus: str, output: str, settings: tuple[str, ...], **options: Any) -> None:
    """Train a model on sentence pairs (TSV, CSV, xlsx) or on plain text."""
    from xlsxformer.train import train_model

    given = {key: value for key, value in options.items() if value is not None}
    train_model(corpus, output, settings=_parsed(settings), progress=True, say=_say, **given)
    _say(f"Saved the model in {output}. `xlsxformer build` with that folder makes its workbook.")


@main.command()
@click.argument("file")
@click.argument("block", required=False)
@_json
def show(file: str, block: str | None, as_json: bool) -> None:
    """List a workbook's blocks, or print one with its labels."""
    from xlsxformer.show import list_blocks, show_block

    shown = show_block(file, block) if block else list_blocks(file)
    _say(json.dumps(shown.as_json(), indent=2) if as_json else str(shown))


@main.command()
def templates() -> None:
    """List the templates that `build` takes by name."""
    from xlsxformer.spec.templates import list_templates

    found = list_templates()
    table = click.HelpFormatter(max_width=100)
    table.write_dl([(template.name, template.description) for template in found])
    _say(f"{table.getvalue()}\nTo write your own, copy one from {found[0].path.parent}")


def _parsed(settings: tuple[str, ...]) -> dict[str, Any]:
    from xlsxformer.spec.parse import parse_setting

    return dict(map(parse_setting, settings))


def _say(message: str, err: bool = False) -> None:
    try:
        click.echo(_CONTROLS.sub(lambda found: repr(found[0])[1:-1], message), err=err)
    except BrokenPipeError:  # as after `| head`: the job and its exit status still count
        setattr(sys, "stderr" if err else "stdout", io.StringIO())
