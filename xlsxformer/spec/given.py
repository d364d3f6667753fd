"""The weights that a spec file gives, and which of them still apply after `--set`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file

from xlsxformer.errors import XlsxformerError, nearest
from xlsxformer.spec.keys import BaseSpec, Use
from xlsxformer.spec.parse import parse_keys
from xlsxformer.spec.weights import Shapes, Weights
from xlsxformer.texts import text


def fitting_weights(
    entry: object, spec_file: Path, spec: BaseSpec, shapes: Shapes, changed: Mapping[str, object]
) -> tuple[Weights, tuple[str, ...]]:
    """Those of the `weights` entry that outlast the changed keys, and what to say of the rest.

    `changed` has the value that each of those keys had before.
    """
    given = _read_weights(entry, spec_file)
    fitting = {name: w for name, w in given.items() if shapes.get(name) == w.shape}
    unfit = [name for name in given if name not in fitting]
    adding = {key: before for key, before in changed.items() if _only_adds(spec, key, before)}
    harmless = spec.keys_for(Use.RUN, Use.ROUTING) | adding.keys()
    reshaping = [key for key in changed if key not in harmless]
    if unfit and not reshaping:
        reshaping = [key for key in changed if key in spec.keys_for(Use.LENGTH)]
        if not reshaping:
            raise XlsxformerError(_misfit(unfit[0], given, shapes))

    other_model = reshaping if unfit else []
    if isinstance(entry, str):  # trained weights mean something only all together
        if reshaping:
            return {}, (text(spec.lang, "remark.untrained", keys=", ".join(reshaping)),)
        for name in spec.model_copy(update=adding).weight_shapes():
            if name not in given:
                raise XlsxformerError(
                    f"weights: the file has no {name}. Restore the spec that the weights were "
                    "trained with, or leave out the key to get seeded weights."
                )
        other_model = [key for key in changed if key in spec.keys_for(Use.ROUTING)]
    remarks = []
    if fitting and other_model:
        remarks.append(text(spec.lang, "carry.other_model", keys=", ".join(other_model)))
    if given and len(fitting) < len(shapes):
        count = len(shapes) - len(fitting)
        remarks.append(text(spec.lang, "remark.some_seeded", count=count, total=len(shapes)))
    return fitting, tuple(remarks)


def program_weights(given: Mapping[str, object], shapes: Shapes) -> dict[str, NDArray[np.float64]]:
    """Copies of the arrays that a program hands over, each checked against the spec."""
    tidied = {str(name).strip().lower(): values for name, values in given.items()}
    if unknown := [name for name in tidied if name not in shapes]:
        raise XlsxformerError(_misfit(unknown[0], {}, shapes))
    return {name: fitted_matrix(name, values, shapes[name]) for name, values in tidied.items()}


def fitted_matrix(name: str, values: object, shape: tuple[int, int]) -> NDArray[np.float64]:
    """A copy of the numbers. A flat list fills one row or one column, and a number one cell."""
    try:
        array = np.asarray(values)
        if array.dtype.kind in "USc" or not np.isfinite(matrix := array.astype(float)).all():
            raise ValueError("some are not")
    except (TypeError, ValueError, RuntimeError, OverflowError):
        raise XlsxformerError(
            f"{name} takes finite numbers only. Give a number, rows of equal length, or a NumPy "
            "array; for a tensor, use .detach().numpy()."
        ) from None
    if matrix.shape == shape or (matrix.ndim < 2 and 1 in shape and matrix.size == max(shape)):
        return matrix.reshape(shape)
    given = "×".join(map(str, matrix.shape)) if matrix.ndim > 1 else f"{matrix.size} in a row"
    remedy = "Transpose them" if matrix.shape == shape[::-1] else "Give one for each cell"
    raise XlsxformerError(f"{name} is {shape[0]}×{shape[1]}, and the values are {given}. {remedy}.")


def model_keys(spec: BaseSpec, keys: Iterable[str]) -> list[str]:
    """Those that change the model's answer, and not only how it is run or shown."""
    return [key for key in keys if key not in spec.keys_for(Use.RUN, Use.ASIDE)]


def _only_adds(spec: BaseSpec, key: str, before: object) -> bool:
    """Whether changing the key gave the model new weights, and left it all its old ones."""
    try:
        old = parse_keys(type(spec), spec.model_dump() | {key: before})
    except XlsxformerError:  # it was changed together with another, on which it depends
        return False
    return set(old.weight_shapes().items()) < set(spec.weight_shapes().items())


def _read_weights(given: object, spec_file: Path) -> Weights:
    """A spec's `weights` is a table of matrices, or the name of a safetensors file beside it."""
    if isinstance(given, str):
        path = spec_file.parent / given
        try:
            given = load_file(path)
        except (OSError, SafetensorError, TypeError) as error:
            raise XlsxformerError(
                f"weights: {path} cannot be read as safetensors ({error}). Restore the file, "
                "or leave out the key to get seeded weights."
            ) from None
    if not isinstance(given, dict):
        raise XlsxformerError("weights: give a [weights] table, or a safetensors file's name.")
    return {name.lower(): _matrix(name, cells) for name, cells in given.items()}


def _matrix(name: str, cells: Any) -> NDArray[np.float64]:
    try:
        matrix = np.array(cells, float, ndmin=2)
        if matrix.ndim == 2 and np.isfinite(matrix).all():
            return matrix
    except (TypeError, ValueError):
        pass
    raise XlsxformerError(
        f"weights.{name}: it is not a matrix of numbers. "
        "Write rows of equal length, as in [[1, 2], [3, 4]]."
    )


def _misfit(name: str, given: Weights, shapes: Shapes) -> str:
    if name not in shapes:
        return f"weights.{name}: there is no such weight. The nearest is {nearest(name, shapes)}."
    has, needs = ("{}×{}".format(*shape) for shape in (given[name].shape, shapes[name]))
    remedy = "Mend the matrix or the sizes"
    if any("embed" in weight for weight in shapes):
        remedy += "; a vocabulary also holds the start, end and unknown tokens"
    return f"weights.{name}: it is {has}, and the spec calls for {needs}. {remedy}."
