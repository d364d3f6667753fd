"""What an importer gives: a spec, and the tensor that each of its weights is cut from."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt

from xlsxformer.errors import XlsxformerError
from xlsxformer.features.tasks.keys import Task
from xlsxformer.lazy_mapping import LazyMapping
from xlsxformer.spec.weights import Shapes
from xlsxformer.texts import text
from xlsxformer.transformer.checkpoints.config import Keys
from xlsxformer.transformer.checkpoints.places import FLOATS, Matrix, Tensor
from xlsxformer.transformer.checkpoints.sentences import Sentences
from xlsxformer.transformer.keys import Stack
from xlsxformer.transformer.spec import Spec, parse_spec
from xlsxformer.transformer.weights import weight_shapes

if TYPE_CHECKING:  # it needs the extra `hf`
    from xlsxformer.features.tokens.tokenizers.pretrained import Pretrained

Cut = Callable[[NDArray[Any]], NDArray[Any]]  # from a stored tensor to one of our weights

# Keys that any family's config.json may have, and that leave a forward pass as it is.
_BOOKKEEPING = """
    _name_or_path _commit_hash _from_model_config _attn_implementation_autoset model_type
    transformers_version transformers.js_config torch_dtype dtype use_bfloat16 torchscript
    tf_legacy_loss use_cache output_past output_attentions output_hidden_states return_dict
    chunk_size_feed_forward tokenizer_class bos_token_id pad_token_id sep_token_id
    unsloth_version unsloth_fixed model_name
"""
_TRAINING = """
    initializer_range gradient_checkpointing finetuning_task problem_type classifier_dropout
    id2label label2id num_labels _num_labels
"""
# `decoding.py` reads these, only where there is no generation_config.json, as Transformers does.
_DECODING = """
    task_specific_params eos_token_id max_length min_length do_sample early_stopping num_beams
    num_beam_groups diversity_penalty temperature top_k top_p typical_p repetition_penalty
    length_penalty no_repeat_ngram_size encoder_no_repeat_ngram_size bad_words_ids
    num_return_sequences output_scores return_dict_in_generate forced_bos_token_id
    forced_eos_token_id remove_invalid_values exponential_decay_length_penalty suppress_tokens
    begin_suppress_tokens max_new_tokens
"""


def whole(tensor: NDArray[Any]) -> NDArray[Any]:
    return tensor


@dataclass
class Recipe:
    """How one checkpoint becomes a spec and its weights. It is made before any weight is read."""

    spec: Spec
    settings: Mapping[str, object]  # the user's
    tensors: Mapping[str, Tensor]  # by their plain names
    tokenizer: "Pretrained"
    sentences: Sentences | None
    # The tensor of each weight, and how to cut the weight from it. A vector becomes one row.
    weights: dict[str, tuple[str, Cut]] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)  # patterns of tensors that play no part
    copies: dict[str, str] = field(default_factory=dict)  # tensors that must equal another
    remarks: list[str] = field(default_factory=list)

    @property
    def shapes(self) -> Shapes:
        """Of the weights that the spec and the vocabulary call for, as they are now."""
        size = len(self.tokenizer.vocabulary)
        return weight_shapes(self.spec, size, size)

    @property
    def is_embedder(self) -> bool:
        return bool(self.sentences and self.sentences.pooling)

    @property
    def runs_as_sentences(self) -> bool:
        """Whether the task is the one for which Sentence Transformers would load the folder."""
        if self.is_embedder:
            return self.spec.task_head.compares_texts or not self.spec.has_task
        return bool(self.sentences) and self.spec.task_head.has_labels

    def change(self, **options: object) -> None:
        self.spec = parse_spec(self.spec.model_dump(exclude_unset=True) | options)

    def default(self, **options: object) -> None:
        """Change those of the keys that the user has not set."""
        self.change(**{key: value for key, value in options.items() if key not in self.settings})

    def remark(self, key: str) -> None:
        self.remarks.append(text(self.spec.lang, key))

    def layers(self, stack: Stack, module: str) -> Iterator[tuple[str, str]]:
        """How the names of each layer's weights start, and how those of its tensors do."""
        for layer in range(self.spec.layers_in(stack)):
            yield f"w_{stack}_{layer + 1}", f"{module}.{layer}"

    def take(self, name: str, tensor: str, cut: Cut = whole) -> None:
        self.weights[name] = tensor, cut

    def narrow(self, name: str, kept: list[int], axis: int) -> None:
        """Keep only these rows or columns of a weight that was taken."""
        source, cut = self.weights[name]
        self.take(name, source, lambda tensor: cut(tensor).take(kept, axis))

    def linear(self, name: str, module: str, cut: Cut = np.transpose) -> None:
        """Take a linear layer's matrix, and its bias where the spec calls for one.

        PyTorch keeps the matrix as outputs by inputs; a workbook multiplies from the right.
        """
        self.take(name, f"{module}.weight", cut)
        self.take(f"{name}_bias", f"{module}.bias", cut)

    def norm(self, name: str, module: str) -> None:
        """Take a norm's gain, and its bias where the spec calls for one."""
        self.take(f"{name}_gain", f"{module}.weight")
        self.take(f"{name}_bias", f"{module}.bias")

    def pool_as_sentences(self) -> None:
        """Make the text's vector as modules.json says."""
        assert self.sentences
        self.change(**self.sentences.vector_keys())
        for number, module in enumerate(self.sentences.dense, 1):
            self.linear(f"w_pool_layer{number}", f"{module}.linear")

    def embedding_and_output(self, name: str, embedding: str, output: str) -> None:
        """Take both tables. Tied ones may be stored under either name, and two are never tied."""
        stored = [tensor for tensor in (embedding, output) if tensor in self.tensors]
        if len(stored) == 2:
            self.change(tied_embeddings=False)
        self.take(name, stored[0] if stored and self.spec.tied_embeddings else embedding)
        self.take("w_out", output, np.transpose)

    def check_tensors(self) -> None:
        """Refuse, from the headers alone, unless every tensor has its place and fits it."""
        wanted = {self.weights[name][0] for name in self.shapes}
        strays = [
            tensor.name
            for name, tensor in self.tensors.items()
            if name not in wanted
            and name not in self.copies
            and not any(fnmatchcase(name, pattern) for pattern in self.unused)
        ]
        if strays:
            raise XlsxformerError(
                f"config.json has no place for {_name_tensors(strays)}, which may change the "
                "result. Choose a checkpoint of the plain architecture."
            )
        absent = wanted - self.tensors.keys()
        if absent:
            raise XlsxformerError(
                f"config.json calls for {_name_tensors(list(absent))}, which the weights lack. "
                "Choose a complete checkpoint."
            )
        for name, shape in self.shapes.items():
            source, cut = self.weights[name]
            tensor = self.tensors[source]
            if tensor.dtype not in FLOATS:
                raise XlsxformerError(
                    f"the tensor {tensor.name} is stored as {tensor.dtype}. "
                    "Choose a checkpoint in float32, float16 or bfloat16."
                )
            if _shape_after(cut, tensor.shape) != shape:
                raise XlsxformerError(
                    f"the tensor {tensor.name} has the shape {list(tensor.shape)}, which does not "
                    f"give the {shape[0]} × {shape[1]} {name} that config.json calls for. "
                    "Use the config.json that was saved with these weights."
                )

    def check_copies(self) -> None:
        for copy, original in self.copies.items():
            if not np.array_equal(self.tensors[copy].read(), self.tensors[original].read()):
                raise XlsxformerError(
                    f"the tensors {copy} and {original} differ, though the model shares them. "
                    "Choose a checkpoint in which they are the same."
                )

    def lazy_weights(self) -> LazyMapping[Matrix]:
        """Each is read when asked for. Only the embedding, which many blocks use, is kept."""

        def read(name: str) -> Matrix:
            source, cut = self.weights[name]
            tensor = self.tensors[source]
            matrix = np.atleast_2d(cut(tensor.read()))
            if not np.isfinite(matrix).all():
                raise XlsxformerError(
                    f"The tensor {tensor.name} holds NaN or infinity, which no cell can hold. "
                    "Choose another checkpoint."
                )
            matrix.flags.writeable = False
            return matrix

        tables = {"w_out", *(self.spec.embedding_of(x).name for x in self.spec.stacks)}
        once = cache(read)
        return LazyMapping(self.shapes, lambda name: once(name) if name in tables else read(name))


