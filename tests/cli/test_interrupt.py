import subprocess
import sys

import pytest

# Presses Ctrl-C at the moment when a module is imported, which may turn that into another error.
PROGRAM = """
import runpy, signal, sys
module, fate = sys.argv[1:]

class Finder:
    def find_spec(self, name, path, target=None):
        if name == module:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                if fate == "passed on":
                    raise
            raise ImportError("initialization failed")

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Finder())
sys.argv[1:] = ["templates"]
runpy.run_module("xlsxformer", run_name="__main__")
"""


@pytest.mark.parametrize("fate", ["passed on", "disguised"])
@pytest.mark.parametrize("module", ["click", "pydantic"])
def test_ctrl_c_during_start_up_gets_one_line(module, fate):
    command = [sys.executable, "-c", PROGRAM, module, fate]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (2, "Interrupted.\n")
