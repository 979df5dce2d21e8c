"""The algorithms. A trainer is an immutable recipe, and `train` makes or continues a model."""

from .avgperceptron import AveragedPerceptron
from .maxent import MaxentSGD
from .ova import OVA
from .pegasos import PEGASOS
from .sgd import SGD

__all__ = ["OVA", "PEGASOS", "SGD", "AveragedPerceptron", "MaxentSGD"]
