"""What the libraries answered for the checkpoints in `fixtures/tasks` and `fixtures/folders`."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from tests.checkpoints.in_memory import evaluated
from tests.checkpoints.task_oracle import distances
from tests.checkpoints.tiny import FOLDERS, TASKS

# To choose tokens by itself, the trace would tokenize the text two more times.
_TRACED = {"in_trace_query": "1", "in_trace_key": "0"}


class Case(NamedTuple):
    folder: Path
    settings: dict  # with no more room than the texts need
    expected: dict
    tolerance: float

    def check_in_memory(self):
        self.check(evaluated(self.folder, _TRACED, **self.settings))

    def check(self, blocks):
        expected = dict(self.expected)
        if "drawn_from" in expected:
            shares = sorted(expected.pop("drawn_from"), reverse=True)[: len(blocks["pick_drawn"])]
            assert np.ravel(blocks["pick_drawn"]) == pytest.approx(shares, abs=self.tolerance)
        assert np.asarray(blocks["out_status"]).item() == "OK"
        off_by = distances(blocks, expected)
        assert {name: x for name, x in off_by.items() if not x < self.tolerance} == {}
        if "tok_ids" in expected:
            assert np.asarray(blocks["tok_count"]).item() == len(expected["tok_ids"])
        if "out_text" in expected:
            assert np.asarray(blocks["out_text"]).item() == expected["out_text"]


def _case(folder, settings, expected, tolerance):
    length = len((settings["text"] + settings.get("other_text", "")).encode())
    ids = expected.get("tok_ids", range(11))
    room = {"max_bytes": length + 3, "max_tokens": min(length + 4, len(ids) + 1)}
    return Case(folder, settings | room, expected, tolerance)


def _task_case(folder, texts, expected):
    score = np.ravel(expected.get("out_similarity") or expected.get("out_logits") or 0)[0]
    settings = {"text": texts[0], "other_text": texts[1]}
    tolerance = 1e-6  # a pipeline's probabilities are float32
    return _case(folder, settings, {"out_text": f"{score:.4f}"} | expected, tolerance)


def _answers_in(parent):
    return {x.parent.name: json.loads(x.read_text()) for x in sorted(parent.glob("*/answers.json"))}


TASK_OF = {name: answers["task"] for name, answers in _answers_in(TASKS).items()}
TASK_CASES = {
    name: [_task_case(TASKS / name, **case) for case in answers["cases"]]
    for name, answers in _answers_in(TASKS).items()
}
FOLDER_CASES = {
    name: [_case(FOLDERS / name, **case, tolerance=1e-5) for case in cases]
    for name, cases in _answers_in(FOLDERS).items()
}
