"""The keys of an ONNX model. Among them is its graph, with every size fixed and folded."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from xlsxformer.errors import XlsxformerError
from xlsxformer.features.tokens.tokenizers.base import Tokenizer
from xlsxformer.onnx.operators import SETTINGS, STORED
from xlsxformer.source import BaseSource
from xlsxformer.spec.keys import BaseSpec, Use
from xlsxformer.spec.weights import Shapes
from xlsxformer.transformer.spec import Spec as TransformerSpec
from xlsxformer.transformer.spec import parse_spec

INFINITY = 1e100  # what a cell holds in its place
NEARLY_INFINITE = 1e90  # a number beyond this came from an infinity
DTYPES = {"float": np.float64, "int": np.int64, "bool": np.bool_}

Array = NDArray[Any]
Shape = tuple[int, ...]
Kind = Literal["float", "int", "bool"]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Node(_Frozen):
    """One operator of the graph. An operand or result that is left out has the name ""."""

    op: str
    opset: int
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Any] = {}
    name: str = ""
    module: str = ""  # as in "h.0.attn"; "" is the model itself
    part_of: str = ""  # the operator from whose definition it comes

    def operand(self, place: int) -> str:
        return self.inputs[place] if place < len(self.inputs) else ""

    @property
    def settings(self) -> set[str]:
        """The operands that say how to compute, such as the shape of a Reshape."""
        return {self.operand(place) for place in SETTINGS.get(self.op, ())}

    def changed(self, **fields: object) -> "Node":
        return self.model_copy(update=fields)

    def refusal(self, cause: str) -> XlsxformerError:
        """`cause` goes on from the node's name, and ends with the remedy."""
        name = f"the node {self.name}" if self.name else "a node without a name"
        module = f"the module {self.module}" if self.module else "the top module"
        return XlsxformerError(f"{name} ({self.part_of or self.op}) in {module} {cause}")

    def too_large(self, count: int, what: str, limit: int) -> XlsxformerError:
        return self.refusal(
            f"brings the workbook to {count:,} {what}, and the limit is {limit:,}. "
            "Use smaller inputs or a smaller model."
        )


class Tensor(_Frozen):
    kind: Kind
    shape: Shape
    values: str | None = None  # of a constant: in row-major order, with spaces between them

    @property
    def matrix_shape(self) -> tuple[int, int]:
        """As an input or output: its last axis goes across, and all others down."""
        return prod(self.shape[:-1]), prod(self.shape[-1:])


class Port(_Frozen):
    """An input or an output of the graph."""

    name: str  # the author's
    tensor: str
    block: str  # its defined name, without `in_` or `out_`
    low: int | None = None  # the range of an input of whole numbers, where that is known
    high: int | None = None
    is_infinite: bool = False  # it is a mask whose first values have minus infinity among them
    from_text: Literal["", "ids", "mask"] = ""  # what the tokenizer gives it, in place of cells


class Weight(_Frozen):
    """How a tensor lies in its block: which of its axes go down, and which across."""

    tensor: str
    block: str  # its defined name, without `w_`
    down: tuple[int, ...]
    across: tuple[int, ...]
    use: Literal["matrix", "bias", "gain", "table", "kernel", "other"]


class Network(_Frozen):
    inputs: tuple[Port, ...] = ()
    outputs: tuple[Port, ...] = ()
    weights: tuple[Weight, ...] = ()
    nodes: tuple[Node, ...] = ()
    tensors: dict[str, Tensor] = {}
    # The results of the softmaxes for which ONNX gives NaN if a mask hides a whole row.
    unguarded: tuple[str, ...] = ()

    @cached_property
    def readers(self) -> dict[str, list[Node]]:
        """For each tensor, the nodes that read it, once for each time that they do."""
        readers = defaultdict(list)
        for node in self.nodes:
            for name in node.inputs:
                readers[name].append(node)
        return readers

    def constant(self, name: str) -> Array:
        tensor = self.tensors[name]
        words = (tensor.values or "").split()
        values = np.array(words, float if tensor.kind == "float" else np.int64)
        return values.astype(DTYPES[tensor.kind]).reshape(tensor.shape)

    def weight_shape(self, weight: Weight) -> tuple[int, int]:
        shape = self.tensors[weight.tensor].shape
        return prod(shape[x] for x in weight.down), prod(shape[x] for x in weight.across)

    def as_tensor(self, weight: Weight, matrix: Array) -> Array:
        """The tensor whose numbers a weight's block holds."""
        order = weight.down + weight.across
        shape = self.tensors[weight.tensor].shape
        return matrix.reshape([shape[x] for x in order]).transpose(np.argsort(order).tolist())


class Spec(BaseSpec):
    network: Network = Network()
    # Only a model with a tokenizer uses these.
    text: Annotated[str, Use.RUN, Use.CELL] = ""
    max_tokens: int = Field(16, ge=1, le=1024)
    max_bytes: Annotated[int, Use.RUN] = Field(128, ge=4, le=1024)
    tokenizer: str = ""
    unknown_token: str = ""

    def weight_shapes(self) -> Shapes:
        return {f"w_{x.block}": self.network.weight_shape(x) for x in self.network.weights}

    @property
    def single_precision(self) -> bool:
        return True

    @property
    def text_inputs(self) -> tuple[str, ...]:
        return ("in_text",) if self.tokenizer else ()

    @property
    def tokenizer_spec(self) -> TransformerSpec:
        """The keys in the form in which the live tokenizers take them."""
        keys = {"lang", "text", "max_tokens", "max_bytes", "tokenizer", "unknown_token"}
        return parse_spec({"architecture": "encoder-only", **self.model_dump(include=keys)})

    @property
    def judged_output(self) -> Port | None:
        """The output that `--backward` takes as the loss, or else measures a loss on."""
        tensors = self.network.tensors
        floats = [x for x in self.network.outputs if tensors[x.tensor].kind == "float"]
        return next((x for x in floats if x.block == "loss"), floats[0] if floats else None)

    def why_unread(self, key: str) -> str:
        if self.tokenizer:
            return "an ONNX model reads one text. Leave it out."
        return "this model has no tokenizer. Give its numbers with --input NAME=FILE."

    def conflicts(self) -> Iterator[str]:
        if not self.network.outputs:
            yield "kind: an ONNX model comes from its own file. Build MODEL.onnx."
        if self.layout != "sheets":
            yield "layout: an ONNX model has a sheet for each module. Leave the key out."
        for node in self.network.nodes:
            if node.op not in STORED:
                yield f"its graph has the operator {node.op!r}. Upgrade xlsxformer."


@dataclass(frozen=True)
class Source(BaseSource):
    """An ONNX model that is ready to be written as a workbook."""

    spec: Spec
    examples: Mapping[str, Array]  # the first values of each input, by its tensor's name
    tokenizer: Tokenizer | None = None
