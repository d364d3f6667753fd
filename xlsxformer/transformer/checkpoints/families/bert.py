"""BERT, an encoder with a norm after each sublayer; RoBERTa; and DistilBERT."""

from collections.abc import Sequence
from typing import ClassVar, Literal, NamedTuple

from pydantic import Field, NonNegativeInt, PositiveInt, field_serializer

from xlsxformer.errors import XlsxformerError
from xlsxformer.features.tasks.keys import Task
from xlsxformer.features.tokens.model import can_read_pair
from xlsxformer.transformer.checkpoints.config import Activation, Keys
from xlsxformer.transformer.checkpoints.family import Family, Recipe
from xlsxformer.transformer.checkpoints.sentences import ScoreFunction

# By how the name of an architecture ends.
_TASKS: dict[str, Task] = {
    "ForSequenceClassification": "text-classification",
    "ForTokenClassification": "token-classification",
    "ForQuestionAnswering": "question-answering",
}
_ANY_ENCODER: tuple[Task, ...] = ("sentence-similarity", "none")
_Architecture = Literal[
    "BertModel",
    "BertForMaskedLM",
    "BertForPreTraining",
    "BertForSequenceClassification",
    "BertForTokenClassification",
    "BertForQuestionAnswering",
]
_RobertaArchitecture = Literal[
    "RobertaModel",
    "RobertaForMaskedLM",
    "RobertaForSequenceClassification",
    "RobertaForTokenClassification",
    "RobertaForQuestionAnswering",
]
_DistilledArchitecture = Literal[
    "DistilBertModel",
    "DistilBertForMaskedLM",
    "DistilBertForSequenceClassification",
    "DistilBertForTokenClassification",
    "DistilBertForQuestionAnswering",
]


class MaskHead(NamedTuple):
    """The modules of the head for masked words."""

    dense: str
    norm: str
    output: str
    bias: str  # a tensor, which stands in where the output has none


class CrossEncoding(Keys):
    """What Sentence Transformers notes in the config.json of a cross-encoder."""

    inert = frozenset({"version"})

    activation_fn: ScoreFunction = None


