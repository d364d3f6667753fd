"""A checkpoint's files and the tensors in them: in a folder, or on the Hugging Face Hub."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from http import HTTPStatus
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from xlsxformer.errors import NoImporterError, XlsxformerError
from xlsxformer.texts import Language, text
from xlsxformer.transformer.checkpoints.config import read_json

SINGLE_FILE = "model.safetensors"
SHARD_INDEX = "model.safetensors.index.json"
FLOATS = ("F32", "F16", "BF16")
# Everything that is read before the weights. No pickle and no code is ever fetched.
TOKENIZER_FILES = [
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("vocab.txt", "vocab.json", "merges.txt", "chat_template.jinja"),
]
SENTENCE_FILES = [
    *("modules.json", "config_sentence_transformers.json", "sentence_*_config.json"),
    *("*_Pooling/config.json", "*_Dense/config.json", "*_Normalize/config.json"),
]
MODEL_FILES = ["config.json", "generation_config.json"]
_SMALL_FILES = [*MODEL_FILES, *TOKENIZER_FILES, *SENTENCE_FILES, "adapter_config.json", SHARD_INDEX]

Matrix = NDArray[np.float32]


@dataclass(frozen=True)
class Tensor:
    """A tensor as the header of its safetensors file describes it."""

    file: Path  # from the Hub, it may not be there yet
    key: str  # its name in that file
    name: str
    dtype: str
    shape: tuple[int, ...]

    def read(self) -> Matrix:
        if self.dtype == "BF16":
            import ml_dtypes  # noqa: F401 (teaches NumPy bfloat16, and is slow to load)
        # The file is opened for each tensor, so that its mapped pages do not pile up in memory.
        with _opened(self.file) as file:
            return np.asarray(file.get_tensor(self.key), dtype=np.float32)


class _Index(BaseModel):
    weight_map: dict[str, str]


class Folder:
    """A checkpoint whose files are all on the disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.resolve().name

    def tensors(self) -> list[Tensor]:
        files = [SINGLE_FILE]
        if (self.path / SHARD_INDEX).exists() and not (self.path / SINGLE_FILE).exists():
            files = sorted(set(read_json(self.path, SHARD_INDEX, _Index).weight_map.values()))
        return [tensor for file in files for tensor in self.header(file)] + self.dense_tensors()

    def dense_tensors(self) -> list[Tensor]:
        """The tensors of Sentence Transformers' Dense modules, named as `2_Dense.linear.bias`."""
        modules = [config.parent.name for config in self.path.glob("*_Dense/config.json")]
        return [
            replace(tensor, name=f"{module}.{tensor.name}")
            for module in modules
            for tensor in self.header(f"{module}/{SINGLE_FILE}")
        ]

    def credit(self, lang: Language) -> str:
        """What the workbook says of where its weights came from."""
        return ""

    def fetch_weights(self, files: Collection[Path]) -> None:
        """Make sure that those of these files that belong in `path` are there."""

    def fetch(self, file: str) -> bool:
        """Whether the checkpoint has this file, which is then in `path`."""
        return (self.path / file).is_file()

    def header(self, file: str) -> list[Tensor]:
        if not (self.path / file).exists():
            raise _missing(file)
        with _opened(self.path / file) as opened:
            parts = {name: opened.get_slice(name) for name in opened.offset_keys()}
            return [
                Tensor(self.path / file, name, name, part.get_dtype(), tuple(part.get_shape()))
                for name, part in parts.items()
            ]


