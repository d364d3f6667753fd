"""Open a workbook in another program and save it again. Each function returns `target`."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import openpyxl

from xlsxformer.engines.soffice import run_macro, run_soffice


def resave_in_libreoffice(source, target):
    """It recalculates. The target's suffix chooses the format: .xlsx, .ods, .xls or .pdf."""
    kind = Path(target).suffix[1:]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        output = run_soffice(["--convert-to", kind, "--outdir", folder, source], folder / "p", 300)
        saved = folder / f"{Path(source).stem}.{kind}"
        assert saved.exists(), output
        shutil.move(saved, target)
    return target


def edit_in_libreoffice(source, target, statements):
    """Run Basic statements on the open document, `book`, so that references follow the edits."""
    code = f"""
    Sub Main
        On Error GoTo Failed
        Dim how(0) As New com.sun.star.beans.PropertyValue
        how(0).Name = "Hidden" : how(0).Value = True
        folder = Environ("XLSXFORMER_FOLDER")
        book = StarDesktop.loadComponentFromURL(folder & "/in.xlsx", "_blank", 0, how)
        {statements}
        how(0).Name = "FilterName" : how(0).Value = "Calc MS Excel 2007 XML"
        book.storeToURL(folder & "/out.xlsx", how)
    Failed:
        Open folder & "/error.txt" For Output As #1 : Print #1, Erl, Error$ : Close #1
        StarDesktop.terminate()
    End Sub
    """
    with tempfile.TemporaryDirectory() as temporary:
        shutil.copyfile(source, Path(temporary, "in.xlsx"))
        run_macro(code, Path(temporary), 300)
        assert Path(temporary, "out.xlsx").exists(), Path(temporary, "error.txt").read_text()
        shutil.move(Path(temporary, "out.xlsx"), target)
    return target


def resave_in_gnumeric(source, target):
    """It recalculates."""
    command = ["ssconvert", "--recalc", "--export-type=Gnumeric_Excel:xlsx2", source, target]
    subprocess.run(command, check=True, capture_output=True, timeout=300)
    return target


def resave_in_openpyxl(source, target, change=lambda workbook: None):
    """It drops the cached values. `change` may edit the openpyxl workbook first."""
    workbook = openpyxl.load_workbook(source)
    change(workbook)
    workbook.save(target)
    return target


# Makes LibreOffice as users have it: it trusts cached values, where our engine's profile does not.
TRUST_CACHED_VALUES = """
    Dim node(0) As New com.sun.star.beans.PropertyValue
    node(0).Name = "nodepath" : node(0).Value = "/org.openoffice.Office.Calc/Formula/Load"
    provider = createUnoService("com.sun.star.configuration.ConfigurationProvider")
    settings = provider.createInstanceWithArguments( _
        "com.sun.star.configuration.ConfigurationUpdateAccess", node)
    settings.replaceByName("OOXMLRecalcMode", 1)
    settings.commitChanges()
"""


def type_in_libreoffice(source, target, text):
    """The very first edit of `in_text`, in LibreOffice as users have it."""
    statements = f"""
    book.close(True)
    {TRUST_CACHED_VALUES}
    book = StarDesktop.loadComponentFromURL(folder & "/in.xlsx", "_blank", 0, how)
    book.NamedRanges.getByName("in_text").ReferredCells.getCellByPosition(0, 0).String = "{text}"
    """
    return edit_in_libreoffice(source, target, statements)
