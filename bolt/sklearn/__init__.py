"""scikit-learn's estimators on Bolt's loops. Change the import, and nothing else.

Each is a subclass of its namesake, which gives it its parameters and their documentation.
"""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ImportError("bolt.sklearn needs scikit-learn: pip install 'bolt-learn[sklearn]'")

from .exact import LinearSVC, LinearSVR, LogisticRegression
from .hasher import FeatureHasher
from .kernels import Nystroem, RBFSampler
from .mlp import MLPClassifier, MLPRegressor
from .parameters import document_parameters
from .sgd import Perceptron, SGDClassifier, SGDRegressor
from .text import CountVectorizer, HashingVectorizer, TfidfVectorizer

__all__ = [
    "CountVectorizer",
    "FeatureHasher",
    "HashingVectorizer",
    "LinearSVC",
    "LinearSVR",
    "LogisticRegression",
    "MLPClassifier",
    "MLPRegressor",
    "Nystroem",
    "Perceptron",
    "RBFSampler",
    "SGDClassifier",
    "SGDRegressor",
    "TfidfVectorizer",
]

for _name in __all__:
    document_parameters(globals()[_name])
