"""Type into a workbook in a running LibreOffice, and time the recalculation after each edit.

The typing is done by `typist.py`, under a Python that has LibreOffice's `uno` module: Debian's
own with python3-uno, or the one that the variable UNO_PYTHON names.
"""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from xlsxformer.engines.soffice import run_soffice

_TIME_LIMIT = 900  # seconds


class Edit(NamedTuple):
    seconds: float  # until every cell that depends on the edit was recalculated
    cells: dict[str, list[list[str | float]]]  # by defined name
    errors: str  # the cells that show one


def type_into(path: Path, edits: Sequence[Mapping[str, object]], read: Sequence[str]) -> list[Edit]:
    """Make each edit, such as {"in_text": "hello"}, in turn, and read some blocks after it.

    A list of rows fills a whole block.
    """
    pipe = f"xlsxformer{secrets.token_hex(4)}"
    job = {"pipe": pipe, "url": path.resolve().as_uri(), "edits": edits, "read": read}
    typist = [
        os.environ.get("UNO_PYTHON", "/usr/bin/python3"),
        Path(__file__).with_name("typist.py"),
    ]
    if subprocess.run([typist[0], "-c", "import uno"], capture_output=True).returncode:
        sys.exit(f"{typist[0]} cannot import uno. Install python3-uno, or set UNO_PYTHON.")
    with tempfile.TemporaryDirectory() as profile, ThreadPoolExecutor(1) as pool:
        office = pool.submit(
            run_soffice, [f"--accept=pipe,name={pipe};urp;"], Path(profile), _TIME_LIMIT
        )
        typed = subprocess.run(typist, input=json.dumps(job), capture_output=True, text=True)
        if typed.returncode:
            sys.exit(f"Typing failed:\n{typed.stderr}\nLibreOffice said:\n{office.result()}")
    return [Edit(*edit) for edit in json.loads(typed.stdout)]
