"""The exception that users are meant to see."""

import difflib
from collections.abc import Iterable
from importlib.util import find_spec

# Each extra of the package: what it is for, and the modules that it installs.
_EXTRAS = {
    "hf": ("Reading a checkpoint", "huggingface_hub tokenizers transformers jinja2 ml_dtypes"),
    "onnx": ("An ONNX model", "onnx"),
    "plot": ("A figure", "matplotlib"),
}


class XlsxformerError(Exception):
    """A job could not be done. The message names the cause and the remedy, on one line."""


class NoImporterError(XlsxformerError):
    """A checkpoint is of no family or format that is imported. It may still have an ONNX file."""


def require_extra(extra: str) -> None:
    """Refuse a job whose optional packages are not installed."""
    job, modules = _EXTRAS[extra]
    if absent := [module for module in modules.split() if not find_spec(module)]:
        remedy = f'Install the extra: pip install "xlsxformer[{extra}]".'
        raise XlsxformerError(f"{job} needs {', '.join(absent)}. {remedy}")


def nearest(word: str, choices: Iterable[str]) -> str:
    """The choice that is spelled most like `word`."""
    matches = {x: difflib.SequenceMatcher(None, word.lower(), x) for x in choices}
    # Of two that are as near, the one with more of the same letters wins: "mpl" means "mlp".
    return max(matches, key=lambda x: (matches[x].ratio(), matches[x].quick_ratio()))