class Encoder(Family):
    """What all three share: the choice of a task, its head, and the pooling of a vector."""

    inert = Family.inert - {"id2label", "problem_type"}
    example: ClassVar = {"text": "The quick brown fox jumps over the lazy dog."}
    mask_head: ClassVar[MaskHead]
    pooler: ClassVar[str]  # the layer between the first token's vector and a text's classes
    class_pooling: ClassVar[str] = "dense"
    classifier: ClassVar[str] = "classifier"  # the layer that scores those classes
    spare: ClassVar[tuple[str, ...]]  # patterns of the tensors that only some tasks read

    architectures: Sequence[str] | None = None
    id2label: dict[int, str] | None = None
    sentence_transformers: CrossEncoding = CrossEncoding()
    sbert_ce_default_activation_function: ScoreFunction = None
    problem_type: (
        Literal["regression", "single_label_classification", "multi_label_classification"] | None
    ) = None

    def options(self) -> dict[str, object]:
        return {
            "architecture": "encoder-only",
            "embedding_norm": True,
            "positions": "learned",
            "norm": "after",
            "norm_kind": "layer",
            "pooling": "dense",
            "steps": 0,
        }

    def task_keys(self, recipe: Recipe, wanted: Task | None) -> dict[str, object]:
        offered = self._offered(recipe)
        task = wanted or offered[0]
        if task not in offered:
            others = " or ".join(x for x in offered if x != "none")
            raise XlsxformerError(
                f"task: this checkpoint has no head for {task}, and an untrained one would answer "
                f"at random. Use {others}, or a checkpoint that was trained for {task}."
            )
        keys: dict[str, object] = {"task": task}
        if task in ("text-classification", "token-classification"):
            keys |= self._class_keys(recipe, task)
        if task in ("token-classification", "question-answering"):
            keys["pooling"] = "none"
        if task == "fill-mask":
            keys["mask_token"] = recipe.tokenizer.mask_token
        return keys

    def fill(self, recipe: Recipe) -> None:
        """The embeddings and the head. A subclass adds the layers."""
        task = recipe.spec.task
        recipe.take("w_enc_embed", "embeddings.word_embeddings.weight")
        recipe.take("w_pos", "embeddings.position_embeddings.weight")
        recipe.norm("w_enc_embed_norm", "embeddings.LayerNorm")
        recipe.unused += ["embeddings.position_ids", "*_Dense.*", *self.spare]
        if task not in self._own_tasks(recipe) and self._own_tasks(recipe):
            recipe.unused += ["pre_classifier.*", "classifier.*", "qa_outputs.*"]
        if task == "fill-mask":
            self._fill_mask_head(recipe)
        elif task not in _ANY_ENCODER:
            recipe.linear("w_head", self._head(task))
        elif any(tensor.startswith("cls.") for tensor in recipe.tensors):
            recipe.remark("checkpoint.no_heads")
        if task == "text-classification":
            recipe.change(pooling=self.class_pooling)
            recipe.linear("w_pool", self.pooler)
        elif recipe.spec.pooling != "none":
            _pool(recipe)

    def _offered(self, recipe: Recipe) -> list[Task]:
        """The tasks that the checkpoint can do. The first is its default."""
        tasks = self._own_tasks(recipe)
        if recipe.is_embedder:
            tasks.append("sentence-similarity")
        if f"{self.mask_head.dense}.weight" in recipe.tensors:
            tasks.append("fill-mask")
        return list(dict.fromkeys([*(tasks or ["none"]), *_ANY_ENCODER]))

    def _own_tasks(self, recipe: Recipe) -> list[Task]:
        """What the checkpoint was fine-tuned for. If it does not say, all that its tensors fit."""
        if self.architectures:
            return [task for end, task in _TASKS.items() if self.architectures[0].endswith(end)]
        tasks = [task for task in _TASKS.values() if f"{self._head(task)}.weight" in recipe.tensors]
        if "text-classification" in tasks and f"{self.pooler}.weight" not in recipe.tensors:
            tasks.remove("text-classification")
        # BERT's two classifiers have the same tensors, if a tagger was saved with a pooler.
        has_tags = any(label.startswith("I-") for label in (self.id2label or {}).values())
        return tasks[::-1] if has_tags else tasks

    def _head(self, task: Task) -> str:
        if task == "question-answering":
            return "qa_outputs"
        return self.classifier if task == "text-classification" else "classifier"

    def _class_keys(self, recipe: Recipe, task: Task) -> dict[str, object]:
        """The labels, and the function from logits to scores that the libraries choose."""
        head = recipe.tensors.get(f"{self._head(task)}.weight")
        count = head.shape[0] if head and head.shape else 2
        names = self.id2label or dict.fromkeys(range(count), "")
        labels = [names.get(row) or f"LABEL_{row}" for row in range(len(names))]
        if task == "token-classification":
            return {"labels": labels}
        asked = recipe.sentences and recipe.sentences.options.activation_fn
        asked = asked or self.sentence_transformers.activation_fn
        asked = asked or self.sbert_ce_default_activation_function
        keys = {"labels": labels, "single_text": not can_read_pair(recipe.tokenizer)}
        if asked == "sigmoid":
            return keys | {"class_scores": "sigmoid", "sigmoid_answer": True}
        if self.problem_type == "regression":
            return keys | {"class_scores": "none"}
        alone = self.problem_type == "multi_label_classification" or len(labels) == 1
        return keys | {"class_scores": "sigmoid" if alone else "softmax"}

    def _fill_mask_head(self, recipe: Recipe) -> None:
        head = self.mask_head
        recipe.linear("w_head", head.dense)
        recipe.norm("w_head_norm", head.norm)
        embedding = recipe.weights["w_enc_embed"][0]
        recipe.embedding_and_output("w_enc_embed", embedding, f"{head.output}.weight")
        own = f"{head.output}.bias"
        recipe.take("w_out_bias", own if own in recipe.tensors else head.bias)


def _pool(recipe: Recipe) -> None:
    if recipe.is_embedder:
        recipe.pool_as_sentences()
        return
    if recipe.spec.task_head.compares_texts:
        recipe.remark("checkpoint.not_for_similarity")
    if "pooler.dense.weight" in recipe.tensors:
        recipe.linear("w_pool", "pooler.dense")
    else:
        recipe.change(pooling="mean")
        is_aside = recipe.spec.task_head.predicts_words and not recipe.spec.mask_optional
        if not is_aside:
            recipe.remark("checkpoint.no_pooler")


