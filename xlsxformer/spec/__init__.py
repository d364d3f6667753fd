"""The frozen, validated description of a model."""

from xlsxformer.spec.keys import RUN_KEYS, Spec
from xlsxformer.spec.parse import parse_spec
from xlsxformer.spec.weights import Weights, seeded_weights, weight_shapes

__all__ = ["RUN_KEYS", "Spec", "Weights", "parse_spec", "seeded_weights", "weight_shapes"]
