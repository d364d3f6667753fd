"""From typed keys and values to a `Spec`, or to a message that says what to mend."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from xlsxformer.errors import XlsxformerError
from xlsxformer.kinds import DEFAULT_KIND, required
from xlsxformer.spec.keys import BaseSpec, Prose, Use

_NO_SWITCH = "{value!r} is not a switch. Write true or false."
# By the type of pydantic's error.
_COMPLAINTS = {
    "greater_than_equal": "{value!r} is too small. The nearest valid value is {ge:.10g}.",
    "greater_than": "{value!r} is too small. Use a value above {gt:g}.",
    "less_than_equal": "{value!r} is too large. The nearest valid value is {le:.10g}.",
    "string_unicode": "it holds bytes that are not text. Type it again, in UTF-8.",
    "string_type": "{value!r} is not text. Put it in quotes.",
    "tuple_type": '{value!r} is not a list. Write it in brackets, as in ["a", "b"] or [1, 2].',
    "bool_type": _NO_SWITCH,
    "bool_parsing": _NO_SWITCH,
}
_FORMS = {
    "description": 'description = "...", or in description.en and description.zh',
    "notes": 'notes.enc_in = "...", or in notes.enc_in.en and notes.enc_in.zh',
    "pairs": """--set 'pairs=[["a text", "its target"], ["", ""]]', two texts for each pair""",
    "history": "[[0, 2.5, 2.6]], a row for each step with its training and held-out loss",
}
_NUMBER_TYPES = (int, float, int | None, float | None)
_TEXT_TYPES = (str, str | None, Prose)
_Spec = TypeVar("_Spec", bound=BaseSpec)


def kind_of(values: Mapping[str, Any]) -> str:
    """The kind of model that a spec's keys name, before they are validated."""
    return str(values.get("kind", DEFAULT_KIND)).strip().lower()


def spec_class(values: Mapping[str, Any]) -> type[BaseSpec]:
    """The spec of the kind of model that these keys name."""
    found: type[BaseSpec] = required(kind_of(values), "spec", "Spec")
    return found


def parse_keys(cls: type[_Spec], values: Mapping[str, Any]) -> _Spec:
    """Validate a spec. Keys and choices may be in any letter case."""
    tidied = {key: tidy_value(cls, key, value) for key, value in tidy_keys(values).items()}
    try:
        return cls.model_validate(tidied)
    except ValidationError as error:
        raise XlsxformerError(_explain(cls, error.errors()[0], kind_of(tidied))) from None


def parse_choice(cls: type[BaseSpec], key: str, value: object) -> Any:
    """One key with a fixed list of choices, before the keys that follow from it are known."""
    choice = tidy_value(cls, key, value)
    if choice not in _choices(cls, key):
        parse_keys(cls, {key: value})  # which says what to mend
    return choice


def apply_settings(
    cls: type[_Spec], values: Mapping[str, Any], settings: Mapping[str, object]
) -> tuple[_Spec, dict[str, object]]:
    """The spec with the settings on top, and the former value of each key that they change."""
    if "kind" in settings and spec_class(settings) is not cls:
        raise XlsxformerError("kind: it cannot be changed. Start from a template of that kind.")
    spec = parse_keys(cls, {**values, **settings})
    changed = {}
    for key in settings:
        before = tidy_value(cls, key, values.get(key, cls.model_fields[key].default))
        if isinstance(before, list):
            before = tuple(before)
        if getattr(spec, key) != before:
            changed[key] = before
    return spec, changed


def parse_setting(setting: str) -> tuple[str, Any]:
    """One `KEY=VALUE` of `--set`. A text needs no quotes; anything else is read as TOML."""
    key, equals, value = setting.partition("=")
    key = tidy_key(key)
    value = value.strip()
    if not (key and equals):
        missing = "value" if key else "key"
        raise XlsxformerError(f"--set {setting}: there is no {missing}. Write --set KEY=VALUE.")
    field = spec_class({}).model_fields.get(key)
    if field and field.annotation in _TEXT_TYPES and not re.fullmatch('".*"', value):
        return key, value
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value


def tidy_key(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def tidy_keys(values: Mapping[str, Any]) -> dict[str, Any]:
    return {tidy_key(key): value for key, value in values.items()}


def _choices(cls: type[BaseSpec], key: str) -> tuple[str, ...]:
    field = cls.model_fields.get(key)
    return get_args(field.annotation) if field and get_origin(field.annotation) is Literal else ()


def tidy_value(cls: type[BaseSpec], key: str, value: Any) -> Any:
    field = cls.model_fields.get(key)
    if isinstance(value, bool) and field and field.annotation in _NUMBER_TYPES:
        return str(value).lower()  # to be refused: pydantic would take true for 1
    if not isinstance(value, str):
        return value
    if key == "exercise":  # a list that needs no brackets and no quotes
        return re.findall(r"[\w*?]+", value)
    if field and Use.ANY_CASE in field.metadata:
        return value.strip().lower()
    return next((c for c in _choices(cls, key) if tidy_key(c) == tidy_key(value)), value)


def _nearest(word: str, choices: Iterable[str]) -> str:
    """What a misspelt word may have meant. A choice that is not spelled alike would mislead."""
    return "".join(f"The nearest is {x}." for x in get_close_matches(word.lower(), choices, n=1))


def _explain(cls: type[BaseSpec], error: ErrorDetails, model_kind: str) -> str:
    key = str(error["loc"][0])
    value = error["input"]
    kind = error["type"]
    if key == "weights":
        return "weights: only a spec file can give them. Copy the spec, and put them there."
    if kind == "extra_forbidden":
        remedy = _nearest(key, cls.model_fields) or "Leave it out; see docs/reference/spec.md."
        scope = "" if model_kind == DEFAULT_KIND else f" for a model of the kind {model_kind}"
        return f"{key}: there is no such key{scope}. {remedy}"
    if choices := _choices(cls, key):
        remedy = _nearest(str(value), choices) or "Use one of those."
        return f"{key}: {value!r} is not one of {', '.join(choices)}. {remedy}"
    if key in _FORMS:
        return f"{key}: {value!r} does not fit. Write it as in {_FORMS[key]}."
    if kind == "string_too_long":
        return f"{key}: it has {len(value):,} characters, and a cell holds 32,767. Shorten it."
    if kind == "tuple_type" and str(value).startswith("["):  # a shell takes the quotes away
        quoted = f"""'{key}=["a", "b"]'"""
        return f"{key}: {value!r} is not a list. Quote the whole setting, as in --set {quoted}."
    if kind in _COMPLAINTS:
        return f"{key}: " + _COMPLAINTS[kind].format(value=value, **error.get("ctx", {}))
    if kind.startswith(("int_", "float_", "finite_")):
        wanted = "a whole number" if kind.startswith("int_") else "a number"
        field = cls.model_fields[key]
        example = field.examples[0] if field.examples else field.default or 1
        return f"{key}: {value!r} is not {wanted}. Write one, such as {example}."
    return f"{key}: {value!r} does not fit. {error['msg']}."
