"""The outcome of a verification, as data, as text and as JSON."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

FailureKind = Literal[
    "value", "constant", "error", "unsupported", "missing", "shape", "input", "unknown"
]


@dataclass(frozen=True)
class Failure:
    block: str
    kind: FailureKind
    message: str
    sheet: str | None = None
    cell: str | None = None
    formula: str | None = None
    expected: float | str | None = None
    actual: float | str | None = None

    def __str__(self) -> str:
        details = {"sheet": self.sheet, "cell": self.cell, "formula": self.formula}
        for key, value in (("expected", self.expected), ("actual", self.actual)):
            if value is not None:
                details[key] = f"{value:.15g}" if isinstance(value, float) else repr(value)
        lines = [f"  {key:<9} {value}" for key, value in details.items() if value is not None]
        return "\n".join([f"First failure: {self.block}", *lines, self.message])


@dataclass(frozen=True)
class StageResult:
    stage: str
    blocks: int  # those that were compared
    cells: int
    failed: int  # blocks
    largest_error: float | None  # None for gradients, which are tested together


@dataclass(frozen=True)
class Report:
    path: Path
    engine: str
    stages: tuple[StageResult, ...]
    failure: Failure | None  # the first in the order of computation; later ones may follow from it
    remarks: tuple[str, ...] = ()

    @property
    def blocks(self) -> int:
        return sum(stage.blocks for stage in self.stages)

    @property
    def cells(self) -> int:
        return sum(stage.cells for stage in self.stages)

    @property
    def ok(self) -> bool:
        return self.failure is None and self.cells > 0

    def as_json(self) -> dict[str, Any]:
        return {
            "path": str(self.path),
            "engine": self.engine,
            "ok": self.ok,
            "blocks": self.blocks,
            "cells": self.cells,
            "stages": [asdict(stage) for stage in self.stages],
            "failure": asdict(self.failure) if self.failure else None,
            "remarks": list(self.remarks),
        }

    def __str__(self) -> str:
        row = "  {:<22}{:>7}{:>12}{:>15}  {}"
        lines = [f"{self.path} (engine: {self.engine})"]
        if self.stages:
            lines.append(row.format("stage", "blocks", "cells", "largest error", "result"))
        for s in self.stages:
            result = f"{s.failed} FAILED" if s.failed else "ok"
            error = "-" if s.largest_error is None else f"{s.largest_error:.1g}"
            lines.append(row.format(s.stage, s.blocks, f"{s.cells:,}", error, result))
        lines += [f"Remark: {remark}" for remark in self.remarks]
        if self.ok:
            verdict = f"OK: all {self.cells:,} cells of {self.blocks} blocks match the reference."
            return "\n".join([*lines, verdict])
        return "\n".join([*lines, str(self.failure or "Nothing was compared."), "FAILED"])
