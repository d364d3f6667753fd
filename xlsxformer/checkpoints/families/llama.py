"""Llama and its kin: RMSNorm, rotary positions, grouped-query attention and a gated layer.

Each class gives Transformers' defaults for its `model_type`, and what it adds to Llama.
"""

from pathlib import Path
from typing import Literal

from pydantic import PositiveInt

from xlsxformer.checkpoints.config import Activation, Rope, given
from xlsxformer.checkpoints.family import Family, Recipe


class WholeHeadRope(Rope):
    partial_rotary_factor: Literal[1] = 1


class RotaryDecoder(Family):
    """What Llama shares with GPT-NeoX: rotary positions, and a norm before each sublayer."""

    # Rotary positions need no table.
    inert = Family.inert | {"attention_dropout", "max_position_embeddings"}

    eos_token_id: int | list[int] | None = 2
    tie_word_embeddings: bool = False
    hidden_size: int = 4096
    intermediate_size: int = 11008
    num_hidden_layers: int = 32
    num_attention_heads: int = 32
    hidden_act: Activation = "silu"

    def rotary(self, rope: Rope, base: float) -> dict[str, object]:
        return {
            "architecture": "decoder-only",
            "d_model": self.hidden_size,
            "heads": self.num_attention_heads,
            "layers": self.num_hidden_layers,
            "d_ff": self.intermediate_size,
            "positions": "rotary",
            "position_base": given(rope.rope_theta, base),
            **rope.scaling(),
            "norm": "before",
            "activation": self.hidden_act,
        }


class LlamaLike(RotaryDecoder):
    prefix = "model."
    inert = RotaryDecoder.inert | {"pretraining_tp", "is_llama_config"}

    vocab_size: PositiveInt = 32000
    num_key_value_heads: int | None = None
    head_dim: int | None = None
    rms_norm_eps: float = 1e-6
    rope_parameters: WholeHeadRope | None = None
    rope_scaling: WholeHeadRope | None = None
    rope_theta: float = 10_000
    rope_interleaved: Literal[False] = False

    def options(self) -> dict[str, object]:
        rope = self.rope_scaling or self.rope_parameters or Rope()
        return self.rotary(rope, self.rope_theta) | {
            "kv_heads": self.num_key_value_heads,
            "d_head": self.head_dim,
            "attention_bias": False,
            "norm_kind": "rms",
            "norm_eps": self.rms_norm_eps,
            "ffn": "gated",
            "ffn_bias": False,
        }

    def fill(self, recipe: Recipe, folder: Path) -> None:
        recipe.embedding_and_output("w_dec_embed", "embed_tokens.weight", "lm_head.weight")
        for layer in range(self.num_hidden_layers):
            ours, theirs = f"w_dec_{layer + 1}", f"layers.{layer}"
            recipe.norm(f"{ours}_attn_norm", f"{theirs}.input_layernorm")
            for part in "qkvo":
                recipe.linear(f"{ours}_attn_{part}", f"{theirs}.self_attn.{part}_proj")
            recipe.norm(f"{ours}_ffn_norm", f"{theirs}.post_attention_layernorm")
            for part in "qk":
                recipe.norm(f"{ours}_attn_{part}_norm", f"{theirs}.self_attn.{part}_norm")
            self.fill_ffn(recipe, f"{ours}_ffn", theirs)
        recipe.norm("w_dec_norm", "norm")
        recipe.unused += ["*rotary_emb.inv_freq"]  # follows from the config

    def fill_ffn(self, recipe: Recipe, ours: str, layer: str) -> None:
        for part in ("gate", "up", "down"):
            recipe.linear(f"{ours}_{part}", f"{layer}.mlp.{part}_proj")


class Llama(LlamaLike):
    architectures: list[Literal["LlamaForCausalLM", "LLaMAForCausalLM", "LlamaModel"]] | None = None
    attention_bias: bool = False
    mlp_bias: bool = False

    def options(self) -> dict[str, object]:
        return super().options() | {
            "attention_bias": self.attention_bias,
            "ffn_bias": self.mlp_bias,
        }


class Mistral(LlamaLike):
    architectures: list[Literal["MistralForCausalLM", "MistralModel"]] | None = None
    intermediate_size: int = 14336
    num_key_value_heads: int | None = 8
    sliding_window: PositiveInt | None = 4096

    def options(self) -> dict[str, object]:
        return super().options() | {"window": self.sliding_window or 0}


class Mixtral(Mistral):
    # These only steer training.
    inert = Mistral.inert | {"output_router_logits", "router_aux_loss_coef", "router_jitter_noise"}

    architectures: list[Literal["MixtralForCausalLM", "MixtralModel"]] | None = None  # type: ignore[assignment]
    rms_norm_eps: float = 1e-5
    rope_theta: float = 1_000_000
    sliding_window: PositiveInt | None = None
    num_local_experts: int = 8
    num_experts_per_tok: int = 2

    def options(self) -> dict[str, object]:
        routing = {"experts": self.num_local_experts, "experts_per_token": self.num_experts_per_tok}
        return super().options() | routing

    def fill_ffn(self, recipe: Recipe, ours: str, layer: str) -> None:
        theirs = f"{layer}.block_sparse_moe"
        recipe.linear(f"{ours}_router", f"{theirs}.gate")
        for e in range(self.num_local_experts):
            for part, matrix in (("gate", "w1"), ("down", "w2"), ("up", "w3")):
                recipe.linear(f"{ours}_e{e + 1}_{part}", f"{theirs}.experts.{e}.{matrix}")


class Qwen(LlamaLike):
    vocab_size: PositiveInt = 151936
    eos_token_id: int | list[int] | None = None
    intermediate_size: int = 22016
    num_key_value_heads: int | None = 32
    use_sliding_window: bool = False
    sliding_window: PositiveInt | None = 4096
    max_window_layers: int = 28  # how many layers come before those with a window
    layer_types: list[Literal["full_attention", "sliding_attention"]] | None = None
    use_mrope: Literal[False] = False

    def options(self) -> dict[str, object]:
        window = self.use_sliding_window and self.sliding_window
        layers = [*range(self.max_window_layers + 1, self.num_hidden_layers + 1)] if window else []
        if self.layer_types is not None:
            layers = [n for n, kind in enumerate(self.layer_types, 1) if kind != "full_attention"]
        return super().options() | (
            {"window": window or 0, "window_layers": layers} if layers else {}
        )


class Qwen2(Qwen):
    architectures: list[Literal["Qwen2ForCausalLM", "Qwen2Model"]] | None = None

    def options(self) -> dict[str, object]:
        return super().options() | {"attention_bias": True, "attention_output_bias": False}


class Qwen3(Qwen):
    architectures: list[Literal["Qwen3ForCausalLM", "Qwen3Model"]] | None = None
    head_dim: int | None = 128
    attention_bias: bool = False

    def options(self) -> dict[str, object]:
        return super().options() | {"attention_bias": self.attention_bias, "qk_norm": True}
