"""Training with no options: choosing the task, the features, the trainer and its regularisation."""

from .training import train

__all__ = ["train"]
