"""The stored graph, run node by node on a workbook's inputs and weights.

The workbook's own table says which elements of which tensor each block holds. What the outputs
hold does not depend on that table.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import cast

import numpy as np

from xlsxformer.address import Address
from xlsxformer.errors import require_extra
from xlsxformer.features.tokens.reference import read_text
from xlsxformer.onnx import contents, operators
from xlsxformer.onnx.contents import Content, Cut
from xlsxformer.onnx.inputs import LARGEST
from xlsxformer.onnx.reference.operators import STEPS, results_of
from xlsxformer.onnx.spec import DTYPES, NEARLY_INFINITE, Array, Node, Port, Spec
from xlsxformer.reference.gradients import Loss, backward
from xlsxformer.reference.passes import status
from xlsxformer.reference.probe import BaseProbe
from xlsxformer.reference.record import Note, Record, UnusableError
from xlsxformer.texts import text as say

Listed = Mapping[tuple[int, str], list[Content]]  # by the node's number and the tensor


def run_reference(record: Record, spec: Spec, gradients: bool) -> Loss | None:
    require_extra("onnx")
    model = BaseProbe(record, spec)
    network = spec.network
    inputs = {x.tensor: _typed(record, spec, x) for x in network.inputs if not x.from_text}
    problems = _read_text(model, spec, inputs) if spec.tokenizer else []
    listed = _listed(record)
    run = Run(model, inputs, listed)
    run.forward()
    if network.unguarded:
        problems.append(_hidden_rows(model, run))

    def loss(probe: BaseProbe) -> Array:
        again = Run(probe, inputs, listed)
        again.forward()
        return again.loss()

    if spec.backward:
        run.loss()
        backward(model, loss, gradients, has_dead_ends=True)
    status(model, problems, ["tok_problem"])
    return loss if spec.backward else None


def _typed(record: Record, spec: Spec, port: Port) -> Array:
    tensor = spec.network.tensors[port.tensor]
    name = f"in_{port.block}"
    rows, cols = tensor.matrix_shape
    cells = record.numbers(name, cols, rows)
    if tensor.kind != "float":
        low = -LARGEST if port.low is None else port.low
        high = LARGEST if port.high is None else port.high
        for row, col in np.argwhere((cells < low) | (cells > high) | (cells % 1 != 0)).tolist():
            wanted = f"a whole number from {low} to {high}"
            raise UnusableError(
                name, f"holds {cells[row, col]:g} where {wanted} belongs", (row, col)
            )
    return cells.astype(DTYPES[tensor.kind]).reshape(tensor.shape)


def _read_text(model: BaseProbe, spec: Spec, inputs: dict[str, Array]) -> list[str]:
    """Expect the tokenizer's blocks, and add the inputs that follow from them."""
    tokens = read_text(model.record, spec.tokenizer_spec, "tok")
    model.record.given("tok_vocab")
    text = model.section("text")
    position = text.table("position", np.arange(spec.max_tokens))
    found = {"mask": text("mask", position < max(tokens.count, 1)), "ids": text("ids", tokens.rows)}
    for port in spec.network.inputs:
        if port.from_text:
            tensor = spec.network.tensors[port.tensor]
            inputs[port.tensor] = found[port.from_text].astype(DTYPES[tensor.kind]).T
    return [tokens.problem, "" if tokens.count else say(spec.lang, "status.no_text")]


def _listed(record: Record) -> Listed:
    listed = defaultdict(list)
    for row, cells in enumerate(record.given(contents.TABLE).tolist()):
        if not any(cells):
            continue
        try:
            block, node, tensor, cut = cells
            content = Content(str(block), int(node), str(tensor), Cut.parse(cut))
        except (ValueError, AttributeError):
            raise UnusableError(contents.TABLE, "was changed", (row, 0)) from None
        listed[content.node, content.tensor].append(content)
    return listed


def _hidden_rows(model: BaseProbe, run: "Run") -> str:
    counts = []
    for number, node in enumerate(run.network.nodes):
        if node.outputs[0] in run.network.unguarded:
            largest = run.tensors[node.inputs[0]].max(node.attributes["axis"]).ravel()
            cuts = [content.cut for content in run.listed[number, "max"]]
            counts += [np.sum(largest[cut.places()] < -NEARLY_INFINITE) for cut in cuts]
    if model.record.has("input_hidden"):  # a handout has no status
        model.section("input")("hidden", counts)
    return say(model.spec.lang, "onnx.status.hidden_row") if any(counts) else ""


