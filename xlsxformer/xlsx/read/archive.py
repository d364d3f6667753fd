"""The zip package: what is in it, and whether it may be opened at all."""

import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.parsers.expat import ExpatError

from xlsxformer.errors import XlsxformerError
from xlsxformer.files import stamp
from xlsxformer.xlsx.read import limits

_CHUNK_BYTES = 2**22
_COMPOUND_FILE = bytes.fromhex("d0cf11e0a1b11ae1")  # how .xls and encrypted .xlsx files both start
_SAVE_AS = 'Save it as "Excel Workbook (.xlsx)"'
# By the last word of a relationship's type.
_REFUSED_PARTS = {
    **dict.fromkeys(["vbaproject", "xlmacrosheet", "xlintlmacrosheet", "control"], "macros"),
    **dict.fromkeys(["externallink", "connections", "querytable"], "external links"),
    **dict.fromkeys(["oleobject", "package"], "embedded files"),
}
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError),
    *(ExpatError, ElementTree.ParseError, LookupError, ValueError, OverflowError),
)


class Archive:
    """An .xlsx file's parts. It is not held open between reads, so users can save it meanwhile."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._package: zipfile.ZipFile | None = None  # while it is open
        with self.reading():
            self._stamp = stamp(self.path)
            self.packed_bytes = self._stamp[0]
            self._check_signature()
            with self.opened() as package:
                entries = package.infolist()
                self._entries = {entry.filename.lower(): entry for entry in entries}
                self._check_kind()
                self._check_packing(entries)
                self._check_size(entries)
                self._check_contents()

    def refusal(self, reason: str) -> XlsxformerError:
        """The error for a file that we cannot or may not read."""
        return XlsxformerError(f"{self.path}: {reason}")

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn whatever a broken file raises into one line that starts with its name."""
        try:
            yield
        except XlsxformerError as error:
            raise self.refusal(str(error).removeprefix(f"{self.path}: ")) from None
        except FileNotFoundError:
            raise self.refusal("there is no such file. Check the path.") from None
        except OSError as error:
            raise self.refusal(
                f"it cannot be read ({error.strerror}). Name an .xlsx file that you may open, "
                "and close it in any program that locks it."
            ) from None
        except _DAMAGE as error:
            raise self.refusal(
                f"it is damaged or cut short ({str(error)[:80]}). Copy it again, or build it again."
            ) from None

    @contextmanager
    def opened(self) -> Iterator[zipfile.ZipFile]:
        """Open the zip once for all the parts that are read within: opening lists every part."""
        if stamp(self.path) != self._stamp:
            raise self.refusal("it changed while it was being read. Open it again.")
        if self._package:
            yield self._package
            return
        try:
            with zipfile.ZipFile(self.path) as self._package:
                yield self._package
        finally:
            self._package = None

    def size(self, part: str) -> int:
        return self._entries[part.lower()].file_size

    def chunks(self, part: str) -> Iterator[bytes]:
        """A part's bytes. A second core unpacks the next chunk while the caller reads this one."""
        with (
            self.opened() as package,
            package.open(self._entries[part.lower()].filename) as stream,
            ThreadPoolExecutor(1) as unpacker,
        ):
            chunk = stream.read(_CHUNK_BYTES)
            while len(chunk) == _CHUNK_BYTES:
                following = unpacker.submit(stream.read, _CHUNK_BYTES)
                yield chunk
                chunk = following.result()
            yield chunk

    def tree(self, part: str) -> ElementTree.Element:
        """A small part, parsed whole. A missing one is empty."""
        if part.lower() not in self._entries:
            return ElementTree.Element("missing")
        if self.size(part) > limits.INDEX_BYTES:
            raise self._too_large(f"{part} unpacks", self.size(part), limits.INDEX_BYTES)
        parser = ElementTree.XMLParser(target=_TreeWithoutEntities())
        for chunk in self.chunks(part):
            parser.feed(chunk)
        root: ElementTree.Element = parser.close()
        return root

    def relations(self, part: str = "") -> dict[str, tuple[str, str]]:
        """By id, the kind and the name of each part that this one, or the package, refers to."""
        folder, name = posixpath.split(part)
        found = {}
        for link in self.tree(posixpath.join(folder, "_rels", f"{name}.rels")):
            target = posixpath.join("/", folder, unquote(link.attrib["Target"]))
            found[link.attrib["Id"]] = _kind(link), posixpath.normpath(target)[1:]
        return found

    def _check_signature(self) -> None:
        with self.path.open("rb") as file:
            start = file.read(len(_COMPOUND_FILE))
        if start == _COMPOUND_FILE:
            raise self.refusal(
                f"it is encrypted, or in the old .xls format. {_SAVE_AS}, without a password."
            )
        if not start.startswith(b"PK"):
            cause = "it is not an .xlsx workbook" if start else "it is empty"
            raise self.refusal(f"{cause}. Name a workbook that was saved as .xlsx.")

    def _check_kind(self) -> None:
        if "mimetype" in self._entries:
            raise self.refusal(f"it is an OpenDocument file, such as .ods. {_SAVE_AS}.")
        if "xl/workbook.bin" in self._entries:
            raise self.refusal(f"it is a binary .xlsb workbook. {_SAVE_AS}.")

    def _check_packing(self, entries: list[zipfile.ZipInfo]) -> None:
        if any(entry.flag_bits & 1 for entry in entries):
            raise self.refusal(f"it is encrypted. {_SAVE_AS}, without a password.")
        if len(self._entries) < len(entries):
            raise ValueError("two parts have one name")
        if any(e.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for e in entries):
            raise ValueError("a part is packed in a way that no workbook is")

    def _check_size(self, entries: list[zipfile.ZipInfo]) -> None:
        """The declared sizes can be trusted, since zipfile reads no further than they say."""
        if len(entries) > limits.PARTS:
            raise self.refusal(
                f"it has {len(entries):,} parts, and the limit is {limits.PARTS:,}. "
                "Delete the sheets and pictures that were added."
            )
        unpacked = sum(entry.file_size for entry in entries)
        allowed = max(limits.ANY_RATIO_BYTES, limits.PACKING_RATIO * self.packed_bytes)
        if unpacked > (limit := min(allowed, limits.UNPACKED_BYTES)):
            raise self._too_large("it unpacks", unpacked, limit)

    def _too_large(self, subject: str, size: int, limit: int) -> XlsxformerError:
        return self.refusal(
            f"{subject} to {size / 2**20:,.0f} MiB, and the limit for this file is "
            f"{limit / 2**20:,.0f} MiB. Delete what was added to it, or build it again."
        )

    def _check_contents(self) -> None:
        for part in self._entries:
            found = ["macros"] if "vbaproject" in part else []
            if part.endswith(".rels"):
                found += filter(None, map(_refused_content, self.tree(part)))
            if found:
                raise self._holds(found[0])

    def _holds(self, contents: str) -> XlsxformerError:
        return self.refusal(
            f"it holds {contents}, which are refused because they can reach outside the "
            "workbook. Remove them and save it as .xlsx."
        )


class _TreeWithoutEntities(ElementTree.TreeBuilder):
    def doctype(self, *declaration: object) -> None:
        refuse_doctype()


def refuse_doctype(*declaration: object) -> None:
    """The format forbids a DTD, whose entities could make a small part enormous."""
    raise ValueError("its XML has a DTD")


def _refused_content(link: ElementTree.Element) -> str | None:
    # A hyperlink leads outside too, but only when somebody clicks it.
    if link.get("TargetMode") == "External" and _kind(link) != "hyperlink":
        return "external links"
    return _REFUSED_PARTS.get(_kind(link))


def _kind(link: ElementTree.Element) -> str:
    return link.attrib["Type"].rpartition("/")[2].lower()
