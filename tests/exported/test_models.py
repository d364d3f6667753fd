"""Exports of both of PyTorch's exporters, against PyTorch's own outputs. See `make_models.py`."""

import zipfile

import numpy as np
import pytest

from tests.exported.making import MODELS, arrays_of
from tests.support import edit_in_libreoffice, run_cli, verify_planted
from xlsxformer import build_workbook, open_workbook, show_block, verify_workbook
from xlsxformer.xlsx.read import open_book

pytestmark = pytest.mark.usefixtures("remembered_sheets")

NAMES = sorted(path.stem for path in MODELS.glob("*.onnx"))


@pytest.fixture(scope="module")
def exported(once):
    def workbook(name):
        def make(folder):
            inputs, _ = arrays_of(name, 0)
            build_workbook(MODELS / f"{name}.onnx", folder / "book.xlsx", inputs=inputs)

        return once(f"exported-{name}", make) / "book.xlsx"

    return workbook


def assert_close(cells, expected):
    np.testing.assert_allclose(np.reshape(cells, expected.shape), expected, atol=1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_the_output_is_pytorchs_and_every_block_is_verified(exported, name):
    path = exported(name)
    assert_close(open_book(path).stored("out_y"), arrays_of(name, 0)[1])
    report = verify_workbook(path, trials=0 if name.endswith("-old") else 1)
    assert (report.failure, report.unchecked_blocks, report.reservations) == (None, (), ())
    assert report.status == "OK"
    assert not any(trial.set_aside for trial in report.trials)


@pytest.mark.libreoffice
@pytest.mark.parametrize("name", ["encoder-old", "convnet", "lstm", "gru-old", "olmo2"])
def test_a_new_input_typed_in_libreoffice_gives_pytorchs_output(exported, name, tmp_path):
    inputs, expected = arrays_of(name, 1)
    lines = []
    for key, values in inputs.items():
        lines.append(f'cells = book.NamedRanges.getByName("in_{key}").ReferredCells')
        for (row, col), value in np.ndenumerate(values.reshape(-1, values.shape[-1])):
            lines.append(f"cells.getCellByPosition({col}, {row}).Value = {float(value):.9f}")
    typed = tmp_path / "typed.xlsx"
    edit_in_libreoffice(exported(name), typed, "\n".join(lines), recalculate=False)
    assert_close(open_book(typed).stored("out_y"), expected)


@pytest.mark.parametrize("name", ["nanogpt", "nanogpt-old"])
def test_it_reads_like_the_model(exported, name):
    book = open_book(exported(name))
    tabs = [title.partition(" ")[2] for title in book.sheets]
    layer = ["ln_1", "attn.c_attn", "attn", "attn.c_proj", "", "ln_2", "mlp.c_fc", "mlp.gelu"]
    start = tabs.index("h.0.ln_1")
    assert tabs[start : start + len(layer)] == [f"h.0.{part}".rstrip(".") for part in layer]
    assert book.formula_at("h_0_attn_h2_scores", 0, 0) == "=MMULT(h_0_attn_h2_q,h_0_attn_h2_kt)"
    assert book.formula_at("h_0_mlp_c_fc_linear", 0, 0) == (
        "=MMULT(h_0_ln_2_norm,w_h_0_mlp_c_fc_weight)+w_h_0_mlp_c_fc_bias"
    )
    assert book.area("in_idx").sheet == book.area("out_y").sheet == book.sheets[0]
    assert np.triu(show_block(book.path, "h_0_attn_h1_pattern").values, 1).max() == 0
    assert "w_h_0_attn_bias" not in book.areas  # the causal mask is no weight


def test_the_authors_paths_stay_out(exported):
    assert b"/home/test-one" in (MODELS / "nanogpt.onnx").read_bytes()
    with zipfile.ZipFile(exported("nanogpt")) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"test-one" not in content
    assert str(MODELS).encode() not in content


@pytest.mark.parametrize(
    ("name", "block", "formula"),
    [
        ("convnet", "conv1_patches", "=in_image"),
        ("convnet", "pool_h2_map", "=pool_h1_map"),
        ("perceptron", "model_exp", "=EXP(head_linear)"),
        ("gru", "rnn_reset", "=rnn_update"),
        ("perceptron", "out_y", "=head_linear"),
    ],
)
def test_a_wrong_formula_is_blamed_on_its_block(exported, name, block, formula):
    def change(edit):
        edit.fill(block, np.full(open_book(exported(name)).area(block).shape, None))
        edit.array_formula(block, formula)

    assert verify_planted(exported(name), change).failure.block == block


def test_edits_are_verified_and_carried_into_a_new_workbook(exported, tmp_path):
    book = open_workbook(exported("perceptron"))
    inputs, expected = arrays_of("perceptron", 1)
    book["in_x"] = inputs["x"]
    assert_close(book["out_y"], expected)
    book["w_head_bias"] = [9, 0, 0]
    edited = book.save(tmp_path / "edited.xlsx")
    assert verify_workbook(edited, trials=0).failure is None
    rebuilt = build_workbook(edited, tmp_path / "rebuilt.xlsx", backward=True, lang="zh")
    assert rebuilt.remarks == ()
    assert open_book(rebuilt.path).stored("out_y") == pytest.approx(book["out_y"])
    assert verify_workbook(rebuilt.path, trials=1).failure is None


def test_a_long_graph_is_stored_in_several_rows_and_a_change_to_one_shows(exported):
    book = open_book(exported("albert"))
    sheet = book.sheets[-1]
    row = next(r for r in range(1, 40) if (2, "network+2") in book.cells(sheet).texts(r))
    with pytest.raises(Exception, match=r"\(network\+2\) was changed"):
        verify_planted(book.path, lambda edit: edit.type(f"'{sheet}'!C{row}", "x"))


@pytest.mark.parametrize("name", ["convnet", "vit-old"])
def test_the_gradients_agree_with_the_slope_of_the_loss(name, tmp_path):
    built = build_workbook(MODELS / f"{name}.onnx", tmp_path / "b.xlsx", backward=True)
    report = verify_workbook(built.path, trials=0)
    assert (report.failure, report.unchecked_blocks) == (None, ())
    assert "gradients" in [stage.stage for stage in report.stages]


def test_a_missing_gradient_is_refused_by_name(tmp_path):
    result = run_cli("build", MODELS / "gru-old.onnx", "--backward", "-o", tmp_path / "b.xlsx")
    assert result.exit_code == 2
    assert "/rnn/GRU (GRU) in the module rnn has no formula for its gradient" in result.stderr
