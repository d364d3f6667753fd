"""A pretrained model, from the Hugging Face Hub or a folder, as a spec and lazily read weights.

Whatever can be refused is refused before the weights are downloaded.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from xlsxformer.errors import XlsxformerError, require_extra
from xlsxformer.spec.keys import Use
from xlsxformer.spec.weights import MAX_WEIGHTS, are_many, count_weights
from xlsxformer.transformer.checkpoints.adapters import check_tied_table, with_base
from xlsxformer.transformer.checkpoints.decoding import put_special_tokens
from xlsxformer.transformer.checkpoints.defaults import apply_settings, put_frame
from xlsxformer.transformer.checkpoints.families import read_family
from xlsxformer.transformer.checkpoints.family import Family, Recipe
from xlsxformer.transformer.checkpoints.places import Folder, Tensor, find_place
from xlsxformer.transformer.checkpoints.sentences import Handling, read_sentences
from xlsxformer.transformer.limits import check_size
from xlsxformer.transformer.source import Source, cut_remarks
from xlsxformer.transformer.spec import Spec, parse_spec
from xlsxformer.transformer.weights import weight_shapes

_SETTABLE = Spec.keys_for(Use.RUN, Use.IMPORT)
# Excel's 1,048,576 rows and 16,384 columns, less room for titles and labels.
_MAX_ROWS = 1_000_000
_MAX_COLUMNS = 16_000


def load_checkpoint(source: str | Path, settings: Mapping[str, object]) -> Source:
    """Import `hf:OWNER/NAME` or a folder. `settings` may change only how the model is run."""
    try:
        _check_settings(settings)
        require_extra("hf")
        with with_base(find_place(source)) as place:
            return _load(place, settings)
    except XlsxformerError as error:
        raise type(error)(f"{source}: {error}") from None


def _load(place: Folder, settings: Mapping[str, object]) -> Source:
    family = read_family(place.path)
    sentences = read_sentences(place.path)
    model = _model(family)
    keep = parse_spec({"keep_tokens": settings.get("keep_tokens", 0)}).keep_tokens
    kept_size = min(family.vocab_size, keep or family.vocab_size)
    _check_model_size(model, kept_size)
    tensors = _by_plain_name(place, family)

    from xlsxformer.features.tokens.tokenizers.pretrained import load_pretrained  # needs the extra

    handling = sentences.handling if sentences else Handling()
    arguments = handling.processor_kwargs.model_dump(exclude_none=True)
    tokenizer = load_pretrained(place.path, family.vocab_size, arguments, handling.do_lower_case)

    recipe = Recipe(model, settings, tensors, tokenizer, sentences)
    recipe.change(tokenizer=tokenizer.joining)
    apply_settings(recipe, family, place)
    family.fill(recipe)
    put_frame(recipe)
    _check_positions(recipe.spec)
    if kept_size == family.vocab_size:
        check_size(recipe.spec, recipe.shapes, kept_size)
    recipe.check_tensors()
    check_tied_table(recipe)

    put_special_tokens(recipe, family, place.path)
    _check_mask(recipe.spec, tokenizer.vocabulary)
    _keep_commonest(recipe)
    tokenizer = recipe.tokenizer
    _check_model_size(recipe.spec, len(tokenizer.vocabulary))  # with the fallbacks too
    if are_many(count_weights(recipe.shapes)):
        _save_work(recipe)
    recipe.change(**recipe.spec.implied_keys(settings))

    place.fetch_weights({tensor.file for tensor in tensors.values()})
    recipe.check_copies()
    return Source(
        recipe.spec,
        tokenizer,
        tokenizer,
        weights=recipe.lazy_weights(),
        own_target="target" in settings,
        remarks=(*recipe.remarks, *cut_remarks(recipe.spec, tokenizer)),
    )


def _check_settings(settings: Mapping[str, object]) -> None:
    for key in settings:
        if key in Spec.model_fields and key not in _SETTABLE:
            raise XlsxformerError(
                f"{key} is fixed by the checkpoint. You can set {', '.join(sorted(_SETTABLE))}."
            )


def _by_plain_name(place: Folder, family: Family) -> dict[str, Tensor]:
    named: dict[str, Tensor] = {}
    for tensor in place.tensors():
        if named.setdefault(family.plain_name(tensor.name), tensor) is not tensor:
            raise XlsxformerError(
                f"the tensor {tensor.name} is stored twice. Save the model again."
            )
    return named


def _model(family: Family) -> Spec:
    """The spec that config.json describes, if a workbook can hold such a model."""
    common = {"max_tokens": 16, "tied_embeddings": family.tie_word_embeddings, "output_bias": False}
    try:
        shared = family.model_dump(include={*Spec.model_fields})
        return parse_spec(common | family.options() | shared)
    except XlsxformerError as error:
        cause = str(error).partition(". ")[0]  # the spec's remedy is not open to a checkpoint
        raise XlsxformerError(
            f"a workbook cannot hold the model in config.json ({cause}). Choose another checkpoint."
        ) from None


def _check_model_size(spec: Spec, vocabulary: int) -> None:
    """Refuse a model that is too large, whatever its settings other than `keep_tokens` are."""
    shapes = weight_shapes(spec, vocabulary, vocabulary)
    for count, limit, what in (
        (count_weights(shapes), MAX_WEIGHTS, "weights"),
        (vocabulary, _MAX_ROWS, "tokens, one to a row of a sheet"),
        (spec.heads * spec.head_size, _MAX_COLUMNS, "query dimensions, one to a column of a sheet"),
    ):
        if count > limit:
            raise XlsxformerError(
                f"the model has {count:,} {what}, and the limit is {limit:,}. "
                "Choose a smaller checkpoint."
            )


def _save_work(recipe: Recipe) -> None:
    """Give a large model its defaults for `detail` and `skip_padding`."""
    spec = recipe.spec
    wants_padding = "skip_padding" in recipe.settings and not spec.skip_padding
    if not wants_padding:
        recipe.default(detail="answer")
    recipe.default(skip_padding=spec.has_task or spec.keep_tokens > 0)


def _check_positions(spec: Spec) -> None:
    if spec.positions == "learned" and spec.position_rows > spec.max_positions:
        keys = "max_tokens and steps reach" if spec.steps else "max_tokens reaches"
        keys = f"after {spec.frame_tokens} fixed tokens, {keys}" if spec.frame_tokens else keys
        them = "them" if spec.steps else "it"
        raise XlsxformerError(
            f"{keys} position {spec.position_rows}, and the model has learned "
            f"only {spec.max_positions}. Lower {them} by {spec.position_rows - spec.max_positions}."
        )


def _check_mask(spec: Spec, vocabulary: Sequence[str]) -> None:
    if spec.task_head.predicts_words and spec.mask_token not in vocabulary:
        raise XlsxformerError(
            f"task: its vocabulary has no {spec.mask_token or 'mask token'}, which fill-mask "
            "needs. Use --set task=none."
        )


def _keep_commonest(recipe: Recipe) -> None:
    """Apply `keep_tokens`: take only the kept tokens' weights, and their tokenizer."""
    whole = recipe.tokenizer
    spec = recipe.spec
    size = len(whole.vocabulary)
    if not 0 < spec.keep_tokens < size:
        recipe.change(keep_tokens=0)
        return
    ends = spec.start_token, spec.end_token, *spec.other_end_tokens, spec.mask_token
    needed = [whole.vocabulary.index(token) for token in ends if token]
    forced = spec.forced_bos_token_id
    if forced is not None and forced < size:
        needed.append(forced)
    tokenizer, kept = whole.commonest(spec.keep_tokens, needed)
    recipe.tokenizer = tokenizer
    new_ids = {old: new for new, old in enumerate(kept)}
    recipe.change(
        suppress_tokens=[new_ids[old] for old in spec.suppress_tokens if old in new_ids],
        forced_bos_token_id=None if forced is None else new_ids.get(forced, forced),
    )
    put_frame(recipe)  # its text may take more tokens now
    spec = recipe.spec

    before = weight_shapes(spec, size, size)
    for name, shape in recipe.shapes.items():
        if shape != before[name]:
            axis = 0 if shape[0] != before[name][0] else -1  # a bias has one axis so far
            recipe.narrow(name, kept, axis)
    if recipe.settings.keys().isdisjoint({"max_tokens", "text"}):  # the example has more tokens
        texts = spec.text, spec.other_text
        one, other = (len(tokenizer.encode(text)) - spec.frame_tokens for text in texts)
        taken = one + other if spec.reads_pair else max(one, other)
        recipe.change(max_tokens=max(spec.max_tokens, taken))
        if spec.positions == "learned" and recipe.spec.position_rows > spec.max_positions:
            recipe.spec = spec
    _check_positions(recipe.spec)
    check_size(recipe.spec, recipe.shapes, len(kept))
