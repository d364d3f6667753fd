"""From a file and the sizes of its inputs to the graph that a workbook stores.

That includes which tensors are weights, what each is called, and how it lies in its block.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from math import prod

import numpy as np
from onnx import TensorProto, helper

from xlsxformer.errors import XlsxformerError
from xlsxformer.onnx import names, operators
from xlsxformer.onnx.file import AGAIN, OnnxFile, widened
from xlsxformer.onnx.folding import Folding, Type
from xlsxformer.onnx.spec import INFINITY, Array, Network, Node, Port, Tensor, Weight
from xlsxformer.spec.weights import MAX_WEIGHTS

MOST_STORED = 2_000_000  # fixed numbers in the stored graph
_CAST_TO = {"float": TensorProto.DOUBLE, "int": TensorProto.INT64, "bool": TensorProto.BOOL}
# The workbook's own blocks have these names, or the package reads such a block as a text.
_TAKEN_INPUTS = ("text", "learning_rate", "wanted")
_TAKEN_OUTPUTS = ("text", "hint", "status", "checks", "exercise", "loss_after")
_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16)
_MASKING = -1e30  # no learned number is below this
_MULTIPLYING = operators.RECURRENT | {"Conv", "Gemm", "MatMul"}
# The names that an exporter makes up. Others are the author's.
_MADE_UP = re.compile(
    r"onnx::.*|/.*|\d+|"
    r"(val|const|convert_element_type|embedding|expand|full|full_like|ones|ones_like|permute"
    r"|scalar_tensor|scalar_tensor_default|slice|t|transpose|unsqueeze|view|zeros|zeros_like"
    r"|_to_copy|new_zeros|new_ones)(_\d+)?"
)


def read_network(
    file: OnnxFile, inputs: Mapping[str, Type], fixed: Mapping[str, Array], infinite: set[str]
) -> Network:
    """`inputs` get cells, of which the `infinite` may hold minus infinity. The rest are `fixed`."""
    _check_count(file)
    found = set(_find_weights(file))
    folding = Folding(file)
    folding.types |= inputs
    folding.infinite |= infinite
    for name, values in fixed.items():
        folding.add_constant(name, values)
    read = {name for node in file.nodes for name in node.inputs}.union(file.outputs)
    for name, tensor in file.initializers.items():
        if name in found:
            dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
            folding.types[name] = Type(dtype, tuple(tensor.dims))
        elif name in read:
            folding.add_constant(name, file.read(tensor))
    for node in file.nodes:
        folding.add(node)
    for name in file.outputs:
        if name not in folding.types or not prod(folding.types[name].shape):
            raise XlsxformerError(f"its output {names.readable(name)} has no numbers. {AGAIN}")

    results = [folding.original(name) for name in file.outputs]
    if weight := next((name for name in results if name in found), None):
        raise XlsxformerError(f"its output is the weight {names.readable(weight)}. Drop it.")
    nodes = [_widened(node, folding) for node in _needed(folding.nodes, results)]
    tensors = _tensors(folding, nodes, [*inputs, *results])
    ports = _ports(list(inputs), list(inputs), set(_TAKEN_INPUTS))
    return Network(
        inputs=tuple(x.model_copy(update={"is_infinite": x.tensor in infinite}) for x in ports),
        outputs=tuple(_outputs(file.outputs, results, tensors)),
        weights=tuple(_place_weights(found, nodes, tensors, file.origins)),
        nodes=tuple(nodes),
        tensors=tensors,
        unguarded=tuple(_unguarded(nodes, folding.infinite)),
    )


def _needed(nodes: Sequence[Node], results: Sequence[str]) -> list[Node]:
    wanted = set(results)
    kept = []
    for node in reversed(nodes):
        if wanted.intersection(filter(None, node.outputs)):
            wanted.update(node.inputs)
            kept.append(node)
    return kept[::-1]


def _widened(node: Node, folding: Folding) -> Node:
    """Cells have one type of float and one of whole number."""
    if node.op != "Cast":
        return node
    to = _CAST_TO[folding.types[node.outputs[0]].kind or "int"]
    return node.changed(attributes={"to": to})


def _tensors(folding: Folding, nodes: Sequence[Node], ends: Sequence[str]) -> dict[str, Tensor]:
    whole = Node(op="output", opset=0, inputs=tuple(ends), outputs=())
    tensors = {}
    stored = 0
    for node in (*nodes, whole):
        for name in (*node.inputs, *node.outputs):
            if not name or name in tensors:
                continue
            found = folding.types[name]
            values = folding.constants.get(name)
            if not (found.kind or np.issubdtype(found.dtype, np.integer)):
                raise node.refusal(f"reads {found.dtype.name}. Export the model in float32.")
            if values is not None and not found.kind:
                raise node.refusal(
                    "has quantised weights. Export the model before it is quantised."
                )
            stored += 0 if values is None else values.size
            if stored > MOST_STORED:
                raise node.too_large(stored, "fixed numbers", MOST_STORED)
            text = None if values is None else _as_text(node, values, found.kind == "float")
            tensors[name] = Tensor(kind=found.kind or "int", shape=found.shape, values=text)
    return tensors


def _as_text(node: Node, values: Array, is_float: bool) -> str:
    if not is_float:
        return " ".join(map(str, values.astype(np.int64).ravel().tolist()))
    numbers = widened(values).clip(-INFINITY, INFINITY).ravel()
    if np.isnan(numbers).any():
        raise node.refusal("reads NaN, which no cell can hold. Check the model's weights.")
    return " ".join(repr(x).removesuffix(".0") for x in numbers.tolist())


def _ports(given: Sequence[str], tensors: Sequence[str], taken: set[str]) -> Iterator[Port]:
    for name, tensor in zip(given, tensors, strict=True):
        block = names.unused(names.identifier(name) or "tensor", taken)
        taken.add(block)
        yield Port(name=names.readable(name), tensor=tensor, block=block)


def _outputs(
    given: Sequence[str], results: Sequence[str], tensors: Mapping[str, Tensor]
) -> Iterator[Port]:
    """Only one number can be `out_loss`."""
    taken = set(_TAKEN_OUTPUTS)
    for name, result in zip(given, results, strict=True):
        is_number = tensors[result].kind == "float" and prod(tensors[result].shape) == 1
        if names.identifier(name) == "loss" and not is_number:
            taken.add("loss")
    return _ports(given, results, taken)


def _unguarded(nodes: Sequence[Node], infinite: set[str]) -> Iterator[str]:
    guarded = {name for node in nodes if node.op == "Where" for name in node.inputs}
    for node in nodes:
        is_masked = node.op in operators.SOFTMAXES and node.inputs[0] in infinite
        if is_masked and node.outputs[0] not in guarded:
            yield node.outputs[0]


def _check_count(file: OnnxFile) -> None:
    """Refuse too many weights by their declared sizes, before any is read."""
    total = 0
    unseen = dict(file.initializers)
    for node in file.nodes:
        total += sum(abs(prod(unseen.pop(x).dims)) for x in node.inputs if x in unseen)
        if total > MAX_WEIGHTS:
            raise node.too_large(total, "weights", MAX_WEIGHTS)


def _find_weights(file: OnnxFile) -> Iterator[str]:
    """The stored tensors that a user may edit. The rest are sizes, masks and plain numbers."""
    settings: set[str] = set()
    factors: set[str] = set()
    computed_with = set(file.outputs)  # and not only compared
    readers: dict[str, Node] = {}
    for node in reversed(file.nodes):
        readers |= dict.fromkeys(node.inputs, node)
        settings |= node.settings
        if node.op in _MULTIPLYING:
            factors.update(node.inputs[:4])
        hands_on = node.op in operators.MOVES
        if node.op not in operators.COMPARISONS and (
            not hands_on or computed_with.intersection(node.outputs)
        ):
            computed_with.update(node.inputs)

    for name, tensor in file.initializers.items():
        if tensor.data_type not in _FLOATS or name in settings or name not in readers:
            continue
        try:
            values = file.read(tensor)
        except XlsxformerError as error:
            raise readers[name].refusal(f"cannot get its weights: {error}") from None
        if not (values.size and np.isfinite(values).all() and values.min() > _MASKING):
            continue
        is_mask = name not in computed_with and np.isin(values, (0, 1)).all()
        is_filler = not values.any() and name not in file.origins  # a class token may start at 0
        is_plain = _MADE_UP.fullmatch(name) and (values.size == 1 or is_filler)
        if name in factors or not (is_mask or is_plain):
            yield name


def _place_weights(
    found: set[str],
    nodes: Sequence[Node],
    tensors: Mapping[str, Tensor],
    origins: Mapping[str, str],
) -> Iterator[Weight]:
    """In the order of first use. A factor is laid so that it multiplies from the right."""
    waiting = set(found)
    taken: set[str] = set()
    for node in nodes:
        for place, name in enumerate(node.inputs):
            if name in waiting:
                waiting.remove(name)
                weight = _placed(node, place, len(tensors[name].shape), origins.get(name))
                block = names.unused(weight.block, taken)
                taken.add(block)
                yield weight.model_copy(update={"block": block})


def _placed(node: Node, place: int, rank: int, origin: str | None) -> Weight:
    """`origin` is the parameter that the exporter made this tensor from, if that is known."""
    name = node.inputs[place]
    axes = tuple(range(rank))
    down = axes[:-1]
    across = axes[-1:]
    use = "other"
    role = "weight"
    is_norm = node.op.endswith("Normalization")
    if node.op == "Conv" and place == 1:
        use = "kernel"
        down = (*axes[2:], 1)
        across = (0,)
    elif node.op in operators.RECURRENT and place in (1, 2):
        use = "matrix"
        role = "weight_ih" if place == 1 else "weight_hh"
        down, across = across, down
    elif node.op in ("Gemm", "MatMul") and place < 2:
        use = "matrix"
        if place == 1 and node.attributes.get("transB"):
            down, across = across, down
    elif node.op == "Gather":
        use = "table"
    elif (node.op in _MULTIPLYING and place < 4) or (is_norm and place == 2):
        use = role = "bias"
    elif is_norm and place == 1:
        use = "gain"
    elif rank == 1:
        use = {"Add": "bias", "Mul": "gain"}.get(node.op, use)

    if not _MADE_UP.fullmatch(name):
        own = name
    elif origin and node.op not in operators.RECURRENT:  # whose gates ONNX puts in another order
        own = origin
    else:  # a matrix that the exporter transposed has lost its name
        own = f"{node.module}_{role}" if use != "other" else f"{node.module}_{name}"
    block = names.identifier(own) or role
    return Weight.model_validate(
        {"tensor": name, "block": block, "down": down, "across": across, "use": use}
    )
