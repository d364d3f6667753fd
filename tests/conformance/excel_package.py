"""The rules for the zip, its parts and their XML."""

import posixpath
import re
from operator import attrgetter
from xml.etree import ElementTree
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

RELATIONSHIP_ID = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"
_CHECKED = {"count", "rgb", RELATIONSHIP_ID}  # the attributes that have a rule
_SHEET_START = b'<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_TAG = attrgetter("tag")

_AXIS = (
    "axId! scaling! delete axPos! majorGridlines minorGridlines title numFmt majorTickMark "
    "minorTickMark tickLblPos spPr txPr crossAx! crosses crossesAt "
)
_FONT = "b i strike condense extend outline shadow u vertAlign sz color"
# The children of an element in the schema's order, as far as this project may write them.
# "*" marks one that may repeat, "!" one that must be there, and "+" both.
_CHILDREN = {
    "workbook": "fileVersion workbookPr workbookProtection bookViews sheets! definedNames calcPr",
    "sheets": "sheet+",
    "worksheet": (
        "sheetPr dimension sheetViews sheetFormatPr cols* sheetData! sheetProtection autoFilter "
        "mergeCells conditionalFormatting* dataValidations hyperlinks printOptions pageMargins "
        "pageSetup headerFooter rowBreaks colBreaks ignoredErrors drawing extLst"
    ),
    "sheetPr": "tabColor outlinePr pageSetUpPr",
    "sheetView": "pane selection*",
    "cols": "col+",
    "sheetData": "row*",
    "row": "c*",
    "c": "f v is",
    "is": "t r*",
    "r": "rPr t!",
    "mergeCells": "mergeCell+",
    "conditionalFormatting": "cfRule+",
    "cfRule": "formula* colorScale dataBar iconSet",
    "colorScale": "cfvo+ color+",
    "dataBar": "cfvo+ color!",
    "dataValidations": "dataValidation+",
    "dataValidation": "formula1 formula2",
    "hyperlinks": "hyperlink+",
    "ignoredErrors": "ignoredError+",
    "headerFooter": "oddHeader oddFooter evenHeader evenFooter firstHeader firstFooter",
    "styleSheet": (
        "numFmts fonts! fills! borders! cellStyleXfs cellXfs! cellStyles dxfs tableStyles colors"
    ),
    "font": f"{_FONT} name family charset scheme",
    "rPr": f"{_FONT} rFont family charset scheme",
    "border": "left right top bottom diagonal",
    "patternFill": "fgColor bgColor",
    "xf": "alignment protection",
    "dxf": "font numFmt fill alignment border protection",
    "twoCellAnchor": "from! to! graphicFrame! clientData!",
    "chartSpace": "date1904 lang roundedCorners style chart! spPr txPr printSettings",
    "plotArea": "layout barChart* lineChart* scatterChart* areaChart* catAx* valAx* dTable spPr",
    "barChart": "barDir! grouping varyColors ser+ dLbls gapWidth overlap axId+",
    "lineChart": "grouping! varyColors ser+ dLbls dropLines hiLowLines marker smooth axId+",
    "scatterChart": "scatterStyle! varyColors ser+ dLbls axId+",
    "ser": (
        "idx! order! tx spPr invertIfNegative marker dPt* dLbls trendline* errBars* cat val "
        "xVal yVal smooth"
    ),
    "dLbls": (
        "dLbl* delete numFmt spPr txPr dLblPos showLegendKey showVal showCatName showSerName "
        "showPercent showBubbleSize separator"
    ),
    "scaling": "logBase orientation max min",
    "catAx": _AXIS + "auto lblAlgn lblOffset tickLblSkip tickMarkSkip noMultiLvlLbl",
    "valAx": _AXIS + "crossBetween majorUnit minorUnit dispUnits",
    "numRef": "f! numCache",
    "strRef": "f! strCache",
    "numCache": "formatCode ptCount pt*",
}
_ORDER = {
    parent: re.compile(
        "".join(
            f"(?:{name} ){ {'': '?', '!': ''}.get(mark, mark) }"
            for name, mark in re.findall(r"(\w+)([*+!]?)", children)
        )
    )
    for parent, children in _CHILDREN.items()
}


