"""How far two right answers can lie apart. `docs/reference/verification.md` has the reasons."""

import numpy as np
from numpy.typing import ArrayLike

from xlsxformer.reference.record import Array

ABSOLUTE = RELATIVE = 1e-9


def tolerance(values: ArrayLike) -> Array:
    return np.asarray(ABSOLUTE + RELATIVE * np.abs(values))


def tied(a: Array | float, b: Array | float) -> Array:
    """Whether rounding alone could decide which of the two is larger."""
    return np.asarray(np.abs(a - b) <= tolerance(b))
