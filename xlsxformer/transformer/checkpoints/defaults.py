"""What a checkpoint's workbook starts with: its texts, what goes around them, and its room."""

from collections.abc import Mapping
from typing import NamedTuple, get_args

from xlsxformer.errors import XlsxformerError
from xlsxformer.spec.parse import parse_choice
from xlsxformer.texts import Language
from xlsxformer.transformer.checkpoints.decoding import default_decoding
from xlsxformer.transformer.checkpoints.family import Family, Recipe
from xlsxformer.transformer.checkpoints.places import Folder
from xlsxformer.transformer.spec import Spec

_NO_LIMIT = 10**6  # tokens; Transformers writes 1e30 for none
_BYTES_A_TOKEN = 8
_BYTES_A_TOKEN_IN_TASKS = 5  # of byte-pair encoding, whose merges take the square of this in cells
_CHAT = {"text": "What is the capital of France?"}
_MAX_BYTES = 1024  # room for the text; English has about 4.5 bytes a token


class Opening(NamedTuple):
    max_tokens: int
    text: str
    other_text: str = ""


_EXAMPLES = {
    "fill-mask": Opening(32, "She opened the {mask} and walked into the room."),
    "text-classification": Opening(48, "This film was a joy from start to finish."),
    "token-classification": Opening(
        40, "Ada Lovelace met Charles Babbage at the Royal Society in London."
    ),
    "question-answering": Opening(
        96,
        "Who designed the tower?",
        "The Eiffel Tower stands in Paris. It was designed by Gustave Eiffel's company and opened "
        "in 1889. It is 330 metres tall.",
    ),
    "sentence-similarity": Opening(32, "A man is playing a guitar.", "Someone is making music."),
}
_RANKING = Opening(
    64, "How many people live in Berlin?", "Berlin has a population of about 3.7 million people."
)
_INFERENCE = Opening(64, "A man is playing a guitar on a stage.", "Someone is making music.")


def apply_settings(recipe: Recipe, family: Family, place: Folder) -> None:
    """Put the settings into the recipe's spec, and the checkpoint's default for each other key."""
    settings = recipe.settings
    wanted = parse_choice(Spec, "task", settings["task"]) if "task" in settings else None
    task = family.task_keys(recipe, wanted)
    recipe.change(**{**settings, **task})  # first, because some of the defaults follow from them
    _default_frame(recipe, family)
    if recipe.spec.has_logits:
        default_decoding(recipe, place.path)
    else:
        _default_room(recipe)
    if "text" not in settings and not recipe.spec.has_task:
        recipe.default(**(_CHAT if recipe.spec.chat else family.example))
    is_costly = recipe.spec.has_task and recipe.spec.tokenizer == "bpe"
    a_token = _BYTES_A_TOKEN_IN_TASKS if is_costly else _BYTES_A_TOKEN
    recipe.default(
        name=place.name,
        description={lang: place.credit(lang) for lang in get_args(Language)},
        max_bytes=min(a_token * recipe.spec.max_tokens, _MAX_BYTES),
    )
    credit = place.credit(recipe.spec.lang)
    if credit and "description" in settings:
        recipe.remarks.append(credit)  # the workbook always says where its weights came from


def _default_frame(recipe: Recipe, family: Family) -> None:
    """What the checkpoint's library puts around a text: a chat template, a prefix or a prompt."""
    sentences = recipe.sentences
    if recipe.spec.has_logits:
        recipe.default(chat=recipe.tokenizer.has_chat_template)
        recipe.default(prefix="" if recipe.spec.chat else family.text_prefix or "")
    elif sentences and recipe.runs_as_sentences:
        recipe.default(chat="message" in sentences.handling.modality_config)
        recipe.default(**{"system" if recipe.spec.chat else "prefix": sentences.options.prompt})


def _default_room(recipe: Recipe) -> None:
    """The texts and the room of a model that writes nothing, within the length that it reads."""
    spec = recipe.spec
    longest = recipe.tokenizer.longest_text
    if recipe.sentences and recipe.runs_as_sentences:
        longest = recipe.sentences.handling.longest_text or longest
    if longest < _NO_LIMIT:
        recipe.change(longest_text=longest)
    put_frame(recipe)
    room = max(min(longest, spec.max_positions or longest) - recipe.spec.frame_tokens, 1)
    if spec.has_task:
        recipe.default(**_task_defaults(spec, recipe.settings, room))
    else:
        recipe.default(max_tokens=min(spec.max_tokens, room))


def _task_defaults(spec: Spec, settings: Mapping[str, object], longest: int) -> dict[str, object]:
    """`longest` is how many tokens the model can read."""
    example = _EXAMPLES[spec.task]
    if spec.task_head.has_labels and spec.reads_pair:
        if len(spec.labels) == 1:
            example = _RANKING
        elif any("entail" in label.lower() for label in spec.labels):
            example = _INFERENCE
        if "text" in settings:  # a classifier can do without a second text
            example = example._replace(other_text="")
    if spec.single_text:
        example = example._replace(other_text="")
    # Asked for neither a mask nor the task, the model is wanted for its vector, which needs none.
    is_plain = "text" in settings and "task" not in settings and spec.mask_token not in spec.text
    return {
        "max_tokens": min(example.max_tokens, longest),
        "text": example.text.format(mask=spec.mask_token),
        "other_text": example.other_text,
        "mask_optional": spec.task_head.predicts_words and is_plain,
    }


def put_frame(recipe: Recipe) -> None:
    """Have the tokenizer follow the spec's `chat`, `system` and `prefix`."""
    spec = recipe.spec
    tokenizer = recipe.tokenizer
    sentences = recipe.sentences
    _check_frame(recipe)
    if not (spec.chat or spec.prefix):
        return
    answers = (
        not sentences or sentences.handling.processing_kwargs.chat_template.add_generation_prompt
    )

    def wrap(text: str) -> str:
        text = spec.prefix + text
        return tokenizer.chat(spec.system, text, answers) if spec.chat else text

    # A chat template writes its own start token.
    keys = tokenizer.put_around(wrap, specials=not spec.chat)
    try:
        recipe.change(**keys)
    except XlsxformerError:
        raise XlsxformerError(
            f"what goes around the text takes {keys['frame_tokens']} tokens, which is too many. "
            "Shorten system or prefix, or use --set chat=false."
        ) from None


def _check_frame(recipe: Recipe) -> None:
    spec = recipe.spec
    if spec.chat and (spec.reads_pair or not recipe.tokenizer.has_chat_template):
        raise XlsxformerError(
            "chat: this checkpoint has no chat template for one text. Use --set chat=false."
        )
    if spec.system and not spec.chat:
        raise XlsxformerError(
            "system: only a chat template has a place for it. Leave it out, or use prefix."
        )
    pooling = recipe.sentences and recipe.sentences.pooling
    if pooling and not pooling.include_prompt and spec.prefix:
        raise XlsxformerError(
            "its pooling has include_prompt = false, and a workbook pools the prompt's tokens too. "
            "Use --set prefix= to build without a prompt."
        )
