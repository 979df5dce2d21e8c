"""The reference backend: loops run as they stand, on NumPy kernels."""

import numpy as np

from ..datatypes import Precision
from ..interface import Function


class NumpyBackend:
    name = "numpy"

    def bind(self, function: Function, precision: Precision, /) -> Function:
        # Compiled code overflows silently, and callers check the results.
        return np.errstate(all="ignore")(function)
