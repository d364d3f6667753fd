"""`verify` beside stock `formulas.ExcelModel`: `python -m benchmarks.verify_speed [--layers N]`.

`verify` runs with its default trials, and so calculates the workbook four times to stock's once.
"""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.measure import GB, Table, function, xlsxformer

# With four layers, about 200,000 weights.
SIZES = {"d_model": 64, "heads": 4, "d_ff": 256, "max_tokens": 16}


def stock_model(path: Path) -> int:
    os.environ["TQDM_DISABLE"] = "1"
    import formulas

    return len(formulas.ExcelModel().loads(str(path)).finish().calculate())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=4)
    sizes = SIZES | {"layers": parser.parse_args().layers}
    table = Table()
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "walkthrough.xlsx"), Path(folder, "gpt.xlsx")
        xlsxformer("build", "walkthrough", "-o", small)
        table.at_most("verify walkthrough", xlsxformer("verify", small).seconds, 5, "s")

        settings = [f"--set={key}={value}" for key, value in sizes.items()]
        xlsxformer("build", "gpt", "-o", large, *settings)
        ours, stock = xlsxformer("verify", large), function(stock_model, large)
        plain = xlsxformer("verify", large, "--trials=0")
    table.faster("verify gpt, against stock ExcelModel", ours.seconds, stock.seconds, 30)
    table.faster("the same in CPU time", ours.cpu_seconds, stock.cpu_seconds, 30)
    table.note("verify gpt --trials 0", plain.seconds, "s")
    table.at_most("verify gpt, memory", ours.peak_bytes / GB, 1, "GB")
    table.note("stock ExcelModel, memory", stock.peak_bytes / GB, "GB")
    table.finish()


if __name__ == "__main__":
    main()
