"""The one way in which `verify`, `mark` and programs mark files.

Each file is marked in another process, so that one which never ends, or crashes it, harms no
other. The processes are started as `python -m` of this module. Unlike those of `multiprocessing`,
they do not import the caller's script, so it needs no `if __name__ == "__main__"` on any system.
"""

import os
import pickle
import subprocess
import sys
import threading
import warnings
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from xlsxformer.errors import XlsxformerError
from xlsxformer.features.exercises.handout import handout_of
from xlsxformer.features.exercises.marks import Marks, Submission
from xlsxformer.terminal import progress_bar
from xlsxformer.verify.paths import find_workbooks
from xlsxformer.xlsx.read import open_book

_MOST_WORKERS = 8
_FILES_FOR_A_WORKER = 4  # fewer are marked before it has started
_SECONDS_PER_MEGABYTE = 20


def is_exercise(path: str | Path) -> bool:
    """False also for a file that cannot be read."""
    try:
        return bool(open_book(path).spec.exercise)
    except XlsxformerError:
        return False


def mark_exercises(
    paths: str | Path | Iterable[str | Path], progress: bool = False, *, seconds: float = 600
) -> Marks:
    """Mark the exercises in these files and folders, going on past any that cannot be read.

    `seconds` is the time limit of a small file.
    """
    files = find_workbooks([paths] if isinstance(paths, str | Path) else paths)
    count = min(os.cpu_count() or 1, _MOST_WORKERS, 1 + len(files) // _FILES_FOR_A_WORKER)
    workers: dict[int, _Worker] = defaultdict(_Worker)  # one for each thread

    def mark(path: Path) -> Submission | None:
        megabytes = 0
        with suppress(OSError):
            megabytes = path.stat().st_size // 10**6
        worker = workers[threading.get_ident()]
        return worker.mark(path, seconds + _SECONDS_PER_MEGABYTE * megabytes)

    submissions = []
    skipped = []
    with (
        progress_bar("Marking", len(files), " files", progress) as bar,
        ThreadPoolExecutor(count) as threads,
    ):
        try:
            for path, submission in zip(files, threads.map(mark, files), strict=True):
                if submission:
                    submissions.append(_with_owner(submission))
                else:
                    skipped.append(path)
                bar.update()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            for worker in list(workers.values()):
                worker.stop()
    return Marks(tuple(submissions), tuple(skipped))


def _with_owner(submission: Submission) -> Submission:
    """A file that could not be marked may still say whose it is."""
    if submission.error:
        with suppress(XlsxformerError):
            handout = handout_of(open_book(submission.path))
            if handout and not handout.one_file:
                return replace(submission, handout=handout)
    return submission


class _Worker:
    """One process, started when it is needed, and again after it has been stopped."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def mark(self, path: Path, seconds: float) -> Submission | None:
        process = self._process or self._start()
        assert process.stdin and process.stdout
        timer = threading.Timer(seconds, process.kill)
        timer.start()
        try:
            pickle.dump(path, process.stdin)
            process.stdin.flush()
            submission: Submission | None = pickle.load(process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            self.stop()
            timer.join(0.1)
            cause = "crashed the engine" if timer.is_alive() else f"took over {seconds:g} seconds"
            return Submission(
                path,
                error=f"{path}: its formulas {cause}. Look for a LAMBDA that calls itself "
                "without end, or a huge range, and mark this file by hand.",
            )
        finally:
            timer.cancel()
        if process.poll() is not None:  # the time ran out just as it answered
            self.stop()
        return submission

    def _start(self) -> subprocess.Popen[bytes]:
        self._process = process = subprocess.Popen(
            # -P: a Python file among the returned files is not to be imported.
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": _import_path(), "OPENBLAS_NUM_THREADS": "1"},
        )
        assert process.stdout
        if not process.stdout.read(1):
            raise XlsxformerError(
                f"Marking could not start {sys.executable}, or that cannot import xlsxformer's "
                "dependencies. Install xlsxformer again."
            )
        return process

    def stop(self) -> None:
        process = self._process
        self._process = None
        if process:
            with suppress(OSError), process:
                process.kill()


def _import_path() -> str:
    """Where this process found its modules."""
    return os.pathsep.join(filter(None, [*sys.path, str(Path(__file__).parents[3])]))


def _serve() -> None:
    warnings.simplefilter("ignore")
    answers = sys.stdout.buffer
    sys.stdout = sys.stderr
    from xlsxformer.engines.blockwise.functions import load_functions
    from xlsxformer.features.exercises.judging import mark_file

    load_functions()
    answers.write(b"!")  # ready: the imports are not on the first file's clock
    answers.flush()
    with suppress(EOFError):
        while path := pickle.load(sys.stdin.buffer):
            try:
                submission = mark_file(path)
            except Exception as error:
                message = f"{path}: xlsxformer failed on it with {error!r}. Mark it by hand."
                submission = Submission(path, error=message)
            pickle.dump(submission, answers)
            answers.flush()


if __name__ == "__main__":
    _serve()
