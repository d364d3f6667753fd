"""A LoRA adapter of PEFT, merged into its base: W′ = W + (α / r) · B·A in each of its layers."""

import json
import math
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
from pydantic import PositiveInt

from xlsxformer.errors import XlsxformerError
from xlsxformer.texts import Language
from xlsxformer.transformer.checkpoints.config import Keys, read_json
from xlsxformer.transformer.checkpoints.families import read_family
from xlsxformer.transformer.checkpoints.family import Recipe
from xlsxformer.transformer.checkpoints.places import (
    FLOATS,
    MODEL_FILES,
    SENTENCE_FILES,
    SHARD_INDEX,
    SINGLE_FILE,
    TOKENIZER_FILES,
    Folder,
    Matrix,
    Repository,
    Tensor,
)

_CONFIG = "adapter_config.json"
_WEIGHTS = "adapter_model.safetensors"
_REMEDY = "Merge the adapter with PEFT's merge_and_unload, save the model, and build that."
_HEADS = {
    "SEQ_CLS": "ForSequenceClassification",
    "TOKEN_CLS": "ForTokenClassification",
    "QUESTION_ANS": "ForQuestionAnswering",
}
# These steer training, or say which tensors were saved, as the tensors' names do too.
_INERT = """
    auto_mapping peft_version inference_mode lora_dropout fan_in_fan_out bias modules_to_save
    target_modules exclude_modules layers_to_transform layers_pattern runtime_config megatron_core
    qalora_group_size eva_config corda_config loftq_config
"""
# PEFT writes a key for each of its variants. These are followed only while they are switched off.
_VARIANTS = """
    use_dora use_qalora use_bdlora lora_bias layer_replication trainable_token_indices
    target_parameters alora_invocation_tokens ensure_weight_tying megatron_config arrow_config
    astra_config kasa_config lora_ga_config monteclora_config velora_config
"""


class Lora(Keys):
    inert = frozenset(_INERT.split())
    off = frozenset(_VARIANTS.split())

    peft_type: Literal["LORA"]
    base_model_name_or_path: str | None = None
    revision: str | None = None
    task_type: Literal[
        "CAUSAL_LM",
        "SEQ_2_SEQ_LM",
        "FEATURE_EXTRACTION",
        "SEQ_CLS",
        "TOKEN_CLS",
        "QUESTION_ANS",
        None,
    ] = None
    r: PositiveInt = 8
    lora_alpha: float = 8
    rank_pattern: dict[re.Pattern[str], PositiveInt] | None = None
    alpha_pattern: dict[re.Pattern[str], float] | None = None
    use_rslora: bool = False
    # The others, such as PiSSA, also change the base's weights when PEFT loads them.
    init_lora_weights: Literal[True, False, "gaussian", "eva", "orthogonal"] = True

    def rank(self, module: str) -> int:
        return int(_by_pattern(self.rank_pattern, module, self.r))

    def scale(self, module: str) -> float:
        alpha = _by_pattern(self.alpha_pattern, module, self.lora_alpha)
        return alpha / (math.sqrt(self.rank(module)) if self.use_rslora else self.rank(module))


def _by_pattern(patterns: dict[re.Pattern[str], Any] | None, module: str, usual: float) -> float:
    """The value of the first pattern that matches the end of the module's name."""
    for pattern, value in (patterns or {}).items():
        if re.fullmatch(rf"(.*\.)?({pattern.pattern})", module):
            return float(value)
    return usual


@dataclass(frozen=True)
class _Merged(Tensor):
    a: Tensor  # [r, inputs]
    b: Tensor  # [outputs, r]
    scale: float
    is_transposed: bool

    def read(self) -> Matrix:
        update = self.scale * (self.b.read().astype(float) @ self.a.read())
        merged = super().read() + (update.T if self.is_transposed else update)
        return np.asarray(merged, np.float32)