class Run:
    """One pass through the graph. Where the probe changes a block, it goes on with the change."""

    def __init__(self, probe: BaseProbe, inputs: Mapping[str, Array], listed: Listed) -> None:
        self.probe = probe
        self.spec = cast(Spec, probe.spec)
        self.network = self.spec.network
        self.listed = listed
        self.tensors = dict(inputs)
        self.outputs: dict[str, Array] = {}  # as their blocks have them
        self._weights = {weight.tensor: weight for weight in self.network.weights}
        self._is_changed = False  # whether a step inside the current node was

    def forward(self) -> None:
        for number, node in enumerate(self.network.nodes):
            for place, name in enumerate(node.inputs):
                if (number, f"operand {place}") in self.listed:
                    self.tensors[name] = self._note(number, f"operand {place}", self._read(name))
            first_note = len(self.probe.record.notes)
            for place, result in enumerate(self._results(number, node)):
                if name := node.outputs[place]:
                    self.tensors[name] = self._note(number, f"result {place}", result)
            if node.op in operators.RECURRENT:
                self._step_by_step(first_note + len(self.listed[number, "inputs"]))
            if not self.probe.address.run:
                self._note(number, "view 0", self.tensors[node.outputs[0]])
        judged = self.spec.judged_output
        for port in [judged] if judged and self.probe.address.run else self.network.outputs:
            cells = self._read(port.tensor).reshape(self.network.tensors[port.tensor].matrix_shape)
            self.outputs[port.block] = self.probe.step("out")(port.block, cells)

    def loss(self) -> Array:
        port = self.spec.judged_output
        assert port
        output = self.outputs[port.block]
        if port.block == "loss":
            return output
        wanted = self.probe.record.numbers("in_wanted", output.shape[1], len(output))
        errors = self.probe.step("loss")("errors", output - wanted)
        return self.probe.step("out")("loss", np.mean(errors**2))

    def _step_by_step(self, first: int) -> None:
        """Order the notes from this one on by rows, so that a mistake is blamed where it starts."""
        notes = self.probe.record.notes
        rows = range(len(notes[first].values))
        notes[first:] = [Note(x.name, r, x.values[r : r + 1]) for r in rows for x in notes[first:]]

    def _read(self, name: str) -> Array:
        if name not in self.tensors:
            if weight := self._weights.get(name):
                matrix = self.probe.w(Address(weight.block))
                self.tensors[name] = self.network.as_tensor(weight, matrix)
            else:
                self.tensors[name] = self.network.constant(name)
        return self.tensors[name]

    def _results(self, number: int, node: Node) -> list[Array]:
        operands = [self._read(name) if name else None for name in node.inputs]
        if node.op not in STEPS:
            return results_of(node, operands)[: len(node.outputs)]
        self._is_changed = False
        shape = self.network.tensors[node.outputs[0]].shape
        stepwise = STEPS[node.op](partial(self._note, number), node, shape, *operands)
        is_complex = np.iscomplexobj(stepwise)
        if is_complex and len(node.outputs) == 1:
            return [stepwise]
        first, *others = results_of(node, operands)[: len(node.outputs)]
        return [stepwise if self._is_changed or is_complex else first, *others]

    def _note(self, number: int, role: str, tensor: Array) -> Array:
        """Expect the blocks that hold this tensor, and return it as the run is to go on with it."""
        flat = tensor.ravel()
        for content in self.listed.get((number, role), ()):
            if not self.probe.record.has(content.block):
                raise UnusableError(content.block, "is missing")
            if np.prod(content.cut.shape) > flat.size:
                raise UnusableError(contents.TABLE, "was changed")
            places = content.cut.places()
            expected = flat[places]
            stack, _, part = content.block.rpartition("_")
            found = self.probe.step(stack)(part, expected)
            is_same = found is expected or np.array_equal(found, expected, equal_nan=True)
            if not is_same and role != "view 0" and flat.dtype.kind in "fc":
                flat = flat.astype(np.result_type(flat, found))
                flat[places] = found
                tensor = flat.reshape(tensor.shape)
                self._is_changed = True
        return tensor
