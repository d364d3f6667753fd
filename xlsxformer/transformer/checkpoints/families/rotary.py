"""Decoders with rotary positions: GPT-NeoX, and Llama with its kin.

Each class gives Transformers' defaults for its `model_type`, and what it adds to its base.
"""

from typing import Any, Literal, Self

from numpy.typing import NDArray
from pydantic import Field, PositiveInt, model_validator

from xlsxformer.errors import XlsxformerError
from xlsxformer.transformer.checkpoints.config import Activation, Keys, given
from xlsxformer.transformer.checkpoints.family import Cut, Family, Recipe


class Rope(Keys):
    """Rotary positions as Transformers describes them. Version 4 wrote `type` for `rope_type`."""

    rope_type: str | None = None
    type: str = "default"
    rope_theta: float | None = None
    partial_rotary_factor: float | None = None
    factor: float | None = None
    low_freq_factor: float | None = None
    high_freq_factor: float | None = None
    original_max_position_embeddings: int | None = None

    @model_validator(mode="before")
    @classmethod
    def _is_known(cls, keys: Any) -> Any:
        """Refuse an unknown kind of scaling by its name, before its own keys are refused."""
        kind = keys.get("rope_type") or keys.get("type") if isinstance(keys, dict) else None
        if kind not in (None, "default", "linear", "llama3"):
            raise ValueError(f"a workbook has the scalings linear and llama3, and not {kind}")
        return keys

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if None in self.scaling().values():
            raise ValueError("it lacks a factor or a length that its kind needs")
        return self

    def scaling(self) -> dict[str, object]:
        """The spec's keys for this scaling."""
        kind = self.rope_type or self.type
        keys: dict[str, object] = {"rotary_scaling": kind, "rotary_factor": self.factor}
        if kind == "llama3":
            keys["rotary_context"] = self.original_max_position_embeddings
            keys |= {"rotary_slow": self.low_freq_factor, "rotary_fast": self.high_freq_factor}
        return {} if kind == "default" else keys


class WholeHeadRope(Rope):
    partial_rotary_factor: Literal[1] = 1


class RotaryDecoder(Family):
    """What Llama shares with GPT-NeoX: rotary positions, and a norm before each sublayer."""

    # Rotary positions need no table.
    inert = Family.inert | {"attention_dropout", "max_position_embeddings"}

    tie_word_embeddings: bool = False
    d_model: int = Field(4096, alias="hidden_size")
    d_ff: int = Field(11008, alias="intermediate_size")
    layers: int = Field(32, alias="num_hidden_layers")
    heads: int = Field(32, alias="num_attention_heads")
    activation: Activation = Field("silu", alias="hidden_act")

    def rotary(self, rope: Rope, base: float) -> dict[str, object]:
        return {
            "architecture": "decoder-only",
            "positions": "rotary",
            "position_base": given(rope.rope_theta, base),
            **rope.scaling(),
            "norm": "before",
        }


class GptNeox(RotaryDecoder):
    """As in Pythia: rotary positions on part of each head, and a parallel residual."""

    prefix = "gpt_neox."
    inert = RotaryDecoder.inert | {
        "hidden_dropout",
        "hidden_dropout_prob",
        "attention_probs_dropout_prob",
    }

    architectures: list[Literal["GPTNeoXForCausalLM"]] | None = None
    vocab_size: PositiveInt = 50432
    d_model: int = Field(6144, alias="hidden_size")
    d_ff: int = Field(24576, alias="intermediate_size")
    layers: int = Field(44, alias="num_hidden_layers")
    heads: int = Field(64, alias="num_attention_heads")
    activation: Activation = Field("gelu", alias="hidden_act")
    norm_eps: float = Field(1e-5, alias="layer_norm_eps")
    attention_bias: bool = True
    parallel_residual: bool = Field(True, alias="use_parallel_residual")
    rope_parameters: Rope | None = None
    rope_scaling: Rope | None = None
    # Later releases of Transformers 4 write each of these under both names.
    rotary_emb_base: float = 10_000
    rope_theta: float | None = None
    rotary_pct: float = 0.25
    partial_rotary_factor: float | None = None

    @model_validator(mode="after")
    def _spellings_agree(self) -> Self:
        spellings = {"rope_theta": "rotary_emb_base", "partial_rotary_factor": "rotary_pct"}
        for new, old in spellings.items():
            if getattr(self, new) not in (None, getattr(self, old)):
                raise XlsxformerError(f"in config.json, {new} and {old} differ. Make them agree.")
        return self

    def options(self) -> dict[str, object]:
        rope = self.rope_scaling or self.rope_parameters or Rope()
        return self.rotary(rope, self.rotary_emb_base) | {
            "rotary_fraction": given(rope.partial_rotary_factor, self.rotary_pct),
            "norm_kind": "layer",
        }

    def fill(self, recipe: Recipe) -> None:
        recipe.embedding_and_output("w_dec_embed", "embed_in.weight", "embed_out.weight")
        for ours, theirs in recipe.layers("dec", "layers"):
            recipe.norm(f"{ours}_attn_norm", f"{theirs}.input_layernorm")
            fused = f"{theirs}.attention.query_key_value"
            for index, part in enumerate("qkv"):
                recipe.linear(f"{ours}_attn_{part}", fused, self._third(index))
            recipe.linear(f"{ours}_attn_o", f"{theirs}.attention.dense")
            recipe.norm(f"{ours}_ffn_norm", f"{theirs}.post_attention_layernorm")
            recipe.linear(f"{ours}_ffn_up", f"{theirs}.mlp.dense_h_to_4h")
            recipe.linear(f"{ours}_ffn_down", f"{theirs}.mlp.dense_4h_to_h")
        recipe.norm("w_dec_norm", "final_layer_norm")
        # The causal mask, and frequencies that follow from the config.
        recipe.unused += ["*.attention.bias", "*.attention.masked_bias", "*rotary_emb.inv_freq"]

    def _third(self, index: int) -> Cut:
        """Cut Q, K or V from the fused layer, whose outputs run head by head, each as Q, K, V."""

        def cut(tensor: NDArray[Any]) -> NDArray[Any]:
            inputs = tensor.shape[1:]  # none for the bias
            by_head = tensor.reshape(self.heads, 3, -1, *inputs)
            return by_head[:, index].reshape(-1, *inputs).T

        return cut


