"""What the manual of release 0.2.0 shows keeps working: flags, functions, keys and names.

A block that the manual does not name may change freely. See `make_promises.py`.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.layout.laid_out import graph_for
from tests.stored import make_promises as today
from xlsxformer.graph.evaluate import needed, run
from xlsxformer.transformer.spec import Spec

PROMISED = json.loads(today.PROMISES.read_text("utf-8"))
UPGRADES = {"learn": {"seed": 0, "learning_rate": 0.03}}  # the steps that the changelog gives


@pytest.mark.parametrize("command", PROMISED["commands"])
def test_a_command_keeps_its_flags_and_their_choices(command):
    flags = today.commands()[command]
    for flag, choices in PROMISED["commands"][command].items():
        assert flag in flags
        assert not flags[flag] or set(choices) <= set(flags[flag]), flag


@pytest.mark.parametrize("function", PROMISED["functions"])
def test_a_function_takes_every_call_that_it_took(function):
    old = PROMISED["functions"][function]
    new = today.functions()[function]
    positional = [parameter for parameter in old if parameter[1] != "KEYWORD_ONLY"]
    assert new[: len(positional)] == positional
    defaults = {name: default for name, _, default in new}
    for name, _, default in old:
        assert defaults.pop(name) == default, name
    assert None not in defaults.values(), "a new parameter needs a default"


@pytest.mark.parametrize("class_", PROMISED["classes"])
def test_a_result_keeps_its_members(class_):
    assert set(PROMISED["classes"][class_]) <= set(today.classes()[class_])


def test_a_spec_keeps_its_keys_and_their_defaults():
    keys = Spec().model_dump(mode="json")
    assert {key: keys[key] for key in PROMISED["keys"]} == PROMISED["keys"]


@pytest.mark.parametrize("model", PROMISED["models"], ids=lambda model: Path(model["source"]).name)
def test_a_model_keeps_the_manual_s_names_and_its_results(model, monkeypatch, request):
    monkeypatch.chdir(request.config.rootpath)  # a checkpoint's path starts there
    graph = graph_for(model["source"], model["settings"] | UPGRADES.get(model["source"], {}))
    assert [name for name in model["names"].split() if name not in graph] == [], "these are gone"
    values = run(needed(graph, model["values"]), {})
    for name, old in model["values"].items():
        expected = old if isinstance(old, str) else pytest.approx(old, rel=1e-9, abs=1e-9)
        assert today.digest(values[name]) == expected, name


def test_a_digest_tells_a_change_from_a_rounding_error():
    cells = np.array([[0.25, -3], [0.5, 0.75]])
    close = pytest.approx(today.digest(cells), rel=1e-9, abs=1e-9)
    assert today.digest(cells * (1 + 1e-14)) == close
    assert today.digest(cells.T) != close
    assert today.digest(cells + np.array([1e-6, 0])) != close
