"""Writing files so that a failure or an interrupt leaves things as they were."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from xlsxformer.errors import XlsxformerError

_FILE_IN_THE_WAY = "a file stands where its folder should be. Choose another path."
_NO_ROOM = "the disk is full. Free some space, or write to another disk."
_LOCKED = (
    "it is open in another program, or you may not write there. "
    "Close it in Excel, or choose another path."
)
_CAUSES: dict[int | None, str] = {
    errno.EACCES: _LOCKED,
    errno.EPERM: _LOCKED,
    errno.EBUSY: _LOCKED,
    errno.ENOSPC: _NO_ROOM,
    errno.EDQUOT: _NO_ROOM,
    errno.EEXIST: _FILE_IN_THE_WAY,
    errno.ENOTDIR: _FILE_IN_THE_WAY,
    errno.EISDIR: "it is a folder. Give the name of a file.",
}


@contextmanager
def atomic_file(path: str | Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete. Missing folders are made."""
    with _draft_of(path) as (draft, target):
        if target.is_dir():
            raise OSError(errno.EISDIR, path)
        if target.exists() and not target.is_file():
            raise XlsxformerError(f"Cannot write {path}: it is a device. Give the name of a file.")
        if target.exists():
            target.open("r+b").close()  # Find out that it is locked before the work, not after.
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with suppress(OSError):  # There may be no older file, or a disk without permissions.
            shutil.copymode(target, draft)
        draft.replace(target)


@contextmanager
def atomic_folder(path: str | Path) -> Iterator[Path]:
    """An empty folder whose files move to `path` once all are complete.

    If `path` exists, its files of the same names are replaced and the others are kept.
    """
    with _draft_of(path) as (draft, target):
        if target.exists() and not target.is_dir():
            raise OSError(errno.ENOTDIR, path)
        draft.mkdir()
        yield draft
        if not target.exists():
            draft.rename(target)
            return
        moves = [(new, target / new.name) for new in draft.iterdir()]
        for _, old in moves:
            if old.exists():
                old.open("r+b").close()  # One locked file must not leave a mix of old and new.
        for new, old in moves:
            new.replace(old)


@contextmanager
def _draft_of(path: str | Path) -> Iterator[tuple[Path, Path]]:
    """An unused path that is cleared afterwards, and beside it `path` with its links followed."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".xlsxformer-{secrets.token_hex(4)}.part"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft, target
    except OSError as error:
        cause = _CAUSES.get(error.errno, f"{error.strerror or error}. Choose another path.")
        raise XlsxformerError(f"Cannot write {path}: {cause}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            draft.unlink()


def stamp(path: Path) -> tuple[int, int]:
    """Its size and its time, one of which changes when a file does."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns
