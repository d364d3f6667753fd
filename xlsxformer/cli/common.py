"""What the commands share: options, exit statuses and printing."""

import io
import re
import sys
from typing import Any

import click

MATCH, MISMATCH, FAILURE = range(3)
# In a stranger's formula or sheet name, these could command the terminal and forge a verdict.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

settings_option = click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", help="Override a key of the spec."
)
encoding_option = click.option(
    "--encoding", default="utf-8-sig", metavar="NAME", help="Of your text files, if not UTF-8."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")


def parsed(settings: tuple[str, ...]) -> dict[str, Any]:
    from xlsxformer.spec.parse import parse_setting

    return dict(map(parse_setting, settings))


def say(message: str, err: bool = False) -> None:
    try:
        click.echo(_CONTROLS.sub(lambda found: repr(found[0])[1:-1], message), err=err)
    except BrokenPipeError:  # as after `| head`: the job and its exit status still count
        setattr(sys, "stderr" if err else "stdout", io.StringIO())
