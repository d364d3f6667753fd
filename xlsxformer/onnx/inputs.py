"""A graph's inputs: their sizes, their first values, and the whole numbers that they accept."""

import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from xlsxformer.errors import XlsxformerError
from xlsxformer.onnx import operators
from xlsxformer.onnx.spec import Array, Network, Port, Shape, Tensor
from xlsxformer.tabular import read_tables

LARGEST = 1_000_000_000  # that an input cell takes
_FREE_SIZE = 8  # but for a batch, which has 1 entry, and a cache, which has none
_MOST_CELLS = 1_000_000
_WIDEST = 16_000


class Declared(NamedTuple):
    """An input as the file has it."""

    name: str
    dtype: np.dtype[Any]
    sizes: tuple[int | str, ...]  # a free size is its name

    def __str__(self) -> str:
        return f"{self.name} is {shape_text(self.sizes)}"


def shape_text(sizes: Iterable[int | str]) -> str:
    return " × ".join(map(str, sizes)) or "one number"


def given_values(given: Mapping[str, object], declared: list[Declared]) -> dict[str, Array]:
    """The arrays, tensors and files that the user gives, by the input's name in the file."""
    values = {}
    for key, source in given.items():
        name = _input_named(str(key).strip(), [x.name for x in declared])
        values[name] = _numbers(name, source)
    return values


def _input_named(key: str, names: list[str]) -> str:
    alike = [name for name in names if key.lower() in (name.lower(), f"in_{name.lower()}")]
    if key in names or len(alike) == 1:
        return key if key in names else alike[0]
    raise XlsxformerError(f"--input {key}: there is no such input. It has {', '.join(names)}.")


def _numbers(name: str, source: Any) -> Array:
    if isinstance(source, str | Path):
        source = _read(Path(source))
    try:
        if hasattr(source, "detach"):  # a tensor of PyTorch's
            source = source.detach().cpu()
            source = source.float() if "bfloat16" in str(source.dtype) else source
        values = np.asarray(source)
        if values.dtype.name in ("bfloat16", "float16"):
            values = values.astype(np.float32)
        if values.dtype.kind in "biuf" and (values <= LARGEST).all():
            return values
    except (TypeError, ValueError, RuntimeError):
        pass
    raise XlsxformerError(
        f"--input {name}: cells take only numbers up to {LARGEST:,}, and no NaN, in rows of equal "
        "length. Change the values."
    )


def _read(path: Path) -> Array:
    if path.suffix.lower() == ".npy":
        try:
            return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
        except (OSError, ValueError, EOFError) as error:
            cause = getattr(error, "strerror", None) or "it is no array of numbers"
            raise XlsxformerError(
                f"{path} cannot be read: {cause}. Save it with np.save."
            ) from None
    rows: list[list[float]] = []
    for table in read_tables(path)[:1]:
        for row in table.rows:
            numbers = [_number(cell) for cell in row.cells.values()]
            if not rows and all(x is None for x in numbers):  # a title or a header
                continue
            has_gap = max(row.cells) - min(row.cells) >= len(numbers)
            if None in numbers or has_gap or (rows and len(numbers) != len(rows[0])):
                raise table.error(row, "each row needs as many numbers as the first, and no text.")
            rows.append([x or 0.0 for x in numbers])
    if not rows:
        raise XlsxformerError(f"{path} has no numbers. Give a .npy file, or a .csv of numbers.")
    return np.array(rows)


def _number(cell: str) -> float | None:
    word = cell.strip().lower().replace("−", "-")
    if re.fullmatch(r"-?\d+,\d+(e[-+]?\d+)?", word):  # a decimal comma
        word = word.replace(",", ".")
    try:
        return float({"true": "1", "false": "0"}.get(word, word))
    except ValueError:
        return None


def fix_sizes(
    declared: list[Declared], given: Mapping[str, Shape]
) -> tuple[dict[str, Shape], dict[str, int]]:
    """The shape of each input, and the free sizes that nothing gave, each with its default."""
    free: dict[str, int] = {}
    for one in sorted(declared, key=lambda x: len(given.get(x.name, ())) != len(x.sizes)):
        if one.name in given:
            shape = _fitted(one, given[one.name], free)
            free |= {x: n for x, n in zip(one.sizes, shape, strict=True) if isinstance(x, str)}
    defaults: dict[str, int] = {}
    shapes = {}
    for one in declared:
        for axis, size in enumerate(one.sizes):
            if isinstance(size, str) and size not in free:
                free[size] = defaults[size] = _default(size, axis, len(one.sizes))
        shapes[one.name] = tuple(free[x] if isinstance(x, str) else x for x in one.sizes)
        _check_size(one.name, shapes[one.name])
    return shapes, defaults


