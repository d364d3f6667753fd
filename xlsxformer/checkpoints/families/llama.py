"""Llama: RMSNorm, rotary positions, grouped-query attention and a gated feed-forward layer."""

from pathlib import Path
from typing import Literal

from pydantic import PositiveInt

from xlsxformer.checkpoints.config import Activation, Rope, given
from xlsxformer.checkpoints.family import Family, Recipe


class WholeHeadRope(Rope):
    partial_rotary_factor: Literal[1] = 1


class Llama(Family):
    prefix = "model."
    inert = (
        Family.inert
        | {"attention_dropout", "pretraining_tp", "is_llama_config"}
        | {"max_position_embeddings"}  # rotary positions need no table
    )

    architectures: list[Literal["LlamaForCausalLM", "LLaMAForCausalLM", "LlamaModel"]] | None = None
    vocab_size: PositiveInt = 32000
    eos_token_id: int | list[int] | None = 2
    tie_word_embeddings: bool = False
    hidden_size: int = 4096
    intermediate_size: int = 11008
    num_hidden_layers: int = 32
    num_attention_heads: int = 32
    num_key_value_heads: int | None = None
    head_dim: int | None = None
    hidden_act: Activation = "silu"
    rms_norm_eps: float = 1e-6
    attention_bias: bool = False
    mlp_bias: bool = False
    rope_parameters: WholeHeadRope | None = None
    rope_scaling: WholeHeadRope | None = None
    rope_theta: float = 10_000
    rope_interleaved: Literal[False] = False

    def options(self) -> dict[str, object]:
        rope = self.rope_scaling or self.rope_parameters or Rope()
        return {
            "architecture": "decoder-only",
            "d_model": self.hidden_size,
            "heads": self.num_attention_heads,
            "kv_heads": self.num_key_value_heads,
            "d_head": self.head_dim,
            "layers": self.num_hidden_layers,
            "d_ff": self.intermediate_size,
            "positions": "rotary",
            "position_base": given(rope.rope_theta, self.rope_theta),
            "attention_bias": self.attention_bias,
            "norm": "before",
            "norm_kind": "rms",
            "norm_eps": self.rms_norm_eps,
            "ffn": "gated",
            "activation": self.hidden_act,
            "ffn_bias": self.mlp_bias,
        }

    def fill(self, recipe: Recipe, folder: Path) -> None:
        recipe.embedding_and_output("w_dec_embed", "embed_tokens.weight", "lm_head.weight")
        for layer in range(self.num_hidden_layers):
            ours, theirs = f"w_dec_{layer + 1}", f"layers.{layer}"
            recipe.norm(f"{ours}_attn_norm", f"{theirs}.input_layernorm")
            for part in "qkvo":
                recipe.linear(f"{ours}_attn_{part}", f"{theirs}.self_attn.{part}_proj")
            recipe.norm(f"{ours}_ffn_norm", f"{theirs}.post_attention_layernorm")
            for part in ("gate", "up", "down"):
                recipe.linear(f"{ours}_ffn_{part}", f"{theirs}.mlp.{part}_proj")
        recipe.norm("w_dec_norm", "norm")
        recipe.unused += ["*rotary_emb.inv_freq"]  # follows from the config
