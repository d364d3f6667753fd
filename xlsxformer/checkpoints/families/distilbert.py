"""DistilBERT: BERT's layers, without its segments and its pooler."""

from pathlib import Path
from typing import Literal

from pydantic import PositiveInt

from xlsxformer.checkpoints.config import Activation
from xlsxformer.checkpoints.families.encoder import Encoder, MaskHead
from xlsxformer.checkpoints.family import Recipe

_Architecture = Literal[
    "DistilBertModel",
    "DistilBertForMaskedLM",
    "DistilBertForSequenceClassification",
    "DistilBertForTokenClassification",
    "DistilBertForQuestionAnswering",
]


class DistilBert(Encoder):
    prefix = "distilbert."
    inert = (
        Encoder.inert
        | {"dropout", "attention_dropout", "qa_dropout", "seq_classif_dropout"}
        | {"sinusoidal_pos_embds"}  # how the table of positions began; it is stored either way
        | {"tie_weights_"}  # no code reads it
    )
    mask_head = MaskHead(
        "vocab_transform", "vocab_layer_norm", "vocab_projector", "vocab_projector.bias"
    )
    spare = ("vocab_*",)

    architectures: list[_Architecture] | None = None
    vocab_size: PositiveInt = 30522
    dim: int = 768
    hidden_dim: int = 3072
    n_layers: int = 6
    n_heads: int = 12
    activation: Activation = "gelu"
    max_position_embeddings: int = 512
    is_decoder: Literal[False] = False

    @property
    def architecture(self) -> str:
        return "".join((self.architectures or [])[:1])

    def options(self) -> dict[str, object]:
        return self.shared_options | {
            "d_model": self.dim,
            "heads": self.n_heads,
            "layers": self.n_layers,
            "d_ff": self.hidden_dim,
            "max_positions": self.max_position_embeddings,
            "norm_eps": 1e-12,
            "activation": self.activation,
        }

    def fill_encoder(self, recipe: Recipe, folder: Path) -> None:
        for layer in range(self.n_layers):
            ours, theirs = f"w_enc_{layer + 1}", f"transformer.layer.{layer}"
            for part in ("q", "k", "v", "out"):
                recipe.linear(f"{ours}_attn_{part[0]}", f"{theirs}.attention.{part}_lin")
            recipe.norm(f"{ours}_attn_norm", f"{theirs}.sa_layer_norm")
            recipe.linear(f"{ours}_ffn_up", f"{theirs}.ffn.lin1")
            recipe.linear(f"{ours}_ffn_down", f"{theirs}.ffn.lin2")
            recipe.norm(f"{ours}_ffn_norm", f"{theirs}.output_layer_norm")

    def summarise(self, recipe: Recipe) -> None:
        recipe.change(pooling="dense_relu")
        recipe.linear("w_pool", "pre_classifier")
