"""The algorithms. A trainer is an immutable recipe, and `train` makes or continues a model."""

from .pegasos import PEGASOS
from .sgd import SGD

__all__ = ["PEGASOS", "SGD"]
