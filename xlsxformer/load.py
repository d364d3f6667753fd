"""From what the user names (a template, a spec, a folder, a checkpoint) to a `Source`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from xlsxformer.errors import XlsxformerError, nearest
from xlsxformer.source import Source
from xlsxformer.spec import RUN_KEYS, Spec, Weights, parse_spec, seeded_weights
from xlsxformer.spec.parse import tidy_keys, tidy_value
from xlsxformer.spec.templates import SPEC_FILE, read_spec_file, templates
from xlsxformer.texts import text
from xlsxformer.tokenizers import make_tokenizer, split_text
from xlsxformer.tokenizers.base import Tokenizer

_VOCABULARIES = {"vocabulary", "target_vocabulary"}
# What to do with a file that is given in place of a spec.
_NOT_SPECS = {
    (".tsv", ".csv"): "Train a model on it with `xlsxformer train`, and build that folder.",
    (".xlsx",): "Use `xlsxformer verify` on a built workbook, or `xlsxformer train` on a corpus.",
    (".json", ".safetensors"): "Name the model's folder instead.",
}


def load_source(
    source: str | Path, settings: Mapping[str, object] | None = None, encoding: str = "utf-8-sig"
) -> Source:
    """`settings` override the spec's keys. `encoding` is that of a spec file of the user's."""
    settings = tidy_keys(settings or {})
    if _is_checkpoint(source):
        from xlsxformer.checkpoints import load_checkpoint

        return load_checkpoint(source, settings)

    path = find_spec(source)
    values = read_spec_file(path, encoding) if path == Path(source) else read_spec_file(path)
    given = values.pop("weights", {})
    spec = parse_spec(values | settings)
    changed = [key for key in settings if getattr(spec, key) != _as_written(values, key)]
    remarks: tuple[str, ...] = ()
    if _outgrown(spec, changed):
        spec = spec.model_copy(update=dict.fromkeys(_VOCABULARIES, ()))
        remarks = (text(spec.lang, "remark.new_vocabulary"),)
    if not (spec.vocabulary or spec.target_vocabulary or "".join(_texts(spec)).strip()):
        raise XlsxformerError(
            f'vocabulary: {path} gives none, and no text to make one from. Add text = "...".'
        )
    bare = Source(spec, *make_tokenizers(spec), weights={})
    bare.check_size()
    weights, seeded = _fitting(bare, _read_weights(given, path), isinstance(given, str), changed)
    missing = {name: shape for name, shape in bare.shapes.items() if name not in weights}
    if not weights:
        spec = spec.model_copy(update={"history": ()})
    weights = {**weights, **seeded_weights(missing, spec.seed)}
    return replace(bare, spec=spec, weights=weights, remarks=remarks + seeded)


def find_spec(source: str | Path) -> Path:
    """The TOML file that a template's name, a path or a trained model's folder stands for."""
    path, known = Path(source), templates()
    if path.is_file():
        for suffixes, remedy in _NOT_SPECS.items():
            if path.suffix.lower() in suffixes:
                raise XlsxformerError(f"{path} is not a TOML spec. {remedy}")
        return path
    if (path / SPEC_FILE).is_file():
        return path / SPEC_FILE
    if isinstance(source, str) and source.lower() in known:
        return known[source.lower()]
    if _is_checkpoint(source):
        raise XlsxformerError(
            f"{source} is a checkpoint, which has no spec. "
            "Name a template of its kind instead, such as gpt or llama."
        )
    if path.is_dir():
        raise XlsxformerError(
            f"The folder {path} holds no {SPEC_FILE} and no config.json. "
            "Name a folder that `xlsxformer train` made, or a Hugging Face checkpoint's."
        )
    raise XlsxformerError(
        f"There is no template, file or folder named {source}. The nearest template is "
        f"{nearest(path.stem, known)}; a model on the Hugging Face Hub is hf:OWNER/NAME."
    )


def make_tokenizers(spec: Spec) -> tuple[Tokenizer, Tokenizer]:
    """The tokenizers of the text and of the output: one object, unless the spec parts them."""
    unknown = spec.unknown_token
    ends = [spec.start_token] * spec.shifted + [spec.end_token] * (
        spec.shifted or spec.architecture == "decoder-only"
    )

    def make(kind: str, vocabulary: tuple[str, ...], ends: list[str], *texts: str) -> Tokenizer:
        specials = list(dict.fromkeys(filter(None, [*ends, unknown])))
        return make_tokenizer(kind, vocabulary, specials=specials, unknown=unknown, texts=texts)

    target_kind = spec.target_tokenizer or spec.tokenizer
    own_side = spec.target_vocabulary or target_kind != spec.tokenizer
    if not (spec.has_target and own_side):
        both = make(spec.tokenizer, spec.vocabulary, ends, *_texts(spec))
        return both, both
    if spec.shared_embeddings:
        raise XlsxformerError(
            "shared_embeddings: one embedding needs one vocabulary. "
            "Leave out target_vocabulary and target_tokenizer, or set it to false."
        )
    output = make(target_kind, spec.target_vocabulary, ends, spec.target)
    if not spec.stacks:
        return output, output
    return make(spec.tokenizer, spec.vocabulary, [], spec.text, *spec.examples), output


def _texts(spec: Spec) -> list[str]:
    """What a vocabulary is made from, where the spec lists none."""
    return [spec.text, spec.target if spec.has_target else "", *spec.examples]


def _is_checkpoint(source: str | Path) -> bool:
    folder = Path(source)
    has_config = (folder / "config.json").is_file() and not (folder / SPEC_FILE).is_file()
    return str(source).lower().startswith("hf:") or has_config


def _as_written(values: Mapping[str, Any], key: str) -> object:
    value = tidy_value(key, values.get(key, Spec.model_fields[key].default))
    return tuple(value) if isinstance(value, list) else value


def _outgrown(spec: Spec, changed: list[str]) -> bool:
    """Whether the settings chose a tokenizer that cannot give the tokens that the spec lists."""
    if not {"tokenizer", "target_tokenizer"} & {*changed} or _VOCABULARIES & {*changed}:
        return False
    sides = (
        (spec.tokenizer, spec.vocabulary),
        (spec.target_tokenizer or spec.tokenizer, spec.target_vocabulary),
    )
    special = {spec.start_token, spec.end_token, spec.unknown_token}
    return any(split_text(kind, x) != [x] for kind, tokens in sides for x in {*tokens} - special)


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


def _matrix(name: str, cells: Any) -> np.ndarray[Any, np.dtype[np.float64]]:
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


def _fitting(
    source: Source, given: Weights, trained: bool, changed: list[str]
) -> tuple[Weights, tuple[str, ...]]:
    """The given weights that still apply after the changed keys, and what to say of the rest."""
    shapes, language = source.shapes, source.spec.lang
    fitting = {name: w for name, w in given.items() if shapes.get(name) == w.shape}
    whole = len(fitting) == len(given) == len(shapes)
    reshaping = [key for key in changed if key not in RUN_KEYS]
    if len(fitting) < len(given):
        # The number of tokens and of steps sets the height of a learned position table.
        reshaping = reshaping or [key for key in changed if key in ("max_tokens", "steps")]
        if not reshaping:
            raise XlsxformerError(
                _misfit(next(n for n in given if n not in fitting), given, shapes)
            )
    keys = ", ".join(reshaping)
    if trained and reshaping:  # trained weights mean something only all together
        return {}, (text(language, "remark.untrained", keys=keys),)
    if trained and not whole:
        lost = next(name for name in shapes if name not in given)
        raise XlsxformerError(
            f"weights: the file has no {lost}. Restore the spec that the weights were trained "
            "with, or leave out the key to get seeded weights."
        )
    if given and not whole:
        count = len(shapes) - len(fitting)
        return fitting, (text(language, "remark.some_seeded", count=count, total=len(shapes)),)
    return fitting, ()


def _misfit(name: str, given: Weights, shapes: Mapping[str, tuple[int, int]]) -> str:
    if name not in shapes:
        return f"weights.{name}: there is no such weight. The nearest is {nearest(name, shapes)}."
    has, needs = ("{}×{}".format(*shape) for shape in (given[name].shape, shapes[name]))
    return (
        f"weights.{name}: it is {has}, and the spec calls for {needs}. Mend the matrix or the "
        "sizes; a vocabulary also holds the start, end and unknown tokens."
    )
