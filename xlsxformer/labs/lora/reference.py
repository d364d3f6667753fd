"""LoRA in plain NumPy, after section 4.1 of its paper. Rows multiply from the left."""

import numpy as np

from xlsxformer.labs.lora.spec import LARGEST_RATE, Spec
from xlsxformer.labs.reference import compare, read_matrix
from xlsxformer.labs.spec import LARGEST
from xlsxformer.reference.passes import status
from xlsxformer.reference.probe import BaseProbe
from xlsxformer.reference.record import Record


def run_reference(record: Record, spec: Spec, gradients: bool) -> None:
    probe = BaseProbe(record, spec)
    x = read_matrix(probe, "in_x", spec.tokens, spec.d_in)
    target = read_matrix(probe, "in_target", spec.tokens, spec.d_out)
    scale = record.setting("in_alpha", 0, LARGEST) / spec.rank
    rate = record.setting("in_learning_rate", 0, LARGEST_RATE)
    w, a, b = (probe.step("").w(part) for part in ("base", "a", "b"))

    adapter = probe.step("adapter")
    out = probe.step("out")
    frozen = adapter("frozen", x @ w)
    h = adapter("h", x @ a)  # [tokens, rank]
    y = out("y", frozen + scale * adapter("d", h @ b))

    start = probe.step("start")
    start.table("b", np.zeros(b.shape))
    start("d", np.zeros(y.shape))
    start("y", frozen)

    merged = probe.step("merged")
    merged_w = merged("w", w + scale * merged("change", a @ b))
    merged_y = merged("y", x @ merged_w)

    error = probe.step("error")
    e = error("e", y - target)
    g = error("g", scale * e)  # the gradient of D
    loss = error("loss", np.sum(e**2) / 2)
    of_b = probe.step("b")
    new_b = of_b("new", b - rate * of_b("gradient", h.T @ g))
    of_a = probe.step("a")
    new_a = of_a("new", a - rate * of_a("gradient", x.T @ of_a("back", g @ b.T)))

    again = probe.step("again")
    d = again("d", again("h", x @ new_a) @ new_b)
    new_loss = again("loss", np.sum(again("e", frozen + scale * d - target) ** 2) / 2)

    compare(out, merged_y, y)
    out.table("trained", [w.size, a.size + b.size])
    out("losses", np.vstack([loss, new_loss]))
    status(probe, [])
