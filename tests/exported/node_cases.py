"""The ONNX standard's own cases for single operators, run as workbooks."""

from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

from xlsxformer import XlsxformerError, build_workbook, open_workbook, verify_workbook
from xlsxformer.onnx import operators

STORED = Path(__file__).parent / "node_cases.npz"


class Case(NamedTuple):
    name: str
    model: onnx.ModelProto
    inputs: dict
    outputs: list
    rtol: float = 1e-3
    atol: float = 1e-7

    @property
    def op(self):
        return self.model.graph.node[0].op_type


def all_cases():
    """Those of one operator that is accepted. Making them takes about half a minute."""
    from onnx.backend.test.case.node import collect_testcases

    for case in collect_testcases(None):
        nodes = case.model.graph.node
        if (
            len(nodes) == 1
            and nodes[0].op_type in operators.ACCEPTED
            and "expanded" not in case.name
        ):
            given, wanted = case.data_sets[0]
            inputs = {x.name: _array(y) for x, y in zip(case.model.graph.input, given, strict=True)}
            outputs = [_array(x) for x in wanted]
            yield _with_settings(Case(case.name, case.model, inputs, outputs, case.rtol, case.atol))


def _array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def _with_settings(case):
    """The cases give a shape or an axis as an input. An exporter stores it, and so does this."""
    graph = case.model.graph
    places = operators.SETTINGS.get(case.op, ())
    for name in {name for place, name in enumerate(graph.node[0].input) if place in places}:
        if name in case.inputs:
            graph.initializer.append(
                numpy_helper.from_array(np.asarray(case.inputs.pop(name)), name)
            )
    return case


def store(cases):
    arrays = {}
    for case in cases:
        arrays[f"{case.name}/model/"] = np.frombuffer(case.model.SerializeToString(), np.uint8)
        arrays |= {f"{case.name}/in/{name}": x for name, x in case.inputs.items()}
        arrays |= {f"{case.name}/out/{place}": x for place, x in enumerate(case.outputs)}
    np.savez_compressed(STORED, **arrays)


def stored_cases():
    found = {}
    with np.load(STORED) as arrays:
        for key, array in arrays.items():
            name, role, part = key.split("/", 2)
            found.setdefault(name, {"in": {}}).setdefault(role, {})[part] = array
    for name, parts in found.items():
        model = onnx.load_model_from_string(parts["model"][""].tobytes())
        yield Case(name, model, parts["in"], list(parts["out"].values()))


def side_by_side(cases):
    """One case for each opset, whose graph has those of all that opset's cases."""
    for opset, group in groupby(sorted(cases, key=_opset), _opset):
        graph = onnx.GraphProto()
        inputs = {}
        outputs = []
        for case in group:
            prefix = f"{case.op}_"
            graph.MergeFrom(compose.add_prefix_graph(case.model.graph, prefix))
            graph.node[-1].name = case.name
            inputs |= {prefix + name: x for name, x in case.inputs.items()}
            outputs += case.outputs
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
        yield Case(f"opset {opset}", model, inputs, outputs)


def _opset(case):
    return case.model.opset_import[0].version


def run_case(case, folder, trials=0):
    """Returns the refusal, or "" if it passes. A wrong result raises AssertionError."""
    path = folder / "case.onnx"
    onnx.save(case.model, path)
    try:
        built = build_workbook(path, folder / "case.xlsx", inputs=case.inputs, force=True)
    except XlsxformerError as error:
        return str(error).removeprefix(f"{path}: ")
    book = open_workbook(built.path)
    for port, wanted in zip(book.spec.network.outputs, case.outputs, strict=True):
        wanted = np.asarray(wanted)
        assert book.spec.network.tensors[port.tensor].shape == wanted.shape
        found = np.reshape(book[f"out_{port.block}"], wanted.shape).astype(float)
        found = np.where(np.abs(found) > 1e90, np.copysign(np.inf, found), found)
        # The cases were worked out in their own precision, and cells have float64.
        coarse = {"float16": 4e-3, "bfloat16": 3e-2}.get(wanted.dtype.name, 0)
        limits = {"rtol": max(case.rtol, coarse), "atol": max(case.atol, 1e-6, coarse)}
        np.testing.assert_allclose(found, wanted.astype(float), err_msg=port.name, **limits)
    report = verify_workbook(built.path, trials=trials)
    assert not (report.failure or report.unchecked_blocks), report.failure
    return ""
