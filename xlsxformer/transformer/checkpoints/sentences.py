"""What Sentence Transformers does to a text before the model, and to the vectors after it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, AliasChoices, BaseModel, Field, PositiveInt, model_validator

from xlsxformer.errors import XlsxformerError
from xlsxformer.transformer.checkpoints.config import Keys, read_json

_Keys = TypeVar("_Keys", bound=Keys)
_OPTIONS = "config_sentence_transformers.json"
_HANDLING = "sentence_bert_config.json"
# The switches of earlier releases, each behind `pooling_mode_`, and the modes that they stand for.
_SWITCHES = {
    "cls_token": "cls",
    "mean_tokens": "mean",
    "max_tokens": "max",
    "lasttoken": "lasttoken",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
}
_POOLINGS = {"cls": "first", "mean": "mean", "max": "max", "lasttoken": "last"}
_FUNCTIONS = {"Identity": "none", "Tanh": "tanh", "ReLU": "relu", "Sigmoid": "sigmoid"}


def _torch_function(path: str, *followed: str) -> str:
    """Our name for a class such as torch.nn.Tanh, if it is one of those that are `followed`."""
    name = path.rpartition(".")[2]
    if not path.startswith("torch.") or name not in followed:
        raise ValueError(f"a workbook has only torch.nn's {', '.join(followed)} there")
    return _FUNCTIONS[name]


def _dense_function(path: str) -> str:
    return _torch_function(path, "Identity", "Tanh", "ReLU")


def _score_function(path: str | None) -> str | None:
    return _torch_function(path, "Identity", "Sigmoid") if path else None


# The function on a cross-encoder's logits.
ScoreFunction = Annotated[str | None, AfterValidator(_score_function)]


class Module(BaseModel):
    type: str
    path: str
    kwargs: list[str] = Field([], max_length=0)

    @property
    def kind(self) -> str:
        """The name of one of the library's own classes, or the whole path of any other."""
        is_own = self.type.startswith("sentence_transformers.")
        return self.type.rpartition(".")[2] if is_own else self.type


