"""The keys of the Transformer itself, and the sizes that follow from them.

Each feature adds its keys in a subclass, and `spec.Spec` joins them all.
"""

from collections.abc import Container, Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt

from xlsxformer.address import Address
from xlsxformer.spec.keys import BaseSpec, Use
from xlsxformer.spec.weights import Shapes
from xlsxformer.texts import Language
from xlsxformer.transformer.detail import is_inlined, is_left_out

Scoring = Literal["dot", "bilinear", "concat", "additive"]
Architecture = Literal["encoder-decoder", "decoder-only", "encoder-only", "output-only"]
Stack = Literal["enc", "dec"]
# A layer on the pooled vector: its width, its activation, and whether it has a bias.
Projection = tuple[Annotated[int, Field(ge=1, le=16_000)], Literal["none", "tanh", "relu"], bool]
WeightList = Iterator[tuple[Address, tuple[int, int]]]  # each with its rows and columns

_STACKS: dict[Architecture, tuple[Stack, ...]] = {
    "encoder-decoder": ("enc", "dec"),
    "decoder-only": ("dec",),
    "encoder-only": ("enc",),
    "output-only": (),
}
# Above this many tokens, the output softmax and the sampling are written in fewer cells.
LARGE_VOCABULARY = 256
_WIDEST = 8192  # d_model


