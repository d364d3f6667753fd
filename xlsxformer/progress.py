"""Progress bars. They draw only on a terminal, so that no log fills with them."""

from typing import NoReturn

from tqdm import tqdm


def progress_bar(action: str, total: int | None, unit: str, shown: bool) -> "tqdm[NoReturn]":
    """A bar on stderr, once a job has taken a second. With no total, it is only a clock."""
    return tqdm(
        desc=action,
        total=total,
        unit=unit,
        unit_scale=total is not None and total >= 10_000,
        bar_format="{desc}: {elapsed}" if total is None else None,
        disable=None if shown else True,  # None: unless stderr is a terminal
        delay=1,
        leave=False,
    )