class Pooling(Keys):
    inert = frozenset({"word_embedding_dimension", "embedding_dimension"})

    pooling_mode: str | list[str] = "mean"
    include_prompt: bool = True

    @model_validator(mode="before")
    @classmethod
    def _from_switches(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        rest = dict(keys)
        modes = [mode for key, mode in _SWITCHES.items() if rest.pop(f"pooling_mode_{key}", False)]
        return rest | {"pooling_mode": rest.get("pooling_mode") or modes or "mean"}


class OnVector(Keys):
    """A module that works on the pooled vector, as Normalize does."""

    module_input_name: Literal["sentence_embedding"] = "sentence_embedding"
    module_output_name: Literal["sentence_embedding", None] = None


class Dense(OnVector):
    inert = frozenset({"in_features"})  # its matrix says the same
    off = frozenset({"use_residual"})

    out_features: PositiveInt
    bias: bool = True
    activation_function: Annotated[str, AfterValidator(_dense_function)] = "tanh"


class _Loading(Keys):
    """Arguments for the model or its config. Those that only choose how it is run are harmless."""

    inert = frozenset(
        {"dtype", "torch_dtype", "attn_implementation", "device_map", "trust_remote_code"}
    )


class _TokenizerArguments(Keys):
    inert = frozenset({"padding_side", "truncation_side", "use_fast", "trust_remote_code"})

    model_max_length: PositiveInt | None = None
    do_lower_case: bool | None = None
    strip_accents: bool | None = None
    tokenize_chinese_chars: bool | None = None
    add_prefix_space: bool | None = None
    add_bos_token: bool | None = None
    add_eos_token: bool | None = None


class _TextArguments(Keys):
    inert = frozenset({"padding", "padding_side", "truncation"})

    max_length: PositiveInt | None = None


class _ChatArguments(Keys):
    add_generation_prompt: bool = False


class _CallArguments(Keys):
    text: _TextArguments = _TextArguments()
    chat_template: _ChatArguments = _ChatArguments()


class _Modality(Keys):
    method: Literal["forward"]
    method_output_name: Literal["last_hidden_state", "logits"]
    format: Literal["flat"] = "flat"


class Handling(Keys):
    """The config of the Transformer module. Earlier releases have other names for its arguments."""

    # The two lengths count only in `encode_query` and `encode_document`.
    inert = frozenset({"unpad_inputs", "backend", "query_length", "document_length"})
    off = frozenset({"query_expansion", "tokenizer_name_or_path"})

    max_seq_length: PositiveInt | None = None
    do_lower_case: bool = False
    transformer_task: Literal["feature-extraction", "sequence-classification"] | None = None
    module_output_name: Literal["token_embeddings", "scores"] | None = None
    modality_config: dict[Literal["text", "message"], _Modality] = Field(default={})
    processing_kwargs: _CallArguments = _CallArguments()
    processor_kwargs: _TokenizerArguments = Field(
        default=_TokenizerArguments(),
        validation_alias=AliasChoices("tokenizer_args", "processor_kwargs"),
    )
    model_kwargs: _Loading | None = Field(
        default=None, validation_alias=AliasChoices("model_args", "model_kwargs")
    )
    config_kwargs: _Loading | None = Field(
        default=None, validation_alias=AliasChoices("config_args", "config_kwargs")
    )

    @property
    def longest_text(self) -> int | None:
        """After how many tokens a text is cut, unless that is left to the tokenizer."""
        in_call = self.processing_kwargs.text.max_length
        return in_call or self.processor_kwargs.model_max_length or self.max_seq_length


class Options(Keys):
    """config_sentence_transformers.json"""

    inert = frozenset({"__version__", "keep_in_fp32_modules"})

    model_type: Literal["SentenceTransformer", "CrossEncoder"] = "SentenceTransformer"
    prompts: dict[str, str | None] = Field(default={})
    default_prompt_name: str | None = None
    similarity_fn_name: Literal["cosine", "dot", "euclidean", "manhattan"] | None = None
    truncate_dim: PositiveInt | None = None
    activation_fn: ScoreFunction = None

    @model_validator(mode="after")
    def _has_its_prompt(self) -> Self:
        if self.default_prompt_name not in (None, "query", "document", *self.prompts):
            raise XlsxformerError(
                f'in {_OPTIONS}, default_prompt_name "{self.default_prompt_name}" is not among '
                "the prompts. Add it there, or set it to null."
            )
        return self

    @property
    def prompt(self) -> str:
        return self.prompts.get(self.default_prompt_name or "") or ""


@dataclass(frozen=True)
class Sentences:
    """A folder that has a modules.json. A cross-encoder has no `pooling`."""

    handling: Handling
    options: Options
    pooling: Pooling | None
    dense: dict[str, Dense]  # by their folders
    normalizes: bool

    def vector_keys(self) -> dict[str, object]:
        """The spec's keys for the way from the tokens' vectors to a similarity."""
        assert self.pooling
        mode = self.pooling.pooling_mode
        mode = mode if isinstance(mode, str) else " and ".join(mode)
        if mode not in _POOLINGS:
            raise XlsxformerError(
                f"its pooling_mode is {mode}. Choose a checkpoint with just one of "
                f"{', '.join(_POOLINGS)}."
            )
        layers = [(x.out_features, x.activation_function, x.bias) for x in self.dense.values()]
        return {
            "pooling": _POOLINGS[mode],
            "projections": layers,
            "unit_length": self.normalizes,
            "truncate_dim": self.options.truncate_dim or 0,
            "similarity": self.options.similarity_fn_name or "cosine",
        }


def read_sentences(folder: Path) -> Sentences | None:
    if not (folder / "modules.json").exists():
        return None
    modules = read_json(folder, "modules.json", list[Module])
    options = _read_if_there(folder, _OPTIONS, Options)
    kinds = [module.kind for module in modules]
    followed = ["Transformer"]
    if options.model_type == "SentenceTransformer":
        followed += ["Pooling", *(kind for kind in kinds if kind == "Dense")]
        followed += [kind for kind in kinds[-1:] if kind == "Normalize"]
    if kinds != followed or modules[0].path not in ("", "."):
        raise XlsxformerError(
            f"modules.json lists {', '.join(kinds)}. Choose a checkpoint that has a Transformer "
            "in its own folder, then Pooling, any Dense modules and perhaps Normalize."
        )
    configs = [(module, f"{module.path}/config.json") for module in modules]
    pooling = read_json(folder, configs[1][1], Pooling) if "Pooling" in kinds else None
    dense = {x.path: read_json(folder, file, Dense) for x, file in configs if x.kind == "Dense"}
    if "Normalize" in kinds:
        _read_if_there(folder, configs[-1][1], OnVector)
    # Its first releases named this file after the family, as in sentence_roberta_config.json.
    files = [file.name for file in sorted(folder.glob("sentence_*_config.json"))]
    file = _HANDLING if _HANDLING in files or not files else files[0]
    handling = _read_if_there(folder, file, Handling)
    return Sentences(handling, options, pooling, dense, "Normalize" in kinds)


def _read_if_there(folder: Path, file: str, kind: type[_Keys]) -> _Keys:
    return read_json(folder, file, kind) if (folder / file).exists() else kind()