def read_parts(path):
    """Each part's XML with namespaces left off the tags, and the rules broken on the way."""
    parts, found = {}, []
    with ZipFile(path) as package:
        for member in package.infolist():
            name = member.filename
            if name.lower() in map(str.lower, parts):
                found.append(f"{name} is in the zip twice")
            if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
                found.append(f"{name} is compressed in a way that Excel cannot read")
            if member.extract_version >= 45 and member.file_size < 2**31:
                found.append(f"{name} uses Zip64 without need")
            try:
                parts[name], has_namespace = _parse(package.read(member))
            except ElementTree.ParseError as error:
                found.append(f"{name} is not valid XML: {error}")
                continue
            if not has_namespace:
                found.append(f"{name} has no namespace")
    return parts, found


def _parse(xml):
    """Sheets are most of a file, so their one namespace is left off before they are parsed."""
    if _SHEET_START in xml and xml.count(b"xmlns") == 1:
        return ElementTree.fromstring(xml.replace(_SHEET_START, b"<worksheet")), True
    root = ElementTree.fromstring(xml)
    has_namespace = root.tag.startswith("{http://schemas.openxmlformats.org/")
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root, has_namespace


def related(parts, name):
    """The parts that this one points to, by the id of the relationship."""
    folder, base = posixpath.split(name)
    return {
        link.get("Id"): posixpath.normpath(posixpath.join("/", folder, link.get("Target")))[1:]
        for link in parts.get(posixpath.join(folder, "_rels", f"{base}.rels"), ())
    }


def package_breaches(parts):
    typed = {entry.get("PartName")[1:] for entry in parts["[Content_Types].xml"].iter("Override")}
    content = {name for name in parts if not name.endswith((".rels", "[Content_Types].xml"))}
    reached = {target for name in ("", *content) for target in related(parts, name).values()}
    yield from (f"{name} has no content type" for name in content - typed)
    yield from (f"{name} is mentioned but missing" for name in (typed | reached) - content)
    yield from (f"nothing points to {name}" for name in content - reached)
    for name in content:
        breaches = [*_order(parts[name]), *_attributes(parts[name], related(parts, name))]
        yield from (f"{name}: {breach}" for breach in breaches)


def _order(root):
    """Most elements are cells. An empty one is in order, and equal ones are matched only once."""
    parents = [x for x in root.iter() if x.tag in _ORDER and (len(x) or x.tag != "c")]
    forms = {(x.tag, *map(_TAG, x)) for x in parents}
    for tag, *tags in sorted(forms):
        is_drawn_text = tag == "rPr" and "rFont" not in tags  # another schema's
        children = "".join(f"{child} " for child in tags)
        if not (is_drawn_text or _ORDER[tag].fullmatch(children)):
            yield f"wrong children or order in <{tag}>: {children[:200]}"


def _attributes(root, links):
    for element in root.iter():
        if _CHECKED.isdisjoint(element.keys()):
            continue
        if "count" in element.attrib and int(element.get("count")) != len(element):
            yield f"the count of <{element.tag}> is wrong"
        if RELATIONSHIP_ID in element.attrib and element.get(RELATIONSHIP_ID) not in links:
            yield f"<{element.tag}> uses a missing relationship"
        if "rgb" in element.attrib and not re.fullmatch("[0-9A-Fa-f]{8}", element.get("rgb")):
            yield f"illegal colour {element.get('rgb')}"
    for colour in root.iter("srgbClr"):
        if not re.fullmatch("[0-9A-Fa-f]{6}", colour.get("val")):
            yield f"illegal colour {colour.get('val')}"
    for version in root.iter("AppVersion"):
        if not re.fullmatch(r"\d+\.\d+", version.text):
            yield "AppVersion is not of the form 12.0000"
