"""How a checkpoint asks to be decoded: its generation_config.json, or else its config.json."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, NonNegativeInt, PositiveInt

from xlsxformer.errors import XlsxformerError
from xlsxformer.transformer.checkpoints.config import given, read_json
from xlsxformer.transformer.checkpoints.family import Family, Recipe

_FILE = "generation_config.json"
_CHAT_STEPS = 12  # an answer starts with words of the question
_REMEDY = "Use --set generation_config=false to build without its advice on decoding."
# These change how fast `generate` is or what it reports, or matter only with a key that is refused.
# `steps` stands for max_new_tokens, which overrides max_length.
_INERT = """
    _from_model_config _commit_hash transformers_version bos_token_id pad_token_id max_length
    max_time use_cache cache_implementation cache_config max_cache_len compile_config
    disable_compile continuous_batching_config low_memory prefill_chunk_size num_return_sequences
    output_attentions output_hidden_states output_scores output_logits return_dict_in_generate
    renormalize_logits remove_invalid_values early_stopping length_penalty diversity_penalty
    num_beam_groups is_assistant num_assistant_tokens num_assistant_tokens_schedule
    assistant_confidence_threshold assistant_lookbehind target_lookbehind assistant_early_exit
    prompt_lookup_num_tokens max_matching_ngram_size use_mtp speculation_type
"""
# A workbook follows none of these. Each is harmless while it is 0, false or empty, or as listed.
_UNFOLLOWED: dict[str, object] = {
    **dict.fromkeys(["num_beams", "min_length", "encoder_repetition_penalty", "guidance_scale"], 1),
    **dict.fromkeys(["min_new_tokens", "stop_strings", "bad_words_ids", "force_words_ids"]),
    **dict.fromkeys(["constraints", "sequence_bias", "begin_suppress_tokens", "token_healing"]),
    **dict.fromkeys(["encoder_no_repeat_ngram_size", "exponential_decay_length_penalty"]),
    **dict.fromkeys(["watermarking_config", "penalty_alpha", "dola_layers"]),
    **dict.fromkeys(["forced_eos_token_id", "assistant_ensemble_weight"]),
}
_UNFOLLOWED_IN_SAMPLING = {
    "typical_p": 1,
    "min_p": 0,
    "top_h": 1,
    "epsilon_cutoff": 0,
    "eta_cutoff": 0,
}


class _Ends(BaseModel):
    """The tokens that start and end a generation."""

    decoder_start_token_id: int | None = None
    eos_token_id: int | list[int] | None = None


class _Advice(_Ends):
    max_new_tokens: PositiveInt | None = None
    do_sample: bool | None = None
    temperature: float | None = None
    top_k: NonNegativeInt | None = None
    top_p: float | None = None
    repetition_penalty: float | None = None
    no_repeat_ngram_size: NonNegativeInt | None = None
    suppress_tokens: list[int] | None = None
    forced_bos_token_id: NonNegativeInt | None = None


def default_decoding(recipe: Recipe, folder: Path) -> None:
    """Choose each token as Transformers' `generate` would. Ids are the whole vocabulary's."""
    recipe.change(clean_up_spaces=recipe.tokenizer.cleans_up_spaces)
    if recipe.spec.chat:
        recipe.default(steps=_CHAT_STEPS)
    if not recipe.spec.generation_config:
        return
    advice = read_json(folder, _file(folder), _Advice, _REMEDY)
    keys: dict[str, object] = {
        "steps": min(recipe.spec.steps, advice.max_new_tokens or recipe.spec.steps),
        "repetition_penalty": given(advice.repetition_penalty, 1.0),
        "no_repeat_ngram_size": advice.no_repeat_ngram_size or 0,
        "suppress_tokens": [id_ for id_ in advice.suppress_tokens or () if id_ >= 0],
        "forced_bos_token_id": advice.forced_bos_token_id,
    }
    if advice.do_sample:  # with Transformers' defaults
        keys["temperature"] = given(advice.temperature, 1.0)
        keys["top_k"] = given(advice.top_k, 50)
        keys["top_p"] = given(advice.top_p, 1.0)
    try:
        recipe.default(**keys)
    except XlsxformerError as error:
        cause = str(error).partition(". ")[0]
        raise XlsxformerError(f"its advice on decoding does not fit ({cause}). {_REMEDY}") from None
    if recipe.spec.generates:
        _check_advice(folder, samples=recipe.spec.temperature > 0)


def _check_advice(folder: Path, samples: bool) -> None:
    """Refuse each key that would make `generate` choose other tokens than a workbook does."""
    file = _file(folder)
    keys = read_json(folder, file, dict[str, Any])
    unfollowed = _UNFOLLOWED | _UNFOLLOWED_IN_SAMPLING if samples else _UNFOLLOWED
    problems = [
        f"{key} = {json.dumps(keys[key])} is not supported"
        for key, harmless in unfollowed.items()
        if _is_set(key, keys.get(key)) and keys[key] != harmless
    ]
    if file == _FILE:  # the family has judged the keys of config.json
        known = {*_INERT.split(), *_UNFOLLOWED, *_UNFOLLOWED_IN_SAMPLING, *_Advice.model_fields}
        unknown = [key for key in keys if key not in known and keys[key] is not None]
        problems += [f"{key} is an unknown key, which may change the result" for key in unknown]
    if problems:
        raise XlsxformerError(f"in {file}, {'; '.join(problems)}. {_REMEDY}")


def put_special_tokens(recipe: Recipe, family: Family, folder: Path) -> None:
    """Name the start and end tokens by their text, which is empty where the model has none."""
    spec = recipe.spec
    vocabulary = recipe.tokenizer.vocabulary
    ends = read_json(folder, _file(folder), _Ends) if spec.has_logits else _Ends()
    start = given(ends.decoder_start_token_id, family.decoder_start_token_id)

    def texts(key: str, ids: int | list[int] | None) -> list[str]:
        # An id beyond the vocabulary is never predicted.
        rows = dict.fromkeys(ids if isinstance(ids, list) else [ids])
        found = [vocabulary[row] for row in rows if row is not None and 0 <= row < len(vocabulary)]
        if any(vocabulary.count(token) > 1 for token in found):
            raise XlsxformerError(
                f"{key} = {ids} names a token without a text of its own, as a workbook needs. "
                "Choose another checkpoint."
            )
        return found or [""]

    first, *others = texts("eos_token_id", ends.eos_token_id)
    (start_token,) = texts("decoder_start_token_id", start if spec.shifted else None)
    recipe.change(start_token=start_token, end_token=first, other_end_tokens=others)


def _file(folder: Path) -> str:
    return _FILE if (folder / _FILE).exists() else "config.json"


def _is_set(key: str, value: object) -> bool:
    return value is not None if key.endswith("_id") else bool(value)  # 0 is an id like any other