def _shape_after(cut: Cut, shape: tuple[int, ...]) -> tuple[int, ...] | None:
    try:
        return np.atleast_2d(cut(np.broadcast_to(np.False_, shape))).shape
    except (ValueError, IndexError):
        return None


def _name_tensors(names: Sequence[str]) -> str:
    if len(names) == 1:
        return f"the tensor {names[0]}"
    rest = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return f"the tensors {', '.join(sorted(names)[:3])}{rest}"


class Family(Keys):
    """An importer. Its fields are the keys of config.json that bear on the result.

    A field with the name of a key of the spec gives that key. Its alias is its name in the file.
    """

    prefix: ClassVar[str] = ""  # of the tensors' names, where the model was saved with its head
    example: ClassVar[dict[str, str]] = {"text": "The Eiffel Tower is in the city of"}
    inert = frozenset((_BOOKKEEPING + _TRAINING + _DECODING).split())

    vocab_size: PositiveInt
    text_prefix: str | None = Field(None, alias="prefix")
    decoder_start_token_id: int | None = None
    tie_word_embeddings: bool = True
    is_encoder_decoder: bool = False
    is_decoder: bool = False
    add_cross_attention: Literal[False] = False
    cross_attention_hidden_size: None = None
    tie_encoder_decoder: Literal[False] = False
    pruned_heads: dict[str, Any] = Field({}, max_length=0)

    @abstractmethod
    def options(self) -> dict[str, object]:
        """The other keys of the spec that describe this model."""

    @abstractmethod
    def fill(self, recipe: Recipe) -> None:
        """Say where each weight comes from, and which tensors play no part."""

    def task_keys(self, recipe: Recipe, wanted: Task | None) -> dict[str, object]:
        """The keys of the spec for the task that is wanted, or else for the checkpoint's own."""
        if recipe.sentences and not (recipe.is_embedder and recipe.spec.stacks == ("dec",)):
            raise XlsxformerError(
                "modules.json: with this family, only a decoder that is pooled is supported. "
                "Choose another checkpoint."
            )
        if recipe.is_embedder and wanted in (None, "none", "sentence-similarity"):
            recipe.pool_as_sentences()
            recipe.unused += ["lm_head.weight", "embed_out.weight"]
            return {"task": wanted or "sentence-similarity", "steps": 0}
        if wanted not in (None, "none"):
            does = "embeds" if recipe.is_embedder else "writes"
            raise XlsxformerError(
                f"task: this checkpoint {does} text, and has no head for {wanted}. "
                "Leave it out, or choose an encoder that was trained for it."
            )
        return {}

    def is_stored_transposed(self, module: str) -> bool:
        """Whether a layer's matrix is kept as inputs by outputs, unlike PyTorch's linear layers."""
        return False

    def plain_name(self, tensor: str) -> str:
        """A tensor's name without the prefix, and with today's words for a norm's parameters."""
        name = tensor.removeprefix(self.prefix)
        return name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")
