"""The algorithms. A trainer is an immutable recipe, and `train` makes or continues a model."""

from .adaptive import FTRL, AdaGrad
from .avgperceptron import AveragedPerceptron
from .logistic import LogisticRegression
from .maxent import MaxentSGD
from .mlp import MLP
from .ova import OVA
from .passive_aggressive import PassiveAggressive
from .pegasos import PEGASOS
from .ridge import Ridge
from .sgd import SGD
from .svm import LinearSVM, LinearSVR

__all__ = [
    "FTRL",
    "MLP",
    "OVA",
    "PEGASOS",
    "SGD",
    "AdaGrad",
    "AveragedPerceptron",
    "LinearSVM",
    "LinearSVR",
    "LogisticRegression",
    "MaxentSGD",
    "PassiveAggressive",
    "Ridge",
]