class ModelKeys(BaseSpec):
    """The architecture and its inputs. GPT, BERT, Llama and T5 are values of these keys."""

    # The workbook
    examples: Annotated[tuple[str, ...], Use.RUN, Use.PROSE, Use.CORPUS] = ()
    # What words and examples mean in each language.
    gloss: Annotated[dict[Language, dict[str, str]], Use.RUN, Use.PROSE, Use.CORPUS] = Field({})
    # Step, training loss, held-out loss.
    history: Annotated[tuple[tuple[int, float, float], ...], Use.PROSE] = ()
    detail: Annotated[Literal["full", "answer"], Use.RUN] = "full"
    single_head: Annotated[bool, Use.RUN] = False
    compare_scoring: Annotated[bool, Use.ASIDE] = False

    # What the input cells start with. A cell holds 32,767 characters.
    text: Annotated[str, Use.RUN, Use.CELL, Use.CORPUS] = Field("", max_length=32_767)
    other_text: Annotated[str, Use.RUN, Use.CELL] = Field("", max_length=32_767)
    target: Annotated[str, Use.RUN, Use.CELL, Use.CORPUS] = Field("", max_length=32_767)
    vector: Annotated[tuple[float, ...], Use.RUN, Use.CELL] = ()

    # Lengths
    shift_target: Annotated[bool, Use.TOKENS, Use.CORPUS] = True
    shift_text: Annotated[bool, Use.CORPUS] = False
    max_tokens: Annotated[int, Use.RUN, Use.LENGTH, Use.CORPUS] = Field(8, ge=1, le=512)
    skip_padding: Annotated[bool, Use.RUN] = False
    steps: Annotated[int, Use.RUN, Use.LENGTH, Use.CORPUS] = Field(4, ge=0, le=256)

    # Sizes
    architecture: Annotated[Architecture, Use.TOKENS] = "encoder-decoder"
    d_model: int = Field(8, ge=1, le=_WIDEST)
    heads: int = Field(2, ge=1, le=64)
    kv_heads: int | None = Field(None, ge=1, le=64)
    d_head: int | None = Field(None, ge=1, le=1024)
    layers: int = Field(1, ge=1, le=64)
    decoder_layers: int | None = Field(None, ge=1, le=64)
    d_ff: int = Field(16, ge=1, le=16_000)

    # Embeddings and positions
    scale_embeddings: bool = False
    tied_embeddings: bool = False
    shared_embeddings: bool = False
    segment_embedding: bool = False
    embedding_norm: bool = False
    positions: Literal["sinusoidal", "learned", "rotary", "relative", "none"] = "sinusoidal"
    max_positions: Annotated[int, Use.CORPUS] = Field(0, ge=0, le=65_536)
    position_base: float = Field(10_000.0, gt=1)
    rotary_fraction: float = Field(1.0, gt=0, le=1)
    rotary_scaling: Literal["none", "linear", "llama3"] = "none"
    rotary_factor: float = Field(8.0, gt=0)
    rotary_context: int = Field(8192, ge=1)
    rotary_slow: float = Field(1.0, gt=0)
    rotary_fast: float = Field(4.0, gt=0)
    relative_buckets: int = Field(32, ge=4, le=256)
    relative_distance: int = Field(128, ge=3)

    # Layers
    scoring: Scoring = "dot"
    score_divisor: float | None = Field(None, gt=0)
    mask_value: Annotated[float, Use.RUN] = Field(-1e9, ge=-1e100, le=-1e4)
    attention_bias: bool = True
    attention_output_bias: bool | None = None
    qk_norm: bool = False
    window: Annotated[int, Use.ROUTING] = Field(0, ge=0)
    window_layers: Annotated[tuple[PositiveInt, ...], Use.ROUTING] = ()
    norm: Literal["before", "after", "none"] = "after"
    final_norm: bool | None = None
    norm_kind: Literal["layer", "rms"] = "layer"
    norm_eps: float = Field(1e-5, gt=0)
    parallel_residual: bool = False
    ffn: Literal["standard", "gated", "single"] = "standard"
    activation: Literal["relu", "gelu", "gelu_tanh", "silu", "none"] = "relu"
    ffn_bias: bool = True
    experts: int = Field(0, ge=0, le=64)
    experts_per_token: Annotated[int, Use.ROUTING] = Field(2, ge=1)

    # The output
    output_bias: bool = True
    scale_output: bool = False
    pooling: Literal["none", "mean", "max", "first", "last", "dense", "dense_relu"] = "none"
    projections: tuple[Projection, ...] = ()
    unit_length: bool = False
    truncate_dim: int = Field(0, ge=0)

    @property
    def stacks(self) -> tuple[Stack, ...]:
        return _STACKS[self.architecture]

    @property
    def has_two_stacks(self) -> bool:
        return self.architecture == "encoder-decoder"

    def layers_in(self, stack: Stack) -> int:
        if stack == "dec" and self.decoder_layers:
            return self.decoder_layers
        return self.layers

    def sublayers_in(self, stack: Stack) -> tuple[str, ...]:
        crosses = stack == "dec" and self.has_two_stacks
        return ("attn", "cross", "ffn") if crosses else ("attn", "ffn")

    @property
    def attentions(self) -> list[Address]:
        """Every attention sublayer, such as `dec_1_cross`, in order."""
        return [
            Address("", stack, layer, sublayer)
            for stack in self.stacks
            for layer in range(1, self.layers_in(stack) + 1)
            for sublayer in self.sublayers_in(stack)[:-1]
        ]

    @property
    def head_size(self) -> int:
        return self.d_head or self.d_model // self.heads

    @property
    def key_heads(self) -> int:
        return self.kv_heads or self.heads

    @property
    def rotary_size(self) -> int:
        """How many of a head's dimensions turn with the position."""
        return int(self.head_size * self.rotary_fraction)

    @property
    def biases_attention_output(self) -> bool:
        own = self.attention_output_bias
        return self.attention_bias if own is None else own

    @property
    def ends_in_norm(self) -> bool:
        return self.norm == "before" if self.final_norm is None else self.final_norm

    @property
    def windowed(self) -> frozenset[int]:
        """The decoder's layers whose self-attention sees only the last `window` tokens."""
        if not self.window:
            return frozenset()
        return frozenset(self.window_layers or range(1, self.layers_in("dec") + 1))

    @property
    def has_logits(self) -> bool:
        """Whether the model ends in a score for each token of the vocabulary."""
        return self.pooling == "none"

    @property
    def has_target(self) -> bool:
        """False where the text is its own target, and where nothing is predicted."""
        return self.has_logits and self.architecture != "decoder-only"

    @property
    def shifted(self) -> bool:
        """Whether the decoder reads the target behind a start token."""
        return self.architecture == "encoder-decoder" and self.shift_target

    @property
    def text_shifted(self) -> bool:
        """Whether the decoder reads the text behind a start token, so that it may be empty."""
        return self.architecture == "decoder-only" and self.shift_text

    @property
    def generates(self) -> bool:
        can = self.shifted or self.architecture == "decoder-only"
        return can and self.has_logits and self.steps > 0

    @property
    def is_brief(self) -> bool:
        """Whether the workbook leaves out what the answer does not need."""
        return self.detail == "answer" and not self.needs_every_block

    def implied_keys(self, settings: Container[str]) -> dict[str, object]:
        """The keys that follow from what a user asked for, so that the stored spec shows them."""
        wants_loss = "target" in settings
        return {} if self.is_brief and not wants_loss else {"detail": "full"}

    @property
    def has_loss(self) -> bool:
        """Whether every position gets its logits. A model that generates needs only the last."""
        return self.has_logits and not (self.is_brief and self.generates)

    @property
    def skips_padding(self) -> bool:
        return self.skip_padding or self.is_brief

    def inlines(self, place: Address, part: str) -> bool:
        """Whether this step stands inside the next block's formula, and has no cells."""
        return self.is_brief and is_inlined(place, part)

    def rows_in(self, stack: Stack) -> int:
        """The rows of a stack's input. The start token takes none of the `max_tokens`."""
        has_start = stack == "dec" and (self.shifted or self.text_shifted)
        is_target = stack == "dec" and self.has_two_stacks
        return (self.max_tokens if is_target else self.text_rows) + int(has_start)

    @property
    def position_rows(self) -> int:
        """Rows of a learned position table: `max_positions`, or as many as get used."""
        prompt = self.rows_in("dec") - 1 if self.architecture == "decoder-only" else 0
        generated = prompt + self.steps if self.generates else 0
        return max(self.max_positions, self.text_rows, self.rows_in("dec"), generated)

    def embedding_of(self, stack: str) -> Address:
        return Address("embed", "enc" if self.shared_embeddings else stack, aspect="w")

    def without_history(self) -> Self:
        return self.model_copy(update={"history": ()})

    @property
    def text_inputs(self) -> tuple[str, ...]:
        return ("in_text", "in_target", "in_other_text")

    def why_unread(self, key: str) -> str:
        if key == "text":
            return 'an output-only model reads a vector. Use --set "vector=[0.5, 1.5]" instead.'
        if key == "target":
            cause = "learns to predict its own text" if self.has_logits else "predicts no tokens"
            return f"this model {cause}, so it has no target. Use --text only."
        return "this workbook reads only one text. Leave it out."

    def why_missing(self, name: str, blocks: Container[str]) -> str:
        if not (self.is_brief and is_left_out(name, blocks, self.generates)):
            return ""
        return (
            'it has detail = "answer", which leaves that block out. '
            "Build it again with --set detail=full."
        )

    @classmethod
    def complete(cls, stored: dict[str, Any]) -> dict[str, Any]:
        if stored.get("architecture") != "output-only":
            return stored
        width = stored.get("d_model", cls.model_fields["d_model"].default)
        return {"vector": [0.0] * min(width, _WIDEST), **stored}  # the real one is in input cells

    @property
    def passes(self) -> int:
        """How often the layers run over a whole text. The backward pass and its update add two."""
        return 3 if self.backward else 1

    # What a feature's keys may override, besides any of the above

    @property
    def passes_over_steps(self) -> int:
        """How often the layers run over the generated tokens."""
        return 1

    @property
    def needs_every_block(self) -> bool:
        """Whether something that was asked for implies `detail = "full"`."""
        return self.backward or bool(self.exercise) or self.layout == "compact"

    @property
    def skips_ended_steps(self) -> bool:
        """Whether the steps after the end token have zeros in place of their products."""
        return self.is_brief

    @property
    def text_rows(self) -> int:
        """How many tokens the text can have, with any that a template puts around it."""
        return self.max_tokens

    @property
    def has_ffn_switches(self) -> bool:
        """Whether each feed-forward network has a cell that turns it off."""
        return False

    @property
    def has_gradient_step(self) -> bool:
        """Whether the loss of `in_text` gets its gradients and one step of gradient descent."""
        return self.backward

    @property
    def training_pairs(self) -> tuple[tuple[str, str], ...]:
        """More texts and their targets, which a vocabulary that is made for the model must hold."""
        return ()

    def more_weights(self, vocabulary: int) -> WeightList:
        """The weights that features add. `vocabulary` is the size of the output's."""
        return iter(())

    def check_feature_sizes(self, shapes: Shapes, vocabulary: int) -> None:
        """Refuse a model that is too large for a feature."""

    def why_no_exercises(self) -> str:
        """A message with the remedy, if the workbook would give an exercise's answers away."""
        return ""

    def conflicts(self) -> Iterator[str]:
        if self.stacks and self.d_head is None and self.d_model % self.heads:
            yield (
                f"heads: {self.heads} does not divide d_model = {self.d_model}. "
                f"Use heads = {_nearest_divisor(self.d_model, self.heads)}, or set d_head."
            )
        if self.heads % self.key_heads:
            yield (
                f"kv_heads: {self.kv_heads} does not divide heads = {self.heads}. "
                f"Use kv_heads = {_nearest_divisor(self.heads, self.key_heads)}."
            )
        if self.positions == "rotary" and (self.rotary_size % 2 or not self.rotary_size):
            yield (
                f"rotary_fraction: it leaves {self.rotary_size} of a head's {self.head_size} "
                "dimensions, and rotary positions turn pairs. Change it or d_head to leave "
                "an even number."
            )
        if self.positions == "relative" and self.relative_distance <= self.relative_buckets // 2:
            yield (
                f"relative_distance: {self.relative_distance} is within the distances that have "
                f"a bucket each. Use {self.relative_buckets // 2 + 1} or more."
            )
        if not self.stacks and len(self.vector) != self.d_model:
            yield (
                f"vector: it has {len(self.vector)} numbers and d_model is {self.d_model}. "
                "Give one number for each dimension."
            )
        if self.experts and self.experts < max(2, self.experts_per_token):
            yield (
                "experts: a router needs at least 2 to choose among, and no fewer than "
                f"experts_per_token = {self.experts_per_token}. Use more, or 0 for none."
            )
        if self.window and "dec" not in self.stacks:
            yield "window: only a decoder has a sliding window. Set it to 0."
        layers = self.layers_in("dec")
        if self.window_layers and (not self.window or max(self.window_layers) > layers):
            yield (
                f"window_layers: it needs a window, and layers from 1 to {layers}. "
                "Set window, or mend the list."
            )
        if self.rotary_scaling != "none" and self.positions != "rotary":
            yield 'rotary_scaling: only rotary positions are scaled. Use positions = "rotary".'
        if self.rotary_fast <= self.rotary_slow:
            yield f"rotary_fast: it must be above rotary_slow = {self.rotary_slow:g}. Raise it."
        if self.pooling != "none" and len(self.stacks) != 1:
            yield 'pooling: only an encoder or a decoder alone is pooled. Use pooling = "none".'
        if self.pooling == "none" and (self.projections or self.truncate_dim):
            key = "projections" if self.projections else "truncate_dim"
            yield f"{key}: only a pooled model has one vector for a text. Leave it out."
        if self.pooling != "none" and self.backward:
            yield (
                "backward: a pooled encoder predicts nothing, so it has no loss to differentiate. "
                'Leave out --backward, or use pooling = "none".'
            )
        if self.parallel_residual and self.norm == "after":
            yield 'parallel_residual: it has no place for a norm after. Use norm = "before".'
        if self.shared_embeddings and self.architecture != "encoder-decoder":
            yield "shared_embeddings: it takes an encoder and a decoder to share. Set it to false."
        if self.tied_embeddings and not self.stacks:
            yield "tied_embeddings: an output-only model has no embedding. Set it to false."
        if self.single_head and (not self.stacks or self.key_heads != self.heads):
            yield (
                "single_head: it needs attention with keys as wide as the queries. "
                "Set it to false, or leave out kv_heads."
            )
        if self.compare_scoring and not self.stacks:
            yield "compare_scoring: an output-only model has no attention. Set it to false."


def _nearest_divisor(number: int, wanted: int) -> int:
    return min((n for n in range(1, number + 1) if number % n == 0), key=lambda n: abs(n - wanted))
