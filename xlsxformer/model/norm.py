"""LayerNorm and RMSNorm."""

from xlsxformer.graph.axes import ONE
from xlsxformer.graph.expr import Expr
from xlsxformer.graph.functions import SQRT, row_mean, row_sum_of_squares, row_variance
from xlsxformer.model.site import Site


def norm(s: Site, x: Expr) -> Expr:
    s, eps = s / "norm", s.spec.norm_eps
    if s.spec.norm_kind == "rms":
        square = s.block("square", "m = mean(X²)", row_sum_of_squares(x) / x.cols.size)
        unit = s.block("unit", "X̂ = X / √(m + ε)", x / SQRT(square + eps), kind="rms_unit")
        gain = s.weight("gain", ONE, x.cols, "w_gain")
        return s.block("", "Y = X̂ ⊙ γ", unit * gain, kind="rms_norm")
    mean = s.block("mean", "μ = mean(X)", row_mean(x))
    variance = s.block("variance", "σ² = mean((X − μ)²)", row_variance(x))
    unit = s.block("unit", "X̂ = (X − μ) / √(σ² + ε)", (x - mean) / SQRT(variance + eps))
    gain = s.weight("gain", ONE, x.cols, "w_gain")
    bias = s.weight("bias", ONE, x.cols, "w_bias")
    return s.block("", "Y = X̂ ⊙ γ + β", unit * gain + bias, kind="norm")
