"""What is learned: plain data that predicts."""

from .base import Model
from .linear import GeneralizedLinearModel, LinearModel
from .training import Epoch

__all__ = ["Epoch", "GeneralizedLinearModel", "LinearModel", "Model"]
