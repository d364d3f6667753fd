"""A block as a labelled heat map, for slides. This is the only module that needs matplotlib."""

import hashlib
import io
import struct
import warnings
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from xlsxformer.errors import XlsxformerError, require_extra
from xlsxformer.files import check_replaceable, replacing
from xlsxformer.xlsx.read import Values, as_numbers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CELLS = 4_000_000
_FORMATS = ("svg", "png")
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"  # the last chunk of every PNG
_MOST_LABELS = 48
_MOST_NUMBERED = 20  # along a side: with a label each, and with their numbers
_CELL = 0.55
_LONGEST_SIDE = 12.0  # inches
_MASKED = -1e4  # a mask's stand-in for −∞ is at most this
_PLAIN_FONT = "DejaVu Sans"  # it comes with matplotlib
_CHINESE_FONTS = ("Noto Sans CJK SC", "Source Han Sans SC", "PingFang SC", "Microsoft YaHei")


def draw_heat_map(
    path: Path,
    title: str,
    cells: Values,
    rows: Sequence[str],
    columns: Sequence[str],
    *,
    force: bool = False,
) -> None:
    """Draw the cells with these row and column labels, as an .svg or a .png."""
    check_can_draw(path, force)
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    numbers = _numbers(title, cells)
    kind = path.suffix[1:].lower()
    fonts, missing = _fonts([title, *rows, *columns])
    if missing and kind == "png":
        raise XlsxformerError(
            f"No font on this machine has {missing[0]!r}, which a label of {title} needs. Install "
            "one that has, such as Noto Sans CJK for Chinese (fonts-noto-cjk on Debian), or write "
            "an .svg, which takes its letters from the program that shows it."
        )
    style: Any = {
        "font.family": [*fonts, "sans-serif"] if missing else fonts,
        "font.size": 11,
        "text.parse_math": False,  # a token's $ is a dollar sign
        "text.usetex": False,
        "svg.fonttype": "none" if missing else "path",  # outlines look the same everywhere
        "svg.hashsalt": "xlsxformer",  # the same block gives the same file
    }
    picture = io.BytesIO()
    with rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        height, width = (min(_CELL * count, _LONGEST_SIDE) for count in numbers.shape)
        figure = Figure((width, height))
        axes = figure.add_axes((0, 0, 1, 1))
        _paint(axes, numbers)
        _label(axes, rows, columns)
        axes.set_title(title, fontweight="bold", pad=12)
        undated = {"Date": None} if kind == "svg" else {}
        figure.savefig(picture, format=kind, dpi=200, bbox_inches="tight", metadata=undated)
    with replacing([path], _is_our_figure, force=force) as (draft,):
        draft.write_bytes(_sealed(picture.getvalue()))


def check_can_draw(path: Path, force: bool) -> None:
    """Refuse now what would be refused after a block has been calculated."""
    if path.suffix[1:].lower() not in _FORMATS:
        raise XlsxformerError(f"{path} does not end in .svg or .png. Give a name that does.")
    require_extra("plot")
    check_replaceable([path], _is_our_figure, force=force)


def _sealed(picture: bytes) -> bytes:
    """The picture with a digest of itself: in a PNG's last text chunk, or in an XML comment."""
    digest = hashlib.sha256(picture).hexdigest()[:32].encode()
    if not picture.endswith(_PNG_END):
        return picture + b"<!-- xlsxformer %b -->\n" % digest
    text = b"xlsxformer\0" + digest
    chunk = struct.pack(">L", len(text)) + b"tEXt" + text
    chunk += struct.pack(">L", zlib.crc32(b"tEXt" + text))
    return picture.removesuffix(_PNG_END) + chunk + _PNG_END


def _is_our_figure(path: Path) -> bool:
    """Whether the file is just what sealing it again would give, once its seal is cut out."""
    content = path.read_bytes()
    ending = _PNG_END if content.endswith(_PNG_END) else b""
    return content == _sealed(content[: -len(_sealed(ending))] + ending)


