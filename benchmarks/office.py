"""LibreOffice with a default profile, as a user has it, and the cost of each thing done in it."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

import psutil

from benchmarks.measure import Cost
from xlsxformer.engines.soffice import find_soffice


@contextmanager
def libreoffice() -> Iterator[Callable[..., Cost]]:
    """Gives a function that does one step of `visitor.py`. Start-up is left out. Linux only."""
    pipe = f"xlsxformer{secrets.token_hex(4)}"
    python = os.environ.get("UNO_PYTHON", "/usr/bin/python3")
    with tempfile.TemporaryDirectory() as profile, ExitStack() as cleanup:
        options = [f"-env:UserInstallation={Path(profile).as_uri()}", "--headless", "--norestore"]
        office = psutil.Popen([find_soffice(), *options, f"--accept=pipe,name={pipe};urp;"])
        visitor = subprocess.Popen(
            [python, Path(__file__).with_name("visitor.py"), pipe],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

        def answer() -> object:
            line = visitor.stdout.readline()
            return json.loads(line) if line else sys.exit("LibreOffice did not answer.")

        def do(**step: object) -> Cost:
            if "open" in step:  # An ended LibreOffice leaves its lock, and the next then refuses.
                path = Path(unquote(urlsplit(str(step["open"])).path))
                cleanup.callback(path.with_name(f".~lock.{path.name}#").unlink, missing_ok=True)
            worker = office.children(recursive=True)[-1]  # soffice is only a launcher
            start, cpu_start = time.perf_counter(), sum(worker.cpu_times()[:2])
            print(json.dumps(step), file=visitor.stdin, flush=True)
            result = answer()
            seconds, cpu = time.perf_counter() - start, sum(worker.cpu_times()[:2]) - cpu_start
            status = Path(f"/proc/{worker.pid}/status").read_text()
            return Cost(seconds, cpu, 1024 * int(status.split("VmHWM:")[1].split()[0]), result)

        try:
            answer()
            yield do
        finally:  # Closing a large workbook in good order would take long.
            for process in (visitor, *office.children(recursive=True), office):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            visitor.wait()
            office.wait()
