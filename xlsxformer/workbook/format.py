"""What the writer and the reader agree on. `docs/format.md` describes it for other programs."""

import json
import zlib

from xlsxformer.spec import Spec

FORMAT_VERSION = 1

# Defined names that are not blocks of the model.
VERSION_NAME = "format_version"  # one cell
SPEC_NAME = "spec_table"  # a row for each key: its name, its value as JSON, a check code
ROW_COUNT = "rows_above"  # the table's last key, so that a deleted row shows

# These keys only fill other cells, which users may then change.
_KEYS_ELSEWHERE = frozenset(
    {"description", "examples", "notes", "history", "vocabulary", "target_vocabulary"}
    | {"text", "other_text", "target", "vector", "temperature", "top_k", "learning_rate"}
)


def spec_rows(spec: Spec) -> list[tuple[str, str, str]]:
    values = spec.model_dump(exclude=set(_KEYS_ELSEWHERE))
    values[ROW_COUNT] = len(values)
    cells = {key: json.dumps(value, ensure_ascii=False) for key, value in values.items()}
    return [(key, cell, check_code(key, cell)) for key, cell in cells.items()]


def check_code(key: str, cell: str) -> str:
    """Shows that a spec cell was edited, which changes no formula. It is no signature."""
    return f"c{zlib.crc32(f'{key}={cell}'.encode()):08x}"
