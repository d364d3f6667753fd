"""Type into a workbook and let the `formulas` engine calculate, if wanted as Excel counts."""

import numpy as np

from tests.support import edited
from tests.tokens.books import constants, encoding, spec_for
from xlsxformer.address import Address
from xlsxformer.engines import recalculate
from xlsxformer.engines.blockwise import Evaluator
from xlsxformer.features.tokens import reference
from xlsxformer.graph.evaluate import run
from xlsxformer.reference.record import Record
from xlsxformer.xlsx.read import open_book


def _units(text):
    """A text as Excel's LEN, MID and FIND count it: a character past U+FFFF is two."""
    text = text if isinstance(text, str) else f"{text:.15g}"
    return [chr(unit) for unit in np.frombuffer(text.encode("utf-16-le", "surrogatepass"), "<u2")]


def _text(units):
    return "".join(units).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def _find(part, text):
    return float("".join(_units(text)).index("".join(_units(part))) + 1)


def _unicode(text):
    """Microsoft's page says that it fails for a text with half a pair. Encoding one does too."""
    _text(_units(text)).encode()
    return float(ord(_text(_units(text) or ["\ud800"]).encode().decode()[0]))


def _unichar(code):
    if code == 0 or 0xD800 <= code < 0xE000 or code in (0xFFFE, 0xFFFF):
        raise ValueError(code)
    return chr(int(code))


# LEFT and RIGHT count whole characters in Excel too, so they stay as they are.
AS_EXCEL_COUNTS = {
    "LEN": lambda text: float(len(_units(text))),
    "MID": lambda text, at, n: _text(_units(text)[int(at) - 1 : int(at + n) - 1]),
    "FIND": _find,
    "UNICODE": _unicode,
    "UNICHAR": _unichar,
    "DEC2HEX": lambda number, places: f"{int(number):0{int(places)}x}",  # no capitals promised
}


class _Given(dict):
    """A workbook's constants, under what was typed."""

    def __init__(self, book):
        self.book = book

    def __contains__(self, name):
        return name in self.book.areas

    def __missing__(self, name):
        self[name] = self.book.stored(name)
        return self[name]


class Typist:
    def __init__(self, path, functions=None):
        self.book = open_book(path)
        self._evaluator = Evaluator(self.book, functions or {})

    def type(self, text=None, **cells):
        """The workbook's blocks, each calculated when it is asked for."""
        return self._evaluator.run(cells | ({} if text is None else {"in_text": text}))

    def check(self, text=None, side="tok", **cells):
        """The same, once each block of that side has been found equal to the reference's."""
        blocks, sheet = self.type(text, **cells), self._sheet(text, cells)
        reference.read_text(sheet, self.book.spec, side)
        _compare(sheet, blocks, text)
        return blocks

    def write(self, rows):
        """`out_text` for these generated rows, checked against the reference likewise."""
        size = self.book.area("gen_ids").shape[0]
        flags = [float(row < len(rows)) for row in range(size)]
        rows = [*map(float, rows), *[0.0] * size][:size]
        blocks, sheet = self.type(gen_ids=rows, gen_alive=flags), self._sheet(None, {})
        text = reference.write_text(sheet, self.book.spec, Address("out"), rows, flags)
        _compare(sheet, blocks, rows)
        assert blocks["out_text"][0, 0] == text
        return text

    def _sheet(self, text, cells):
        given = _Given(self.book)
        for name, value in (cells | ({} if text is None else {"in_text": text})).items():
            given[name] = np.array(value, object).reshape(-1, 1)
        return Record(given)


def check_in_libreoffice(path, text):
    """Like `Typist.check`, with the blocks that LibreOffice calculates."""
    with edited(path, path.with_stem("typed")) as edit:
        edit.type("in_text", text)
    book = open_book(path.with_stem("typed"))
    blocks, sheet = recalculate(book, "libreoffice"), Record(_Given(book))
    reference.read_text(sheet, book.spec, "tok")
    _compare(sheet, blocks, text)
    return blocks


class InMemory:
    """A tokenizer's graph, held against the reference without a file, at a tenth of the cost."""

    def __init__(self, tokenizer, /, way=encoding, **keys):
        self.spec = spec_for(tokenizer, keys)
        self.graph = way(self.spec, tokenizer)
        self._given = dict.fromkeys(self.graph.blocks) | constants(self.graph)

    def read(self, text):
        """The reference's tokens. Afterwards `values` has the graph's blocks."""
        return self.check(lambda sheet: reference.read_text(sheet, self.spec, "tok"), in_text=text)

    def ids(self, text):
        self.read(text)
        return column(self.values["tok_ids"])

    def write(self, rows):
        """`out_text` for these generated rows."""
        flags = [float(row < len(rows)) for row in range(self.spec.steps)]
        rows = [*map(float, rows), *[0.0] * self.spec.steps][: self.spec.steps]

        def write_text(sheet):
            text = reference.write_text(sheet, self.spec, Address("out"), rows, flags)
            sheet.note(Address("text", "out"), np.array([text], object))
            return text

        return self.check(write_text, gen_ids=rows, gen_alive=flags)

    def check(self, run_reference, **cells):
        """What the reference returns, once it has noted every block as the graph has it."""
        typed = {name: np.array(value, object).reshape(-1, 1) for name, value in cells.items()}
        self.values, sheet = run(self.graph.order, typed), Record(self._given | typed)
        result = run_reference(sheet)
        assert self.values.keys() <= {*typed, *sheet.names}
        _compare(sheet, self._given | self.values, cells)
        return result


def _compare(sheet, blocks, typed):
    for name, row, expected in sheet.notes:
        actual = blocks[name][row : row + len(expected)]
        assert actual.tolist() == expected.tolist(), f"{name} from row {row}, for {typed!r}"


def column(block):
    """The cells of a column, without the blanks below the last."""
    return [cell for cell in block.ravel().tolist() if cell != ""]