def _default(name: str, axis: int, rank: int) -> int:
    if re.fullmatch(r"past\w*", name):
        return 0
    is_batch = "batch" in name.lower() or (axis == 0 and rank > 1 and "seq" not in name.lower())
    return 1 if is_batch else _FREE_SIZE


def _fitted(declared: Declared, shape: Shape, free: Mapping[str, int]) -> Shape:
    """The values have the input's own shape; or they are its cells, with the last axis across."""
    sizes = [free.get(x, x) if isinstance(x, str) else x for x in declared.sizes]
    found = list(shape)
    if len(shape) != len(sizes) and len(shape) <= 2:
        found = [1 if isinstance(x, str) else x for x in sizes]
        if len(sizes) > 1 and shape:
            found[-1] = shape[-1]
        unknown = [axis for axis, x in enumerate(sizes[:-1] or sizes) if isinstance(x, str)]
        if unknown and all(found):
            found[unknown[-1]] = int(np.prod(shape) // np.prod(found))
    elif len(shape) < len(sizes):
        found = [1] * (len(sizes) - len(shape)) + found
    named = dict(zip(sizes, found, strict=False))
    expected = [named.get(x) if isinstance(x, str) else x for x in sizes]
    if found != expected or prod(found) != prod(shape):
        wanted = declared._replace(sizes=tuple(sizes))
        raise XlsxformerError(
            f"--input: {wanted}, and the values are {shape_text(shape)}. Give them in that shape, "
            "or as rows with the last axis across."
        )
    return tuple(found)


def _check_size(name: str, shape: Shape) -> None:
    if prod(shape) > _MOST_CELLS or prod(shape[-1:]) > _WIDEST or min(shape, default=0) < 0:
        raise XlsxformerError(
            f"its input {name} is {shape_text(shape)}, and the limit is {_MOST_CELLS:,} numbers "
            f"in rows of {_WIDEST:,}. Use a smaller input."
        )


def with_range(network: Network, port: Port, given: Array | None) -> Port:
    """The port with the least and the greatest whole number that it takes, if it has those."""
    kind = network.tensors[port.tensor].kind
    ranges = list(_indexed(network, port.tensor, 0)) if kind == "int" else []
    is_mask = "mask" in port.block and (given is None or np.isin(given, (0, 1)).all())
    if ranges:
        low = max(0, *(first for first, _ in ranges))
        if given is not None and given.min() < 0:  # ONNX counts those from the end
            low = max(2 * first - stop for first, stop in ranges)
        high = min(stop for _, stop in ranges) - 1
        return port.model_copy(update={"low": low, "high": high})
    if kind == "bool" or (kind == "int" and is_mask):
        return port.model_copy(update={"low": 0, "high": 1})
    return port


def _indexed(network: Network, name: str, shift: int) -> Iterator[tuple[int, int]]:
    """For each table that a tensor indexes: the values for its first row, and past its last."""
    for node in network.readers.get(name, ()):
        others = [x for x in node.inputs if x != name]
        if node.op in operators.LOOKUPS and node.inputs[1] == name:
            rows = network.tensors[node.inputs[0]].shape[node.attributes["axis"]]
            yield -shift, rows - shift
        elif node.op in operators.MOVES:
            for result in node.outputs:
                yield from _indexed(network, result, shift)
        elif node.op in ("Add", "Sub") and others and network.tensors[others[0]].values:
            offsets = network.constant(others[0])
            if node.op == "Add" or node.inputs[0] == name:
                for offset in {int(offsets.min()), int(offsets.max())}:
                    moved = shift + offset if node.op == "Add" else shift - offset
                    yield from _indexed(network, node.outputs[0], moved)


def objection(port: Port, tensor: Tensor, values: Array) -> str:
    """Why an input cannot take these numbers, or nothing."""
    if tensor.kind != "float" and (values % 1).any():
        return "takes only whole numbers"
    if tensor.kind != "float" and values.min() < -LARGEST:
        return f"takes no number below -{LARGEST:,}"
    if port.low is None or port.high is None:
        return ""
    fits = port.low <= values.min() and values.max() <= port.high
    return "" if fits else f"takes only whole numbers from {port.low} to {port.high}"


def seeded(port: Port, tensor: Tensor, seed: int) -> Array:
    """First values of few digits. A mask of numbers is all 1, and one of truths ends in a 1."""
    random = np.random.default_rng([seed, zlib.crc32(port.block.encode())])
    shape = tensor.matrix_shape
    if tensor.kind == "bool":
        return np.broadcast_to(np.arange(shape[1]) == shape[1] - 1, shape).astype(float)
    if "mask" in port.block:
        return np.ones(shape)
    if tensor.kind == "float":
        return random.normal(size=shape).round(2)
    high = 1 if port.high is None else port.high
    return random.integers(port.low or 0, high, shape, endpoint=True).astype(float)
