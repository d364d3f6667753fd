"""The trace of one attention weight, and the self-checks."""

import numpy as np

from xlsxformer.reference.probe import Probe
from xlsxformer.reference.record import Array, Record, UnusableError
from xlsxformer.reference.trace import trace
from xlsxformer.spec import Spec
from xlsxformer.texts import text

SLACK = 1e-3


def note_lessons(record: Record, spec: Spec) -> None:
    if spec.stacks:
        trace(Probe(record, spec, "trace"))
    _self_checks(Probe(record, spec, "check"))


def _self_checks(at: Probe) -> None:
    """The workbook lists its tests, each a block and a rule. Here they are made again."""
    model, record = at.at(""), at.record
    rules, titles, blocks, applied = (
        [str(cell) for cell in record.given(f"check_{table}").flat]
        for table in ("rules", "titles", "blocks", "applied")
    )
    if len(rules) != len(titles) or len(blocks) != len(applied) or set(applied) != set(rules):
        raise UnusableError("check_applied", "no longer agrees with the list of self-checks")
    fails = []
    for row, (block, rule) in enumerate(zip(blocks, applied, strict=True)):
        try:
            fails.append(not (np.abs(_excess(model, block, rule)) <= SLACK).all())
        except KeyError:
            problem = f"asks for the test {rule} of {block}, and there is none"
            raise UnusableError("check_blocks", problem, (row, 0)) from None
    at.note("fails", fails)
    failed = [rule for rule, fail in zip(applied, fails, strict=True) if fail]
    at.note("counts", [failed.count(rule) for rule in rules])
    first = int(at.note("first", np.argmax(fails)).item())
    at.note("first_rule", applied[first])
    at.note("first_place", place := rules.index(applied[first]))
    verdict = blocks[first] + text(at.spec.lang, "check.breaks") + titles[place]
    model.note("out_checks", verdict if failed else "OK")


def _excess(model: Probe, name: str, rule: str) -> Array:
    """How far a block is from obeying a rule."""
    if rule == "grad":  # a scored row of the logits' gradient is its probabilities less a one-hot
        return np.asarray((model.noted("out_probs").sum(axis=1) - 1) * model.noted("out_scored").T)
    x = model.noted(name)
    match rule:
        case "turn":
            before = model.noted(name.removesuffix("_turned"))
            return np.asarray((x**2 + 1).sum(axis=1) / (before**2 + 1).sum(axis=1) - 1)
        case "softmax" | "probs":
            return np.asarray(np.abs(x).sum(axis=1) - 1)
        case "mask":
            return np.asarray(x * (model.noted(f"{_whose_keys(model.spec, name)}_mask") < 0))
        case "mean":
            return np.asarray(x.mean(axis=1))
        case "size":
            kind = "variance" if model.spec.norm_kind == "layer" else "square"
            spread = model.noted(name.removesuffix("unit") + kind)[:, 0]
            return np.asarray((x**2).mean(axis=1) - spread / (spread + model.spec.norm_eps))
        case "numbers":
            return np.asarray(~np.isfinite(x))
        case "loss":
            return np.minimum(x, 0)
        case "length":
            return np.asarray((x**2).sum() - 1)
    raise KeyError(rule)


def _whose_keys(spec: Spec, pattern: str) -> str:
    if "_cross_" in pattern:
        return "enc"
    return spec.stacks[0] if pattern.startswith(("single", "compare")) else pattern[:3]
