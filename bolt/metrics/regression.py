"""Metrics of predicted values."""

import math
from typing import Any

import numpy as np

from .inputs import finite, some_labels, weighted_mean


def rmse(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """Return the root of the mean squared error."""
    truth = finite(y_true, len(some_labels(y_true)), "y_true")
    return math.sqrt(
        weighted_mean((truth - finite(y_pred, len(truth), "y_pred")) ** 2, sample_weight)
    )


def r2(y_true: Any, y_pred: Any, sample_weight: Any = None) -> float:
    """Return the share of the variance that is explained. For a constant truth it is 1 or 0."""
    error = rmse(y_true, y_pred, sample_weight) ** 2
    truth = finite(y_true, len(y_true), "y_true")
    variance = weighted_mean((truth - weighted_mean(truth, sample_weight)) ** 2, sample_weight)
    return 1.0 - error / variance if variance and np.ptp(truth) else float(error == 0)
