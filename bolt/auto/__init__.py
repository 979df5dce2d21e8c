"""Training with no options: choosing the task, the features, the trainer and its regularisation."""

from .curve import learning_curve
from .training import train

__all__ = ["learning_curve", "train"]
