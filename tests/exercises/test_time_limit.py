import subprocess
import sys

from tests.exercises.students import student
from xlsxformer import mark_exercises


def test_an_endless_file_and_a_crashing_one_stop_no_other(built, tmp_path):
    exercise = built("linear", exercise=True)
    loops = "REDUCE(0,SEQUENCE(99999),LAMBDA(a,i,REDUCE(a,SEQUENCE(99999),LAMBDA(b,j,b+j))))"
    for name, formula in [("a", "again(out_exp)"), ("c", f"out_exp+{loops}")]:
        with student(exercise, tmp_path / f"{name}.xlsx") as edit:
            edit.define("again", "LAMBDA(x,again(x)+1)")
            edit.formula("out_sum", formula)
    with student(exercise, tmp_path / "b.xlsx", ["out_logits", "out_exp", "out_sum", "out_probs"]):
        pass
    deep, sound, endless = mark_exercises(tmp_path, seconds=2).submissions
    assert "its formulas" in deep.error  # so its process ended, and the next file got a new one
    assert sound.right == 4
    assert "took over 2 seconds" in endless.error


def test_a_script_needs_no_guard_and_imports_nothing_from_the_class(built, tmp_path):
    with student(built("linear", exercise=True), tmp_path / "a.xlsx", ["out_sum"]):
        pass
    (tmp_path / "numpy.py").write_text("raise SystemExit")
    (script := tmp_path / "own" / "script.py").parent.mkdir()
    script.write_text(
        "import xlsxformer\nprint(xlsxformer.mark_exercises('.').submissions[0].right)"
    )
    run = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("1\n", "")
