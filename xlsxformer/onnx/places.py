"""Where an ONNX model comes from: a file, a folder, the Hugging Face Hub, or a PyTorch module."""

import inspect
import io
import logging
import warnings
from collections.abc import Callable, Mapping
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from importlib.util import find_spec
from os import PathLike
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from xlsxformer.errors import XlsxformerError, require_extra
from xlsxformer.onnx.names import readable
from xlsxformer.onnx.spec import Source
from xlsxformer.spec.templates import is_on_hub
from xlsxformer.transformer.checkpoints.places import Folder, Repository, find_place

_USUAL_FILES = ("onnx/model.onnx", "model.onnx")


def load_exported(
    source: object, settings: Mapping[str, object], inputs: Mapping[str, object]
) -> Source:
    """The model of a module, an ONNX file, or a folder or repository that has one."""
    if not isinstance(source, str | PathLike):
        return load_module(source, settings, inputs)
    path = Path(source)
    if path.is_dir() or is_on_hub(path):
        if model := load_folder(source if isinstance(source, str) else path, settings, inputs):
            return model
    elif path.suffix.lower() == ".onnx":
        return _load(str(path), path, settings, inputs)
    raise XlsxformerError(f"--input: it is for an ONNX model, and {source} is none. Leave it out.")


def load_folder(
    source: str | Path, settings: Mapping[str, object], inputs: Mapping[str, object]
) -> Source | None:
    """The ONNX model in a folder or a repository, or None if that has none."""
    try:
        if is_on_hub(source):
            require_extra("hf")
        place = find_place(source)
        file = _find_file(place)
    except XlsxformerError as error:
        raise XlsxformerError(f"{source}: {error}") from None
    if not file:
        return None

    def fetch(location: str) -> None:
        place.fetch(str(PurePosixPath(file).parent / location))

    named = {"name": readable(place.name), **settings}
    model = _load(str(source), place.path / file, named, inputs, place.path, fetch)
    credit = place.credit(model.spec.lang)
    return replace(model, remarks=(credit, *model.remarks)) if credit else model


def _find_file(place: Folder) -> str | None:
    if usual := next(filter(place.fetch, _USUAL_FILES), None):
        return usual
    if isinstance(place, Repository):
        return None
    files = sorted(x.name for x in place.path.iterdir() if x.suffix.lower() == ".onnx")
    if files[1:]:
        raise XlsxformerError(
            f"it has several ONNX files: {', '.join(files)}. Name one, or rename it to model.onnx."
        )
    return files[0] if files else None


def load_module(
    module: Any, settings: Mapping[str, object], inputs: Mapping[str, object]
) -> Source:
    """Export a PyTorch module as it runs in evaluation, on the examples in `inputs`."""
    name = type(module).__name__
    if not callable(getattr(module, "named_modules", None)):
        raise XlsxformerError(f"The source is a {name}. Give a name, a path or a PyTorch module.")
    require_extra("onnx")
    if not find_spec("onnxscript"):
        raise XlsxformerError("PyTorch's exporter needs the package onnxscript. Install it.")
    arguments = _arguments(module, inputs)
    modes = {part: part.training for part in module.modules()}
    with TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        try:
            _export(module.eval(), arguments, path)
        finally:
            for part, mode in modes.items():
                part.training = mode
        tensors = {key: x for key, x in arguments.items() if hasattr(x, "detach")}
        return _load(name, path, {"name": name, **settings}, tensors)


def _arguments(module: Any, inputs: Mapping[str, object]) -> dict[str, Any]:
    """The examples as tensors, in the order in which `forward` takes them."""
    import torch

    parameters = inspect.signature(module.forward).parameters
    if not inputs:
        example = next(iter(parameters), "x")
        raise XlsxformerError(
            f'inputs: give an example of each, as in inputs={{"{example}": ...}}.'
        )
    floats = next((x.dtype for x in module.parameters() if x.is_floating_point()), torch.float32)
    arguments = {}
    for key in sorted(inputs, key=[*parameters, *inputs].index):
        value = inputs[key]
        if value is not None and not isinstance(value, bool):  # those are options, as is_causal is
            try:
                tensor = torch.as_tensor(value)
            except (TypeError, ValueError, RuntimeError):
                raise XlsxformerError(f"inputs: {key} holds no numbers. Give a tensor.") from None
            value = tensor.to(floats) if tensor.is_floating_point() else tensor
        arguments[key] = value
    return arguments


def _export(module: Any, arguments: dict[str, Any], path: Path) -> None:
    import torch

    parameters = inspect.signature(module.forward).parameters
    named = {key: x for key, x in arguments.items() if key in parameters}
    takes_any = any(x.kind == x.VAR_KEYWORD for x in parameters.values())
    # Names that `forward` does not know, as for nn.Sequential, stand for its arguments in order.
    by_place = () if named or takes_any else tuple(arguments.values())
    chatter = io.StringIO()
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with redirect_stdout(chatter), redirect_stderr(chatter), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            program = torch.onnx.export(
                module,
                by_place,
                kwargs={} if by_place else arguments,
                input_names=[key for key, x in arguments.items() if torch.is_tensor(x)],
                output_names=["y"],
                dynamo=True,
                verbose=False,
            )
            program.save(path, external_data=False)
    except Exception as error:  # the model's own code may raise anything
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise XlsxformerError(
            f"PyTorch cannot export {type(module).__name__} ({readable(cause[:200])}). "
            "Check the examples in inputs; torch.onnx.export gives the whole report."
        ) from error
    finally:
        logging.disable(level)


def _load(
    shown: str,
    path: Path,
    settings: Mapping[str, object],
    inputs: Mapping[str, object],
    folder: Path | None = None,
    fetch: Callable[[str], object] = str,
) -> Source:
    require_extra("onnx")
    from xlsxformer.onnx.load import load_onnx  # needs the extra

    try:
        return load_onnx(path, settings, inputs, folder, fetch)
    except XlsxformerError as error:
        raise XlsxformerError(f"{shown}: {error}") from None
