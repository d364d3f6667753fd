"""T5: an encoder and a decoder with relative position buckets, no biases and unscaled scores."""

from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field, PositiveInt

from xlsxformer.transformer.checkpoints.config import Activation, activation, given
from xlsxformer.transformer.checkpoints.family import Family, Recipe
from xlsxformer.transformer.keys import Stack


def _activation_of(name: str) -> str:
    """The activation that `feed_forward_proj` names. A gated `gelu` means the tanh form."""
    return activation("gelu_new" if name == "gated-gelu" else name.removeprefix("gated-"))


def _known(name: str) -> str:
    _activation_of(name)
    return name


class T5(Family):
    inert = Family.inert | {"dropout_rate", "initializer_factor", "n_positions"}
    example: ClassVar = {
        "text": "translate English to German: The house is wonderful.",
        "target": "Das Haus ist wunderbar.",
    }

    architectures: list[Literal["T5ForConditionalGeneration", "T5WithLMHeadModel"]] | None = None
    vocab_size: PositiveInt = 32128
    decoder_start_token_id: int | None = 0
    d_model: int = 512
    d_head: int = Field(64, alias="d_kv")
    d_ff: int = 2048
    layers: int = Field(6, alias="num_layers")
    decoder_layers: int | None = Field(None, alias="num_decoder_layers")
    heads: int = Field(8, alias="num_heads")
    relative_buckets: int = Field(32, alias="relative_attention_num_buckets")
    relative_distance: int = Field(128, alias="relative_attention_max_distance")
    norm_eps: float = Field(1e-6, alias="layer_norm_epsilon")
    feed_forward_proj: Annotated[str, AfterValidator(_known)] = "relu"
    # Each of these three, where it is given, overrides what follows from the keys above.
    is_gated_act: bool | None = None
    dense_act_fn: Activation | None = None
    scale_decoder_outputs: bool | None = None

    def options(self) -> dict[str, object]:
        gated = self.feed_forward_proj.startswith("gated-")
        return {
            "architecture": "encoder-decoder",
            "shared_embeddings": True,
            "positions": "relative",
            "score_divisor": 1,
            "attention_bias": False,
            "norm": "before",
            "norm_kind": "rms",
            "ffn": "gated" if given(self.is_gated_act, gated) else "standard",
            "activation": given(self.dense_act_fn, _activation_of(self.feed_forward_proj)),
            "ffn_bias": False,
            "scale_output": given(self.scale_decoder_outputs, self.tie_word_embeddings),
        }

    def fill(self, recipe: Recipe) -> None:
        names = ["shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight"]
        embedding, *copies = [name for name in names if name in recipe.tensors] or names[:1]
        recipe.change(tied_embeddings=True)  # whatever the config says, unless there is an lm_head
        recipe.embedding_and_output("w_enc_embed", embedding, "lm_head.weight")
        recipe.copies = dict.fromkeys(copies, embedding)
        _stack(recipe, "enc", "encoder")
        _stack(recipe, "dec", "decoder")
        # The first releases stored this table, which no cross-attention reads.
        recipe.unused += ["decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight"]


def _stack(recipe: Recipe, stack: Stack, module: str) -> None:
    table = f"{module}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
    recipe.take(f"w_{stack}_relative", table)
    inward = {"gate": "wi_0", "up": "wi_1"} if recipe.spec.ffn == "gated" else {"up": "wi"}
    matrices = {
        "attn": {part: f"SelfAttention.{part}" for part in "qkvo"},
        "cross": {part: f"EncDecAttention.{part}" for part in "qkvo"},
        "ffn": {part: f"DenseReluDense.{name}" for part, name in (inward | {"down": "wo"}).items()},
    }
    for layer, block in recipe.layers(stack, f"{module}.block"):
        for index, sublayer in enumerate(recipe.spec.sublayers_in(stack)):
            ours = f"{layer}_{sublayer}"
            theirs = f"{block}.layer.{index}"
            recipe.norm(f"{ours}_norm", f"{theirs}.layer_norm")
            for part, name in matrices[sublayer].items():
                recipe.linear(f"{ours}_{part}", f"{theirs}.{name}")
    recipe.norm(f"w_{stack}_norm", f"{module}.final_layer_norm")
