"""GPT-2 and GPT-Neo: learned positions, a norm before each sublayer, and a tied output."""

from typing import Literal

import numpy as np
from pydantic import Field, PositiveInt

from xlsxformer.errors import XlsxformerError
from xlsxformer.transformer.checkpoints.config import Activation
from xlsxformer.transformer.checkpoints.family import Cut, Family, Recipe, whole

_INERT = (
    Family.inert
    | {"summary_type", "summary_use_proj", "summary_activation"}
    | {"summary_proj_to_labels", "summary_first_dropout"}
)


class Gpt2(Family):
    prefix = "transformer."
    inert = _INERT | {"attn_pdrop", "embd_pdrop", "resid_pdrop", "n_ctx", "reorder_and_upcast_attn"}

    architectures: list[Literal["GPT2LMHeadModel", "GPT2Model"]] | None = None
    vocab_size: PositiveInt = 50257
    max_positions: int = Field(1024, alias="n_positions")
    d_model: int = Field(768, alias="n_embd")
    layers: int = Field(12, alias="n_layer")
    heads: int = Field(12, alias="n_head")
    n_inner: int | None = None
    activation: Activation = Field("gelu_tanh", alias="activation_function")
    norm_eps: float = Field(1e-5, alias="layer_norm_epsilon")
    scale_attn_weights: bool = True
    scale_attn_by_inverse_layer_idx: Literal[False] = False

    def options(self) -> dict[str, object]:
        return {
            "architecture": "decoder-only",
            "d_ff": self.n_inner or 4 * self.d_model,
            "positions": "learned",
            "score_divisor": None if self.scale_attn_weights else 1,
            "norm": "before",
            "norm_kind": "layer",
        }

    def is_stored_transposed(self, module: str) -> bool:
        return module.endswith(("c_attn", "c_proj", "c_fc"))

    def fill(self, recipe: Recipe) -> None:
        recipe.embedding_and_output("w_dec_embed", "wte.weight", "lm_head.weight")
        recipe.take("w_pos", "wpe.weight")
        for ours, theirs in recipe.layers("dec", "h"):
            # GPT-2 alone keeps its matrices as inputs by outputs, so none is transposed.
            recipe.norm(f"{ours}_attn_norm", f"{theirs}.ln_1")
            for index, part in enumerate("qkv"):
                recipe.linear(f"{ours}_attn_{part}", f"{theirs}.attn.c_attn", _third(index))
            recipe.linear(f"{ours}_attn_o", f"{theirs}.attn.c_proj", whole)
            recipe.norm(f"{ours}_ffn_norm", f"{theirs}.ln_2")
            recipe.linear(f"{ours}_ffn_up", f"{theirs}.mlp.c_fc", whole)
            recipe.linear(f"{ours}_ffn_down", f"{theirs}.mlp.c_proj", whole)
        recipe.norm("w_dec_norm", "ln_f")
        recipe.unused += ["h.*.attn.bias", "h.*.attn.masked_bias"]  # the causal mask


def _third(index: int) -> Cut:
    """Cut Q, K or V from the fused layer, in which they lie side by side."""
    return lambda tensor: np.split(tensor, 3, axis=-1)[index]


class GptNeo(Family):
    """Its scores are not scaled, and its local layers see only a window."""

    prefix = "transformer."
    inert = _INERT | {"attention_dropout", "embed_dropout", "resid_dropout"}

    architectures: list[Literal["GPTNeoForCausalLM", "GPTNeoModel"]] | None = None
    vocab_size: PositiveInt = 50257
    max_positions: int = Field(2048, alias="max_position_embeddings")
    d_model: int = Field(2048, alias="hidden_size")
    layers: int = Field(24, alias="num_layers")
    heads: int = Field(16, alias="num_heads")
    intermediate_size: int | None = None
    activation: Activation = Field("gelu_tanh", alias="activation_function")
    norm_eps: float = Field(1e-5, alias="layer_norm_epsilon")
    window_size: PositiveInt = 256
    # Patterns of layers, each with how often it repeats; and, overriding them, the whole list.
    attention_types: list[tuple[list[Literal["global", "local"]], int]] | None = None
    attention_layers: list[Literal["global", "local"]] | None = None

    def options(self) -> dict[str, object]:
        patterns = self.attention_types or [(["global", "local"], 12)]
        kinds = self.attention_layers or [x for kinds, times in patterns for x in kinds * times]
        if len(kinds) != self.layers:
            raise XlsxformerError(f"attention_types lists {len(kinds)} of {self.layers} layers")
        local = [layer for layer, kind in enumerate(kinds, 1) if kind == "local"]
        return {
            "architecture": "decoder-only",
            "d_ff": self.intermediate_size or 4 * self.d_model,
            "positions": "learned",
            "score_divisor": 1,
            "attention_bias": False,
            "attention_output_bias": True,
            "window": self.window_size if local else 0,
            "window_layers": local,
            "norm": "before",
            "norm_kind": "layer",
        }

    def fill(self, recipe: Recipe) -> None:
        recipe.embedding_and_output("w_dec_embed", "wte.weight", "lm_head.weight")
        recipe.take("w_pos", "wpe.weight")
        for ours, theirs in recipe.layers("dec", "h"):
            recipe.norm(f"{ours}_attn_norm", f"{theirs}.ln_1")
            for part in ("q", "k", "v", "out"):
                recipe.linear(f"{ours}_attn_{part[0]}", f"{theirs}.attn.attention.{part}_proj")
            recipe.norm(f"{ours}_ffn_norm", f"{theirs}.ln_2")
            recipe.linear(f"{ours}_ffn_up", f"{theirs}.mlp.c_fc")
            recipe.linear(f"{ours}_ffn_down", f"{theirs}.mlp.c_proj")
        recipe.norm("w_dec_norm", "ln_f")
        recipe.unused += ["*.attention.bias", "*.attention.masked_bias"]  # the causal mask
