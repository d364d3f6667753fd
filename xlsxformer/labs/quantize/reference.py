"""Absmax quantization in plain NumPy, after section 2.1 of the paper on LLM.int8()."""

import numpy as np

from xlsxformer.labs.quantize.spec import BITS, FULL_BITS, Spec
from xlsxformer.labs.spec import LARGEST
from xlsxformer.reference.passes import status
from xlsxformer.reference.probe import BaseProbe
from xlsxformer.reference.record import Array, Record


def run_reference(record: Record, spec: Spec, gradients: bool) -> None:
    probe = BaseProbe(record, spec)
    w = probe.step("").w("matrix")  # [groups, group_size]
    bits = record.choices("in_bits", 1, BITS).item()
    top = probe.step("levels")("top", np.exp2(bits - 1) - 1)
    clean = [quantize(probe.step("whole"), w, top, None), quantize(probe.step("group"), w, top, 1)]

    spoiled = w.copy()
    spoiled[0, 0] = record.setting("in_outlier", -LARGEST, LARGEST)
    spoiled = probe.step("outlier")("w", spoiled)
    with_outlier = [
        quantize(probe.step("outlier_whole"), spoiled, top, None),
        quantize(probe.step("outlier_group"), spoiled, top, 1),
    ]

    out = probe.step("out")
    out("original", w)
    out("kept", probe.step("group").noted("restored"))
    quantized = [w.size * bits + scales * FULL_BITS for scales in (1, len(w))]
    out("bits", [w.size * FULL_BITS, *quantized])
    out("errors", np.column_stack([clean, with_outlier]))
    status(probe, [])


def quantize(step: BaseProbe, w: Array, top: Array, axis: int | None) -> float:
    """Returns the mean error. The weights along `axis` share a scale; with None, all do."""
    scale = step("scale", np.abs(w).max(axis, keepdims=True) / top)
    levels = np.round(w / np.where(scale == 0, 1, scale), 9)
    q = step("q", np.trunc(levels + np.copysign(0.5, levels)))  # a half goes away from zero
    error = step("error", step("restored", q * scale) - w)
    return float(step("mean", np.abs(error).mean()).item())