class Repository(Folder):
    """A checkpoint on the Hub. Its folder has only the small files until `fetch_weights`."""

    def __init__(self, repository: str, revision: str | None) -> None:
        from huggingface_hub import snapshot_download
        from huggingface_hub.utils.tqdm import disable_progress_bars

        with _explained(), disable_progress_bars():
            snapshot = snapshot_download(repository, revision=revision, allow_patterns=_SMALL_FILES)
        super().__init__(Path(snapshot))
        self.name = repository.rpartition("/")[2]
        self._repository = repository
        self._commit = self.path.name

    def credit(self, lang: Language) -> str:
        return text(lang, "checkpoint.credit", repository=self._repository, commit=self._commit)

    def fetch_weights(self, files: Collection[Path]) -> None:
        with _explained():
            for file in sorted(x for x in files if x.is_relative_to(self.path)):
                self._download(file.relative_to(self.path).as_posix())

    def fetch(self, file: str) -> bool:
        from huggingface_hub import errors

        with _explained(), suppress(errors.EntryNotFoundError):
            self._download(file)
        return super().fetch(file)

    def _download(self, file: str) -> None:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.utils.tqdm import disable_progress_bars

        with nullcontext() if sys.stderr.isatty() else disable_progress_bars():
            hf_hub_download(self._repository, file, revision=self._commit)

    def header(self, file: str) -> list[Tensor]:
        """A file's tensors. If it is not in the cache, only its header is downloaded."""
        from huggingface_hub import errors, parse_safetensors_file_metadata

        if (self.path / file).exists():
            return super().header(file)
        with _explained():
            try:
                header = parse_safetensors_file_metadata(
                    self._repository, file, revision=self._commit
                )
            except errors.HfHubHTTPError as error:
                if error.response.status_code != HTTPStatus.NOT_FOUND:  # a mirror says no more
                    raise
                raise _missing(file) from None
            except errors.OfflineModeIsEnabled:
                if not any(self.path.rglob("*.onnx")):  # which an earlier build has fetched
                    raise
                raise _missing(file) from None
        return [
            Tensor(self.path / file, name, name, tensor.dtype, tuple(tensor.shape))
            for name, tensor in header.tensors.items()
        ]


def find_place(source: str | Path) -> Folder:
    """A folder, `hf:OWNER/NAME`, or `hf:OWNER/NAME@REVISION` with a branch, a tag or a commit."""
    scheme, colon, rest = str(source).partition(":")
    if not (colon and scheme.lower() == "hf"):
        return Folder(Path(source))
    repository, at, revision = map(str.strip, rest.partition("@"))
    if at and not revision:
        raise XlsxformerError("nothing follows the @. Write hf:OWNER/NAME@REVISION, or drop the @.")
    return Repository(repository, revision or None)


def _missing(file: str) -> XlsxformerError:
    if not file.endswith(SINGLE_FILE):
        return XlsxformerError(f"{file} is missing, though {SHARD_INDEX} lists it. Fetch it too.")
    return NoImporterError(
        f"there is no {file}. Pickles such as pytorch_model.bin can run code and are "
        "never read: save the model again with save_pretrained, and build that folder."
    )


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, framework="numpy") as file:
            yield file
    except (SafetensorError, OSError) as error:
        raise XlsxformerError(
            f"{path} is cut short, damaged or unreadable ({error}). "
            "Delete it and download it again, or in a Git clone run `git lfs pull`."
        ) from None


@contextmanager
def _explained() -> Iterator[None]:
    """Turn each way in which the Hub's client fails into one line."""
    from huggingface_hub import constants, errors
    from huggingface_hub.errors import HTTPError  # type: ignore[attr-defined]

    try:
        yield
    except errors.HFValidationError:
        message = "that is not a repository's name. Write hf:OWNER/NAME."
    except errors.GatedRepoError:
        message = "the model is gated. Accept its terms on its page, then run `hf auth login`."
    except errors.RepositoryNotFoundError:
        message = (
            "the Hub has no such model, or it is private. "
            "Check the spelling, or run `hf auth login`."
        )
    except errors.RevisionNotFoundError:
        message = "the model has no such revision. Name one of its branches, tags or commits."
    except errors.SafetensorsParsingError:
        message = "the header of its weights is damaged on the Hub. Choose another checkpoint."
    except (HTTPError, errors.LocalEntryNotFoundError, ConnectionError) as error:
        message = (
            f"it is not in the cache, and {constants.ENDPOINT} did not give it ({_cause(error)}). "
            "Check the connection and HF_HUB_OFFLINE, or build from a folder."
        )
    except (OSError, RuntimeError, ValueError, errors.XetDownloadError) as error:
        # The Xet layer raises any of these, and its own OSErrors carry no number.
        remedy = (
            "Check that there is room and permission to write there, and try again."
            if getattr(error, "errno", None)
            else "Try again. If it fails again, set HF_HUB_DISABLE_XET=1 to use plain HTTP."
        )
        message = f"the download into {constants.HF_HUB_CACHE} failed ({_cause(error)}). {remedy}"
    else:
        return
    raise XlsxformerError(message)


def _cause(error: BaseException) -> str:
    lines = str(error.__cause__ or error).strip().splitlines()
    return lines[0].rstrip(".") if lines else type(error).__name__
