"""A checkpoint's JSON files, read so that no key goes unaccounted for."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from xlsxformer.errors import XlsxformerError

T = TypeVar("T")

# Transformers' names for the activations that a workbook has, and the spec's.
ACTIVATIONS = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_python": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "silu": "silu",
    "swish": "silu",
}


def activation(name: str) -> str:
    """The spec's name for one of Transformers' activations."""
    if name not in ACTIVATIONS:
        raise ValueError(f"a workbook has only {', '.join(ACTIVATIONS)}")
    return ACTIVATIONS[name]


Activation = Annotated[str, AfterValidator(activation)]


class Keys(BaseModel):
    """A JSON object in which each key is a field or is `inert`. Any other key is refused.

    An inert key leaves the result unchanged, and so does one of `off` while it is false or empty.
    A field's default is its library's own, and its type admits only what a workbook can follow.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, protected_namespaces=())
    inert: ClassVar[frozenset[str]] = frozenset()
    off: ClassVar[frozenset[str]] = frozenset()

    @model_validator(mode="before")
    @classmethod
    def _without_inert(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        harmless = cls.inert | {key for key in cls.off if not keys.get(key)}
        return {key: value for key, value in keys.items() if key not in harmless}


def given(value: T | None, otherwise: T) -> T:
    """The value, or `otherwise` if it is None."""
    return otherwise if value is None else value


def read_json(
    folder: Path, file: str, kind: type[T], remedy: str = "Choose another checkpoint."
) -> T:
    """The contents of a file as a `kind`, or a refusal that names the keys that do not fit."""
    try:
        contents = json.loads((folder / file).read_bytes())
    except OSError as error:
        raise XlsxformerError(
            f"{file} cannot be read ({error.strerror}). Choose a complete Transformers checkpoint."
        ) from None
    except ValueError as error:
        raise XlsxformerError(
            f"{file} is not valid JSON ({error}). Mend it, or download it again."
        ) from None
    try:
        return TypeAdapter(kind).validate_python(contents)
    except ValidationError as error:
        problems = error.errors()
    if not isinstance(contents, dict) or not problems[0]["loc"]:
        raise XlsxformerError(f"{file} is not laid out as its library writes it. Save it again.")
    known = getattr(kind, "off", ())
    by_key = {problem["loc"][0]: _explain(problem, contents, known) for problem in problems}
    raise XlsxformerError(f"in {file}, {'; '.join(by_key.values())}. {remedy}")


def _explain(problem: ErrorDetails, contents: dict[Any, Any], known: Collection[str]) -> str:
    key, *deeper = problem["loc"]
    if key not in contents:
        return f"{key} is missing"
    if problem["type"] == "extra_forbidden" and not deeper and key not in known:
        return f"{key} is an unknown key, which may change the result"
    refused = f"{key} = {json.dumps(contents[key])} is not supported"
    return f"{refused} ({problem['ctx']['error']})" if problem["type"] == "value_error" else refused
