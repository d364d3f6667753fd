"""From typed keys and values to a `Spec`, or to a message that says what to mend."""

import re
import tomllib
from collections.abc import Mapping
from typing import Any, Literal, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from xlsxformer.errors import XlsxformerError, nearest
from xlsxformer.spec.keys import Spec

_BOUNDS = {
    "greater_than_equal": "too small. The nearest valid value is {:g}",
    "greater_than": "too small. Use a value above {:g}",
    "less_than_equal": "too large. The nearest valid value is {:g}",
}
_NUMBER_TYPES = (int, float, int | None, float | None)
_TEXT_TYPES = (str, str | None, Spec.model_fields["description"].annotation)


def parse_spec(values: Mapping[str, Any]) -> Spec:
    """Validate a spec. Keys and choices may be in any letter case."""
    tidied = {tidy_key(key): value for key, value in values.items()}
    try:
        return Spec.model_validate({key: _tidy(key, value) for key, value in tidied.items()})
    except ValidationError as error:
        raise XlsxformerError(_explain(error.errors()[0])) from None


def parse_setting(setting: str) -> tuple[str, Any]:
    """One `KEY=VALUE` of `--set`. A text needs no quotes; anything else is read as TOML."""
    key, equals, value = setting.partition("=")
    if not equals:
        raise XlsxformerError(f"--set {setting}: there is no value. Write --set KEY=VALUE.")
    key, value = tidy_key(key), value.strip()
    field = Spec.model_fields.get(key)
    if field and field.annotation in _TEXT_TYPES and not re.fullmatch('".*"', value):
        return key, value
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value


def tidy_key(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def _choices(key: str) -> tuple[str, ...]:
    field = Spec.model_fields.get(key)
    return get_args(field.annotation) if field and get_origin(field.annotation) is Literal else ()


def _tidy(key: str, value: Any) -> Any:
    field = Spec.model_fields.get(key)
    if isinstance(value, bool) and field and field.annotation in _NUMBER_TYPES:
        return str(value).lower()  # to be refused: pydantic would take true for 1
    if not isinstance(value, str):
        return value
    if key == "exercise":  # a list that needs no brackets and no quotes
        return re.findall(r"[\w*?]+", value)
    if key in ("tokenizer", "target_tokenizer"):
        return value.strip().lower()
    return next((c for c in _choices(key) if tidy_key(c) == tidy_key(value)), value)


def _explain(error: ErrorDetails) -> str:
    key, value, kind = str(error["loc"][0]), error["input"], error["type"]
    if kind == "extra_forbidden":
        return f"{key}: there is no such key. The nearest is {nearest(key, Spec.model_fields)}."
    if choices := _choices(key):
        return (
            f"{key}: {value!r} is not one of {', '.join(choices)}. "
            f"The nearest is {nearest(str(value), choices)}."
        )
    if kind in _BOUNDS:
        return f"{key}: {value!r} is {_BOUNDS[kind].format(*error['ctx'].values())}."
    if kind == "string_too_long":
        return f"{key}: it has {len(value):,} characters, and a cell holds 32,767. Shorten it."
    if kind == "string_unicode":
        return f"{key}: it holds bytes that are not text. Type it again, in UTF-8."
    if kind == "tuple_type":
        return f'{key}: {value!r} is not a list. Write it in brackets, as in ["a", "b"] or [1, 2].'
    if kind == "string_type":
        return f"{key}: {value!r} is not text. Put it in quotes."
    if kind.startswith("bool_"):
        return f"{key}: {value!r} is not a switch. Write true or false."
    if kind.startswith(("int_", "float_", "finite_")):
        wanted = "a whole number" if kind.startswith("int_") else "a number"
        example = Spec.model_fields[key].default or 1
        return f"{key}: {value!r} is not {wanted}. Write one, such as {example}."
    return f"{key}: {value!r} does not fit. {error['msg']}."
