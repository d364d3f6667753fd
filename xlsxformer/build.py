"""Build a workbook: from spec and weights to a graph, to its values, to a file."""

import re
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from numpy.typing import ArrayLike

from xlsxformer.errors import XlsxformerError, nearest
from xlsxformer.features.exercises.editions import Edition, exercise_and_key
from xlsxformer.files import check_replaceable, replacing
from xlsxformer.graph.evaluate import evaluate
from xlsxformer.kinds import own_version
from xlsxformer.load import load_source
from xlsxformer.model.passes import graph_of, link_inputs
from xlsxformer.sheets.contents import write_workbook
from xlsxformer.source import BaseSource, remark_on
from xlsxformer.spec.given import program_weights
from xlsxformer.spec.keys import BaseSpec
from xlsxformer.spec.templates import DEFAULT_TEMPLATE
from xlsxformer.spec.weights import count_weights
from xlsxformer.xlsx.archive import is_untouched

OUT = Path("out")


@dataclass(frozen=True)
class Built:
    """A workbook that was written."""

    path: Path
    key: Path | None  # an exercise's answer key
    weights: int  # how many numbers they are
    status: str  # `out_status`
    answer: str | None  # `out_text`, where the model has one
    remarks: tuple[str, ...]


class Found(NamedTuple):
    source: BaseSource
    left_behind: tuple[str, ...]  # remarks for the user, which the new workbook does not show


def build_workbook(
    source: object = DEFAULT_TEMPLATE,
    output: str | Path | None = None,
    *,
    text: str | None = None,
    target: str | None = None,
    other_text: str | None = None,
    inputs: Mapping[str, object] | None = None,
    settings: Mapping[str, object] | None = None,
    weights: Mapping[str, ArrayLike] | None = None,
    backward: bool = False,
    explain: bool = False,
    lang: str | None = None,
    exercise: bool = False,
    encoding: str = "utf-8-sig",
    force: bool = False,
    progress: bool = False,
) -> Built:
    """Write the workbook of a template, a TOML spec, a model's folder, `hf:OWNER/NAME`, an ONNX
    file, a PyTorch module, or another workbook as it has been edited.

    `inputs` has an array, a tensor or a file for inputs of an ONNX file or a module, by name.
    `settings` override keys of the spec, and `weights` the matrices of those names. A file at
    `output` is replaced only if it is a workbook of ours that nobody has edited, or with `force`.
    """
    texts = {"text": text, "target": target, "other_text": other_text}
    flags = {**texts, "lang": lang, "backward": backward or None, "explain": explain or None}
    given = {key: value for key, value in flags.items() if value is not None}
    keys = {**(settings or {}), **given}
    model, left_behind = find_source(source, keys, encoding, progress, inputs)
    model = _with_weights(model, weights) if weights else model
    exercise = exercise or bool(model.spec.exercise)
    paths = _destinations(source, output, model.spec, exercise)
    check_replaceable(paths, is_untouched, force=force)
    editions = exercise_and_key(model) if exercise else [_whole(model)]
    for key, typed in texts.items():
        if typed and f"in_{key}" not in editions[-1].graph:
            raise XlsxformerError(f"--{key.replace('_', '-')}: {model.spec.why_unread(key)}")
    with replacing(paths, is_untouched, force=force) as drafts:
        for draft, edition in zip(drafts, editions, strict=True):
            write_workbook(draft, *edition, progress)
    _, graph, values = editions[-1]
    lost_notes = [
        f"notes.{name} is not shown, since no block has that name. "
        f"The nearest is {nearest(name, graph.blocks)}."
        for name in model.spec.notes
        if name not in graph
    ]
    hints = filter(None, values["out_hint"].flat if "out_hint" in values else ())
    return Built(
        paths[0],
        paths[1] if exercise else None,
        weights=count_weights(model.shapes),
        status=values["out_status"].item(),
        answer=values["out_text"].item() if "out_text" in values else None,
        remarks=(*model.remarks, *left_behind, *lost_notes, *hints),
    )


def find_source(
    source: object,
    settings: Mapping[str, object],
    encoding: str,
    progress: bool = False,
    inputs: Mapping[str, object] | None = None,
) -> Found:
    """Whatever `build` takes, a workbook included."""
    if isinstance(source, str | Path) and _is_workbook(Path(source)):
        if inputs:
            raise XlsxformerError(
                "--input: a workbook brings its own inputs. Type in its cells, or build from "
                "the ONNX file."
            )
        from xlsxformer.rebuild.source import rebuild  # with the engines, it is slow to load

        return Found(*rebuild(source, settings, progress))
    return Found(load_source(source, settings, encoding, inputs), ())


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx" and not path.is_dir()


def _with_weights(model: BaseSource, given: Mapping[str, ArrayLike]) -> BaseSource:
    weights = program_weights(given, model.shapes)
    if rest := [name for name in model.shapes if name not in weights]:
        remark = remark_on(model.spec.lang, "not_given", rest)
        merged = ChainMap(weights, model.weights)  # type: ignore[arg-type]
        return replace(model, weights=merged, remarks=(*model.remarks, remark))
    # What the source says of its own weights no longer holds.
    return replace(model, spec=model.spec.without_history(), weights=weights, remarks=())


def _whole(model: BaseSource) -> Edition:
    graph = graph_of(model)
    own_version(model.spec.kind, "model", link_inputs)(graph, model)
    return Edition(model, graph, evaluate(graph))


def _destinations(
    source: object, output: str | Path | None, spec: BaseSpec, exercise: bool
) -> list[Path]:
    """The workbook, and an exercise's key. Neither is ever the source, even with `force`."""
    path = _destination(output, spec, exercise)
    paths = [path, path.with_stem(f"{path.stem}-key")] if exercise else [path]
    if not (isinstance(source, str | Path) and Path(source).is_file()):
        return paths
    if not any(x.is_file() and x.samefile(source) for x in paths):
        return paths
    if output is not None and path == Path(output):
        raise XlsxformerError(
            f"-o: that would replace the source, {source}, which is never changed. "
            "Choose another name."
        )
    return _destinations(source, path.with_stem(f"{path.stem}-new"), spec, exercise)


def _destination(output: str | Path | None, spec: BaseSpec, exercise: bool) -> Path:
    """The file to write. In a folder, it takes the spec's name."""
    path = OUT if output is None else Path(output)
    if output is None or path.is_dir() or str(output).endswith(("/", "\\")):
        name = re.sub(r"[^\w.-]+", "-", spec.name).strip(".-")[:60] or "model"
        if exercise:  # each student's seed gets a file of its own
            name += f"-exercise-{spec.seed}" if spec.seed else "-exercise"
        return path / (f"{name}.xlsx" if spec.lang == "en" else f"{name}-{spec.lang}.xlsx")
    if path.suffix.lower() != ".xlsx":
        raise XlsxformerError(
            f"-o: {path} does not end in .xlsx, and Excel opens a workbook only under that "
            f"ending. Use {path.with_suffix('.xlsx')}."
        )
    return path
