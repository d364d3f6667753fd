import errno
import os
import stat
from pathlib import Path

import pytest

from xlsxformer.errors import XlsxformerError
from xlsxformer.files import atomic_file, atomic_folder

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")


def write(path, data=b"new", then=None):
    with atomic_file(path) as file:
        file.write(data)
        if then:
            raise then


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*.*")}


@pytest.fixture
def old(tmp_path):
    (tmp_path / "a.xlsx").write_bytes(b"old")
    return tmp_path / "a.xlsx"


@pytest.fixture
def locked(monkeypatch):
    """Windows refuses to open a.xlsx for writing, as it does while Excel has the file."""
    real_open = Path.open

    def refusing_open(path, mode="r", *args, **kwargs):
        if path.name == "a.xlsx" and "+" in mode:
            raise PermissionError(errno.EACCES, "Permission denied")
        return real_open(path, mode, *args, **kwargs)

    monkeypatch.setattr(Path, "open", refusing_open)


def test_missing_folders_are_made(tmp_path):
    write(tmp_path / "课 程" / "week 1" / "a.xlsx")
    assert contents(tmp_path) == {"课 程/week 1/a.xlsx": b"new"}


def test_the_old_file_stays_until_the_new_one_is_complete(old):
    with atomic_file(old) as file:
        file.write(b"new")
        file.flush()
        assert old.read_bytes() == b"old"
    assert contents(old.parent) == {"a.xlsx": b"new"}


def test_an_interrupt_leaves_things_as_they_were(old):
    with pytest.raises(KeyboardInterrupt):
        write(old, then=KeyboardInterrupt)
    assert contents(old.parent) == {"a.xlsx": b"old"}


def test_a_full_disk_is_named_and_leaves_things_as_they_were(old):
    with pytest.raises(XlsxformerError, match=r"a\.xlsx: the disk is full"):
        write(old, then=OSError(errno.ENOSPC, "No space left on device"))
    assert contents(old.parent) == {"a.xlsx": b"old"}


def test_a_locked_file_is_refused_before_the_work(old, locked):
    with pytest.raises(XlsxformerError, match="Close it in Excel"):
        write(old, then=AssertionError("the work was started"))
    assert contents(old.parent) == {"a.xlsx": b"old"}


def test_a_folder_or_a_file_in_the_way_is_named(old):
    with pytest.raises(XlsxformerError, match="it is a folder"):
        write(old.parent)
    with pytest.raises(XlsxformerError, match="a file stands where its folder should be"):
        write(old / "b.xlsx")
    with pytest.raises(XlsxformerError, match="a file stands where"), atomic_folder(old):
        pass
    assert contents(old.parent) == {"a.xlsx": b"old"}


@posix_only
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(XlsxformerError, match="it is a device"):
        write(tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()


@posix_only
def test_permissions_are_the_usual_ones_or_those_of_the_old_file(old):
    write(old.with_name("b.xlsx"))
    assert old.with_name("b.xlsx").stat().st_mode == old.stat().st_mode
    old.chmod(0o640)
    write(old)
    assert stat.S_IMODE(old.stat().st_mode) == 0o640


@posix_only
def test_a_link_is_written_through(old):
    link = old.with_name("link.xlsx")
    link.symlink_to(old)
    write(link)
    assert link.is_symlink()
    assert old.read_bytes() == b"new"


def test_a_folder_appears_only_when_complete(tmp_path):
    with atomic_folder(tmp_path / "model") as folder:
        (folder / "spec.toml").write_bytes(b"new")
        assert not (tmp_path / "model").exists()
    assert contents(tmp_path) == {"model/spec.toml": b"new"}


def test_an_interrupted_folder_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), atomic_folder(tmp_path / "model") as folder:
        (folder / "spec.toml").write_bytes(b"new")
        raise KeyboardInterrupt
    assert not any(tmp_path.iterdir())


def test_a_folder_keeps_its_other_files(old):
    old.with_name("notes.txt").write_bytes(b"mine")
    with atomic_folder(old.parent) as folder:
        (folder / "a.xlsx").write_bytes(b"new")
    assert contents(old.parent) == {"a.xlsx": b"new", "notes.txt": b"mine"}


def test_one_locked_file_keeps_the_whole_folder_as_it_was(old, locked):
    with pytest.raises(XlsxformerError, match="another program"), atomic_folder(old.parent) as new:
        for name in ("0.txt", "a.xlsx", "z.txt"):
            (new / name).write_bytes(b"new")
    assert contents(old.parent) == {"a.xlsx": b"old"}
