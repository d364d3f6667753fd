"""Build a workbook: spec and weights, to graph, to values, to file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from xlsxformer.graph.evaluate import evaluate
from xlsxformer.load import load_source
from xlsxformer.model.transformer import build_graph
from xlsxformer.spec.templates import DEFAULT_TEMPLATE
from xlsxformer.workbook.write import write_workbook


@dataclass(frozen=True)
class Built:
    path: Path


def build_workbook(
    source: str | Path = DEFAULT_TEMPLATE,
    output: str | Path | None = None,
    *,
    text: str | None = None,
    target: str | None = None,
    settings: Mapping[str, object] | None = None,
    backward: bool = False,
    lang: str | None = None,
    force: bool = False,
    progress: bool = False,
) -> Built:
    flags = {"text": text, "target": target, "lang": lang, "backward": backward or None}
    model = load_source(
        source, {**(settings or {}), **{k: v for k, v in flags.items() if v is not None}}
    )
    path = Path(output or f"out/{model.spec.name}.xlsx")
    graph = build_graph(model)
    write_workbook(path, model, graph, evaluate(graph), progress)
    return Built(path)