class Bert(Encoder):
    prefix = "bert."
    inert = (
        Encoder.inert
        | {"attention_probs_dropout_prob", "hidden_dropout_prob"}
        # Left in Google's multilingual and Chinese checkpoints; no BERT code reads them.
        | {"directionality", "pooler_fc_size", "pooler_num_attention_heads"}
        | {"pooler_num_fc_layers", "pooler_size_per_head", "pooler_type"}
    )
    mask_head = MaskHead(
        "cls.predictions.transform.dense",
        "cls.predictions.transform.LayerNorm",
        "cls.predictions.decoder",
        "cls.predictions.bias",
    )
    pooler = "pooler.dense"
    spare = ("cls.*", "pooler.*")

    architectures: list[_Architecture] | None = None
    vocab_size: PositiveInt = 30522
    d_model: int = Field(768, alias="hidden_size")
    d_ff: int = Field(3072, alias="intermediate_size")
    layers: int = Field(12, alias="num_hidden_layers")
    heads: int = Field(12, alias="num_attention_heads")
    activation: Activation = Field("gelu", alias="hidden_act")
    norm_eps: float = Field(1e-12, alias="layer_norm_eps")
    max_positions: int = Field(512, alias="max_position_embeddings")
    type_vocab_size: int = 2
    position_embedding_type: Literal["absolute"] = "absolute"
    is_decoder: Literal[False] = False

    def options(self) -> dict[str, object]:
        return super().options() | {"segment_embedding": True}

    def fill(self, recipe: Recipe) -> None:
        super().fill(recipe)
        segments = "embeddings.token_type_embeddings.weight"
        recipe.take("w_segment", segments, lambda table: table[0])
        if recipe.spec.reads_pair and self.type_vocab_size > 1 and recipe.tokenizer.gives_segments:
            recipe.change(second_segment=True)
            recipe.take("w_second_segment", segments, lambda table: table[1])
        for ours, theirs in recipe.layers("enc", "encoder.layer"):
            for part in ("query", "key", "value"):
                recipe.linear(f"{ours}_attn_{part[0]}", f"{theirs}.attention.self.{part}")
            recipe.linear(f"{ours}_attn_o", f"{theirs}.attention.output.dense")
            recipe.norm(f"{ours}_attn_norm", f"{theirs}.attention.output.LayerNorm")
            recipe.linear(f"{ours}_ffn_up", f"{theirs}.intermediate.dense")
            recipe.linear(f"{ours}_ffn_down", f"{theirs}.output.dense")
            recipe.norm(f"{ours}_ffn_norm", f"{theirs}.output.LayerNorm")


class Roberta(Bert):
    """Its positions start behind the id of its padding token, and its heads have other names."""

    prefix = "roberta."
    inert = Bert.inert - {"pad_token_id"}
    mask_head = MaskHead("lm_head.dense", "lm_head.layer_norm", "lm_head.decoder", "lm_head.bias")
    pooler = "classifier.dense"
    classifier = "classifier.out_proj"
    spare = ("lm_head.*", "pooler.*")

    architectures: list[_RobertaArchitecture] | None = None  # type: ignore[assignment]
    vocab_size: PositiveInt = 50265
    pad_token_id: NonNegativeInt = 1
    activation: Literal["gelu"] = Field("gelu", alias="hidden_act")  # as in its head, in any case

    @field_serializer("max_positions")
    def _usable_positions(self, rows: int) -> int:
        return rows - self.pad_token_id - 1

    def fill(self, recipe: Recipe) -> None:
        super().fill(recipe)
        first = self.pad_token_id + 1
        recipe.take("w_pos", "embeddings.position_embeddings.weight", lambda table: table[first:])
        # Transformers does not count a padding token's position, even in the middle of a text.
        recipe.change(refused_token="".join(recipe.tokenizer.vocabulary[first - 1 : first]))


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
    pooler = "pre_classifier"
    class_pooling = "dense_relu"
    spare = ("vocab_*",)

    architectures: list[_DistilledArchitecture] | None = None
    vocab_size: PositiveInt = 30522
    d_model: int = Field(768, alias="dim")
    d_ff: int = Field(3072, alias="hidden_dim")
    layers: int = Field(6, alias="n_layers")
    heads: int = Field(12, alias="n_heads")
    activation: Activation = "gelu"
    max_positions: int = Field(512, alias="max_position_embeddings")
    is_decoder: Literal[False] = False

    def options(self) -> dict[str, object]:
        return super().options() | {"norm_eps": 1e-12}

    def fill(self, recipe: Recipe) -> None:
        super().fill(recipe)
        for ours, theirs in recipe.layers("enc", "transformer.layer"):
            for part in ("q", "k", "v", "out"):
                recipe.linear(f"{ours}_attn_{part[0]}", f"{theirs}.attention.{part}_lin")
            recipe.norm(f"{ours}_attn_norm", f"{theirs}.sa_layer_norm")
            recipe.linear(f"{ours}_ffn_up", f"{theirs}.ffn.lin1")
            recipe.linear(f"{ours}_ffn_down", f"{theirs}.ffn.lin2")
            recipe.norm(f"{ours}_ffn_norm", f"{theirs}.output_layer_norm")
