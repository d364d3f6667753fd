"""The command line. Each command imports its job when it runs, to start quickly."""

import io
import signal
import sys
import traceback
from pathlib import Path
from typing import Any

import click

from xlsxformer.errors import XlsxformerError

MISMATCH, FAILURE = 1, 2

_settings = click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", help="Override a key of the spec."
)
_encoding = click.option(
    "--encoding", default="utf-8-sig", metavar="NAME", help="Of your text files, if not UTF-8."
)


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
@click.option("--verify", "then_verify", is_flag=True, help="Verify the workbook afterwards.")
@_encoding
@click.option("--force", is_flag=True, help="Replace a file that is edited or not ours.")
def build(source: str, settings: tuple[str, ...], then_verify: bool, **options: Any) -> None:
    """Write a workbook.

    SOURCE is a template's name (translate by default), a TOML spec, a folder from `train` or
    with a Hugging Face checkpoint, or hf:OWNER/NAME.
    """
    from xlsxformer.build import build_workbook

    built = build_workbook(source, settings=_parsed(settings), progress=True, **options)
    size = built.path.stat().st_size / 1e6
    _say(f"Wrote {built.path} ({built.weights:,} weights, {size:.2f} MB)")
    for remark in built.remarks:
        _say(f"Note: {remark}")
    if built.status != "OK":
        _say(f"Status: {built.status}")
    elif built.answer:
        _say(f"Answer: {built.answer}")


@main.command()
def templates() -> None:
    """List the templates that `build` takes by name."""
    from xlsxformer.spec.templates import list_templates

    found = list_templates()
    width = max(len(template.name) for template in found)
    for template in found:
        _say(f"{template.name:{width}}  {template.description}")
    _say(f"\nTo write your own, copy one from {found[0].path.parent}")


def _parsed(settings: tuple[str, ...]) -> dict[str, Any]:
    from xlsxformer.spec.parse import parse_setting

    return dict(map(parse_setting, settings))


def _say(message: str, err: bool = False) -> None:
    try:
        click.echo(message, err=err)
    except BrokenPipeError:  # as after `| head`: the job and its exit status still count
        setattr(sys, "stderr" if err else "stdout", io.StringIO())
