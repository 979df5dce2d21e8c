"""What is learned: plain data that predicts."""

from .base import Model
from .generalized import GeneralizedLinearModel
from .linear import LinearModel
from .training import Epoch

__all__ = ["Epoch", "GeneralizedLinearModel", "LinearModel", "Model"]
