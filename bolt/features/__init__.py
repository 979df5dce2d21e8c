"""Steps that turn raw data into rows, or rows into richer ones. `fit` returns a fitted copy."""

from .additive_chi2 import AdditiveChi2
from .augment import Augment
from .bag_of_words import BagOfWords
from .bins import Bins
from .columns import Columns
from .forest import Forest
from .hash_features import HashFeatures
from .hash_text import HashText
from .nystroem import Nystroem
from .random_fourier import RandomFourier
from .random_net import RandomNet
from .rescale import Rescale
from .standardize import Standardize
from .step import Step
from .tensor_sketch import TensorSketch
from .tf_idf import TfIdf
from .winsorize import Winsorize

__all__ = [
    "AdditiveChi2",
    "Augment",
    "BagOfWords",
    "Bins",
    "Columns",
    "Forest",
    "HashFeatures",
    "HashText",
    "Nystroem",
    "RandomFourier",
    "RandomNet",
    "Rescale",
    "Standardize",
    "Step",
    "TensorSketch",
    "TfIdf",
    "Winsorize",
]
