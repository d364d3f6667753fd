"""A Transformer from its workbook: the tokenizers are made again from the workbook's tables."""

from collections.abc import Mapping
from typing import cast

from xlsxformer.errors import XlsxformerError
from xlsxformer.features.tokens.rebuild import (
    TEXT_KEYS,
    is_pretrained,
    rebuild_tokenizers,
    stored_text,
)
from xlsxformer.graph.blocks import Block, Graph
from xlsxformer.rebuild import source
from xlsxformer.spec.given import model_keys
from xlsxformer.spec.keys import Use
from xlsxformer.spec.parse import tidy_value
from xlsxformer.transformer.first_release import read_prose
from xlsxformer.transformer.load import make_tokenizers, with_settings
from xlsxformer.transformer.source import Source, cut_remarks
from xlsxformer.transformer.spec import Spec, parse_spec
from xlsxformer.xlsx.read import cell_text


class Rebuilder(source.Rebuilder[Source]):
    # Stored ids are inputs too, but they come with the tokenizer.
    restored_inputs = tuple(f"{side}_{part}" for side in TEXT_KEYS for part in ("ids", "made_from"))

    def stored_model(self) -> Source:
        values = self.book.spec.model_dump() | read_prose(self.book) | self.typed_keys()
        for side, key in TEXT_KEYS.items():  # stored ids go with their own text, whatever was typed
            if (text := stored_text(self.contents, side)) is not None:
                values[key] = text
        spec = parse_spec(values)
        reads, writes = rebuild_tokenizers(self.contents, spec)
        if not is_pretrained(spec):
            own = () if writes is reads else tuple(writes.vocabulary)
            listed = {"vocabulary": tuple(reads.vocabulary), "target_vocabulary": own}
            spec = spec.model_copy(update=listed)
        model = Source(spec, reads, writes, weights={})
        model.check_size()
        return model

    def with_settings(self, old: Source) -> tuple[Source, Mapping[str, object]]:
        was = old.spec.model_dump()
        if old.spec.positions == "learned" and Spec.keys_for(Use.LENGTH) & self.settings.keys():
            was["max_positions"] = old.spec.position_rows  # a shorter text keeps the whole table
        if is_pretrained(old.spec):  # first, as another task would lack its other keys
            for key in Spec.keys_for(Use.TASK) & self.settings.keys():
                if tidy_value(Spec, key, self.settings[key]) != was[key]:
                    raise _fixed(key)
        spec, changed, remarks = with_settings(was, self.settings)
        retokenized = sorted(Spec.keys_for(Use.TOKENS) & changed.keys())
        if retokenized and is_pretrained(old.spec):
            raise _fixed(retokenized[0])
        if model_keys(spec, changed):
            spec = spec.without_history()
        else:
            _check_positions(old.spec, spec)
        tokenizers = make_tokenizers(spec) if retokenized else (old.tokenizer, old.output_tokenizer)
        follows = (
            "in_target" in self.contents and self.book.formula_at("in_target", 0, 0) == "=out_text"
        )
        new = Source(
            spec,
            *tokenizers,
            weights={},
            remarks=remarks + cut_remarks(spec, tokenizers[0]),
            own_target="target" in self.settings or not follows,
        )
        new.check_size()
        return new, changed

    def is_table_edited(self, table: Block, graph: Graph) -> bool:
        if table.caption.kind == "gloss":
            return self._is_gloss_edited(table, graph)
        if table.caption.kind == "tok_index":  # a cell lists its tokens in any order
            stored = [sorted(str(cell).split(" ")) for cell in self.contents[table.name].flat]
            return stored != [sorted(cell.split(" ")) for cell in table.value().flat]
        return super().is_table_edited(table, graph)

    def _is_gloss_edited(self, table: Block, graph: Graph) -> bool:
        """A gloss is made anew for the vocabulary, so a replaced token's meaning is no edit."""
        cells = self.contents.upright(table.name, table.shape)
        if cells is None:
            return False
        tokens = set(graph[str(table.rows.labels)].value()[:, 0])
        spec = cast(Spec, self.book.spec)
        meanings = spec.gloss[spec.lang].items()
        stale = {x for word, x in meanings if not (word in tokens or set(word) <= tokens)}
        pairs = zip(map(cell_text, cells.flat), table.value().flat, strict=True)
        return any(cell != fresh and cell not in stale for cell, fresh in pairs)


def _check_positions(old: Spec, new: Spec) -> None:
    extra = new.position_rows - old.position_rows
    if old.positions == "learned" and extra > 0:
        raise XlsxformerError(
            f"max_tokens and steps reach position {new.position_rows}, and its weights cover only "
            f"{old.position_rows}. Lower them by {extra}."
        )


def _fixed(key: str) -> XlsxformerError:
    return XlsxformerError(
        f"{key} is fixed by the checkpoint that this workbook was built from. "
        "Leave it out, or build from the checkpoint."
    )