def _numbers(title: str, cells: Values) -> Values:
    """The cells as floats, with NaN for a cell that holds no number."""
    if cells.size > MOST_CELLS:
        raise XlsxformerError(
            f"{title} has {cells.size:,} cells, and the limit for a figure is {MOST_CELLS:,}. "
            "Choose a smaller block."
        )
    numbers = as_numbers(cells)
    if np.isnan(numbers).all():
        raise XlsxformerError(f"{title} holds no numbers to draw. Print it instead.")
    return numbers


def _paint(axes: "Axes", numbers: Values) -> None:
    """One hue where nothing is negative, else two around 0. Masked cells are grey."""
    from matplotlib import colormaps

    masked = numbers <= _MASKED
    shown = np.ma.masked_where(masked | np.isnan(numbers), numbers)
    top = float(np.abs(shown.filled(0)).max()) or 1.0
    is_signed = (shown.filled(0) < 0).any()
    bottom = -top if is_signed else 0.0
    colours = colormaps["RdBu" if is_signed else "Blues"].with_extremes(bad="0.88")
    image = axes.imshow(shown, colours, vmin=bottom, vmax=top, aspect="auto", interpolation="none")
    width = axes.figure.bbox.width / axes.figure.dpi
    bar = axes.inset_axes((1 + 0.2 / width, 0, 0.18 / width, 1))
    axes.figure.colorbar(image, bar).outline.set_visible(False)
    if max(numbers.shape) > _MOST_NUMBERED:
        return
    whole = np.array_equal(shown.filled(0), shown.filled(0).round())
    if whole or 100 <= top < 1e5:
        form = ".0f"
    elif 0.05 <= top < 100:
        form = ".2f"
    else:
        form = ".1e"
    for (r, c), number in np.ndenumerate(numbers):
        if not np.isnan(number):
            ink = "white" if not masked[r, c] and abs(number) > 0.6 * top else "0.15"
            text = "−∞" if masked[r, c] else f"{number:z{form}}".replace("-", "−")
            axes.text(c, r, text, color=ink, size=min(10, 50 / len(text)), ha="center", va="center")


def _label(axes: "Axes", rows: Sequence[str], columns: Sequence[str]) -> None:
    """Columns are labelled on top, as in the sheet. A long axis labels every so many."""
    for axis, labels in ((axes.yaxis, rows), (axes.xaxis, columns)):
        step = -(-len(labels) // _MOST_LABELS)
        axis.set_ticks(range(0, len(labels), step), labels[::step])
    axes.xaxis.tick_top()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    if max(len(label.encode()) for label in columns) > (6 if len(columns) <= _MOST_NUMBERED else 2):
        for label in axes.get_xticklabels():
            label.set(rotation=60, rotation_mode="anchor", ha="left", va="center")


def _fonts(texts: Iterable[str]) -> tuple[list[str], list[str]]:
    """The families that between them have the characters, and the characters that none has."""
    from matplotlib.font_manager import findSystemFonts, fontManager, get_font

    families = []
    missing = {char for text in texts for char in text if not char.isspace()}

    def take(entries: Iterable[Any]) -> None:
        upright = (x for x in entries if x.style == "normal" and "Last Resort" not in x.name)
        for entry in sorted(upright, key=_preference):
            if missing and entry.name not in families and Path(entry.fname).is_file():
                font = get_font(entry.fname)
                if found := {char for char in missing if font.get_char_index(ord(char))}:
                    families.append(entry.name)
                    missing.difference_update(found)

    take(fontManager.ttflist)
    if missing:  # matplotlib keeps its list of fonts, and misses one that was installed since
        count = len(fontManager.ttflist)
        known = {entry.fname for entry in fontManager.ttflist}
        for file in sorted(set(findSystemFonts()) - known):
            with suppress(OSError, RuntimeError):  # one that it cannot use, such as a bitmap font
                fontManager.addfont(file)
        take(fontManager.ttflist[count:])
    return families or [_PLAIN_FONT], sorted(missing)


def _preference(entry: Any) -> tuple[bool, bool, bool, str]:
    name = entry.name
    return name != _PLAIN_FONT, name not in _CHINESE_FONTS, "Sans" not in name, name