class LlamaLike(RotaryDecoder):
    """RMSNorm, grouped-query attention and a gated feed-forward network."""

    prefix = "model."
    inert = RotaryDecoder.inert | {"pretraining_tp", "is_llama_config"}

    vocab_size: PositiveInt = 32000
    kv_heads: int | None = Field(None, alias="num_key_value_heads")
    d_head: int | None = Field(None, alias="head_dim")
    norm_eps: float = Field(1e-6, alias="rms_norm_eps")
    rope_parameters: WholeHeadRope | None = None
    rope_scaling: WholeHeadRope | None = None
    rope_theta: float = 10_000
    rope_interleaved: Literal[False] = False

    def options(self) -> dict[str, object]:
        rope = self.rope_scaling or self.rope_parameters or Rope()
        return self.rotary(rope, self.rope_theta) | {
            "attention_bias": False,
            "norm_kind": "rms",
            "ffn": "gated",
            "ffn_bias": False,
        }

    def fill(self, recipe: Recipe) -> None:
        recipe.embedding_and_output("w_dec_embed", "embed_tokens.weight", "lm_head.weight")
        for ours, theirs in recipe.layers("dec", "layers"):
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
    ffn_bias: bool = Field(False, alias="mlp_bias")


class Mistral(LlamaLike):
    architectures: list[Literal["MistralForCausalLM", "MistralModel"]] | None = None
    d_ff: int = Field(14336, alias="intermediate_size")
    kv_heads: int | None = Field(8, alias="num_key_value_heads")
    sliding_window: PositiveInt | None = 4096

    def options(self) -> dict[str, object]:
        return super().options() | {"window": self.sliding_window or 0}


class Mixtral(Mistral):
    # These only steer training.
    inert = Mistral.inert | {"output_router_logits", "router_aux_loss_coef", "router_jitter_noise"}

    architectures: list[Literal["MixtralForCausalLM", "MixtralModel"]] | None = None  # type: ignore[assignment]
    norm_eps: float = Field(1e-5, alias="rms_norm_eps")
    rope_theta: float = 1_000_000
    sliding_window: PositiveInt | None = None
    experts: int = Field(8, alias="num_local_experts")
    experts_per_token: int = Field(2, alias="num_experts_per_tok")

    def fill_ffn(self, recipe: Recipe, ours: str, layer: str) -> None:
        theirs = f"{layer}.block_sparse_moe"
        recipe.linear(f"{ours}_router", f"{theirs}.gate")
        for expert in range(self.experts):
            for part, matrix in (("gate", "w1"), ("down", "w2"), ("up", "w3")):
                recipe.linear(f"{ours}_e{expert + 1}_{part}", f"{theirs}.experts.{expert}.{matrix}")


class Qwen(LlamaLike):
    vocab_size: PositiveInt = 151936
    d_ff: int = Field(22016, alias="intermediate_size")
    kv_heads: int | None = Field(32, alias="num_key_value_heads")
    use_sliding_window: bool = False
    sliding_window: PositiveInt | None = 4096
    max_window_layers: int = 28  # how many layers come before those with a window
    layer_types: list[Literal["full_attention", "sliding_attention"]] | None = None
    use_mrope: Literal[False] = False

    def options(self) -> dict[str, object]:
        window = self.sliding_window if self.use_sliding_window else None
        layers = [*range(self.max_window_layers + 1, self.layers + 1)] if window else []
        if self.layer_types is not None:
            layers = [n for n, kind in enumerate(self.layer_types, 1) if kind != "full_attention"]
        if not layers:
            return super().options()
        return super().options() | {"window": window or 0, "window_layers": layers}


class Qwen2(Qwen):
    architectures: list[Literal["Qwen2ForCausalLM", "Qwen2Model"]] | None = None

    def options(self) -> dict[str, object]:
        return super().options() | {"attention_bias": True, "attention_output_bias": False}


class Qwen3(Qwen):
    architectures: list[Literal["Qwen3ForCausalLM", "Qwen3Model"]] | None = None
    d_head: int | None = Field(128, alias="head_dim")
    attention_bias: bool = False

    def options(self) -> dict[str, object]:
        return super().options() | {"qk_norm": True}
