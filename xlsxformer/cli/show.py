"""`show`."""

import json

import click

from xlsxformer.cli.common import json_option, say


@click.command()
@click.argument("file")
@click.argument("block", required=False)
@json_option
def show(file: str, block: str | None, as_json: bool) -> None:
    """List a workbook's blocks, or print one with its labels."""
    from xlsxformer.show import list_blocks, show_block

    shown = show_block(file, block) if block else list_blocks(file)
    say(json.dumps(shown.as_json(), indent=2) if as_json else str(shown))
