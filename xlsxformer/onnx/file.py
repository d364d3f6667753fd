"""Reading an ONNX file: its nodes, and its tensors when they are asked for."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import AttributeProto, NodeProto, TensorProto, helper, inliner, numpy_helper

from xlsxformer.errors import XlsxformerError
from xlsxformer.onnx import operators
from xlsxformer.onnx.names import readable
from xlsxformer.onnx.spec import Array, Node

AGAIN = "Export the model again."
_LARGEST_FILE = 2**31  # bytes, as protobuf allows
_QUANTISED = ("Quantize", "Dequantize", "QLinear", "Integer", "NBits")
# The keys of what today's exporter notes on a node, on the graph and on a tensor.
_SCOPES = "pkg.torch.onnx.name_scopes"
_SIGNATURE = "pkg.torch.export.ExportedProgram.graph_signature"
_FOLDED_FROM = "pkg.onnxscript.optimizer.folded_from"


class OnnxFile:
    """`fetch` is given the name of a weights file before that is read, to download it."""

    def __init__(self, path: Path, fetch: Callable[[str], object] = str) -> None:
        self.path = path
        self._fetch = fetch
        model = _parse(path)
        graph = model.graph
        opsets = [x.version for x in model.opset_import if x.domain in ("", "ai.onnx")]
        if not (opsets and graph.output):
            raise XlsxformerError(f"it is damaged, or no ONNX model: it has no graph. {AGAIN}")
        if opsets[0] > onnx.defs.onnx_opset_version():
            raise XlsxformerError(
                f"its opset {opsets[0]} is newer than the package onnx. Upgrade that package."
            )
        self.initializers = {tensor.name: tensor for tensor in graph.initializer}
        self.inputs = [x for x in graph.input if x.name not in self.initializers]
        self.outputs = [x.name for x in graph.output]
        self.nodes = list(self._nodes(graph.node, opsets[0]))
        self.origins = dict(self._origins(graph))

    def _origins(self, graph: onnx.GraphProto) -> Iterator[tuple[str, str]]:
        """Each tensor that the exporter stored in place of one parameter, and that one's name."""
        parameters = set(re.findall(r"PARAMETER target='([^'\n]+)'", _metadata(graph, _SIGNATURE)))
        for value in graph.value_info:
            sources = parameters & set(re.findall(r"'([^']+)'", _metadata(value, _FOLDED_FROM)))
            if len(sources) == 1 and sources.isdisjoint(self.initializers):
                yield value.name, sources.pop()

    def read(self, tensor: TensorProto) -> Array:
        try:
            if tensor.data_location != TensorProto.EXTERNAL:
                return numpy_helper.to_array(tensor)
            entries = {entry.key: entry.value for entry in tensor.external_data}
            dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
            path = self._weights_file(entries["location"])
            offset = int(entries.get("offset", 0))
            return np.fromfile(path, dtype, prod(tensor.dims), offset=offset).reshape(tensor.dims)
        except (OSError, ValueError, KeyError, TypeError, OverflowError):
            raise XlsxformerError(
                f"the numbers of {readable(tensor.name)} are damaged or cut short. {AGAIN}"
            ) from None

    def _weights_file(self, location: str) -> Path:
        """In the Hub's cache the model is a link, and the files beside it lead to one folder."""
        shown = readable(location)
        outside = XlsxformerError(
            f"its weights file {shown} is outside the model's folder, and is not read. "
            "Export the model again, with its weights inside it or beside it."
        )
        if Path(location).is_absolute() or ".." in Path(location).parts:
            raise outside
        self._fetch(location)
        path = (self.path.parent / location).resolve()
        real = self.path.resolve().parent
        is_cached = real.name == "blobs" and path.parent == real
        if not (is_cached or path.is_relative_to(self.path.parent.resolve())):
            raise outside
        if not path.is_file():
            raise XlsxformerError(f"its weights file {shown} is missing. Put it beside the model.")
        return path

    def _nodes(self, protos: Iterable[NodeProto], opset: int) -> Iterator[Node]:
        module = ""
        for proto in protos:
            name = readable(proto.name)
            found = _module_of(name, proto)
            module = module if found is None else found  # an optimiser's node has none
            op = readable(proto.op_type)
            node = Node(op=op, opset=opset, inputs=(), outputs=(), name=name, module=module)
            _check_kind(node, proto)
            node = self.filled_in(node, proto)
            # The old exporter stores equal weights once, and names the others in this way.
            if node.op == "Identity" and found is None and node.operand(0) in self.initializers:
                self.initializers[node.outputs[0]] = self.initializers[node.inputs[0]]
            else:
                yield node

    def filled_in(self, node: Node, proto: NodeProto) -> Node:
        """The node with the operator, operands and attributes of another."""
        attributes = {x.name: self.attribute(x) for x in proto.attribute}
        return node.changed(
            op=proto.op_type,
            inputs=tuple(proto.input),
            outputs=tuple(proto.output),
            attributes={k: x for k, x in attributes.items() if x is not None},
        )

    def attribute(self, attribute: AttributeProto) -> Any:
        """A number, a text, a list of either that is not empty, or an array. Otherwise None."""
        match attribute.type:
            case AttributeProto.INT:
                return attribute.i
            case AttributeProto.INTS:
                return list(attribute.ints) or None
            case AttributeProto.FLOAT:
                return float(widened(np.array(attribute.f, np.float32)))
            case AttributeProto.FLOATS:
                return widened(np.array(attribute.floats, np.float32)).tolist() or None
            case AttributeProto.STRING:
                return readable(attribute.s)
            case AttributeProto.STRINGS:
                return [readable(x) for x in attribute.strings] or None
            case AttributeProto.TENSOR:
                return self.read(attribute.t)
        return None


