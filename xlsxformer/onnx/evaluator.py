"""One node at a time through `onnx.reference`, the standard's own NumPy."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from xlsxformer.errors import require_extra
from xlsxformer.onnx.spec import Array, Node

if TYPE_CHECKING:
    from onnx.reference import ReferenceEvaluator


def run_node(node: Node, operands: Sequence[Array | None]) -> list[Array]:
    """The node's results, with None for an operand that is left out."""
    feeds = {f"x{place}": x for place, x in enumerate(operands) if x is not None}
    inputs = tuple("" if x is None else f"x{place}" for place, x in enumerate(operands))
    attributes = json.dumps(node.attributes)
    evaluator = _evaluator(node.op, node.opset, attributes, inputs, len(node.outputs))
    with np.errstate(all="ignore"):
        return [np.asarray(result) for result in evaluator.run(None, feeds)]


@lru_cache(maxsize=1024)
def _evaluator(
    op: str, opset: int, attributes: str, inputs: tuple[str, ...], results: int
) -> "ReferenceEvaluator":
    require_extra("onnx")
    from onnx import helper
    from onnx.reference import ReferenceEvaluator

    settings: dict[str, Any] = json.loads(attributes)
    outputs = [f"y{place}" for place in range(results)]
    graph = helper.make_graph(
        [helper.make_node(op, inputs, outputs, **settings)],
        op,
        [],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
    )
    evaluator = ReferenceEvaluator(graph, opsets={"": opset})
    for name, value in settings.items():
        if isinstance(value, float):  # on its way through the node, 0.1 became a float32
            setattr(evaluator.rt_nodes_[0], name, value)
    return evaluator
