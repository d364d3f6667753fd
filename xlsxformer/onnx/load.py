"""From an ONNX file, or a folder or repository that has one, to a `Source`."""

from collections.abc import Callable, Mapping
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ValueInfoProto, helper

from xlsxformer.errors import XlsxformerError, require_extra
from xlsxformer.features.tokens.tokenizers.base import Subword
from xlsxformer.lazy_mapping import LazyMapping
from xlsxformer.onnx import inputs as given_inputs
from xlsxformer.onnx.file import OnnxFile, widened
from xlsxformer.onnx.folding import Type
from xlsxformer.onnx.inputs import LARGEST, Declared
from xlsxformer.onnx.names import readable
from xlsxformer.onnx.network import read_network
from xlsxformer.onnx.spec import INFINITY, Array, Network, Port, Shape, Source, Spec, Weight
from xlsxformer.spec.keys import Use
from xlsxformer.spec.parse import parse_keys
from xlsxformer.texts import text

_TOKENIZER_FILES = ("tokenizer.json", "vocab.txt", "vocab.json")
# The inputs of a Transformers model that follow from a text.
_FROM_TEXT = {"input_ids": "ids", "attention_mask": "mask"}
_FIXED_BY_TEXT: dict[str, Callable[[int], Array]] = {
    "token_type_ids": np.zeros,
    "position_ids": np.arange,
}
_EXAMPLE = "The cat sat on the mat."
_BYTES_A_TOKEN = 8


def load_onnx(
    path: Path,
    settings: Mapping[str, object],
    inputs: Mapping[str, object],
    folder: Path | None = None,
    fetch: Callable[[str], object] = str,
) -> Source:
    """`folder` may have a tokenizer, and `fetch` downloads a file of weights by its name."""
    _check_settings(settings)
    file = OnnxFile(path, fetch)
    declared = [_declared(x) for x in file.inputs]
    given = given_inputs.given_values(inputs, declared)
    ids = next((x for x in declared if x.name == "input_ids" and len(x.sizes) == 2), None)
    has_tokenizer = folder and any((folder / name).is_file() for name in _TOKENIZER_FILES)
    reads_text = bool(ids and has_tokenizer and "input_ids" not in given)
    if "max_tokens" in settings and not reads_text:
        raise XlsxformerError("max_tokens: this model reads no text. Set its sizes with --input.")

    known = {name: values.shape for name, values in given.items()}
    from_text = []
    if ids and reads_text:
        names = _FROM_TEXT.keys() | _FIXED_BY_TEXT.keys()
        from_text = [x.name for x in declared if x.name in names and x.name not in given]
        known |= dict.fromkeys(from_text, (1, _max_tokens(ids, settings)))
    shapes, defaults = given_inputs.fix_sizes(declared, known)
    masks = {name for name, values in given.items() if (values < -LARGEST).any()}
    network = read_network(file, *_live_and_fixed(declared, shapes, from_text), masks)
    ports = [given_inputs.with_range(network, x, given.get(x.tensor)) for x in network.inputs]
    fed = {name: _FROM_TEXT[name] for name in from_text if name in _FROM_TEXT}
    ports = [x.model_copy(update={"from_text": fed.get(x.tensor, "")}) for x in ports]
    network = network.model_copy(update={"inputs": tuple(ports)})

    keys: dict[str, Any] = {"name": readable(path.stem)}
    tokenizer = None
    if folder and reads_text:
        tokenizer = _tokenizer(folder, ports)
        keys |= _text_keys(tokenizer, shapes["input_ids"][1])
    spec = parse_keys(Spec, {**keys, **settings, "kind": "onnx", "network": network})
    typed = [port for port in ports if not port.from_text]
    examples = {x.tensor: _first_values(spec, x, given.get(x.tensor)) for x in typed}
    weights = {f"w_{x.block}": x for x in network.weights}
    matrices = LazyMapping(weights, lambda name: _matrix(file, network, weights[name]))
    remarks = _remarks(spec, typed, given, defaults)
    return Source(spec, examples, tokenizer, weights=matrices, remarks=remarks)


def _check_settings(settings: Mapping[str, object]) -> None:
    settable = Spec.keys_for(Use.RUN) | {"max_tokens"}
    for key in settings:
        if key not in settable:
            raise XlsxformerError(
                f"{key} is no setting of an ONNX model. You can set {', '.join(sorted(settable))}."
            )


