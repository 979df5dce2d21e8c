"""The algorithms. A trainer is an immutable recipe, and `train` makes or continues a model."""

from .avgperceptron import AveragedPerceptron
from .logistic import LogisticRegression
from .maxent import MaxentSGD
from .ova import OVA
from .pegasos import PEGASOS
from .ridge import Ridge
from .sgd import SGD
from .svm import LinearSVM, LinearSVR

__all__ = [
    "OVA",
    "PEGASOS",
    "SGD",
    "AveragedPerceptron",
    "LinearSVM",
    "LinearSVR",
    "LogisticRegression",
    "MaxentSGD",
    "Ridge",
]
