"""The trainers. Each is an immutable recipe, and `train` makes or continues a model.

base, running       what every trainer is, and the one path from its rows to a model
algorithm, online   what an online algorithm declares; `fit` is its epoch loop, and `executors`
                    take its steps
goal, exact         the same for exact algorithms, which `exact_fit` hands to `bolt.solvers`
sgd, svm, ...       one file for each algorithm
"""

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
