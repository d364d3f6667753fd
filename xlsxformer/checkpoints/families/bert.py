"""BERT: an encoder with a norm after each sublayer, which ends in one vector for the sentence."""

from pathlib import Path
from typing import ClassVar, Literal

from pydantic import PositiveInt

from xlsxformer.checkpoints.config import Activation
from xlsxformer.checkpoints.family import Family, Recipe
from xlsxformer.checkpoints.sentences import follow_modules

_Architecture = Literal["BertModel", "BertForMaskedLM", "BertForPreTraining"]


class Bert(Family):
    prefix = "bert."
    inert = (
        Family.inert
        | {"attention_probs_dropout_prob", "hidden_dropout_prob"}
        | {"type_vocab_size"}  # a single text is all of segment 0
        # Left in Google's multilingual and Chinese checkpoints; no BERT code reads them.
        | {"directionality", "pooler_fc_size", "pooler_num_attention_heads"}
        | {"pooler_num_fc_layers", "pooler_size_per_head", "pooler_type"}
    )
    example: ClassVar = {"text": "The quick brown fox jumps over the lazy dog."}

    architectures: list[_Architecture] | None = None
    vocab_size: PositiveInt = 30522
    hidden_size: int = 768
    intermediate_size: int = 3072
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    hidden_act: Activation = "gelu"
    layer_norm_eps: float = 1e-12
    max_position_embeddings: int = 512
    position_embedding_type: Literal["absolute"] = "absolute"
    is_decoder: Literal[False] = False

    def options(self) -> dict[str, object]:
        return {
            "architecture": "encoder-only",
            "d_model": self.hidden_size,
            "heads": self.num_attention_heads,
            "layers": self.num_hidden_layers,
            "d_ff": self.intermediate_size,
            "segment_embedding": True,
            "embedding_norm": True,
            "positions": "learned",
            "max_positions": self.max_position_embeddings,
            "norm": "after",
            "norm_kind": "layer",
            "norm_eps": self.layer_norm_eps,
            "activation": self.hidden_act,
            "pooling": "dense",
            "steps": 0,
        }

    def fill(self, recipe: Recipe, folder: Path) -> None:
        recipe.take("w_enc_embed", "embeddings.word_embeddings.weight")
        recipe.take("w_pos", "embeddings.position_embeddings.weight")
        recipe.take("w_segment", "embeddings.token_type_embeddings.weight", lambda table: table[0])
        recipe.norm("w_enc_embed_norm", "embeddings.LayerNorm")
        for layer in range(self.num_hidden_layers):
            ours, theirs = f"w_enc_{layer + 1}", f"encoder.layer.{layer}"
            for part in ("query", "key", "value"):
                recipe.linear(f"{ours}_attn_{part[0]}", f"{theirs}.attention.self.{part}")
            recipe.linear(f"{ours}_attn_o", f"{theirs}.attention.output.dense")
            recipe.norm(f"{ours}_attn_norm", f"{theirs}.attention.output.LayerNorm")
            recipe.linear(f"{ours}_ffn_up", f"{theirs}.intermediate.dense")
            recipe.linear(f"{ours}_ffn_down", f"{theirs}.output.dense")
            recipe.norm(f"{ours}_ffn_norm", f"{theirs}.output.LayerNorm")
        recipe.unused += ["embeddings.position_ids", "cls.*"]
        if any(tensor.startswith("cls.") for tensor in recipe.tensors):
            recipe.remark("checkpoint.no_heads")
        _pool(recipe, folder)


def _pool(recipe: Recipe, folder: Path) -> None:
    if (folder / "modules.json").exists():
        follow_modules(recipe, folder)
        recipe.unused.append("pooler.*")
    elif "pooler.dense.weight" in recipe.tensors:
        recipe.linear("w_pool", "pooler.dense")
    else:
        recipe.change(pooling="mean")
        recipe.remark("checkpoint.no_pooler")