class Adapted(Folder):
    """An adapter and its base as one checkpoint. `path` gets copies of the small files of both."""

    def __init__(self, adapter: Folder, path: Path) -> None:
        super().__init__(path)
        self.name = adapter.name
        self._adapter = adapter
        self._lora = read_json(adapter.path, _CONFIG, Lora, _REMEDY)
        self._base = _find_base(adapter, self._lora)
        _copy(self._base.path, MODEL_FILES, path)
        for files in (TOKENIZER_FILES, SENTENCE_FILES):
            is_own = any(any(adapter.path.glob(pattern)) for pattern in files)
            _copy(adapter.path if is_own else self._base.path, files, path)
        self._family = read_family(path)
        if head := _HEADS.get(self._lora.task_type or ""):
            config = read_json(path, "config.json", dict[str, Any])
            config["architectures"] = [f"{type(self._family).__name__}{head}"]
            (path / "config.json").write_text(json.dumps(config), "utf-8")

    def credit(self, lang: Language) -> str:
        places = dict.fromkeys([self._adapter, self._base])
        return " ".join(filter(None, (place.credit(lang) for place in places)))

    def fetch_weights(self, files: Collection[Path]) -> None:
        for place in (self._base, self._adapter):
            place.fetch_weights({*files, self._adapter.path / _WEIGHTS})

    def tensors(self) -> list[Tensor]:
        plain = self._family.plain_name
        base = [*self._base.tensors(), *self._adapter.dense_tensors()]
        tensors = {plain(tensor.name): tensor for tensor in base}
        factors: dict[str, dict[str, Tensor]] = {}
        for tensor in self._adapter.header(_WEIGHTS):
            name = tensor.name.removeprefix("base_model.model.").replace(".base_layer.", ".")
            if match := re.fullmatch(r"(.+)\.lora_([AB])\.weight", name):
                factors.setdefault(match[1], {})[match[2]] = tensor
            elif ".lora_" in name:
                raise XlsxformerError(
                    f"the tensor {name} is not of a linear layer's LoRA. {_REMEDY}"
                )
            else:  # a head or a bias that was trained whole
                tensors[plain(name)] = replace(tensor, name=name)
        for module, pair in factors.items():
            name = plain(f"{module}.weight")
            tensors[name] = self._merged(module, tensors.get(name), pair)
        return [*tensors.values()]

    def _merged(self, module: str, base: Tensor | None, pair: dict[str, Tensor]) -> Tensor:
        if base is None or len(base.shape) != 2:
            raise XlsxformerError(f"the base has no matrix of its own for {module}. {_REMEDY}")
        is_transposed = self._family.is_stored_transposed(module)
        outputs, inputs = reversed(base.shape) if is_transposed else base.shape
        rank = self._lora.rank(module)
        shapes = {part: x.shape for part, x in pair.items() if x.dtype in FLOATS}
        if shapes != {"A": (rank, inputs), "B": (outputs, rank)}:
            raise XlsxformerError(
                f"the adapter's matrices for {module} do not fit its base and r = {rank}. "
                f"Name the base that it was trained on in base_model_name_or_path of {_CONFIG}."
            )
        scale = self._lora.scale(module)
        return _Merged(
            **vars(base), a=pair["A"], b=pair["B"], scale=scale, is_transposed=is_transposed
        )


def check_tied_table(recipe: Recipe) -> None:
    """Where an adapter replaces a tied embedding, PEFT leaves the output as it was."""
    spec = recipe.spec
    if spec.tied_embeddings and (spec.has_logits or spec.task_head.predicts_words):
        table = recipe.tensors[recipe.weights[spec.embedding_of(spec.stacks[-1]).name][0]]
        if table.file.name == _WEIGHTS:
            raise XlsxformerError(f"the adapter replaces {table.name}, which is tied. {_REMEDY}")


@contextmanager
def with_base(place: Folder) -> Iterator[Folder]:
    """The checkpoint itself or, if it is an adapter, that together with its base."""
    if not (place.path / _CONFIG).exists():
        yield place
        return
    with TemporaryDirectory() as folder:
        yield Adapted(place, Path(folder))


def _find_base(adapter: Folder, lora: Lora) -> Folder:
    weights = [adapter.path / SINGLE_FILE, adapter.path / SHARD_INDEX]
    if (adapter.path / "config.json").exists() and any(map(Path.exists, weights)):
        return adapter  # the two were saved into one folder
    name = lora.base_model_name_or_path or ""
    # An adapter from the Hub may not point at a folder of whoever builds it.
    for folder in () if isinstance(adapter, Repository) else (Path(name), adapter.path / name):
        if name and (folder / "config.json").is_file():
            return Folder(folder)
    remedy = (
        f"Put its folder, or its OWNER/NAME on the Hub, in base_model_name_or_path of {_CONFIG}."
    )
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise XlsxformerError(f'the adapter\'s base "{name}" is not there. {remedy}')
    try:
        return Repository(name, lora.revision)
    except XlsxformerError as error:
        raise XlsxformerError(f"its base {name}: {error}") from None


def _copy(source: Path, patterns: list[str], target: Path) -> None:
    for file in (file for pattern in patterns for file in source.glob(pattern)):
        copy = target / file.relative_to(source)
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(file, copy)
