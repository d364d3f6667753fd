"""Going through a file's nodes once, to fix every shape and work out what needs no input.

Only the nodes that depend on an input or a weight are kept. No such node is run here: the
standard's shape inference gives its shapes, so a model can be refused before it takes any memory.
"""

from collections.abc import Iterator
from itertools import count
from math import prod
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import defs, helper, numpy_helper, shape_inference

from xlsxformer.onnx import operators
from xlsxformer.onnx.evaluator import run_node
from xlsxformer.onnx.file import AGAIN, OnnxFile, unknown_operator
from xlsxformer.onnx.names import readable
from xlsxformer.onnx.spec import NEARLY_INFINITE, Array, Kind, Node, Shape
from xlsxformer.onnx.support import checked
from xlsxformer.transformer.limits import MAX_CELLS

MOST_CONSTANTS = 20_000_000  # numbers, in all that is worked out
_OLDEST_OPSET = 11
_LONGEST_SETTING = 64  # numbers; shape inference is told of no larger constant
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["float16", "bfloat16", "float32", "float64"], "float"),
    **dict.fromkeys(["int32", "int64"], "int"),
    "bool": "bool",
}
_KEEPING_INFINITY = (operators.MOVES | operators.ELEMENTWISE | operators.REDUCTIONS) - {
    *operators.COMPARISONS,
    *("ArgMax", "ArgMin"),
}
_FAILURES = (
    *(shape_inference.InferenceError, onnx.checker.ValidationError, defs.SchemaError),
    *(ValueError, TypeError, LookupError, RuntimeError, ArithmeticError, AssertionError),
)


class Type(NamedTuple):
    dtype: np.dtype[Any]
    shape: Shape

    @property
    def kind(self) -> Kind | None:
        """None for a type that cells cannot follow, such as int8, which wraps around."""
        return _KINDS.get(self.dtype.name)

    @property
    def proto(self) -> onnx.TypeProto:
        return helper.make_tensor_type_proto(
            helper.np_dtype_to_tensor_dtype(self.dtype), self.shape
        )


