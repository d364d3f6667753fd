"""A trained model's folder: its spec, and its weights as safetensors."""

import os
from pathlib import Path

import tomli_w
from safetensors.numpy import save

from xlsxformer.errors import XlsxformerError
from xlsxformer.files import atomic_folder
from xlsxformer.spec import Spec, Weights
from xlsxformer.spec.templates import SPEC_FILE

WEIGHTS_FILE = "weights.safetensors"
_MODEL_FILES = (SPEC_FILE, WEIGHTS_FILE, "config.json")  # the last marks a checkpoint


def check_vacant(folder: Path, force: bool) -> None:
    """Refuse now what would be refused after the training."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise XlsxformerError(
            f"Cannot write {folder}: {nearest} is not a folder that you may write in. "
            "Choose another path."
        )
    if not force and any((folder / name).exists() for name in _MODEL_FILES):
        raise XlsxformerError(
            f"{folder} already holds a model. Choose another folder, or replace it with --force."
        )


def save_model(folder: Path, spec: Spec, weights: Weights) -> None:
    keys = spec.model_dump(exclude_unset=True, exclude_none=True)
    # The long lists go last, so that the keys that people edit are at the top.
    ordered = dict(sorted(keys.items(), key=lambda item: isinstance(item[1], tuple)))
    with atomic_folder(folder) as draft:
        (draft / WEIGHTS_FILE).write_bytes(save(dict(weights)))
        (draft / SPEC_FILE).write_bytes(tomli_w.dumps({"weights": WEIGHTS_FILE} | ordered).encode())
