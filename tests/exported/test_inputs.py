"""First values, free sizes, and masks that come from the input."""

import numpy as np
import onnx
import pytest

from tests.exported.making import MODELS, make_model, node, saved
from tests.support import run_cli
from xlsxformer import XlsxformerError, build_workbook, open_workbook, verify_workbook
from xlsxformer.load import load_source

PERCEPTRON = MODELS / "perceptron-old.onnx"  # batch × 4
GPT = MODELS / "nanogpt-old.onnx"  # 1 × tokens


def test_the_command_names_the_sizes_that_it_chose(tmp_path):
    result = run_cli("build", PERCEPTRON, "-o", tmp_path / "p.xlsx")
    assert result.exit_code == 0
    assert "batch = 1" in result.stdout
    assert "x are seeded" in result.stdout


def test_seeded_ids_stay_within_their_table():
    for seed in range(3):
        source = load_source(GPT, {"seed": seed})
        assert set(source.examples["idx"].flat) <= set(range(11))
    assert [(port.low, port.high) for port in source.spec.network.inputs] == [(0, 10)]


@pytest.mark.parametrize(
    "text",
    [
        "0.5,1,2,3\n4,5,6,-7\n",
        "\ufeffMy data\r\na;b;c;d\r\n\r\n0,5;1;2;3\r\n4;5;6;−7\r\n",
        "0.5\t1\t2\t3\n4\t5\t6\t-7e0",
    ],
)
def test_a_table_as_users_save_it_gives_values_and_sizes(text, tmp_path):
    (tmp_path / "x.csv").write_text(text, "utf-8")
    source = load_source(PERCEPTRON, inputs={"X": tmp_path / "x.csv"})
    assert source.examples["x"].tolist() == [[0.5, 1, 2, 3], [4, 5, 6, -7]]
    assert source.remarks == ()


def test_the_command_takes_a_file_of_numpy(tmp_path):
    np.save(tmp_path / "ids.npy", [3, 1, 4])
    result = run_cli("build", GPT, "--input", f"idx={tmp_path}/ids.npy", "-o", tmp_path / "g.xlsx")
    assert result.exit_code == 0
    assert open_workbook(tmp_path / "g.xlsx")["in_idx"].tolist() == [[3, 1, 4]]


@pytest.mark.parametrize(
    ("source", "inputs", "message"),
    [
        (GPT, {"ids": [[1]]}, "no such input. It has idx"),
        (GPT, {"idx": [[1, 11]]}, "whole numbers from 0 to 10"),
        (GPT, {"idx": [[1.5]]}, "only whole numbers"),
        (GPT, {"idx": [[1] * 9]}, "module wpe reaches outside|module h.0.attn cannot run"),
        (PERCEPTRON, {"x": [[1, 2, 3]]}, "x is batch × 4, and the values are 1 × 3"),
        (PERCEPTRON, {"x": [[np.nan] * 4]}, "only numbers"),
        (PERCEPTRON, {"x": "absent.npy"}, "absent.npy cannot be read"),
        ("mlp", {"x": [[1]]}, "for an ONNX model"),
    ],
)
def test_unfit_values_are_refused(source, inputs, message, tmp_path):
    with pytest.raises(XlsxformerError, match=message):
        build_workbook(source, tmp_path / "x.xlsx", inputs=inputs)
    assert not list(tmp_path.iterdir())


def test_an_id_outside_its_table_shows_in_the_status_and_in_verify(tmp_path):
    table = {"table": np.eye(3, dtype="f")}
    model = make_model([node("Gather", "table ids")], {"ids": np.zeros(2, np.int64)}, table)
    book = open_workbook(build_workbook(saved(model, tmp_path), tmp_path / "b.xlsx").path)
    book["in_ids"] = [0, 3]
    assert "from 0 to 2" in book["out_status"]
    assert verify_workbook(book.save(tmp_path / "c.xlsx")).failure.block == "in_ids"


@pytest.mark.parametrize("guarded", [False, True])
def test_a_row_that_is_all_minus_infinity(guarded, tmp_path):
    """ONNX gives NaN there, which PyTorch's attention then turns into 0."""
    nodes = [node("Add", "x mask", "s"), node("Softmax", "s", "p" if guarded else "y")]
    if guarded:
        nodes += [node("IsNaN", "p", "lost"), node("Where", "lost zero p")]
    model = make_model(nodes, {"x": (2, 2), "mask": (2, 2)}, {"zero": np.zeros((), "f")})
    inputs = {"x": np.ones((2, 2)), "mask": [[0, -np.inf], [-np.inf, -np.inf]]}
    built = build_workbook(saved(model, tmp_path), tmp_path / "b.xlsx", inputs=inputs)
    assert verify_workbook(built.path).failure is None
    if guarded:
        assert (built.status, open_workbook(built.path)["out_y"].tolist()) == (
            "OK",
            [[1, 0], [0, 0]],
        )
    else:
        assert "ONNX gives NaN" in built.status


def test_only_a_large_model_announces_its_cost(tmp_path, monkeypatch):
    assert "Expected size" not in run_cli("build", PERCEPTRON, "-o", tmp_path / "a.xlsx").stderr
    monkeypatch.setattr("xlsxformer.xlsx.cost._LARGE", 0)
    monkeypatch.setattr("xlsxformer.xlsx.cost._A_PRODUCT", 1)
    model = make_model([node("MatMul", "x w")], {"x": (2, 3)}, {"w": np.ones((3, 4), "f")})
    said = run_cli("build", saved(model, tmp_path), "-o", tmp_path / "b.xlsx").stderr
    assert said.startswith("Expected size")
    assert "A new input will take up to about 24 s." in said


def test_a_parameter_that_the_exporter_expanded_keeps_its_name(tmp_path):
    model = onnx.load(MODELS / "vit.onnx")
    assert "w_cls_token" in load_source(MODELS / "vit.onnx", {}).shapes
    token = next(x for x in model.graph.initializer if x.name == "expand")
    token.raw_data = bytes(len(token.raw_data))  # as torch.zeros starts it
    assert "w_cls_token" in load_source(saved(model, tmp_path), {}).shapes


def test_minus_infinity_is_found_in_a_mask(tmp_path):
    nodes = [node("IsInf", "mask", "infinite"), node("Equal", "mask lowest", "equal")]
    model = make_model(nodes, {"mask": (1, 2)}, {"lowest": np.float32(-np.inf)}, "infinite equal")
    inputs = {"mask": [[-5, -np.inf]]}
    built = build_workbook(saved(model, tmp_path), tmp_path / "b.xlsx", inputs=inputs)
    book = open_workbook(built.path)
    assert book["out_infinite"].tolist() == book["out_equal"].tolist() == [[0, 1]]
    assert verify_workbook(built.path, trials=0).failure is None