class Folding:
    """Is given the types of the inputs and weights and the constants, and then each node."""

    def __init__(self, file: OnnxFile) -> None:
        self._file = file
        self.types: dict[str, Type] = {}
        self.constants: dict[str, Array] = {}  # in the file's own types
        self.nodes: list[Node] = []
        self.infinite: set[str] = set()  # the tensors that may hold an infinity
        self._same: dict[str, str] = {}  # for a tensor that only repeats another
        self._makers: dict[str, Node] = {}
        self._fresh = (f"#{number}" for number in count())
        self._cells = 0
        self._folded = 0

    def original(self, name: str) -> str:
        return self._same.get(name, name)

    def add_constant(self, name: str, values: Array) -> None:
        self.constants[name] = values
        self.types[name] = Type(values.dtype, values.shape)
        if self.types[name].kind == "float" and np.isinf(values).any():
            self.infinite.add(name)

    def add(self, node: Node) -> None:
        for name in filter(None, node.inputs):
            if name not in self.types:
                raise node.refusal(f"reads {readable(name)}, which nothing makes. {AGAIN}")
        try:
            self._add(node)
        except _FAILURES as error:
            cause = readable(str(error).strip().partition("\n")[0][:200])
            raise node.refusal(
                f"cannot run on what it is given ({cause}). Check the sizes of the inputs, "
                "or export the model again."
            ) from None

    def _add(self, node: Node) -> None:
        schema = defs.get_schema(node.op, node.opset)
        node = self._with_defaults(node, schema)
        if node.op in operators.RECURRENT:  # the states have blocks, even if nothing reads them
            outputs = tuple(name or next(self._fresh) for name in node.outputs)
            node = node.changed(outputs=outputs)
        live = [x for x in node.inputs if x and x not in self.constants]
        if node.op in ("Constant", "Shape", "Size"):
            self.add_constant(node.outputs[0], self._known(node))
        elif node.op == "CastLike":
            to = helper.np_dtype_to_tensor_dtype(self.types[node.inputs[1]].dtype)
            self._rewrite(node, "Cast", node.inputs[:1], node.outputs[0], to=to)
        elif node.op in operators.EXPANDED:
            for part in self._definition(node, schema):
                self.add(part)
        elif not live:
            self._fold(node, schema)
        else:
            self._check_live(node, schema, live)
            self._keep(node, self._infer(node, schema))

    def _with_defaults(self, node: Node, schema: defs.OpSchema) -> Node:
        defaults = {k: self._file.attribute(x.default_value) for k, x in schema.attributes.items()}
        attributes = {k: x for k, x in defaults.items() if x is not None} | node.attributes
        return node.changed(attributes=attributes)

    def _known(self, node: Node) -> Array:
        if node.op == "Constant":
            ((key, value),) = node.attributes.items()
            return np.asarray(value, np.float32 if "float" in key else None)
        shape = self.types[node.inputs[0]].shape
        if node.op == "Size":
            return np.array(prod(shape), np.int64)
        return np.array(shape[node.attributes.get("start") : node.attributes.get("end")], np.int64)

    def _fold(self, node: Node, schema: defs.OpSchema) -> None:
        self._folded += sum(prod(x.shape) for x in self._infer(node, schema).values())
        if self._folded > MOST_CONSTANTS:
            raise node.too_large(self._folded, "fixed numbers", MOST_CONSTANTS)
        operands = [self.constants.get(name) for name in node.inputs]
        if node.op == "ConstantOfShape":
            value = node.attributes.get("value", np.zeros(1, np.float32))
            results = [np.full(self.constants[node.inputs[0]], value.item(), value.dtype)]
        else:
            results = run_node(node, operands)
        for name, result in zip(node.outputs, results, strict=False):
            if name:
                self.add_constant(name, result)

    def _check_live(self, node: Node, schema: defs.OpSchema, live: list[str]) -> None:
        if node.op in operators.SHAPED_BY_VALUES or node.settings.intersection(live):
            raise node.refusal(
                "has a shape or a setting that depends on values, and a block's size is fixed. "
                "Use a mask of a fixed size instead."
            )
        if node.op not in operators.ACCEPTED:
            raise unknown_operator(node)
        is_old = node.opset < _OLDEST_OPSET
        if is_old and schema.since_version < defs.get_schema(node.op, _OLDEST_OPSET).since_version:
            raise node.refusal(f"is of opset {node.opset}. Export with opset 17 or later.")

    def _infer(self, node: Node, schema: defs.OpSchema) -> dict[str, Type]:
        """The types of those of the node's results whose shapes are certain."""
        types = {name: self.types[name].proto for name in node.inputs if name}
        known = {name: self.constants[name] for name in types if name in self.constants}
        data = {
            name: numpy_helper.from_array(values, name)
            for name, values in known.items()
            if values.size <= _LONGEST_SETTING
        }
        opsets = [helper.make_opsetid("", node.opset)]
        found = shape_inference.infer_node_outputs(schema, _proto(node), types, data, None, opsets)
        results = {}
        for name, proto in found.items():
            tensor = proto.tensor_type
            dims = tensor.shape.dim
            if name and tensor.HasField("shape") and all(x.HasField("dim_value") for x in dims):
                dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
                results[name] = Type(dtype, tuple(x.dim_value for x in dims))
        return results

    def _keep(self, node: Node, results: dict[str, Type]) -> None:
        for name in filter(None, node.outputs):
            if name not in results or min(results[name].shape, default=0) < 0:
                raise ValueError("its result has no shape")
            if not results[name].kind:
                raise node.refusal(
                    f"computes in {results[name].dtype.name}, which cells cannot follow. "
                    "Export the model in float32, and not quantised."
                )
        self.types |= results
        if self._simplified(node):
            return
        node = node.changed(inputs=tuple(map(self.original, node.inputs)))
        shapes = {name: self.types[name].shape for name in (*node.inputs, *node.outputs) if name}
        node = checked(node, shapes, self.constants)
        if node.op not in operators.MOVES:
            self._cells += sum(prod(x.shape) for x in results.values())
        largest = max(self._cells, *(prod(x.shape) for x in results.values()))
        if largest > MAX_CELLS:
            raise node.too_large(largest, "computed cells", MAX_CELLS)
        if node.op in _KEEPING_INFINITY and self.infinite.intersection(node.inputs):
            self.infinite.update(node.outputs)
        self._makers |= dict.fromkeys(node.outputs, node)
        self.nodes.append(node)

    def _simplified(self, node: Node) -> bool:
        """Deal with a node that needs no formula, or other nodes in its place."""
        result = node.outputs[0]
        if not prod(self.types[result].shape) and len(node.outputs) == 1:
            self.add_constant(result, np.empty(self.types[result].shape, self.types[result].dtype))
        elif repeated := self._repeated(node):
            self._same[result] = self.original(repeated)
        elif node.op == "IsNaN":
            self._hidden_rows(node)
        elif node.op == "IsInf":
            self._infinities(node)
        elif node.op == "Equal" and (other := self._compared_with_minus_infinity(node)):
            self._test_for_minus_infinity(node, other, result)
        else:
            return False
        return True

    def _repeated(self, node: Node) -> str | None:
        """The operand that the node hands on as it is, if it does."""
        result = self.types[node.outputs[0]]
        operand = node.inputs[0]
        if node.op == "Dropout":
            if self.constants.get(node.operand(2), False):
                raise node.refusal("draws random numbers. Call model.eval() before the export.")
            for mask in filter(None, node.outputs[1:]):
                self.add_constant(mask, np.ones(result.shape, bool))
        if node.op in ("Identity", "Dropout"):
            return operand
        if node.op == "Cast":
            before = self.types[operand].kind or "int"  # an input of bytes
            return operand if before == result.kind else None
        if node.op == "Where" and operand in self.constants:
            test = self.constants[operand]
            chosen = node.inputs[1 if test.all() else 2]
            is_whole = self.types[chosen] == result and chosen not in self.constants
            return chosen if is_whole and test.all() == test.any() else None
        return None

    def _hidden_rows(self, node: Node) -> None:
        """No cell holds NaN. After a softmax it marks the rows that were all minus infinity."""
        softmax = self._makers.get(self.original(node.inputs[0]))
        if not softmax or softmax.op != "Softmax":
            raise node.refusal(
                "looks for NaN, which no cell can hold. Only the test after a softmax is followed: "
                "take this one out."
            )
        scores = softmax.inputs[0]
        shape = self.types[scores].shape
        if scores not in self.infinite:
            self.add_constant(node.outputs[0], np.zeros(shape, bool))
            return
        largest = next(self._fresh)
        hidden = next(self._fresh)
        sizes = next(self._fresh)
        self.add_constant(sizes, np.array(shape, np.int64))
        self._rewrite(node, "ReduceMax", (scores,), largest, axes=[softmax.attributes["axis"]])
        self._test_for_minus_infinity(node, largest, hidden)
        self._rewrite(node, "Expand", (hidden, sizes), node.outputs[0])

    def _infinities(self, node: Node) -> None:
        operand = self.original(node.inputs[0])
        if operand not in self.infinite:
            self.add_constant(node.outputs[0], np.zeros(self.types[operand].shape, bool))
            return
        if not (node.attributes["detect_negative"] and node.attributes["detect_positive"]):
            raise node.refusal("looks for one infinity only. Compare with a number instead.")
        size = next(self._fresh)
        below = next(self._fresh)
        self._rewrite(node, "Abs", (operand,), size)
        self._rewrite(node, "Neg", (size,), below)
        self._test_for_minus_infinity(node, below, node.outputs[0])

    def _compared_with_minus_infinity(self, node: Node) -> str | None:
        for one, other in (node.inputs, node.inputs[::-1]):
            if one in self.infinite and np.array_equal(self.constants.get(one, 0), -np.inf):
                return other
        return None

    def _test_for_minus_infinity(self, node: Node, operand: str, result: str) -> None:
        """Compare with a constant that only minus infinity is below, of the operand's type."""
        threshold = next(self._fresh)
        self.add_constant(threshold, np.array(-NEARLY_INFINITE))
        self.types[threshold] = Type(self.types[operand].dtype, ())
        self._rewrite(node, "Less", (operand, threshold), result)

    def _rewrite(
        self, node: Node, op: str, inputs: tuple[str, ...], result: str, **keys: Any
    ) -> None:
        """Add another operator in the node's place, with these attributes."""
        opset = node.opset if op == "Cast" else 13
        other = node.changed(op=op, opset=opset, inputs=inputs, outputs=(result,), attributes=keys)
        self.add(other)

    def _definition(self, node: Node, schema: Any) -> Iterator[Node]:
        """The nodes by which the standard defines an operator."""
        if schema.has_function:
            opset = _version(schema.function_opset_versions, node)
            body = schema.get_function_with_opset_version(opset)
        else:
            opset = _version(schema.context_dependent_function_opset_versions, node)
            types = [self.types[x].proto if x else onnx.TypeProto() for x in node.inputs]
            body = schema.get_context_dependent_function_with_opset_version(
                opset, _proto(node).SerializeToString(), [x.SerializeToString() for x in types]
            )
        function = onnx.FunctionProto.FromString(body)
        if not function.node:
            raise ValueError("the standard does not define it for these operands")
        names = {"": ""} | {x: node.operand(place) for place, x in enumerate(function.input)}
        names |= {own: x for own, x in zip(function.output, node.outputs, strict=False) if x}
        for proto in function.node:
            part = self._file.filled_in(node, proto)
            attributes = dict(part.attributes)
            for link in filter(lambda x: x.ref_attr_name, proto.attribute):
                attributes.pop(link.name, None)
                if link.ref_attr_name in node.attributes:
                    attributes[link.name] = node.attributes[link.ref_attr_name]
            yield part.changed(
                opset=opset,
                inputs=tuple(names[x] for x in part.inputs),
                outputs=tuple(names.setdefault(x, next(self._fresh)) for x in part.outputs),
                attributes=attributes,
                part_of=node.part_of or node.op,
            )


def _version(versions: list[int], node: Node) -> int:
    """The opset of the definition that holds for a node."""
    return max((version for version in versions if version <= node.opset), default=min(versions))


def _proto(node: Node) -> onnx.NodeProto:
    attributes: dict[str, Any] = {
        key: numpy_helper.from_array(x) if isinstance(x, np.ndarray) else x
        for key, x in node.attributes.items()
    }
    return helper.make_node(node.op, node.inputs, node.outputs, **attributes)
