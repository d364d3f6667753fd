"""A chart's XML with fresh copies of the values that it shows. Previews draw from those."""

import re
from collections.abc import Callable
from xml.sax.saxutils import escape, unescape

from xlsxformer.workbook.read import Values
from xlsxformer.workbook.spelling import coded

_CACHE = re.compile(
    r"<(?P<prefix>\w+:|)f>(?P<cells>[^<]*)</(?P=prefix)f>\s*"
    r"<(?P=prefix)(?P<kind>num|str)Cache>(?P<inside>.*?)</(?P=prefix)(?P=kind)Cache>",
    re.DOTALL,
)
_FORMAT = re.compile(r"\s*<(\w+:|)formatCode>[^<]*</\1formatCode>")


def patched_chart(xml: bytes, read: Callable[[str], Values | None]) -> bytes:
    """`read` gives the values of a reference, or None if it is not one range."""

    def fresh(match: re.Match[str]) -> str:
        values = read(unescape(match["cells"], {"&apos;": "'", "&quot;": '"'}))
        if values is None:
            return match[0]
        c, kind, cells = match["prefix"], match["kind"], values.ravel().tolist()
        points = (
            f'<{c}pt idx="{index}"><{c}v>{escape(coded(_spelled(cell)))}</{c}v></{c}pt>'
            for index, cell in enumerate(cells)
            if isinstance(cell, float) or (kind == "str" and isinstance(cell, str))
        )
        number_format = found[0] if (found := _FORMAT.match(match["inside"])) else ""
        inside = f'{number_format}<{c}ptCount val="{len(cells)}"/>{"".join(points)}'
        return f"<{c}f>{match['cells']}</{c}f><{c}{kind}Cache>{inside}</{c}{kind}Cache>"

    return _CACHE.sub(fresh, xml.decode()).encode()


def _spelled(cell: float | str) -> str:
    return cell if isinstance(cell, str) else repr(cell).removesuffix(".0")