def _metadata(proto: NodeProto | onnx.GraphProto | onnx.ValueInfoProto, key: str) -> str:
    entries: dict[str, str] = {entry.key: entry.value for entry in proto.metadata_props}
    return entries.get(key, "")


def _module_of(node_name: str, proto: NodeProto) -> str | None:
    """The module that a node came from, or None if the file does not say.

    Today's exporter lists the modules in the node's metadata, from the outermost to the operator
    itself. The old one names the node by its path, as in "/net/net.0/Gemm".
    """
    try:
        return readable(str(ast.literal_eval(_metadata(proto, _SCOPES)[:10_000])[:-1][-1]))
    except (LookupError, ValueError, SyntaxError, TypeError, RecursionError):
        pass
    if not node_name.startswith("/"):
        return None
    parts: list[str] = []
    for part in node_name.split("/")[1:-1]:
        if parts and part.startswith(f"{parts[-1]}."):
            parts.pop()
        parts.append(part)
    return ".".join(parts)


def widened(values: Array) -> Array:
    """As float64. A float32 becomes the shortest decimal that stands for it, such as 0.1."""
    if values.dtype != np.float32:
        return values.astype(float)
    distinct, places = np.unique(values, return_inverse=True)
    return np.asarray(distinct.astype(str).astype(float)[places]).reshape(values.shape)


def _parse(path: Path) -> onnx.ModelProto:
    try:
        if path.stat().st_size >= _LARGEST_FILE:
            raise XlsxformerError("it has over 2 GB, which no ONNX file can. Use a smaller model.")
        model = onnx.load_model(path, format="protobuf", load_external_data=False)
        return inliner.inline_local_functions(model) if model.functions else model
    except OSError as error:
        raise XlsxformerError(f"it cannot be read: {error.strerror}. Check the name.") from None
    except (DecodeError, RuntimeError, ValueError, onnx.checker.ValidationError):
        raise XlsxformerError(f"it is damaged, or no ONNX model. {AGAIN}") from None


def _check_kind(node: Node, proto: NodeProto) -> None:
    """Refuse what no folding could remove."""
    if any(word in node.op for word in _QUANTISED):
        raise node.refusal("works on quantised numbers. Export the model before it is quantised.")
    if node.op in operators.CONTROL_FLOW:
        raise node.refusal(
            "is control flow, and a sheet computes the same steps for every input. "
            "Export the model with fixed sizes, and with torch.where in place of a branch."
        )
    if node.op in operators.RANDOM:
        raise node.refusal("draws random numbers. Call model.eval(), or make them an input.")
    if proto.domain not in ("", "ai.onnx") or not onnx.defs.has(node.op):
        raise unknown_operator(node)


def unknown_operator(node: Node) -> XlsxformerError:
    return node.refusal(
        f"needs the operator {node.op}, which has no formulas. "
        "Write that step with the operators in docs/onnx.md."
    )
