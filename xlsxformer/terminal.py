"""Tables for a terminal, where a Chinese character takes two columns."""

from collections.abc import Sequence

from tabulate import tabulate


def table(rows: Sequence[Sequence[str]], flush_left: int | None = None) -> str:
    """The first `flush_left` columns, or all, are aligned to the left and the rest to the right."""
    count = max(map(len, rows))
    left = count if flush_left is None else flush_left
    return tabulate(
        rows,
        tablefmt="plain",
        colalign=["left" if column < left else "right" for column in range(count)],
        disable_numparse=True,  # the token "007" is not 7
        preserve_whitespace=True,  # and " the" is not "the"
    )
