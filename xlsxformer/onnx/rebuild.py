"""An ONNX model from its workbook, which holds its graph. The ONNX file is not needed."""

from collections.abc import Mapping

from xlsxformer.errors import XlsxformerError, require_extra
from xlsxformer.features.tokens.rebuild import Rebuilt, stored_text
from xlsxformer.graph.blocks import Block, Graph
from xlsxformer.onnx import contents
from xlsxformer.onnx.inputs import objection, seeded
from xlsxformer.onnx.spec import Array, Port, Source, Spec
from xlsxformer.rebuild import source
from xlsxformer.spec.keys import Use


class Rebuilder(source.Rebuilder[Source]):
    restored_inputs = ("tok_ids", "tok_made_from")  # they come with the tokenizer

    def stored_model(self) -> Source:
        require_extra("onnx")
        spec = super().stored_model().spec
        tokenizer = None
        if spec.tokenizer:
            if (text := stored_text(self.contents, "tok")) is not None:
                spec = spec.model_copy(update={"text": text})
            tokenizer = Rebuilt(self.contents, spec.tokenizer_spec, "tok", spec.tokenizer)
        typed = [port for port in spec.network.inputs if not port.from_text]
        examples = {port.tensor: self._typed(spec, port) for port in typed}
        return Source(spec, examples, tokenizer, weights={})

    def _typed(self, spec: Spec, port: Port) -> Array:
        """Seeded values stand in for cells that the model cannot take, and a remark says so."""
        tensor = spec.network.tensors[port.tensor]
        cells = self.contents.upright(f"in_{port.block}", tensor.matrix_shape)
        if cells is None or cells.dtype != float or objection(port, tensor, cells):
            return seeded(port, tensor, spec.seed)
        return cells

    def with_settings(self, old: Source) -> tuple[Source, Mapping[str, object]]:
        for key in self.settings.keys() & Spec.model_fields.keys() - Spec.keys_for(Use.RUN):
            if self.settings[key] != getattr(old.spec, key):
                raise XlsxformerError(
                    f"{key} is fixed by the graph in this workbook. "
                    "Leave it out, or build from the ONNX file."
                )
        return super().with_settings(old)

    def is_table_edited(self, table: Block, graph: Graph) -> bool:
        return table.name != contents.TABLE and super().is_table_edited(table, graph)