def _declared(value: ValueInfoProto) -> Declared:
    name = readable(value.name)
    tensor = value.type.tensor_type
    try:
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    except KeyError:
        dtype = np.dtype(object)
    is_number = Type(dtype, ()).kind or np.issubdtype(dtype, np.integer)
    if not (is_number and tensor.HasField("shape") and name == value.name):
        raise XlsxformerError(
            f"its input {name} is no tensor of plain numbers with a known rank. "
            "Export the model with example tensors of float32, int64 or bool."
        )
    sizes: list[int | str] = []
    for axis, dim in enumerate(tensor.shape.dim):
        is_fixed = dim.HasField("dim_value") and dim.dim_value >= 0
        sizes.append(dim.dim_value if is_fixed else readable(dim.dim_param) or f"{name}[{axis}]")
    return Declared(name, dtype, tuple(sizes))


def _max_tokens(ids: Declared, settings: Mapping[str, object]) -> int:
    exported = ids.sizes[1]
    wanted = settings.get("max_tokens", exported if isinstance(exported, int) else 16)
    if type(wanted) is not int or not 1 <= wanted <= 1024:
        raise XlsxformerError(
            f"max_tokens: {wanted!r} is no whole number from 1 to 1024. Give one."
        )
    if any(isinstance(x, int) and x != y for x, y in zip(ids.sizes, (1, wanted), strict=True)):
        raise XlsxformerError(
            f"{ids}, and a text needs 1 × {wanted}. Export the model with free sizes, "
            "or leave max_tokens out."
        )
    return wanted


def _live_and_fixed(
    declared: list[Declared], shapes: Mapping[str, Shape], from_text: list[str]
) -> tuple[dict[str, Type], dict[str, Array]]:
    """An input that is empty, or the same for every text, is a constant."""
    live = {}
    fixed = {}
    for name, dtype, _ in declared:
        shape = shapes[name]
        if not prod(shape):
            fixed[name] = np.empty(shape, dtype)
        elif name in from_text and name in _FIXED_BY_TEXT:
            fixed[name] = _FIXED_BY_TEXT[name](prod(shape)).astype(dtype).reshape(shape)
        else:
            live[name] = Type(dtype, shape)
    return live, fixed


def _tokenizer(folder: Path, ports: list[Port]) -> Subword:
    require_extra("hf")
    from xlsxformer.features.tokens.tokenizers.pretrained import load_pretrained  # needs the extra

    high = next(port.high for port in ports if port.from_text == "ids")
    if high is None:
        raise XlsxformerError("its input_ids look up no table. Give them with --input.")
    return load_pretrained(folder, high + 1)


def _text_keys(tokenizer: Subword, max_tokens: int) -> dict[str, Any]:
    words = _EXAMPLE.split()
    while words[1:] and len(tokenizer.encode(" ".join(words))) > max_tokens:
        words.pop()
    return {
        "text": " ".join(words),
        "tokenizer": tokenizer.joining,
        "max_tokens": max_tokens,
        "max_bytes": min(_BYTES_A_TOKEN * max_tokens, 1024),
    }


def _first_values(spec: Spec, port: Port, given: Array | None) -> Array:
    tensor = spec.network.tensors[port.tensor]
    if given is None:
        return given_inputs.seeded(port, tensor, spec.seed)
    values = widened(given).clip(-INFINITY).reshape(tensor.matrix_shape)
    if objection := given_inputs.objection(port, tensor, values):
        raise XlsxformerError(f"--input: {port.name} {objection}. Change the values.")
    return values


def _matrix(file: OnnxFile, network: Network, weight: Weight) -> Array:
    values = file.read(file.initializers[weight.tensor])
    matrix = values.transpose(weight.down + weight.across).reshape(network.weight_shape(weight))
    return matrix if matrix.dtype == float else matrix.astype(np.float32, copy=False)


def _remarks(
    spec: Spec, typed: list[Port], given: Mapping[str, Array], defaults: Mapping[str, int]
) -> tuple[str, ...]:
    remarks = []
    if seeded := [port.name for port in typed if port.tensor not in given]:
        remarks.append(text(spec.lang, "onnx.remark.seeded", names=", ".join(seeded)))
    if defaults:
        sizes = ", ".join(f"{name} = {size}" for name, size in defaults.items())
        remarks.append(text(spec.lang, "onnx.remark.free_sizes", sizes=sizes))
    return tuple(remarks)
